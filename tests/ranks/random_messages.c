/* Seeded random messages against a plain model of matching: a receive gets its sender's oldest
 * message that has its tag and that no earlier receive has. On each rank two threads send, one
 * receives, and one makes collectives. */
#include "ranks/support/step.h"

#include <pthread.h>
#include <stdlib.h>

enum { ROUNDS = FULL_OR_SANITIZED(12, 4), EACH = 30, TAGS = 3, MOST_PENDING = 10 };
enum { LONGEST_SMALL = 2000, LONGEST = 150000, UNUSED_TAG = TAGS };

struct planned {
  int from, tag;
  size_t count;
  uint64_t seed;
};

struct pending {
  struct planned plan; /* what must come */
  char *data;
  c10d_message got;
};

struct actor {
  const struct rank *self;
  uint64_t round, random;
  int parity; /* of the ranks that it sends to */
  bool taken[MODEL_MOST_RANKS][EACH];
  c10d_work *works[MOST_PENDING];
  struct pending pending[MOST_PENDING];
};

static struct planned plan(uint64_t round, int from, int to, int index) {
  uint64_t state = round << 24 | (uint64_t)(from << 16 | to << 8 | index), seed = state;
  size_t kind = random_below(&state, 10);
  size_t count = kind == 0 ? LONGEST - random_below(&state, 80000)
                           : random_below(&state, kind < 6 ? 40 : LONGEST_SMALL);
  return (struct planned){from, (int)random_below(&state, TAGS), count, seed};
}

static c10d_tensor bytes_at(char *data, size_t count) {
  return c10d_tensor_wrap(data, count, C10D_UINT8, C10D_CPU);
}

/* A send has its data checked too, which must not have changed. */
static void verify(struct pending *pending) {
  const struct planned *plan = &pending->plan;
  char *expected = sample_input(C10D_UINT8, plan->count, plan->seed, plan->from);
  EXPECT(memcmp(pending->data, expected, plan->count) == 0);
  if (pending->got.dtype)
    EXPECT(pending->got.from == plan->from && pending->got.tag == plan->tag &&
           pending->got.count == plan->count && pending->got.dtype == C10D_UINT8);
  free(expected);
  free(pending->data);
}

/* Gives the slot that is now free, or MOST_PENDING if all were. */
static size_t finish_one(struct actor *actor) {
  size_t index = MOST_PENDING;
  for (int64_t wait_ms = 0; wait_ms < 2 && random_below(&actor->random, 2); wait_ms++)
    EXPECT_OK(c10d_work_test_any(actor->works, MOST_PENDING, wait_ms, &index));
  if (index < MOST_PENDING) {
    bool cancelled = true;
    EXPECT_OK(c10d_work_cancel(actor->works[index], &cancelled));
    EXPECT(!cancelled);
    EXPECT_OK(c10d_work_wait(actor->works[index]));
    actor->works[index] = NULL;
  } else {
    EXPECT_OK(c10d_work_wait_any(actor->works, MOST_PENDING, &index));
  }
  if (index < MOST_PENDING)
    verify(&actor->pending[index]);
  return index;
}

/* A sender never waits for a slot: its peer may want a later message first. */
static void *send_all(void *argument) {
  struct actor *actor = argument;
  const struct rank *self = actor->self;
  struct pending sent[MODEL_MOST_RANKS * EACH];
  c10d_work *works[MODEL_MOST_RANKS * EACH];
  size_t count = 0, index;
  for (int i = 0; i < EACH; i++) {
    for (int to = actor->parity; to < self->size; to += 2, count++) {
      struct planned own = plan(actor->round, self->rank, to, i);
      sent[count] =
          (struct pending){own, .data = sample_input(C10D_UINT8, own.count, own.seed, own.from)};
      c10d_transfer send = {bytes_at(sent[count].data, own.count), to, own.tag};
      bool blocks = own.count < LONGEST_SMALL && random_below(&actor->random, 2);
      c10d_call call = {.work = blocks ? NULL : &works[count]};
      works[count] = NULL;
      EXPECT_OK(random_below(&actor->random, 2)
                    ? c10d_send(self->group, send.tensor, to, own.tag, &call)
                    : c10d_exchange(self->group, &send, 1, NULL, 0, &call));
    }
  }
  do
    EXPECT_OK(c10d_work_wait_any(works, count, &index));
  while (index < count);
  for (size_t i = 0; i < count; i++)
    verify(&sent[i]);
  return NULL;
}

/* The model. Gives EACH if nothing is left that matches. */
static int oldest_left(const struct actor *actor, int from, int tag) {
  int index = 0;
  while (index < EACH &&
         (actor->taken[from][index] ||
          (tag != C10D_ANY && plan(actor->round, from, actor->self->rank, index).tag != tag)))
    index++;
  return index;
}

