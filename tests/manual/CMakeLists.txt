# Runs the manual's code. Block N of a language in PAGE.md becomes the file PAGE_N.LANGUAGE here. A C
# block is a fragment, which a program of this folder includes, and whose effect that program checks.
# test_install.c runs the blocks of installing.md, and python/tests the Python ones.
file(GLOB programs CONFIGURE_DEPENDS *.c)
file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/docs/*.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${pages} ${programs})

set(all_programs "")
foreach(program ${programs})
  file(READ ${program} text)
  string(APPEND all_programs "${text}")
endforeach()

function(extract_blocks page language extension)
  get_filename_component(name ${page} NAME_WE)
  file(READ ${page} rest)
  set(number 1)
  while(rest MATCHES "```${language}\n(.*)")
    set(rest "${CMAKE_MATCH_1}")
    string(FIND "${rest}" "```" length)
    string(SUBSTRING "${rest}" 0 ${length} block)
    set(file ${name}_${number}.${extension})
    file(GENERATE OUTPUT ${file} CONTENT "${block}")
    if(language STREQUAL c AND NOT all_programs MATCHES "#include \"${file}\"")
      message(FATAL_ERROR "No program in tests/manual includes ${file}, a block of ${page}")
    endif()
    math(EXPR number "${number} + 1")
  endwhile()
endfunction()

foreach(page ${pages})
  extract_blocks(${page} c inc)
endforeach()
extract_blocks(${PROJECT_SOURCE_DIR}/docs/installing.md sh sh)
extract_blocks(${PROJECT_SOURCE_DIR}/docs/installing.md cmake cmake)

function(add_manual_program name)
  add_executable(manual_${name} ${name}.c)
  target_include_directories(manual_${name} PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
  target_link_libraries(manual_${name} PRIVATE c10d::c10d m ${ARGN})
endfunction()

set(launch $<TARGET_FILE:c10d_program> run -n)
add_manual_program(cpu)
add_test(NAME manual.cpu COMMAND ${launch} 4 $<TARGET_FILE:manual_cpu>)
set_tests_properties(manual.cpu PROPERTIES TIMEOUT 120)

if(C10D_HAVE_CUDA)
  add_manual_program(gpu CUDA::cudart)
  target_link_options(manual_gpu PRIVATE LINKER:--enable-new-dtags) # as for examples/multi_gpu.c
  add_simulated_test(manual.gpu 2 ${launch} 2 $<TARGET_FILE:manual_gpu>)
endif()

if(TARGET with_mpi)
  add_manual_program(mpi MPI::MPI_C)
  add_test(NAME manual.mpi COMMAND sh -c ". scripts/mpirun.sh; mpirun -np 2 \"$0\""
    $<TARGET_FILE:manual_mpi> WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(manual.mpi PROPERTIES TIMEOUT 120 ENVIRONMENT ASAN_OPTIONS=detect_leaks=0)
endif()
