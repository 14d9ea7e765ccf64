/* Ranks that die, leave, stall or abort. Unless a case sets a timeout, one would fail the test. */
#include "process_group/draft.h"
#include "process_group/health/agreement.h"
#include "ranks/support/rank.h"
#include "ranks/support/resources.h"

#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

static c10d_tensor one_int(const int *value) {
  return c10d_tensor_wrap(value, 1, C10D_INT32, C10D_CPU);
}

static int pid_of(const struct rank *self, int rank) {
  int pid = getpid();
  EXPECT_OK(c10d_broadcast(self->group, one_int(&pid), rank, NULL));
  EXPECT_OK(c10d_barrier(self->group, NULL));
  return pid;
}

static const char *full_name(int rank, int pid) {
  static char name[128];
  char host[64] = "";
  gethostname(host, sizeof host - 1);
  snprintf(name, sizeof name, "rank %d (pid %d on %s)", rank, pid, host);
  return name;
}

static void die_in(int milliseconds) {
  timer_t timer;
  EXPECT(timer_create(CLOCK_MONOTONIC,
                      &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL},
                      &timer) == 0);
  EXPECT(timer_settime(timer, 0, &(struct itimerspec){.it_value = {0, milliseconds * 1000000L}},
                       NULL) == 0);
}

static c10d_status await_failure(const c10d_group *group) {
  while (c10d_group_error(group) == C10D_OK)
    sleep_ms(1);
  return c10d_group_error(group);
}

/* In these cases the argument is the rank at fault. */
static int culprit(const struct rank *self) {
  return (int)strtol(self->argument, NULL, 10);
}

/* The others exit at once, so a rank that named whichever neighbour went first would be wrong. */
CASE(killed_in_a_transfer) {
  enum { COUNT = 1 << 18 };
  int pid = pid_of(self, culprit(self));
  void *zeros = must_allocate(COUNT * sizeof(float));
  c10d_tensor tensor = put_tensor(self, zeros, COUNT, C10D_FLOAT32);
  EXPECT_OK(c10d_allreduce(self->group, tensor, tensor, C10D_SUM, NULL));
  if (self->rank == culprit(self))
    die_in(100);
  c10d_status status;
  do
    status = c10d_allreduce(self->group, tensor, tensor, C10D_SUM, NULL);
  while (status == C10D_OK && (status = c10d_group_sync(self->group)) == C10D_OK);
  EXPECT_ERROR(status, C10D_E_PEER, full_name(culprit(self), pid));
  if (self->device.type == C10D_DEVICE_CUDA) /* which joins the thread that aborted NCCL */
    EXPECT_OK(c10d_group_destroy(self->group));
  _exit(0);
}

CASE(killed_in_a_split) {
  int pid = pid_of(self, culprit(self));
  if (self->rank == culprit(self))
    die_in(100);
  c10d_group *child;
  c10d_status status;
  while ((status = c10d_group_split(self->group, self->rank % 2, 0, &child)) == C10D_OK)
    EXPECT_OK(c10d_group_destroy(child));
  char text[32]; /* in the child it has another rank */
  snprintf(text, sizeof text, "(pid %d on", pid);
  EXPECT_ERROR(status, C10D_E_PEER, text);
}

/* Each survivor exits as soon as either of its groups has failed. */
CASE(killed_in_two_groups) {
  c10d_group *child;
  char name[48];
  EXPECT_OK(c10d_group_split(self->group, self->rank % 4, -self->rank, &child));
  snprintf(name, sizeof name, "(pid %d on", pid_of(self, 0));
  if (self->rank == 0) {
    sleep_ms(200);
    raise(SIGKILL);
  }
  if (self->rank == 4)
    EXPECT_ERROR(await_failure(child), C10D_E_PEER, ", job rank 0)");
  else
    EXPECT_ERROR(await_failure(self->group), C10D_E_PEER, name);
  _exit(0);
}

