/* Groups made from groups. */
#include "ranks/support/resources.h"
#include "ranks/support/step.h"

#include <pthread.h>

static void exercise(const struct rank *member, uint64_t seed, int calls) {
  for (int i = 0; i < calls; i++) {
    c10d_work *work;
    struct step *step = step_start(member, random_recipe(&seed, member->size, 100000),
                                   &(c10d_call){.work = i % 2 ? &work : NULL});
    if (i % 2)
      EXPECT_OK(c10d_work_wait(work));
    step_finish(step);
  }
}

static struct rank split(const struct rank *parent, int color, int key) {
  c10d_group *group = parent->group;
  EXPECT_OK(c10d_group_split(parent->group, color, key, &group));
  return rank_in(parent, group);
}

/* The last rank stays out; the others part by parity, in reverse order, and then once more. */
CASE(split_orders_ranks_and_nests) {
  int last = self->size - 1;
  exercise(self, 1, 2);
  struct rank half = split(self, self->rank == last ? -1 : self->rank % 2, -self->rank);
  EXPECT((half.group == NULL) == (self->rank == last));
  EXPECT(c10d_group_parent_rank(self->group, last) == last);
  if (!half.group)
    return;
  int highest = last - 1 - (last - 1 - self->rank) % 2;
  EXPECT(half.size == highest / 2 + 1 && c10d_group_local_size(half.group) == half.size);
  for (int rank = 0; rank < half.size; rank++)
    EXPECT(c10d_group_parent_rank(half.group, rank) == highest - 2 * rank);
  EXPECT(c10d_group_parent_rank(half.group, half.rank) == self->rank);
  EXPECT(c10d_group_parent_rank(half.group, half.size) == -1);
  exercise(&half, 2, 6);

  struct rank pair = split(&half, half.rank / 2, 0);
  EXPECT(pair.rank == half.rank % 2);
  EXPECT_OK(c10d_group_destroy(half.group)); /* a child does not need its parent */
  exercise(&pair, 3, 6);
  EXPECT_OK(c10d_group_destroy(pair.group));
}

/* Rank 1 is busy in a barrier that the others join only afterwards. */
CASE(members_alone_make_a_group) {
  EXPECT(self->size == 4);
  const int members[] = {3, 0, 2};
  c10d_group *group;
  EXPECT_ERROR(c10d_group_from_ranks(self->group, (int[]){0, 0}, 2, &group), C10D_E_ARGUMENT,
               "twice");
  EXPECT_ERROR(c10d_group_from_ranks(self->group, (int[]){4}, 1, &group), C10D_E_ARGUMENT, "is 4");
  EXPECT_ERROR(c10d_group_from_ranks(self->group, members, 0, &group), C10D_E_ARGUMENT,
               "from 1 to");
  for (int round = 0; round < 2 && self->rank != 1; round++) {
    EXPECT_OK(c10d_group_from_ranks(self->group, members, 3, &group));
    struct rank member = rank_in(self, group);
    EXPECT(member.size == 3 && members[member.rank] == self->rank);
    EXPECT(c10d_group_parent_rank(group, 0) == 3);
    exercise(&member, 4, 4);
    EXPECT_OK(c10d_group_destroy(group));
  }
  EXPECT_OK(c10d_barrier(self->group, NULL));
  EXPECT_OK(c10d_group_from_ranks(self->group, (int[]){2}, 1, &group));
  EXPECT((group != NULL) == (self->rank == 2));
  EXPECT_OK(c10d_group_destroy(group));
}

struct lane {
  const struct rank *world;
  int first;
  pthread_t thread;
};

static void *run_lane(void *argument) {
  const struct lane *lane = argument;
  int size = lane->world->size, members[3];
  for (int i = 0; i < 3; i++)
    members[i] = (lane->first + i) % size;
  c10d_group *group;
  EXPECT_OK(c10d_group_from_ranks(lane->world->group, members, 3, &group));
  struct rank member = rank_in(lane->world, group);
  if (group)
    exercise(&member, (uint64_t)lane->first, 40);
  EXPECT_OK(c10d_group_destroy(group));
  return NULL;
}

/* Each three neighbours have a group and a thread, and the main thread uses the whole group. */
CASE(cpu_overlapping_groups_run_at_once) {
  struct lane lanes[MODEL_MOST_RANKS];
  int size = self->size;
  for (int first = 0; first < size; first++) {
    lanes[first] = (struct lane){.world = self, .first = first};
    EXPECT(pthread_create(&lanes[first].thread, NULL, run_lane, &lanes[first]) == 0);
  }
  exercise(self, 99, 40);
  for (int first = 0; first < size; first++)
    pthread_join(lanes[first].thread, NULL);
}

static void make_use_and_destroy_groups(const struct rank *self) {
  c10d_group *world;
  EXPECT_OK(c10d_group_create(NULL, &world));
  struct rank all = rank_in(self, world), half = split(&all, self->rank % 2, 0);
  int value = 0, got;
  c10d_work *work;
  exercise(&all, 5, 4);
  exercise(&half, 6, 4);
  EXPECT_OK(c10d_recv_any(world, c10d_tensor_wrap(&got, 1, C10D_INT32, C10D_CPU), NULL, 0,
                          &(c10d_call){.work = &work}));
  for (int tag = 1; tag >= 0; tag--) /* the first is never received */
    EXPECT_OK(c10d_send(world, c10d_tensor_wrap(&value, 1, C10D_INT32, C10D_CPU),
                        (self->rank + 1) % self->size, tag, NULL));
  EXPECT_OK(c10d_work_wait(work));
  EXPECT_OK(c10d_group_destroy(world));
  EXPECT_OK(c10d_group_destroy(half.group));
}

CASE_WITHOUT_GROUP(cpu_groups_leak_nothing) {
  struct resources before = resources_now();
  for (int round = 0; round < 10; round++)
    make_use_and_destroy_groups(self);
  expect_resources(before);
}
