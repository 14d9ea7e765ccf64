/* One rank of tests/chaos.py. It makes random calls and checks their results, shrinks after any
 * error, admits newcomers, and reports each event on a line of its own. SIGUSR1 asks the job to
 * finish. */
#include "base/clock.h"
#include "base/error.h"
#include "ranks/support/resources.h"
#include "ranks/support/step.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

static volatile sig_atomic_t asked_to_finish;

static void ask_to_finish(int signal) {
  (void)signal;
  asked_to_finish = 1;
}

static void report(const char *event, const char *detail) {
  printf("%s %" PRId64 " %s\n", event, clock_now(), detail);
  fflush(stdout);
}

static c10d_status make_random_call(const struct rank *member, uint64_t *seed) {
  c10d_work *work = NULL;
  c10d_status status;
  struct recipe recipe = random_recipe(seed, member->size, *seed % 8 ? 4000 : 400000);
  struct step *step =
      step_try(member, recipe, &(c10d_call){.work = recipe.seed % 2 ? &work : NULL}, &status);
  if (work)
    status = c10d_work_wait(work);
  if (member->device.type == C10D_DEVICE_CUDA && status == C10D_OK)
    status = c10d_group_sync(member->group);
  if (status == C10D_OK)
    step_finish_alone(step); /* whatever reports success must be right, even as the group fails */
  else
    step_abandon(step);
  return status;
}

static c10d_status swap_with_neighbours(const struct rank *member) {
  int size = member->size, own = member->rank, got = -1;
  c10d_transfer send = {c10d_tensor_wrap(&own, 1, C10D_INT32, C10D_CPU), (own + 1) % size, 0};
  c10d_transfer receive = {c10d_tensor_wrap(&got, 1, C10D_INT32, C10D_CPU), (own + size - 1) % size,
                           0};
  TRY(c10d_exchange(member->group, &send, 1, &receive, 1, NULL));
  EXPECT(got == receive.peer);
  return C10D_OK;
}

static c10d_status use_a_subgroup(const struct rank *member, uint64_t seed) {
  c10d_group *child;
  TRY(c10d_group_split(member->group, member->rank % 2, 0, &child));
  struct rank half = rank_in(member, child);
  c10d_status status = make_random_call(&half, &seed);
  c10d_group_destroy(child);
  /* A member of the child may have given up on account of a rank outside it. */
  return status != C10D_OK && c10d_group_error(member->group) != C10D_OK
             ? c10d_group_error(member->group)
             : status;
}

/* The ranks of a row wait for each other without touching the whole group. */
static c10d_status use_the_grid(const struct rank *member, c10d_group *grid[2], uint64_t seed) {
  for (int axis = 0; axis < 2; axis++) {
    if (!grid[axis])
      TRY(c10d_group_split(member->group, axis ? member->rank % 2 : member->rank / 2, 0,
                           &grid[axis]));
    struct rank line = rank_in(member, grid[axis]);
    TRY(make_random_call(&line, &seed));
  }
  return C10D_OK;
}

static c10d_status admit_newcomers(const struct rank *member, c10d_group **next) {
  int count;
  TRY(c10d_group_count_newcomers(member->group, NULL, &count));
  return count ? c10d_group_grow(member->group, &(c10d_grow_options){.restore_ranks = 1}, next)
               : C10D_OK;
}

static void report_members(const char *event, uint64_t members) {
  char text[24];
  snprintf(text, sizeof text, "%" PRIu64, members);
  report(event, text);
}

/* Returns C10D_OK when the ranks have agreed to finish, or have grown into *next. */
static c10d_status work_in(const struct rank *member, int first_rank, uint64_t seed,
                           c10d_group *grid[2], c10d_group **next) {
  for (int round = 0; !*next; round++) {
    uint64_t votes[2] = {UINT64_C(1) << first_rank, (uint64_t)asked_to_finish};
    c10d_tensor tensor = c10d_tensor_wrap(votes, 2, C10D_UINT64, C10D_CPU);
    TRY(c10d_allreduce(member->group, tensor, tensor, C10D_BOR, NULL));
    EXPECT(c10d_group_job_rank(member->group, member->rank) == first_rank);
    EXPECT(__builtin_popcountll(votes[0]) == member->size);
    EXPECT(__builtin_popcountll(votes[0] & ((UINT64_C(1) << first_rank) - 1)) == member->rank);
    if (round == 0 || votes[1])
      report_members(votes[1] ? "finished" : "group", votes[0]);
    if (votes[1])
      break;
    uint64_t choice = random_next(&seed);
    TRY(choice % 8 == 0   ? use_a_subgroup(member, choice)
        : choice % 8 == 1 ? swap_with_neighbours(member)
        : choice % 8 < 5  ? use_the_grid(member, grid, choice)
                          : make_random_call(member, &seed));
    if (getenv("CHAOS_ADMITS"))
      TRY(admit_newcomers(member, next));
    if ((choice >> 8) % 2)
      sleep_ms((int)((choice >> 16) + (uint64_t)first_rank) % 8);
  }
  return C10D_OK;
}

/* The argument is the seed. */
CASE_WITHOUT_GROUP(chaos) {
  sigaction(SIGUSR1, &(struct sigaction){.sa_handler = ask_to_finish}, NULL);
  struct resources before = resources_now();
  c10d_group *group;
  EXPECT_OK(c10d_group_create(NULL, &group));
  while (group) {
    struct rank member = rank_in(self, group);
    c10d_group *grid[2] = {NULL, NULL}, *next = NULL;
    c10d_status status =
        work_in(&member, self->rank, strtoull(self->argument, NULL, 10), grid, &next);
    if (status != C10D_OK) {
      report(c10d_status_name(status), c10d_last_error());
      if (c10d_group_shrink(group, &next) != C10D_OK)
        report("out", c10d_last_error());
    }
    c10d_group_destroy(grid[0]);
    c10d_group_destroy(grid[1]);
    c10d_group_destroy(group);
    group = next;
  }
  if (self->device.type == C10D_DEVICE_CPU) /* the simulator checks for its own leaks */
    expect_resources(before);
}