/* Nobody is in a call, and all still hear of it. */
CASE(exits_without_destroying) {
  int pid = pid_of(self, culprit(self));
  if (self->rank == culprit(self)) {
    sleep_ms(100);
    _exit(0);
  }
  EXPECT_ERROR(await_failure(self->group), C10D_E_PEER, full_name(culprit(self), pid));
}

CASE(leaves_early) {
  int pid = pid_of(self, culprit(self));
  if (self->rank == culprit(self))
    return;
  sleep_ms(100);
  EXPECT_OK(c10d_group_error(self->group)); /* leaving is no fault until it is needed */
  sleep_ms(100);
  EXPECT_ERROR(c10d_barrier(self->group, NULL), C10D_E_PEER, full_name(culprit(self), pid));
  EXPECT_MESSAGE("has left the group");
}

/* The last rank never comes, so set-up cannot end before the death. */
CASE_WITHOUT_GROUP(killed_in_set_up) {
  char text[32];
  if (self->rank == self->size - 1)
    return;
  if (self->rank == culprit(self))
    die_in(900);
  snprintf(text, sizeof text, "rank %d (pid ", culprit(self));
  EXPECT_ERROR(c10d_group_create(NULL, &self->group), C10D_E_PEER, text);
}

CASE(killed_before_a_subgroups_first_call) {
  c10d_group *child;
  c10d_work *works[2];
  EXPECT_OK(c10d_group_split(self->group, 0, 0, &child));
  int pid = pid_of(self, culprit(self));
  if (self->rank == culprit(self)) {
    sleep_ms(300);
    raise(SIGKILL);
  }
  EXPECT_OK(c10d_barrier(self->group, &(c10d_call){.work = &works[0]}));
  EXPECT_OK(c10d_barrier(child, &(c10d_call){.work = &works[1]}));
  EXPECT_ERROR(c10d_work_wait(works[1]), C10D_E_PEER, full_name(culprit(self), pid));
  c10d_group_abort(self->group);
  EXPECT_OK(c10d_group_destroy(child));
  EXPECT(c10d_work_wait(works[0]) != C10D_OK);
}

/* Ranks finish and leave at all times, while others are still in their last call. */
CASE_WITHOUT_GROUP(leaving_in_order_fails_nobody) {
  static char data[300000];
  for (int round = 0; round < 20; round++) {
    EXPECT_OK(c10d_group_create(NULL, &self->group));
    sleep_ms(self->rank == round ? 150 : 0);
    c10d_tensor tensor = c10d_tensor_wrap(data, round % 2 ? sizeof data : 1, C10D_UINT8, C10D_CPU);
    EXPECT_OK(round % 3 ? c10d_broadcast(self->group, tensor, 1, NULL)
                        : c10d_reduce(self->group, tensor, tensor, C10D_MAX, 2, NULL));
    EXPECT_OK(c10d_group_error(self->group));
    EXPECT_OK(c10d_group_destroy(self->group));
  }
  self->group = NULL;
}

CASE(skips_a_call) {
  int pid = pid_of(self, culprit(self));
  EXPECT_ERROR(self->rank == culprit(self)
                   ? await_failure(self->group)
                   : c10d_barrier(self->group, &(c10d_call){.timeout_ms = 700}),
               C10D_E_TIMEOUT, "call 3 (barrier) timed out after 700 ms");
  EXPECT_MESSAGE(full_name(culprit(self), pid));
  EXPECT_MESSAGE("has not arrived, and last finished call 2 (barrier)");
}

CASE(is_stopped) {
  int pid = pid_of(self, culprit(self));
  if (self->rank == culprit(self)) {
    raise(SIGSTOP);
    EXPECT_STATUS(await_failure(self->group), C10D_E_TIMEOUT);
    return;
  }
  EXPECT_ERROR(c10d_barrier(self->group, &(c10d_call){.timeout_ms = 700}), C10D_E_TIMEOUT,
               full_name(culprit(self), pid));
  EXPECT_MESSAGE("does not answer");
  sleep_ms(300); /* another rank may still be asking it */
  kill(pid, SIGCONT);
}

