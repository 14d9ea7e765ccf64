/* Ranks 0 to 2 are a job, and the launcher's other processes are newcomers. */
#include "process_group/group.h"
#include "ranks/support/rank.h"
#include "ranks/support/resources.h"
#include "rendezvous/visit.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { RUNNING = 3 };

static char url[256];

static c10d_group_options options_of(const struct rank *self, int job_rank) {
  if (self->argument[0])
    snprintf(url, sizeof url, "file://%s", self->argument);
  else
    snprintf(url, sizeof url, "tcp://127.0.0.1:%s", getenv("MASTER_PORT"));
  return (c10d_group_options){
      .rank = job_rank, .size = self->rank < RUNNING ? RUNNING : 99, .url = url, .interface = "lo"};
}

static void start_job(struct rank *self, const char *secret, int64_t timeout_ms) {
  c10d_group_options options = options_of(self, self->rank);
  options.secret = secret;
  options.timeout_ms = timeout_ms;
  if (self->rank < RUNNING)
    EXPECT_OK(c10d_group_create(&options, &self->group));
}

static void replace_group(struct rank *self, c10d_group *next) {
  EXPECT(next != NULL);
  EXPECT_OK(c10d_group_destroy(self->group));
  self->group = next;
}

static void await_newcomers(c10d_group *group, int wanted) {
  for (int count = -1; count != wanted; sleep_ms(2))
    EXPECT_OK(c10d_group_count_newcomers(group, NULL, &count));
}

/* On the case's device, so a GPU is bound. */
static void expect_members(const struct rank *self, const int *processes, int size) {
  struct rank member = rank_in(self, self->group);
  int got[8];
  EXPECT(member.size == size);
  c10d_tensor in = put_tensor(&member, &self->rank, 1, C10D_INT32);
  c10d_tensor out = put_garbage(&member, (size_t)size, C10D_INT32);
  EXPECT_OK(c10d_allgather(self->group, out, in, NULL));
  take_tensor(&member, out, got);
  drop_tensor(in);
  EXPECT(memcmp(got, processes, (size_t)size * sizeof *got) == 0);
}

/* The argument, if any, is a file to meet at. */
CASE_WITHOUT_GROUP(a_newcomer_replaces_rank_0) {
  c10d_group *next;
  start_job(self, NULL, 0);
  if (self->rank == RUNNING) {
    c10d_group_options options = options_of(self, 0);
    EXPECT_OK(c10d_group_join(&options, &self->group));
  } else {
    await_newcomers(self->group, 1); /* at rank 0 */
    if (c10d_barrier(self->group, NULL) == C10D_OK && self->rank == 0)
      raise(SIGKILL);
    EXPECT_STATUS(c10d_barrier(self->group, NULL), C10D_E_PEER);
    EXPECT_OK(c10d_group_shrink(self->group, &next));
    replace_group(self, next);
    c10d_grow_options options = {.wait_ms = C10D_FOREVER, .restore_ranks = 1};
    EXPECT_OK(c10d_group_grow(self->group, &options, &next));
    EXPECT_OK(c10d_barrier(self->group, NULL));
    replace_group(self, next);
  }
  expect_members(self, (int[]){3, 1, 2}, 3);
  for (int rank = 0; rank < 3; rank++)
    EXPECT(c10d_group_parent_rank(self->group, rank) == rank - 1 &&
           c10d_group_job_rank(self->group, rank) == rank);
}

/* Both would like job rank 1, which is taken. The first helps to admit the second. */
CASE_WITHOUT_GROUP(newcomers_are_admitted_once_each) {
  struct resources before = resources_now();
  c10d_group *next;
  start_job(self, NULL, 0);
  if (self->rank >= RUNNING) {
    c10d_group_options options = options_of(self, 1);
    EXPECT_OK(c10d_group_join(&options, &self->group));
  } else {
    await_newcomers(self->group, 2);
  }
  while (c10d_group_size(self->group) < 5) {
    int size = c10d_group_size(self->group);
    EXPECT_OK(
        c10d_group_grow(self->group, &(c10d_grow_options){.wait_ms = 20000, .count = 1}, &next));
    replace_group(self, next);
    EXPECT(c10d_group_size(next) == size + 1 && c10d_group_job_rank(next, size) == size);
  }
  EXPECT(self->rank >= RUNNING || c10d_group_rank(self->group) == self->rank);
  int bit = 1 << c10d_group_job_local_rank(self->group);
  c10d_tensor bits = c10d_tensor_wrap(&bit, 1, C10D_INT32, C10D_CPU);
  EXPECT_OK(c10d_allreduce(self->group, bits, bits, C10D_BOR, NULL));
  EXPECT(__builtin_popcount(bit) == 5);
  EXPECT_OK(c10d_group_grow(self->group, &(c10d_grow_options){.wait_ms = 100}, &next));
  EXPECT(next == NULL);
  EXPECT_OK(c10d_group_destroy(self->group));
  self->group = NULL;
  expect_resources(before);
}

