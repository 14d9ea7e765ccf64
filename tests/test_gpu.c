/* CUDA tensors, on the simulator. */
#include "support/simulated.h"

#include <stdio.h>

#ifdef HAVE_CUDA

#define SIMULATOR BUILD_DIR "/tests/simulator/lib"

/* scripts/gpu-check runs these on real GPUs too. */
static const char portable_cases[] = GPU_CASES;

START_TEST(works_on_each_number_of_gpus) {
  EXPECT_JOB(.ranks = _i, .gpus = _i, .cases = portable_cases, .settings = PROMPT);
}

START_TEST(takes_several_rounds) {
  EXPECT_JOB(.ranks = 3, .gpus = 3, .cases = "gpu_collectives_in_several_rounds");
}

START_TEST(serves_a_nonblocking_communicator) {
  EXPECT_JOB(.ranks = 2, .gpus = 2, .settings = "NCCL_COMM_BLOCKING=0 " PROMPT,
             .cases = "gpu_every_collective gpu_split_binds_the_new_groups "
                      "gpu_calls_and_factors_follow_stream_order gpu_abort_frees_the_streams");
}

START_TEST(uses_what_nccl_has) {
  EXPECT_JOB(.ranks = 2, .gpus = 2,
             .cases =
                 "gpu_collectives_are_native gpu_a_list_is_one_launch gpu_float8_sum_is=native "
                 "gpu_sharded_lists_are_one_launch_each "
                 "gpu_group_memory_is_registered=2 gpu_steady_calls_neither_wait_nor_allocate");
}

START_TEST(does_without_what_an_old_nccl_lacks) {
  EXPECT_JOB(.ranks = 3, .gpus = 3, .settings = "SIMULATED_NCCL_VERSION=21801 " PROMPT,
             .cases =
                 "gpu_collectives_are_native=old gpu_every_collective group_memory_serves_calls "
                 "gpu_float8_sum_is=composite gpu_split_binds_the_new_groups "
                 "gpu_own_memory_can_be_registered gpu_group_memory_is_registered=0");
}

START_TEST(ranks_agree_on_what_one_of_them_lacks) {
  expect_case_on_gpus(2, "gpu_one_rank_has_an_old_nccl");
  expect_case_on_gpus(2, "gpu_one_rank_lacks_float8=SIMULATED_COMPUTE_CAPABILITY=80");
  expect_case_on_gpus(2, "gpu_one_rank_cannot_allocate");
  expect_case_on_gpus(2, "gpu_ranks_want_different_backends");
}

static const char *const set_up_points[] = {"cuModuleLoadData",  "cuEventCreate",
                                            "cuStreamCreate",    "cuMemAlloc",
                                            "cuMemHostRegister", "ncclCommInitRankConfig"};

START_TEST(a_failed_bind_leaves_the_group_usable) {
  char cases[100];
  snprintf(cases, sizeof cases, "gpu_bind_fails_on_all_ranks_and_can_be_repeated=%s",
           set_up_points[_i]);
  expect_case_on_gpus(3, cases);
}

static void expect_one_warning(const char *settings, int gpus, const char *reason) {
  EXPECT_SHELL(0, reason,
               "%s " SIMULATE " %d c10d run -n 3 ranks --cuda gpu_backend_is=staged "
               "gpu_backend_is=staged",
               settings, gpus);
  const char *warning = strstr(shell_output, "staged through host memory");
  ck_assert(warning && !strstr(warning + 1, "staged through host memory"));
}

START_TEST(stages_with_one_warning) {
  expect_one_warning("", 2, "rank 0 and rank 2 share a GPU");
  expect_one_warning("SIMULATED_RANK_WITHOUT_NCCL=1", 3, "on rank 1, NCCL did not load");
  expect_one_warning("SIMULATED_MIG_SLICES=2", 3, "rank 0 and rank 1 have MIG slices of one card");
  EXPECT_JOB(.ranks = 2, .gpus = 2, .cases = "gpu_backend_is=nccl",
             .settings = "SIMULATED_MIG_SLICES=2 SIMULATED_NCCL_VERSION=23007");
  EXPECT_SHELL(0, "rank 0 has NCCL 2.28.9 and rank 1 has 2.27.7",
               SIMULATE
               " 2 c10d run -n 2 ranks gpu_mixed_versions_stage=SIMULATED_NCCL_VERSION=22707");
}

