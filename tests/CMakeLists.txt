find_package(PkgConfig)
if(PkgConfig_FOUND)
  pkg_check_modules(CHECK IMPORTED_TARGET check)
endif()
if(NOT CHECK_FOUND)
  message(FATAL_ERROR "The tests need Check and pkg-config. Install them, or pass -DBUILD_TESTING=OFF.")
endif()

add_library(test_support STATIC support/jobs.c ranks/support/model.c)
target_include_directories(test_support PUBLIC .)
target_link_libraries(test_support PUBLIC c10d_tools PkgConfig::CHECK m)
target_compile_definitions(test_support PUBLIC
  SOURCE_DIR="${PROJECT_SOURCE_DIR}" BUILD_DIR="${PROJECT_BINARY_DIR}")
if(C10D_SANITIZE)
  target_compile_definitions(test_support PUBLIC SANITIZED)
endif()

# test_NAME.c is the Check suite NAME. Further arguments are labels: CI runs "threads" under TSan.
function(add_suite name)
  add_executable(test_${name} test_${name}.c)
  target_link_libraries(test_${name} PRIVATE test_support)
  set_target_properties(test_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_test(NAME ${name} COMMAND test_${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 900 LABELS "${ARGN}")
endfunction()

add_suite(allreduce)
add_suite(basics)
add_suite(collectives)
add_suite(concurrency threads)
add_suite(failures threads)
add_suite(program)
add_suite(reduce_op)
add_suite(reduce_op_forms)
add_suite(starting threads)
if(NOT C10D_SANITIZE) # outside programs would need the sanitizer's runtime
  add_suite(install)
endif()

if(MPI_C_FOUND AND NOT C10D_SANITIZE MATCHES thread) # Open MPI is not clean under TSan
  add_executable(with_mpi with_mpi.c)
  target_link_libraries(with_mpi PRIVATE c10d::c10d MPI::MPI_C)
endif()
add_suite(gpu)
