/* bench/compare.py on saved samples. The suite "program" has it measure. */
#include "support/jobs.h"

#define LOAD(samples)                                                                              \
  "echo '" samples "' | python3 -B '" SOURCE_DIR "/bench/compare.py' --load /dev/stdin"

START_TEST(lists_a_loss_in_any_suite) {
  EXPECT_SHELL(0, "| allreduce, tcp | 8 B | MPICH 5 | 4 | 3 | 0.75 |",
               LOAD("{\"machine\": \"\", \"suites\": {\"tcp\": [{\"topic\": \"2 ranks\", "
                    "\"size\": 8, \"times\": {\"c10d\": [4], \"MPICH 5\": [3]}}]}}"));
}

START_TEST(refuses_other_files) {
  EXPECT_SHELL(1, "does not hold samples", LOAD("{}"));
  EXPECT_SHELL(1, "does not hold samples", LOAD("[1"));
}

void add_tests(TCase *tests) {
  tcase_add_test(tests, lists_a_loss_in_any_suite);
  tcase_add_test(tests, refuses_other_files);
}
