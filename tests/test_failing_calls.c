/* A suite of its own, as it waits out a timeout for most of the calls that it fails. */
#include "support/jobs.h"

START_TEST(set_up_survives_each_call_failing) {
  EXPECT_SHELL(0, "calls failed in turn",
               "%s c10d run -n 2 failing_calls set_up_with_each_call_failing=%d",
               transport_settings[_i % TRANSPORT_COUNT], _i / TRANSPORT_COUNT);
}

void add_tests(TCase *tests) {
  tcase_add_loop_test(tests, set_up_survives_each_call_failing, 0, 2 * TRANSPORT_COUNT);
}