static atomic_int warnings;

static void check_warning(const char *message, void *name) {
  EXPECT_TEXT(message, name);
  warnings++;
}

/* For three quarters of the timeout: long enough for the warning, which must be all. */
CASE(is_only_slow) {
  c10d_log_set_callback(check_warning,
                        (void *)full_name(culprit(self), pid_of(self, culprit(self))));
  sleep_ms(self->rank == culprit(self) ? 3000 : 0);
  EXPECT_OK(c10d_barrier(self->group, &(c10d_call){.timeout_ms = 4000}));
  EXPECT(warnings == (self->rank != culprit(self)));
  c10d_log_set_callback(NULL, NULL);
}

static void *abort_soon(void *groups) {
  sleep_ms(200);
  for (int i = 0; i < 3; i++)
    c10d_group_abort(((c10d_group **)groups)[i]);
  return NULL;
}

/* Rank 0 is stuck in three groups, in which the others make no call. */
CASE_WITHOUT_GROUP(abort_ends_every_wait) {
  struct resources before = resources_now();
  c10d_group *groups[3];
  for (int i = 0; i < 3; i++)
    EXPECT_OK(c10d_group_create(&(c10d_group_options){.timeout_ms = C10D_FOREVER}, &groups[i]));
  if (self->rank == 0) {
    c10d_work *works[2];
    pthread_t thread;
    int value = 0;
    EXPECT_OK(c10d_barrier(groups[0], &(c10d_call){.work = &works[0]}));
    EXPECT_OK(c10d_recv(groups[1], one_int(&value), 1, 0, &(c10d_call){.work = &works[1]}));
    EXPECT(pthread_create(&thread, NULL, abort_soon, groups) == 0);
    EXPECT_ERROR(c10d_barrier(groups[2], NULL), C10D_E_ABORTED, "aborted");
    for (int i = 0; i < 2; i++)
      EXPECT_STATUS(c10d_work_wait(works[i]), C10D_E_ABORTED);
    pthread_join(thread, NULL);
  }
  for (int i = 0; i < 3; i++) {
    EXPECT_ERROR(await_failure(groups[i]), self->rank ? C10D_E_PEER : C10D_E_ABORTED, "rank 0");
    EXPECT_OK(c10d_group_destroy(groups[i]));
  }
  expect_resources(before);
}

/* The call itself would wait for ever. */
CASE_WITHOUT_GROUP(destroy_gives_up_on_a_stuck_call) {
  c10d_work *work;
  EXPECT_OK(c10d_group_create(&(c10d_group_options){.timeout_ms = 1500}, &self->group));
  if (self->rank != 0) {
    EXPECT_ERROR(await_failure(self->group), C10D_E_PEER, "rank 0");
    return;
  }
  EXPECT_OK(c10d_barrier(self->group, &(c10d_call){.work = &work, .timeout_ms = C10D_FOREVER}));
  EXPECT_ERROR(c10d_group_destroy(self->group), C10D_E_ABORTED, "did not end in time");
  self->group = NULL;
  EXPECT_STATUS(c10d_work_wait(work), C10D_E_ABORTED);
}

/* ---- Shrinking. ---- */

/* Shrinks until a group works, and returns a bit for each of its ranks' first rank. */
static int shrink_until_working(struct rank *self) {
  for (;;) {
    struct rank failed = *self;
    EXPECT_OK(c10d_group_shrink(failed.group, &self->group));
    EXPECT(c10d_group_parent_rank(self->group, c10d_group_rank(self->group)) ==
           c10d_group_rank(failed.group));
    int bit = 1 << self->rank, bits = 0;
    c10d_tensor tensor = put_tensor(self, &bit, 1, C10D_INT32);
    bool works = c10d_allreduce(self->group, tensor, tensor, C10D_SUM, NULL) == C10D_OK &&
                 c10d_group_sync(self->group) == C10D_OK;
    EXPECT_OK(c10d_group_destroy(failed.group));
    if (works)
      read_tensor(self, tensor, &bits);
    drop_tensor(tensor);
    if (works) {
      EXPECT(c10d_group_rank(self->group) == __builtin_popcount(bits & (bit - 1)));
      return bits;
    }
  }
}

