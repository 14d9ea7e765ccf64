#include "support/jobs.h"

START_TEST(a_mismatch_is_an_error) {
  EXPECT_JOB(.ranks = 4, .cases = "counts_differ", .settings = transport_settings[_i]);
}

START_TEST(a_killed_rank_is_named) {
  EXPECT_JOB(.ranks = 4, .cases = "a_rank_is_killed", .settings = transport_settings[_i],
             .killed = 1 << 1);
}

START_TEST(a_wait_has_a_deadline) {
  EXPECT_JOB(.ranks = 4, .cases = "a_rank_skips_a_call", .settings = transport_settings[_i]);
}

void add_tests(TCase *tests) {
  tcase_add_loop_test(tests, a_mismatch_is_an_error, 0, TRANSPORT_COUNT);
  tcase_add_loop_test(tests, a_killed_rank_is_named, 0, TRANSPORT_COUNT);
  tcase_add_loop_test(tests, a_wait_has_a_deadline, 0, TRANSPORT_COUNT);
}
