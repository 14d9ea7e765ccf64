/* CUDA tensors, on the simulator. */
#include "support/jobs.h"

#include <stdio.h>

#ifdef HAVE_CUDA

#define SIMULATOR BUILD_DIR "/tests/simulator/lib"
#define SIMULATE "'" SOURCE_DIR "/scripts/simulate-gpus'"

/* scripts/gpu-check runs these on real GPUs too. */
static const char portable_cases[] = GPU_CASES;

START_TEST(reduces_on_each_number_of_gpus) {
  EXPECT_JOB(.ranks = _i, .gpus = _i, .cases = portable_cases,
             .settings = "SIMULATED_LATENESS_US=200");
}

START_TEST(passes_the_cpu_cases_that_nccl_covers) {
  EXPECT_JOB(.ranks = 2, .gpus = 2,
             .cases = "allreduce_tensor_factors allreduce_refuses_bad_arguments");
}

START_TEST(serves_a_blocking_communicator) {
  EXPECT_JOB(.ranks = 2, .gpus = 2, .settings = "NCCL_COMM_BLOCKING=1",
             .cases = "gpu_values_that_others_get_wrong gpu_calls_and_factors_follow_stream_order");
}

START_TEST(float8_needs_a_recent_nccl_and_gpu) {
  EXPECT_JOB(.ranks = 2, .gpus = 2, .cases = "gpu_float8=yes");
  EXPECT_JOB(.ranks = 2, .gpus = 2, .cases = "gpu_float8=2.18.1",
             .settings = "SIMULATED_NCCL_VERSION=21801");
}

/* Without --cuda, so that a case can set the simulator up before its first use. */
static void expect_case_on_gpus(int ranks, const char *cases) {
  EXPECT_SHELL(0, "", SIMULATE " %d c10d run -n %d ranks %s", ranks, ranks, cases);
}

START_TEST(ranks_agree_on_what_one_of_them_lacks) {
  expect_case_on_gpus(2, "gpu_one_rank_has_an_old_nccl");
  expect_case_on_gpus(2, "gpu_one_rank_has_an_old_gpu");
}

static const char *const set_up_points[] = {"cuModuleLoadData", "cuEventCreate", "cuStreamCreate",
                                            "ncclCommInitRankConfig"};

START_TEST(a_failed_bind_leaves_the_group_usable) {
  char cases[100];
  snprintf(cases, sizeof cases, "gpu_bind_fails_on_all_ranks_and_can_be_repeated=%s",
           set_up_points[_i]);
  expect_case_on_gpus(3, cases);
}

START_TEST(refuses_a_shared_gpu_and_reproducible_floats) {
  EXPECT_JOB(.ranks = 2, .gpus = 2, .cases = "gpu_ranks_share_a_gpu gpu_reproducible_is_refused");
}

START_TEST(reports_nccl_errors) {
  expect_case_on_gpus(3, "gpu_nccl_error_reaches_every_rank=SIMULATED_FAILURE=kernel:1");
  expect_case_on_gpus(3, "gpu_nccl_error_reaches_every_rank=SIMULATED_FAILURE=ncclAllReduce:1");
}

START_TEST(waits_have_deadlines) {
  expect_case_on_gpus(2, "gpu_bind_times_out");
  expect_case_on_gpus(3, "gpu_rank_skips_a_call");
}

START_TEST(a_hung_collective_names_its_cause) {
  EXPECT_JOB(.ranks = 3, .gpus = 3, .cases = "gpu_calls_differ");
  EXPECT_JOB(.ranks = 3, .gpus = 3, .cases = "gpu_one_rank_refuses_a_call");
  EXPECT_JOB(.ranks = 3, .gpus = 3, .cases = "gpu_rank_goes_missing=leaves");
  EXPECT_JOB(.ranks = 3, .gpus = 3, .cases = "gpu_rank_goes_missing=aborts");
  EXPECT_JOB(.ranks = 3, .gpus = 3, .cases = "gpu_rank_goes_missing=killed", .killed = 1 << 2);
  EXPECT_JOB(.ranks = 2, .gpus = 2, .cases = "gpu_sync_frees_the_streams_of_an_aborted_group");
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
             .settings =
                 "SIMULATED_GPUS=2 LD_LIBRARY_PATH=" BUILD_DIR "/tests/without_nccl:" SIMULATOR);
}

START_TEST(two_jobs_at_once_do_not_meet) {
  EXPECT_SHELL(0, "",
               "job() { " SIMULATE " 2 c10d run -n 2 ranks --cuda gpu_factors_of_every_dtype; };"
               "job & job && wait $!");
}

START_TEST(the_example_runs) {
  EXPECT_SHELL(0, "rank 2 on GPU 2: 12", SIMULATE " 3 c10d run -n 3 multi_gpu");
}

void add_tests(TCase *tests) {
  tcase_add_loop_test(tests, reduces_on_each_number_of_gpus, 1, 6);
  tcase_add_test(tests, passes_the_cpu_cases_that_nccl_covers);
  tcase_add_test(tests, serves_a_blocking_communicator);
  tcase_add_test(tests, float8_needs_a_recent_nccl_and_gpu);
  tcase_add_test(tests, ranks_agree_on_what_one_of_them_lacks);
  tcase_add_loop_test(tests, a_failed_bind_leaves_the_group_usable, 0, 4);
  tcase_add_test(tests, refuses_a_shared_gpu_and_reproducible_floats);
  tcase_add_test(tests, reports_nccl_errors);
  tcase_add_test(tests, waits_have_deadlines);
  tcase_add_test(tests, a_hung_collective_names_its_cause);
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
