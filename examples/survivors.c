/* A job that loses a rank in mid-run. It takes a replacement back if one comes, and otherwise
 * finishes without it.
 *
 *   c10d run -n 4 --restarts 1 survivors
 *   c10d run -n 4 --keep-going survivors */
#include "check.h"

#include <signal.h>

enum { STEPS = 10, UNLUCKY_RANK = 1, UNLUCKY_STEP = 4, WAIT_MS = 1000 };

struct state {
  int step, total;
};

static c10d_tensor ints(const void *values, size_t count) {
  return c10d_tensor_wrap(values, count, C10D_INT32, C10D_CPU);
}

static void replace(c10d_group **group, c10d_group *next) {
  check(c10d_group_destroy(*group));
  *group = next;
}

/* Ranks may disagree on whether their last call succeeded, and a newcomer has done no step. So all
 * take the state of the rank that is furthest on. */
static c10d_status share_state(c10d_group *group, struct state *state) {
  int size = c10d_group_size(group), own = state->step * size + c10d_group_rank(group), best = 0;
  struct state shared = *state;
  c10d_status status = c10d_allreduce(group, ints(&best, 1), ints(&own, 1), C10D_MAX, NULL);
  if (status == C10D_OK)
    status = c10d_broadcast(group, ints(&shared, 2), best % size, NULL);
  if (status == C10D_OK)
    *state = shared;
  return status;
}

/* Another rank may die at any point of this. */
static void recover(c10d_group **group, struct state *state) {
  c10d_grow_options options = {.wait_ms = WAIT_MS, .restore_ranks = 1};
  do {
    c10d_group *next;
    if (c10d_group_rank(*group) == 0)
      printf("step %d: %s\n", state->step, c10d_last_error());
    check(c10d_group_shrink(*group, &next));
    replace(group, next);
    if (c10d_group_grow(*group, &options, &next) == C10D_OK && next)
      replace(group, next);
  } while (share_state(*group, state) != C10D_OK);
}

int main(void) {
  c10d_group *group;
  struct state state = {0};
  check(c10d_group_create(NULL, &group)); /* in a restarted rank, this waits to be admitted */
  if (share_state(group, &state) != C10D_OK)
    recover(&group, &state);
  int job_rank = c10d_group_job_rank(group, c10d_group_rank(group)), one = 1, workers = 0;
  bool is_unlucky = job_rank == UNLUCKY_RANK && !getenv("C10D_RESTART");

  while (state.step < STEPS) {
    if (is_unlucky && state.step == UNLUCKY_STEP)
      raise(SIGKILL);
    /* Out of place, so that a failed call leaves its input for the next attempt. */
    if (c10d_allreduce(group, ints(&workers, 1), ints(&one, 1), C10D_SUM, NULL) == C10D_OK)
      state = (struct state){state.step + 1, state.total + workers};
    else
      recover(&group, &state);
  }

  printf("rank %d, now rank %d, finished with %d ranks and a total of %d\n", job_rank,
         c10d_group_rank(group), workers, state.total);
  check(c10d_group_destroy(group));
  return 0;
}
