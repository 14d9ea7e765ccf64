# The GPU tests. Only the suite at the end needs Check.
if(C10D_HAVE_CUDA)
  if(NOT BUILD_TESTING)
    set(unless_asked EXCLUDE_FROM_ALL)
  endif()
  add_subdirectory(tests/simulator ${unless_asked})
  add_subdirectory(tests/contract ${unless_asked})
  add_subdirectory(tests/gpu_kernels ${unless_asked})
  add_subdirectory(bench/gpu ${unless_asked})

  file(GLOB gpu_cases CONFIGURE_DEPENDS tests/ranks/gpu/*.c)
  target_sources(ranks PRIVATE ${gpu_cases})
  target_link_libraries(ranks PRIVATE c10d_cuda_headers)

  # What scripts/gpu-check builds.
  add_custom_target(gpu_check)
  add_dependencies(gpu_check c10d_program contract gpu_bench gpu_kernels ranks simulated_cudart)
  if(C10D_EXAMPLES)
    add_dependencies(gpu_check multi_gpu)
  endif()
endif()

if(BUILD_TESTING AND C10D_HAVE_CUDA)
  set(case_list tests/ranks/gpu/portable_cases.txt)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${case_list})
  file(STRINGS ${case_list} cases)
  list(JOIN cases " " cases)
  target_compile_definitions(test_gpu PRIVATE
    HAVE_CUDA GPU_CASES="${cases}" NVTX_PROFILER="$<TARGET_FILE:nvtx_profiler>")

  add_executable(counted_enqueue tests/counted_enqueue.c
    tests/ranks/gpu/tools.c tests/ranks/support/rank.c tests/ranks/support/bare_backend.c)
  target_include_directories(counted_enqueue PRIVATE tests)
  target_link_libraries(counted_enqueue PRIVATE c10d_tools c10d_cuda_headers)
  file(STRINGS tests/counted_enqueue.c wrapped REGEX "^WRAP")
  list(TRANSFORM wrapped REPLACE "^WRAP[^,]*, ([a-z_]+),.*" "LINKER:--wrap=\\1")
  target_link_options(counted_enqueue PRIVATE ${wrapped})

  add_library(nvtx_profiler MODULE tests/support/nvtx_profiler.c)
  target_link_libraries(nvtx_profiler PRIVATE c10d_cuda_headers)
  add_dependencies(test_gpu nvtx_profiler)

  file(WRITE ${PROJECT_BINARY_DIR}/tests/without_cuda/libcuda.so.1 "")
  file(WRITE ${PROJECT_BINARY_DIR}/tests/without_nccl/libnccl.so.2 "")
endif()
