/* A suite of its own, as it waits out a timeout for most of the calls that it fails. */
#include "support/jobs.h"

#include "backends/gpu/types.h"

START_TEST(set_up_survives_each_call_failing) {
  EXPECT_SHELL(0, "calls failed in turn",
               "%s c10d run -n 2 failing_calls set_up_with_each_call_failing=%d",
               transport_settings[_i % TRANSPORT_COUNT], _i / TRANSPORT_COUNT);
}

START_TEST(later_calls_survive_it_too) {
  EXPECT_SHELL(0, "calls failed in turn", "failing_calls tour_with_each_call_failing");
}

START_TEST(so_do_calls_on_a_gpu) {
  if (!nccl_backend_type()) {
    note_skipped("this build has no CUDA");
    return;
  }
  EXPECT_SHELL(0, "calls failed in turn",
               "SIMULATED_LATENESS_US=0 C10D_GPU_BACKEND=%s '" SOURCE_DIR
               "/scripts/simulate-gpus' 1 "
               "failing_calls --cuda tour_with_each_call_failing",
               _i ? "staged" : "nccl");
}

START_TEST(so_do_stores) {
  EXPECT_SHELL(
      0, "calls failed in turn",
      "top=$(mktemp -d); trap 'rm -r $top' EXIT; failing_calls store_with_each_call_failing=%s",
      _i ? "$top/store" : "");
}

void add_tests(TCase *tests) {
  tcase_add_test(tests, later_calls_survive_it_too);
  tcase_add_loop_test(tests, so_do_calls_on_a_gpu, 0, 2);
  tcase_add_loop_test(tests, so_do_stores, 0, 2);
  tcase_add_loop_test(tests, set_up_survives_each_call_failing, 0, 2 * TRANSPORT_COUNT);
}
