#include "support/jobs.h"

START_TEST(hold_for_every_call) {
  EXPECT_JOB(.ranks = 1,
             .cases = "every_call_fails_alike every_null_is_named cleaning_up_keeps_the_message "
                      "a_forked_child_is_refused_every_call lists_have_a_limit_and_one_device");
  EXPECT_JOB(.ranks = 2, .cases = "unsuitable_storage_fails_only_its_rank");
}

void add_tests(TCase *tests) {
  tcase_add_test(tests, hold_for_every_call);
}