START_TEST(a_setting_forbids_staging) {
  EXPECT_JOB(.ranks = 2, .gpus = 1, .settings = "C10D_GPU_BACKEND=nccl",
             .cases = "gpu_staging_is_forbidden=share");
}

START_TEST(ranks_that_pass_for_different_hosts_share_a_gpu_under_nccl) {
  EXPECT_SHELL(0, "",
               SIMULATE " 1 c10d run -n 2 sh -c "
                        "'NCCL_HOSTID=$RANK exec ranks --cuda gpu_backend_is=nccl'");
}

START_TEST(staging_keeps_stream_order) {
  EXPECT_JOB(.ranks = 2, .gpus = 2, .settings = "C10D_GPU_BACKEND=staged",
             .cases = "gpu_calls_and_factors_follow_stream_order gpu_split_binds_the_new_groups "
                      "gpu_calls_on_different_streams_run_in_order group_memory_serves_calls "
                      "gpu_work_is_tested_and_awaited_by_a_stream gpu_message_calls_are_refused "
                      "gpu_steady_calls_neither_wait_nor_allocate");
}

START_TEST(a_refused_call_binds_nothing) {
  EXPECT_JOB(.ranks = 2, .gpus = 2, .cases = "gpu_mislabelled_first_call_binds_nothing");
}

START_TEST(an_enqueue_is_cheap) {
  EXPECT_SHELL(0, "no costs",
               "%s " PROMPT " " SIMULATE
               " 2 c10d run -n 2 counted_enqueue --cuda an_enqueue_costs_one_event",
               _i ? "" : "SIMULATED_NCCL_VERSION=21801");
}

START_TEST(groups_share_a_gpu) {
  EXPECT_JOB(.ranks = 2, .gpus = 2, .settings = "SIMULATED_RESIDENT_KERNELS=1",
             .cases = "gpu_two_groups_start_in_the_order_of_their_calls "
                      "gpu_graph_keeps_the_order_of_two_groups");
  EXPECT_JOB(.ranks = 2, .gpus = 2,
             .cases = "gpu_two_groups_overlap=threads gpu_two_groups_overlap=unordered");
  EXPECT_JOB(.ranks = 2, .gpus = 2, .settings = "NCCL_LAUNCH_ORDER_IMPLICIT=1",
             .cases = "gpu_two_groups_overlap");
  EXPECT_JOB(.ranks = 2, .gpus = 2, .settings = "C10D_GPU_BACKEND=staged",
             .cases = "gpu_two_groups_overlap gpu_two_groups_start_in_the_order_of_their_calls");
}

START_TEST(a_process_has_several_gpus) {
  EXPECT_JOB(.ranks = 1, .gpus = 3,
             .cases = "gpu_one_thread_drives_several=3 gpu_a_thread_drives_each=3 "
                      "gpu_batch_names_the_missing_rank=3 gpu_nothing_overtakes_a_batch "
                      "gpu_capture_must_not_end_within_a_batch");
  /* With room for two stacks, glibc frees an ended thread's storage on another thread. */
  EXPECT_JOB(.ranks = 2, .gpus = 5,
             .settings = "GLIBC_TUNABLES=glibc.pthread.stack_cache_size=20000000",
             .cases = "gpu_one_thread_drives_several=2+ gpu_a_thread_drives_each=2+ "
                      "gpu_devices_are_checked");
  EXPECT_JOB(.ranks = 1, .gpus = 2, .settings = "C10D_GPU_BACKEND=staged C10D_TRANSPORT=tcp",
             .cases = "gpu_one_thread_drives_several=2");
}

START_TEST(takes_nccls_settings_and_windows) {
  EXPECT_JOB(.ranks = 2, .gpus = 2,
             .cases = "gpu_options_reach_nccl gpu_symmetric_memory_serves_calls=0");
  EXPECT_JOB(.ranks = 2, .gpus = 2, .settings = "SIMULATED_NCCL_VERSION=22907",
             .cases = "gpu_group_memory_may_be_used_at_any_offset "
                      "gpu_symmetric_memory_serves_calls=1 gpu_window_offsets_differ");
}

START_TEST(follows_cudas_contexts_and_pools) {
  EXPECT_JOB(.ranks = 2, .gpus = 2,
             .cases =
                 "gpu_stream_of_a_green_context_gets_advice "
                 "gpu_redistribution_keeps_its_temporary_memory gpu_works_again_after_a_reset");
  EXPECT_JOB(.ranks = 1, .gpus = 1, .cases = "gpu_reset_under_a_bound_group_is_named");
}

