# The simulator's libraries bear the real ones' names, so they serve as link stubs too. With no run
# path, the loader decides which the suite meets.
add_executable(contract
  main.c fixtures.c driver_cases.c memory_cases.c communicator_cases.c reduction_cases.c
  collective_cases.c graph_cases.c blocking_cases.c context_cases.c strictness_cases.c)
target_include_directories(contract PRIVATE ../simulator ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(contract PRIVATE simulated_cuda simulated_nccl Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(contract PROPERTIES SKIP_BUILD_RPATH ON)

add_simulated_test(contract.one_gpu 1 $<TARGET_FILE:contract>)
add_simulated_test(contract.three_gpus 3 $<TARGET_FILE:contract>)
add_simulated_test(contract.fixed_nccl 1
  env SIMULATED_NCCL_VERSION=22907 $<TARGET_FILE:contract> one_rank_loses_the_tail_in_some_versions)
add_simulated_test(contract.oldest_nccl 3 env SIMULATED_NCCL_VERSION=21801 $<TARGET_FILE:contract>)
add_simulated_test(contract.newest_nccl 2 env SIMULATED_NCCL_VERSION=23007 SIMULATED_MIG_SLICES=2 $<TARGET_FILE:contract>)
add_simulated_test(contract.mig 2
  env SIMULATED_MIG_SLICES=2 $<TARGET_FILE:contract> nccl_knows_a_gpu_by_its_bus_id_before_2_30)
add_simulated_test(contract.strictness 2 $<TARGET_FILE:contract> --strictness)
add_simulated_test(contract.threads 2
  $<TARGET_FILE:contract> --strictness communicators_run_side_by_side)
set_property(TEST contract.three_gpus contract.threads APPEND PROPERTY LABELS threads)
