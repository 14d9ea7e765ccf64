/* A job that loses a rank in mid-run, and finishes without it.
 *
 *   c10d run -n 4 --keep-going survivors */
#include "check.h"

#include <signal.h>

enum { STEPS = 10, UNLUCKY_RANK = 1, UNLUCKY_STEP = 4 };

static c10d_tensor one_int(const int *value) {
  return c10d_tensor_wrap(value, 1, C10D_INT32, C10D_CPU);
}

/* Ranks may disagree on whether their last call succeeded, so they go back to the earliest step
 * that any of them is at. Another rank may die even during that. */
static void recover(c10d_group **group, int *step) {
  int earliest = *step;
  do {
    c10d_group *survivors;
    if (c10d_group_rank(*group) == 0)
      printf("step %d: %s\n", *step, c10d_last_error());
    check(c10d_group_shrink(*group, &survivors));
    check(c10d_group_destroy(*group));
    *group = survivors;
  } while (c10d_allreduce(*group, one_int(&earliest), one_int(step), C10D_MIN, NULL) != C10D_OK);
  *step = earliest;
}

int main(void) {
  c10d_group *group;
  check(c10d_group_create(NULL, &group));
  int first_rank = c10d_group_rank(group), one = 1, workers = 0;

  for (int step = 0; step < STEPS;) {
    if (first_rank == UNLUCKY_RANK && step == UNLUCKY_STEP)
      raise(SIGKILL);
    /* Out of place, so that a failed call leaves its input for the next attempt. */
    if (c10d_allreduce(group, one_int(&workers), one_int(&one), C10D_SUM, NULL) == C10D_OK)
      step++;
    else
      recover(&group, &step);
  }

  printf("rank %d, now rank %d, finished with %d ranks\n", first_rank, c10d_group_rank(group),
         workers);
  check(c10d_group_destroy(group));
  return 0;
}
