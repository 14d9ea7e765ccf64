/* The hash of earlier calls that each signature carries. */
#include "support/jobs.h"
#include "transport/signature.h"

START_TEST(a_difference_never_fades_from_the_history) {
  struct signature ours = {.count = 1}, theirs = {.count = 2};
  for (int call = 0; call < 1000; call++) {
    ours.history = signature_digest(&ours);
    theirs.history = signature_digest(&theirs);
    theirs.count = ours.count;
    ck_assert_uint_ne(ours.history, theirs.history);
  }
}

void add_tests(TCase *tests) {
  tcase_add_test(tests, a_difference_never_fades_from_the_history);
}
