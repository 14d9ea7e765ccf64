/* A seeded random program of calls. All ranks draw the same one; each also draws, for itself, when
 * to be late, which calls to queue or run in place, and when to wait for which. */
#include "ranks/support/step.h"

#include <stdlib.h>

enum { CALLS = 300, GROUPS = 4, MOST_PENDING = 12 };

struct program {
  uint64_t shared, own; /* random states */
  struct rank groups[GROUPS];
  struct pending {
    struct step *step;
    c10d_work *work;
  } pending[MOST_PENDING];
  size_t pending_count;
};

static void finish_some(struct program *program, size_t leave) {
  while (program->pending_count > leave) {
    struct pending *pending =
        &program->pending[random_below(&program->own, program->pending_count)];
    EXPECT_OK(c10d_work_wait(pending->work));
    step_finish(pending->step);
    *pending = program->pending[--program->pending_count];
  }
}

static void make_collective(struct program *program, const struct rank *member, uint64_t seed) {
  struct recipe recipe = random_recipe(&seed, member->size, 600000);
  recipe.in_place = random_below(&program->own, 2);
  if (random_below(&program->own, 2)) {
    step_finish(step_start(member, recipe, NULL));
    return;
  }
  finish_some(program, MOST_PENDING - 1);
  struct pending *pending = &program->pending[program->pending_count++];
  pending->step = step_start(member, recipe, &(c10d_call){.work = &pending->work});
}

static void pass_around(const struct rank *member, uint64_t seed) {
  int size = member->size, shift = (int)(seed % (uint64_t)size), tag = (int)(seed % 5);
  int from = (member->rank + size - shift) % size;
  size_t count = seed % 200000 >> seed % 11;
  char *own = sample_input(C10D_UINT8, count, seed, member->rank);
  char *theirs = sample_input(C10D_UINT8, count, seed, from);
  c10d_transfer send = {put_tensor(member, own, count, C10D_UINT8), (member->rank + shift) % size,
                        tag};
  c10d_transfer receive = {put_tensor(member, own, count, C10D_UINT8), from, tag};
  EXPECT_OK(c10d_exchange(member->group, &send, 1, &receive, 1, NULL));
  EXPECT_TENSOR(member, receive.tensor, theirs, "a message");
  drop_tensor(send.tensor);
  drop_tensor(receive.tensor);
  free(own);
  free(theirs);
}

static void reduce_list(const struct rank *member, uint64_t seed) {
  enum { LENGTH = 5 };
  struct sample samples[LENGTH];
  c10d_tensor tensors[LENGTH];
  for (int i = 0; i < LENGTH; i++) {
    struct recipe recipe = random_recipe(&seed, member->size, 100000);
    samples[i] = sample_make(member, C10D_OP_SUM, recipe.dtype, recipe.count, recipe.seed);
    tensors[i] = put_tensor(member, samples[i].own, recipe.count, recipe.dtype);
  }
  EXPECT_OK(c10d_allreduce_many(member->group, tensors, tensors, LENGTH, C10D_SUM, NULL));
  for (int i = 0; i < LENGTH; i++) {
    EXPECT_TENSOR(member, tensors[i], samples[i].reduced, "a tensor of a list");
    drop_tensor(tensors[i]);
    sample_free(&samples[i]);
  }
}

/* The root broadcasts a string while it listens for one rank's reply. */
static void call_and_reply(const struct rank *member, uint64_t seed) {
  int root = (int)(seed % (uint64_t)member->size),
      replier = (int)(seed / 64 % (uint64_t)member->size), from = -1;
  size_t size = seed % 100000;
  char *text = sample_input(C10D_UINT8, size, seed, root), *reply = must_allocate(size);
  c10d_work *receive = NULL, *send = NULL;
  c10d_tensor heard, replied = c10d_tensor_wrap(reply, size, C10D_UINT8, C10D_CPU);
  if (member->rank == root)
    EXPECT_OK(c10d_recv_any(member->group, replied, &from, 9, &(c10d_call){.work = &receive}));
  EXPECT_OK(c10d_broadcast_bytes(member->group, &heard, text, size, root, NULL));
  if (member->rank == replier) {
    EXPECT_OK(c10d_send(member->group, heard, root, 9, &(c10d_call){.work = &send}));
    EXPECT_OK(c10d_work_wait(send));
  }
  if (member->rank == root) {
    EXPECT_OK(c10d_work_wait(receive));
    EXPECT(from == replier && memcmp(reply, text, size) == 0);
  }
  EXPECT(heard.count == size && memcmp(heard.data, text, size) == 0);
  drop_tensor(heard);
  free(text);
  free(reply);
}

/* Replaces a group with a random split of the one before it. */
static void regroup(struct program *program, size_t index, uint64_t seed) {
  const struct rank *parent = &program->groups[index - 1];
  finish_some(program, 0);
  EXPECT_OK(c10d_group_destroy(program->groups[index].group));
  c10d_group *group = NULL;
  uint64_t state = seed + (uint64_t)parent->rank;
  int color = (int)random_below(&state, 8), key = (int)random_below(&state, 3);
  if (parent->group && parent->size > 2 && seed % 3 == 0)
    EXPECT_OK(c10d_group_from_ranks(parent->group, (int[]){parent->size - 1, 0, 1}, 3, &group));
  else if (parent->group)
    EXPECT_OK(c10d_group_split(parent->group, color == 0 ? -1 : color > 5, key, &group));
  program->groups[index] = rank_in(parent, group);
  if (group && parent->device.type == C10D_DEVICE_CUDA)
    EXPECT_OK(c10d_group_bind(group, parent->device));
}

static void make_call(struct program *program) {
  size_t index = random_below(&program->shared, GROUPS),
         choice = random_below(&program->shared, 20);
  uint64_t seed = random_below(&program->shared, 1 << 30);
  const struct rank *member = &program->groups[index];
  if (random_below(&program->own, 25) == 0)
    sleep_ms((int)random_below(&program->own, 8));
  if (choice == 0 && index > 0)
    regroup(program, index, seed);
  else if (member->group && choice == 1)
    EXPECT_OK(c10d_barrier(member->group, NULL));
  else if (member->group && choice < 4)
    pass_around(member, seed);
  else if (member->group && choice < 6)
    (choice == 4 ? reduce_list : call_and_reply)(member, seed);
  else if (member->group)
    make_collective(program, member, seed);
  if (random_below(&program->own, 10) == 0)
    finish_some(program, program->pending_count / 2);
}

/* The argument is the seed. */
CASE(random_program) {
  uint64_t seed = strtoull(self->argument, NULL, 10);
  struct program program = {
      .shared = seed, .own = seed * 1000 + (uint64_t)self->rank + 1, .groups = {*self}};
  if (self->device.type == C10D_DEVICE_CUDA)
    EXPECT_OK(c10d_group_bind(self->group, self->device));
  for (size_t index = 1; index < GROUPS; index++)
    regroup(&program, index, seed + 50 * index);
  for (int call = 0; call < CALLS; call++)
    make_call(&program);
  finish_some(&program, 0);
  for (size_t index = 1; index < GROUPS; index++)
    EXPECT_OK(c10d_group_destroy(program.groups[index].group));
}