static void use_device(const struct rank *self) {
  int one = 1;
  c10d_tensor tensor = put_tensor(self, &one, 1, C10D_INT32);
  EXPECT_OK(c10d_allreduce(self->group, tensor, tensor, C10D_SUM, NULL));
  take_tensor(self, tensor, &one);
  EXPECT_OK(c10d_barrier(self->group, NULL));
}

/* Of five ranks, 0 dies, then 3 while the others wait in the shrink for the slow rank 4. */
CASE(shrinks_through_deaths) {
  use_device(self);
  if (self->rank == 0) {
    sleep_ms(200);
    raise(SIGKILL);
  }
  EXPECT_STATUS(await_failure(self->group), C10D_E_PEER);
  if (self->rank == 3)
    die_in(100);
  sleep_ms(self->rank == 4 ? 600 : 0);
  EXPECT(shrink_until_working(self) == 0x16);
  EXPECT_OK(c10d_barrier(self->group, NULL));
}

/* The dead do not count, so one survivor is a majority. */
/* Rank 1 takes a shrink's steps as far as the agreement, and dies while the others connect to it.
 */
CASE(shrinks_again_if_a_member_dies_on_the_way) {
  int value = 0;
  EXPECT_STATUS(c10d_allreduce(self->group, one_int(&value), one_int(&value),
                               self->rank ? C10D_SUM : C10D_MAX, NULL),
                C10D_E_MISMATCH);
  if (self->rank == 1) {
    struct draft draft = {0};
    EXPECT_OK(draft_open(&draft, self->group, self->size));
    struct agreement agreement = {.members = draft.members, .cards = draft.cards};
    EXPECT_OK(agree_on_survivors(&self->group->health, &draft.child->mesh.own, 20000, &agreement));
    sleep_ms(300);
    raise(SIGKILL);
  }
  EXPECT(shrink_until_working(self) == (1 << self->size) - 1 - (1 << 1));
}

/* Only rank 0 makes the call. Rank 1 waits for a message instead, and the rest for the failure. */
CASE(many_absent_ranks_are_summed_up) {
  int value = 0;
  EXPECT(self->size == 8);
  if (self->rank == 0)
    EXPECT_OK(c10d_recv(self->group, one_int(&value), 1, 0, NULL));
  c10d_status status =
      self->rank == 0   ? c10d_barrier(self->group, &(c10d_call){.timeout_ms = 300})
      : self->rank == 1 ? c10d_exchange(self->group, &(c10d_transfer){one_int(&self->rank), 0, 0},
                                        1, &(c10d_transfer){one_int(&value), 0, 0}, 1, NULL)
                        : await_failure(self->group);
  EXPECT_ERROR(status, C10D_E_TIMEOUT, "pending, and has made no collective call");
  EXPECT_MESSAGE("also missing: rank 6 and rank 7");
}

CASE(shrinks_to_one) {
  use_device(self);
  if (self->rank != 1) {
    sleep_ms(200);
    raise(SIGKILL);
  }
  sleep_ms(300);
  c10d_group *failed = self->group, *again;
  EXPECT_OK(c10d_group_shrink(failed, &self->group));
  EXPECT(c10d_group_size(self->group) == 1 && c10d_group_parent_rank(self->group, 0) == 1);
  EXPECT_ERROR(c10d_group_shrink(failed, &again), C10D_E_ARGUMENT, "only once");
  EXPECT_OK(c10d_group_destroy(failed));
  use_device(self);
}

