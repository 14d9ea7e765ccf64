add_executable(gpu_kernels main.c)
target_link_libraries(gpu_kernels PRIVATE c10d_internal c10d_cuda_headers)

add_simulated_test(gpu_kernels 1 env SIMULATED_LATENESS_US=0 $<TARGET_FILE:gpu_kernels>)
