/* Failures of calls on CUDA tensors, and their deadlines, on the simulator. */
#include "support/simulated.h"

#include <stdio.h>

START_TEST(reports_nccl_errors) {
  expect_case_on_gpus(3, "gpu_nccl_error_reaches_every_rank=SIMULATED_FAILURE=kernel:1");
  expect_case_on_gpus(3, "gpu_nccl_error_reaches_every_rank=SIMULATED_FAILURE=ncclAllReduce:1");
  EXPECT_JOB(.ranks = 2, .gpus = 2, .cases = "gpu_rank_cannot_enter_its_gpu");
}

/* Which pass through the call fails. */
static const struct {
  const char *call;
  int pass;
} failing_calls[] = {{"cuDeviceGetUuid", 1},
                     {"ncclGetUniqueId", 1},
                     {"ncclCommRegister", 1},
                     {"cuCtxSynchronize", 1},
                     {"cuMemcpy", 1},
                     {"cuPointerGetAttributes", 2},
                     {"cuStreamGetCtx", 1},
                     {"cuEventCreate", 3},
                     {"cuEventRecord", 1},
                     {"cuEventQuery", 1},
                     {"cuStreamWaitEvent", 1},
                     {"cuMemcpyAsync", 1},
                     {"cuMemAllocFromPoolAsync", 1},
                     {"cuLaunchKernel", 1},
                     {"ncclGroupEnd", 1},
                     {"ncclCommSplit", 1},
                     {"cuStreamGetId", 1},
                     {"cuMemPoolCreate", 1},
                     {"cuDeviceGetPCIBusId", 1}};

START_TEST(reports_a_failing_call_and_leaks_nothing) {
  char settings[100], cases[100];
  snprintf(settings, sizeof settings, PROMPT " SIMULATED_FAILURE=%s:%d", failing_calls[_i].call,
           failing_calls[_i].pass);
  snprintf(cases, sizeof cases, "gpu_tour_reports_a_failing_call=%s", failing_calls[_i].call);
  EXPECT_JOB(.ranks = 1, .gpus = 1, .cases = cases, .settings = settings);
}

START_TEST(waits_have_deadlines) {
  expect_case_on_gpus(2, "gpu_bind_times_out");
  expect_case_on_gpus(3, "gpu_rank_skips_a_call");
}

static const char *const backends[] = {"C10D_GPU_BACKEND=nccl SIMULATED_MISMATCH_HANGS=1",
                                       "C10D_GPU_BACKEND=staged"};

START_TEST(finds_calls_that_differ) {
  EXPECT_JOB(.ranks = 3, .gpus = 3, .settings = backends[_i],
             .cases = "gpu_calls_differ=count gpu_calls_differ=dtype gpu_calls_differ=op "
                      "gpu_calls_differ=device gpu_one_rank_refuses_a_call "
                      "gpu_calls_differ_within_a_batch gpu_one_rank_alone_waits");
  EXPECT_JOB(.ranks = 2, .gpus = 2, .settings = backends[_i],
             .cases = "gpu_pair_counts_differ gpu_tags_differ wrong_receive_is_a_mismatch=99 "
                      "wrong_receive_is_a_mismatch=100 group_memory_sizes_must_agree");
}

START_TEST(a_trace_shows_a_send_as_it_was_made) {
  EXPECT_SHELL(0, "[message 1 send 2 float32 - 1 cuda 5]",
               "export C10D_TRACE=$(mktemp -d); trap 'rm -r $C10D_TRACE' EXIT; %s " SIMULATE
               " 2 c10d run -n 2 ranks --cuda gpu_tags_differ &&"
               "echo \"[$(grep ^message $C10D_TRACE/*rank-0.trace | cut -d ' ' -f 1-9)]\"",
               backends[_i]);
}

START_TEST(names_faults_and_shrinks_as_on_the_cpu) {
  EXPECT_JOB(.ranks = 4, .gpus = 4, .settings = backends[_i], .killed = 1 << 1,
             .cases = "every_mismatch_is_named killed_in_a_transfer=1");
  EXPECT_JOB(.ranks = 5, .gpus = 5, .settings = backends[_i], .killed = 1 << 0 | 1 << 3,
             .cases = "shrinks_through_deaths");
}