static struct planned take(struct actor *actor, int from, int tag) {
  int index = oldest_left(actor, from, tag);
  EXPECT(index < EACH);
  actor->taken[from][index] = true;
  return plan(actor->round, from, actor->self->rank, index);
}

static void receive_from_any(struct actor *actor, int tag) {
  c10d_group *group = actor->self->group;
  struct pending pending = {.data = must_allocate(LONGEST)};
  c10d_message seen;
  bool found = false;
  if (random_below(&actor->random, 2))
    EXPECT_OK(
        c10d_probe(group, C10D_ANY, tag, (int64_t)random_below(&actor->random, 3), &seen, &found));
  EXPECT_OK(
      c10d_recv_up_to(group, bytes_at(pending.data, LONGEST), C10D_ANY, tag, &pending.got, NULL));
  EXPECT(!found || memcmp(&seen, &pending.got, sizeof seen) == 0);
  pending.plan = take(actor, pending.got.from, tag);
  verify(&pending);
}

static void receive_from(struct actor *actor, int from, int tag) {
  c10d_group *group = actor->self->group;
  size_t slot = random_below(&actor->random, MOST_PENDING), way = random_below(&actor->random, 6);
  slot = actor->works[slot] ? finish_one(actor) : slot;
  struct pending *pending = &actor->pending[slot];
  *pending = (struct pending){take(actor, from, tag), .data = must_allocate(LONGEST)};
  c10d_call call = {.work = random_below(&actor->random, 2) ? &actor->works[slot] : NULL};
  bool found = true;
  if (way == 0)
    EXPECT_OK(c10d_probe(group, from, tag, C10D_FOREVER, &pending->got, &found));
  EXPECT(found);
  if (tag == C10D_ANY || way == 1)
    EXPECT_OK(c10d_recv_up_to(group, bytes_at(pending->data, LONGEST), from, tag,
                              way == 0 ? NULL : &pending->got, &call));
  else
    EXPECT_OK(c10d_recv(group, bytes_at(pending->data, pending->plan.count), from, tag, &call));
  if (!call.work)
    verify(pending);
}

static void post_and_cancel(const struct actor *actor, int from) {
  c10d_work *work;
  bool cancelled = false;
  EXPECT_OK(c10d_recv_up_to(actor->self->group, bytes_at(NULL, 0), from, UNUSED_TAG, NULL,
                            &(c10d_call){.work = &work}));
  EXPECT_OK(c10d_work_cancel(work, &cancelled));
  EXPECT(cancelled);
  EXPECT_ERROR(c10d_work_wait(work), C10D_E_ABORTED, "cancelled");
}

static void *receive_all(void *argument) {
  struct actor *actor = argument;
  for (int left = actor->self->size * EACH; left > 0;) {
    int from = (int)random_below(&actor->random, (size_t)actor->self->size);
    int tag = (int)random_below(&actor->random, TAGS + 1) - 1;
    bool from_any = random_below(&actor->random, 4) == 0;
    if (oldest_left(actor, from, tag) == EACH) {
      post_and_cancel(actor, from_any ? C10D_ANY : from);
      continue;
    }
    if (from_any)
      receive_from_any(actor, tag);
    else
      receive_from(actor, from, tag);
    left--;
  }
  while (finish_one(actor) < MOST_PENDING)
    continue;
  return NULL;
}

static void make_collectives(const struct rank *self, uint64_t seed) {
  for (int i = 0; i < 10; i++) {
    c10d_work *work = NULL;
    struct step *step = step_start(self, random_recipe(&seed, self->size, 3000),
                                   (i + self->rank) % 4 ? &(c10d_call){.work = &work} : NULL);
    for (bool done = !work || i % 2; !done;)
      EXPECT_OK(c10d_work_test(work, 1, &done));
    if (work)
      EXPECT_OK(c10d_work_wait(work));
    step_finish(step);
  }
}

/* The argument is the seed. */
CASE(random_messages) {
  struct actor *actors = must_allocate(3 * sizeof *actors);
  for (uint64_t i = 0; i < ROUNDS; i++) {
    uint64_t round = strtoull(self->argument, NULL, 10) * ROUNDS + i;
    pthread_t threads[3];
    for (int role = 0; role < 3; role++) {
      actors[role] = (struct actor){self, round, round << 16 | (uint64_t)(self->rank << 2 | role),
                                    .parity = role};
      EXPECT(pthread_create(&threads[role], NULL, role < 2 ? send_all : receive_all,
                            &actors[role]) == 0);
    }
    make_collectives(self, round);
    for (int role = 0; role < 3; role++)
      EXPECT(pthread_join(threads[role], NULL) == 0);
    bool found;
    EXPECT_OK(c10d_probe(self->group, C10D_ANY, C10D_ANY, 0, NULL, &found));
    EXPECT(!found);
    EXPECT_OK(c10d_barrier(self->group, NULL));
  }
  free(actors);
}