CASE(shrinks_after_a_mismatch) {
  int value = 0;
  EXPECT_STATUS(c10d_allreduce(self->group, one_int(&value), one_int(&value),
                               self->rank ? C10D_SUM : C10D_MAX, NULL),
                C10D_E_MISMATCH);
  EXPECT(shrink_until_working(self) == (1 << self->size) - 1);
}

/* The stopped rank goes on only when the others have closed everything, and could pass for dead. */
CASE_WITHOUT_GROUP(a_stopped_rank_is_left_out) {
  struct resources before = resources_now();
  c10d_group *survivors;
  EXPECT_OK(c10d_group_create(&(c10d_group_options){.timeout_ms = 1500}, &self->group));
  int pid = pid_of(self, 1);
  if (self->rank == 1) {
    raise(SIGSTOP);
    EXPECT_ERROR(c10d_group_shrink(self->group, &survivors), C10D_E_PEER, "rank 1 was left out");
    EXPECT(survivors == NULL);
    return;
  }
  EXPECT_STATUS(c10d_barrier(self->group, NULL), C10D_E_TIMEOUT);
  EXPECT(shrink_until_working(self) == 5);
  EXPECT_OK(c10d_group_destroy(self->group));
  self->group = NULL;
  expect_resources(before);
  sleep_ms(200);
  kill(pid, SIGCONT);
}

/* Two of four are alive but do not take part. */
CASE_WITHOUT_GROUP(half_is_no_majority) {
  c10d_group *timely, *survivors;
  EXPECT_OK(c10d_group_create(NULL, &self->group));
  EXPECT_OK(c10d_group_create(&(c10d_group_options){.timeout_ms = 1000}, &timely));
  if (self->rank < 2) {
    EXPECT_ERROR(c10d_group_shrink(timely, &survivors), C10D_E_TIMEOUT,
                 "of the 4 ranks that may be alive");
    EXPECT_MESSAGE("rank 2 and rank 3");
  }
  EXPECT_OK(c10d_barrier(self->group, NULL));
  EXPECT_OK(c10d_group_destroy(timely));
}

/* Rank 1 cannot accept a connection, and so passes for dead. It must not make a group of its own.
 */
CASE(a_rank_out_of_descriptors_is_left_out) {
  c10d_group *failed = self->group;
  EXPECT_OK(c10d_barrier(failed, NULL));
  if (self->rank != 1) {
    sleep_ms(200);
    EXPECT(c10d_recv(failed, one_int(&(int){0}), 1, 0, NULL) != C10D_OK);
    EXPECT(shrink_until_working(self) == 5);
    return;
  }
  struct rlimit limit;
  EXPECT(getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
         setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, limit.rlim_max}) == 0);
  EXPECT_ERROR(await_failure(failed), C10D_E_SYSTEM, "ulimit -n");
  EXPECT(setrlimit(RLIMIT_NOFILE, &limit) == 0);
  sleep_ms(500);
  EXPECT_ERROR(c10d_group_shrink(failed, &self->group), C10D_E_PEER, "left out");
  EXPECT_OK(c10d_group_destroy(failed));
}

static bool is_third_time(void *times) {
  return ++*(int *)times == 3;
}

/* A subgroup has the callback too. Only rank 0 has one, and only it calls the barrier. */
CASE_WITHOUT_GROUP(is_interrupted) {
  int times = INT_MIN;
  c10d_group *job;
  c10d_group_options options = {.interrupt = self->rank == 0 ? is_third_time : NULL,
                                .interrupt_context = &times};
  EXPECT_OK(c10d_group_create(&options, &job));
  EXPECT_OK(c10d_group_split(job, 0, 0, &self->group));
  times = 0;
  if (self->rank == 0)
    EXPECT_ERROR(c10d_barrier(self->group, NULL), C10D_E_ABORTED, "interrupted");
  else
    EXPECT_ERROR(await_failure(self->group), C10D_E_PEER, "rank 0");
  EXPECT(times == (self->rank == 0 ? 3 : 0));
  EXPECT_OK(c10d_group_destroy(job));
}