START_TEST(info_shows_both_backends) {
  EXPECT_SHELL(0, "barrier native composite - -\nallreduce native composite native composite",
               "c10d info | tr -s ' '");
}

START_TEST(a_profiler_sees_the_calls) {
  EXPECT_SHELL(0, "[c10d_allreduce]",
               "NVTX_INJECTION64_PATH='" NVTX_PROFILER "' " SIMULATE
               " 1 ranks --cuda gpu_backend_is=nccl");
}

/* The loader stops at an empty file, so these hold on a machine that has the real libraries. */
START_TEST(says_what_is_missing) {
  EXPECT_JOB(.ranks = 2, .settings = "LD_LIBRARY_PATH=" BUILD_DIR "/tests/without_cuda",
             .cases = "cuda_collectives_say_what_is_missing=libcuda.so.1 "
                      "cuda_memory_says_what_is_missing=libcuda.so.1");
  EXPECT_JOB(.ranks = 2, .settings = "LD_LIBRARY_PATH=" SIMULATOR " SIMULATED_GPUS=0",
             .cases = "cuda_collectives_say_what_is_missing=CUDA_ERROR_NO_DEVICE "
                      "cuda_memory_says_what_is_missing=CUDA_ERROR_NO_DEVICE");
  EXPECT_JOB(.ranks = 2, .cases = "cuda_collectives_say_what_is_missing=libnccl.so.2",
             .settings = "C10D_GPU_BACKEND=nccl SIMULATED_GPUS=2 LD_LIBRARY_PATH=" BUILD_DIR
                         "/tests/without_nccl:" SIMULATOR);
}

START_TEST(two_jobs_at_once_do_not_meet) {
  EXPECT_SHELL(0, "",
               "job() { " SIMULATE " 2 c10d run -n 2 ranks --cuda gpu_every_collective; };"
               "job & job && wait $!");
}

START_TEST(the_example_runs) {
  if (shell("command -v mpirun") != 0) {
    note_skipped("there is no mpirun");
    return;
  }
  EXPECT_SHELL(0, "rank 2 on GPU 2: 12", MPIRUN_SETUP SIMULATE " 3 mpirun -np 3 multi_gpu");
}

void add_tests(TCase *tests) {
  tcase_add_loop_test(tests, works_on_each_number_of_gpus, 1, FULL_OR_SANITIZED(6, 4));
  tcase_add_test(tests, takes_several_rounds);
  tcase_add_test(tests, serves_a_nonblocking_communicator);
  tcase_add_test(tests, uses_what_nccl_has);
  tcase_add_test(tests, does_without_what_an_old_nccl_lacks);
  tcase_add_test(tests, ranks_agree_on_what_one_of_them_lacks);
  tcase_add_loop_test(tests, a_failed_bind_leaves_the_group_usable, 0, 6);
  tcase_add_test(tests, stages_with_one_warning);
  tcase_add_test(tests, a_setting_forbids_staging);
  tcase_add_test(tests, ranks_that_pass_for_different_hosts_share_a_gpu_under_nccl);
  tcase_add_test(tests, staging_keeps_stream_order);
  tcase_add_test(tests, a_refused_call_binds_nothing);
  tcase_add_loop_test(tests, an_enqueue_is_cheap, 0, 2);
  tcase_add_test(tests, groups_share_a_gpu);
  tcase_add_test(tests, a_process_has_several_gpus);
  tcase_add_test(tests, takes_nccls_settings_and_windows);
  tcase_add_test(tests, follows_cudas_contexts_and_pools);
  tcase_add_test(tests, info_shows_both_backends);
  tcase_add_test(tests, a_profiler_sees_the_calls);
  tcase_add_test(tests, says_what_is_missing);
  tcase_add_test(tests, two_jobs_at_once_do_not_meet);
  tcase_add_test(tests, the_example_runs);
}

#else

START_TEST(says_that_the_build_is_for_the_cpu) {
  EXPECT_JOB(.ranks = 2, .cases = "cuda_collectives_say_what_is_missing=toolkit "
                                  "cuda_memory_says_what_is_missing=toolkit");
  note_skipped("the other GPU tests need the CUDA toolkit and nccl.h");
}

void add_tests(TCase *tests) {
  tcase_add_test(tests, says_that_the_build_is_for_the_cpu);
}

#endif