START_TEST(the_watchdog_frees_the_streams) {
  const char *backend = backends[_i];
  EXPECT_JOB(.ranks = 3, .gpus = 3, .settings = backend, .killed = 1 << 2,
             .cases = "gpu_abort_frees_the_streams gpu_stream_never_arrives "
                      "gpu_rank_goes_missing=leaves gpu_rank_goes_missing=aborts "
                      "gpu_rank_goes_missing=killed");
  EXPECT_JOB(.ranks = 3, .gpus = 3, .settings = backend, .killed = 1 << 2,
             .cases = "gpu_survivors_go_on=killed");
}

/* Each has its own way to raise the abort flag, or to block. */
static const char *const versions[] = {
    "SIMULATED_NCCL_VERSION=21801", "SIMULATED_NCCL_VERSION=22203", "SIMULATED_NCCL_VERSION=22809"};

START_TEST(an_enqueue_that_blocks_in_nccl_is_freed) {
  EXPECT_SHELL(0, "",
               "%s SIMULATED_QUEUE_LENGTH=4 " SIMULATE
               " 2 c10d run -n 2 ranks gpu_blocked_enqueue_has_a_deadline=connecting "
               "gpu_blocked_enqueue_has_a_deadline",
               versions[_i]);
}

START_TEST(a_rank_may_die_inside_a_call) {
  EXPECT_JOB(.ranks = 2, .gpus = 2, .killed = 1 << 1,
             .cases = "gpu_rank_is_killed_inside_an_allreduce");
}

START_TEST(replays_have_deadlines) {
  EXPECT_JOB(
          .ranks = 3, .gpus = 3,
          .cases =
              "gpu_graph_sync_covers_a_replay_that_has_begun gpu_graph_replay_names_the_late_rank "
              "gpu_graph_replay_names_the_late_rank=midway");
  EXPECT_JOB(.ranks = 2, .gpus = 2, .cases = "gpu_graph_replay_of_a_send_names_the_peer");
}

START_TEST(the_watchdog_frees_a_replay) {
  EXPECT_JOB(.ranks = 2, .gpus = 2,
             .cases = "gpu_watchdog_acts_while_a_call_blocks_in_cuda "
                      "gpu_graph_replay_ends_when_a_rank_dies",
             .killed = 1 << 1);
}

START_TEST(destroy_does_not_wait_for_graphs) {
  EXPECT_SHELL(0, "will be freed later",
               "export C10D_TIMEOUT=2s; " SIMULATE
               " 1 ranks --cuda gpu_destroy_returns_while_a_graph_exists=failed & " SIMULATE
               " 2 c10d run -n 2 ranks --cuda gpu_destroy_returns_while_a_graph_exists && wait $!");
}

void add_tests(TCase *tests) {
  tcase_add_test(tests, reports_nccl_errors);
  tcase_add_loop_test(tests, reports_a_failing_call_and_leaks_nothing, 0,
                      sizeof failing_calls / sizeof *failing_calls);
  tcase_add_test(tests, waits_have_deadlines);
  tcase_add_loop_test(tests, finds_calls_that_differ, 0, 2);
  tcase_add_loop_test(tests, a_trace_shows_a_send_as_it_was_made, 0, 2);
  tcase_add_loop_test(tests, names_faults_and_shrinks_as_on_the_cpu, 0, 2);
  tcase_add_loop_test(tests, the_watchdog_frees_the_streams, 0, 2);
  tcase_add_loop_test(tests, an_enqueue_that_blocks_in_nccl_is_freed, 0, 3);
  tcase_add_test(tests, a_rank_may_die_inside_a_call);
  tcase_add_test(tests, replays_have_deadlines);
  tcase_add_test(tests, the_watchdog_frees_a_replay);
  tcase_add_test(tests, destroy_does_not_wait_for_graphs);
}
