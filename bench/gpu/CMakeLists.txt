# As for the contract suite, the simulator's libraries are only link stubs.
add_executable(gpu_bench main.c calls.c folds.c lists.c own_cost.c)
target_link_libraries(gpu_bench PRIVATE c10d_tools simulated_cuda simulated_nccl)
set_target_properties(gpu_bench PROPERTIES SKIP_BUILD_RPATH ON)

add_simulated_test(gpu_bench 2 env SIMULATED_LATENESS_US=0
  $<TARGET_FILE:c10d_program> run -n 2 $<TARGET_FILE:gpu_bench> --rehearse enqueue own fold lists sizes)
