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
if(C10D_SANITIZE OR C10D_COVERAGE) # outside programs would need their runtimes
  set(instrumented ON)
  target_compile_definitions(test_support PUBLIC INSTRUMENTED)
endif()

# Each test_NAME.c is the Check suite NAME.
file(GLOB suites CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} test_*.c)
list(TRANSFORM suites REPLACE "^test_(.*)\\.c$" "\\1")
if(instrumented)
  list(REMOVE_ITEM suites install)
endif()
if(NOT C10D_HAVE_CUDA)
  list(REMOVE_ITEM suites gpu_failures gpu_suites)
endif()
foreach(name ${suites})
  add_executable(test_${name} test_${name}.c)
  target_link_libraries(test_${name} PRIVATE test_support)
  set_target_properties(test_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_test(NAME ${name} COMMAND test_${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 900)
endforeach()

# CI runs these under TSan too.
set_tests_properties(concurrency failing_calls failures gpu messages recovery starting store
  PROPERTIES LABELS threads)

if(MPI_C_FOUND AND NOT C10D_SANITIZE MATCHES thread) # Open MPI is not clean under TSan
  add_executable(with_mpi with_mpi.c)
  target_link_libraries(with_mpi PRIVATE c10d::c10d MPI::MPI_C)
endif()

if(MPI_C_FOUND AND NOT instrumented)
  add_executable(stencil_mpi ../examples/stencil.c)
  target_compile_definitions(stencil_mpi PRIVATE USE_MPI)
  target_link_libraries(stencil_mpi PRIVATE MPI::MPI_C m)
endif()

add_executable(failing_calls failing_calls.c
  ranks/support/rank.c ranks/support/bare_backend.c ranks/support/resources.c ranks/support/tour.c)
target_include_directories(failing_calls PRIVATE .)
target_link_libraries(failing_calls PRIVATE c10d_tools)
file(STRINGS failing_calls.c wrapped REGEX "^WRAP")
list(TRANSFORM wrapped REPLACE "^WRAP[^,]*, ([a-z_0-9]+),.*" "LINKER:--wrap=\\1")
target_link_options(failing_calls PRIVATE ${wrapped} LINKER:--wrap=epoll_ctl)

add_executable(counted_allocations counted_allocations.c
  ranks/support/rank.c ranks/support/bare_backend.c)
target_include_directories(counted_allocations PRIVATE .)
target_link_libraries(counted_allocations PRIVATE c10d_tools)
target_link_options(counted_allocations PRIVATE
  LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=aligned_alloc,--wrap=mmap)

set(chaos_backends shm,tcp)
if(C10D_HAVE_CUDA)
  string(APPEND chaos_backends ,gpu)
endif()
if(C10D_HAVE_SODIUM)
  string(APPEND chaos_backends ,encrypted)
endif()
# UCX is left to a run by hand, as Debian's release of it may abort when a peer dies.
add_test(NAME chaos COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/chaos.py
  --build ${PROJECT_BINARY_DIR} --backends ${chaos_backends})
set_tests_properties(chaos PROPERTIES TIMEOUT 900 LABELS threads)
add_test(NAME hosts COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/hosts.py ${PROJECT_BINARY_DIR})
set_tests_properties(hosts PROPERTIES TIMEOUT 900)
add_test(NAME layers COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/layers.py ${PROJECT_BINARY_DIR})
add_test(NAME reference COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/reference.py)
set_tests_properties(layers reference PROPERTIES TIMEOUT 60)

# scripts/test has four slots. A suite that keeps both cores busy shares them only with two that mostly
# wait, and the hundreds of ranks in "starting" with none. The costs make the long ones start first.
foreach(busy allreduce collectives concurrency gpu_suites hosts install)
  if(TEST ${busy})
    set_tests_properties(${busy} PROPERTIES PROCESSORS 2 RESOURCE_LOCK cores COST 100)
  endif()
endforeach()
set_tests_properties(failing_calls failures gpu PROPERTIES COST 70)
if(TEST gpu_failures)
  set_tests_properties(gpu_failures PROPERTIES COST 70 LABELS threads)
endif()
set_tests_properties(starting PROPERTIES RUN_SERIAL ON)