CASE_WITHOUT_GROUP(a_grown_group_takes_over_the_subgroups) {
  struct resources before = resources_now();
  c10d_group *next = NULL, *subgroup = NULL;
  start_job(self, NULL, 0);
  if (self->rank < RUNNING) {
    EXPECT_OK(c10d_group_split(self->group, 0, 0, &subgroup));
    EXPECT_OK(c10d_group_grow(self->group, &(c10d_grow_options){.wait_ms = C10D_FOREVER}, &next));
    replace_group(self, next);
  } else {
    c10d_group_options options = options_of(self, self->rank);
    EXPECT_OK(c10d_group_join(&options, &self->group));
  }
  EXPECT_OK(c10d_barrier(self->group, NULL));
  if (self->rank == 1)
    EXPECT_ERROR(c10d_barrier(subgroup, NULL), C10D_E_PEER, "is being shrunk");
  EXPECT_OK(c10d_group_shrink(self->group, &next));
  replace_group(self, next);
  EXPECT_OK(c10d_barrier(next, NULL));
  EXPECT_OK(c10d_group_destroy(subgroup));
  EXPECT_OK(c10d_group_destroy(next));
  self->group = NULL;
  expect_resources(before);
}

/* It applies, and never connects. */
static void take_offer_and_stall(int stall_ms) {
  struct settings settings;
  struct venue venue;
  struct visit visit;
  struct reach reach;
  struct offer offer;
  struct card *cards = NULL;
  c10d_group *group;
  EXPECT_OK(settings_read(&settings));
  EXPECT_OK(venue_from_url(url, &venue));
  EXPECT_OK(visit_open(&visit, &venue, &settings));
  EXPECT_OK(visit_connect(&visit, &reach));
  EXPECT_OK(group_open(&settings, NULL, &reach, &group));
  EXPECT_OK(visit_apply(&visit, &group->mesh.own, &offer, &cards));
  EXPECT(cards != NULL);
  sleep_ms(stall_ms);
  raise(SIGKILL);
}

static void ignore_warning(const char *message, void *context) {
  (void)message, (void)context;
}

/* Rank 4 is at fault, for as many milliseconds as STALL_MS says. */
CASE_WITHOUT_GROUP(a_failing_newcomer_harms_nobody) {
  c10d_group *next;
  c10d_log_set_callback(ignore_warning, NULL);
  start_job(self, NULL, 2000);
  c10d_group_options options = options_of(self, self->rank);
  const char *stall_ms = getenv("STALL_MS");
  if (self->rank == 4)
    take_offer_and_stall(stall_ms ? (int)strtol(stall_ms, NULL, 10) : 0);
  if (self->rank == 3) {
    EXPECT_OK(c10d_group_join(&options, &self->group));
  } else {
    await_newcomers(self->group, 2);
    do
      EXPECT_OK(c10d_group_grow(self->group, NULL, &next));
    while (!next);
    EXPECT_OK(c10d_barrier(self->group, NULL));
    replace_group(self, next);
  }
  expect_members(self, (int[]){0, 1, 2, 3}, 4);
}

CASE_WITHOUT_GROUP(a_newcomer_needs_the_secret_and_the_settings) {
  c10d_group *next;
  start_job(self, "sesame", 0);
  if (self->rank < RUNNING) {
    EXPECT_OK(c10d_group_grow(self->group, &(c10d_grow_options){.wait_ms = C10D_FOREVER}, &next));
    replace_group(self, next);
  } else {
    c10d_group_options options = options_of(self, self->rank);
    EXPECT_ERROR(c10d_group_join(&options, &next), C10D_E_RENDEZVOUS, "another secret");
    options.secret = "sesame";
    options.reproducible = 1;
    EXPECT_ERROR(c10d_group_join(&options, &next), C10D_E_RENDEZVOUS, "`reproducible` differs");
    options.reproducible = 0;
    EXPECT_OK(c10d_group_join(&options, &self->group));
  }
  expect_members(self, (int[]){0, 1, 2, 3}, 4);
}

CASE(growing_refuses_mistakes) {
  c10d_group *next, *alone;
  int count;
  c10d_group_options options = options_of(self, 0);
  options.timeout_ms = 100;
  EXPECT_ERROR(c10d_group_join(&options, &next), C10D_E_TIMEOUT, "no job has asked for newcomers");
  EXPECT_ERROR(c10d_group_grow(self->group, NULL, NULL), C10D_E_ARGUMENT, "`grown`");
  EXPECT_ERROR(c10d_group_grow(self->group, &(c10d_grow_options){.count = -1}, &next),
               C10D_E_ARGUMENT, "options.count");
  EXPECT_ERROR(c10d_group_count_newcomers(self->group, "node:80", &count), C10D_E_ARGUMENT, "URL");
  EXPECT_OK(c10d_group_create(&(c10d_group_options){.size = 1}, &alone));
  EXPECT_ERROR(c10d_group_count_newcomers(alone, NULL, &count), C10D_E_ARGUMENT, "pass a URL");
  EXPECT_OK(c10d_barrier(self->group, NULL));
  if (self->rank == 1)
    EXPECT_OK(c10d_group_count_newcomers(alone, url, &count));
  EXPECT_OK(c10d_barrier(self->group, NULL));
  EXPECT_ERROR(c10d_group_count_newcomers(self->group, url, &count), C10D_E_RENDEZVOUS, "is taken");
  EXPECT_OK(c10d_barrier(self->group, NULL));
  EXPECT_OK(c10d_group_destroy(alone));
}
