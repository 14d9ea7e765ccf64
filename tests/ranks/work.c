/* Calls with a work. */
#include "ranks/support/rank.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static c10d_tensor one_long(const int64_t *value) {
  return c10d_tensor_wrap(value, 1, C10D_INT64, C10D_CPU);
}

/* Each call multiplies, in place, what the one before left: none may overlap or be lost. */
CASE(thousands_of_works_end_in_order) {
  enum { CALLS = 3000 };
  static c10d_work *works[CALLS];
  uint64_t value = 1, expected = 1, triangle = (uint64_t)(self->size * (self->size + 1) / 2);
  c10d_tensor tensor = put_tensor(self, &value, 1, C10D_UINT64);
  for (int i = 0; i < CALLS; i++) {
    int64_t factor = self->rank + 1 + (self->rank == 0 ? i * 2 + (triangle % 2 == 0) : 0);
    c10d_call call = {.work = i % 500 == 499 ? NULL : &works[i]};
    EXPECT_OK(
        c10d_allreduce(self->group, tensor, tensor, C10D_PREMUL_SUM(one_long(&factor)), &call));
    factor = 0; /* the call has its own copy */
    expected *= triangle + (uint64_t)(i * 2) + (triangle % 2 == 0);
  }
  for (int i = 0; i < CALLS; i++) {
    c10d_work *work = works[i * 7 % CALLS];
    if (work && i % 3)
      EXPECT_OK(c10d_work_wait(work));
    else
      c10d_work_release(work);
  }
  take_tensor(self, tensor, &value);
  EXPECT(value == expected);
}

/* Rank 0 makes no call into the library until rank 1 has left a file. */
static void await_other_rank_without_the_library(const struct rank *self) {
  char path[64];
  snprintf(path, sizeof path, "/tmp/c10d-test-%d", getppid());
  if (self->rank == 1) {
    FILE *file = fopen(path, "w");
    EXPECT(file && fclose(file) == 0);
  }
  while (self->rank == 0 && unlink(path) != 0)
    sleep_ms(1);
}

/* Rank 1's calls block. */
CASE(cpu_work_runs_while_the_caller_computes) {
  enum { COUNT = 1 << 20 };
  c10d_tensor tensors[3];
  c10d_work *works[3];
  int32_t *ones = must_allocate(COUNT * sizeof *ones);
  for (int i = 0; i < COUNT; i++)
    ones[i] = 1 + self->rank;
  for (int i = 0; i < 3; i++)
    tensors[i] = put_tensor(self, ones, COUNT, C10D_INT32);
#define CALL(index) (&(c10d_call){.work = self->rank == 0 ? &works[index] : NULL})
  EXPECT_OK(c10d_allreduce(self->group, tensors[0], tensors[0], C10D_SUM, CALL(0)));
  for (int i = 1; i < 3; i++)
    EXPECT_OK((i - 1 == self->rank ? c10d_send : c10d_recv)(self->group, tensors[i], !self->rank, i,
                                                            CALL(i)));
  await_other_rank_without_the_library(self);
  for (int i = 0; i < 3; i++) {
    if (self->rank == 0)
      EXPECT_OK(c10d_work_wait(works[i]));
    take_tensor(self, tensors[i], ones);
    EXPECT(ones[COUNT - 1] == (i ? i : 3));
  }
  free(ones);
}

CASE(cpu_work_can_be_tested_and_outlives_its_group) {
  int64_t value = 1, go = 0;
  c10d_work *work, *refused = (c10d_work *)&go;
  bool done = true;
  if (self->rank != 0)
    EXPECT_OK(c10d_recv(self->group, one_long(&go), 0, 0, NULL));
  EXPECT_OK(c10d_allreduce(self->group, one_long(&value), one_long(&value), C10D_SUM,
                           &(c10d_call){.work = &work}));
  EXPECT_STATUS(c10d_broadcast(self->group, one_long(&go), -1, &(c10d_call){.work = &refused}),
                C10D_E_ARGUMENT);
  EXPECT_ERROR(c10d_work_wait(refused), C10D_E_ARGUMENT, "NULL");
  EXPECT_ERROR(c10d_work_test(work, -1, &done), C10D_E_ARGUMENT, "negative");
  for (int rank = 1; rank < self->size && self->rank == 0; rank++) {
    c10d_work *send;
    EXPECT_OK(c10d_work_test(work, rank - 1, &done));
    EXPECT(!done);
    EXPECT_OK(c10d_send(self->group, one_long(&go), rank, 0, &(c10d_call){.work = &send}));
    c10d_work_release(send);
  }
  EXPECT_OK(c10d_group_destroy(self->group));
  self->group = NULL;
  EXPECT_OK(c10d_work_test(work, 0, &done));
  EXPECT(done && value == self->size);
  EXPECT_OK(c10d_work_wait(work));
}

/* The rank that it listens to leaves while rank 1 is destroying the group. */
CASE(cpu_destroy_cancels_an_unmatched_receive) {
  int64_t value = 0;
  c10d_work *work;
  c10d_call call = {.work = &work, .timeout_ms = C10D_FOREVER};
  if (self->rank == 0) {
    sleep_ms(200);
    return;
  }
  EXPECT_OK(self->rank == 1 ? c10d_recv(self->group, one_long(&value), 0, 0, &call)
                            : c10d_recv_any(self->group, one_long(&value), NULL, 0, &call));
  EXPECT_OK(c10d_group_destroy(self->group));
  self->group = NULL;
  EXPECT_ERROR(c10d_work_wait(work), C10D_E_ABORTED, "destroyed");
}

CASE(cpu_works_report_a_failure) {
  int64_t values[2] = {0};
  c10d_work *works[3];
  bool done;
  EXPECT_OK(
      c10d_recv_any(self->group, one_long(&values[1]), NULL, 0, &(c10d_call){.work = &works[2]}));
  EXPECT_OK(c10d_barrier(self->group, NULL));
  EXPECT_OK(c10d_allreduce(self->group, one_long(values), one_long(values),
                           self->rank ? C10D_MAX : C10D_SUM, &(c10d_call){.work = &works[0]}));
  if (c10d_barrier(self->group, &(c10d_call){.work = &works[1]}) == C10D_OK)
    EXPECT_ERROR(c10d_work_wait(works[1]), C10D_E_MISMATCH, "call 2 (allreduce)");
  EXPECT_ERROR(c10d_work_test(works[0], C10D_FOREVER, &done), C10D_E_MISMATCH, "MAX");
  EXPECT(done);
  EXPECT_ERROR(c10d_work_wait(works[0]), C10D_E_MISMATCH, "SUM");
  EXPECT_ERROR(c10d_work_wait(works[2]), C10D_E_MISMATCH, "SUM");
}

/* Enough waits at once for the library to expect another. */
static void wait_at_once_many_times(struct rank *self, bool with_messages) {
  for (int64_t i = 0; i < 100; i++) {
    int64_t value = i;
    c10d_work *work;
    c10d_call call = {.work = &work};
    EXPECT_OK(with_messages ? (self->rank == i % 2 ? c10d_send : c10d_recv)(
                                  self->group, one_long(&value), !self->rank, 0, &call)
                            : c10d_allreduce(self->group, one_long(&value), one_long(&value),
                                             C10D_SUM, &call));
    EXPECT_OK(c10d_work_wait(work));
    EXPECT(value == (with_messages ? i : 2 * i));
  }
}

/* Rank 0 does not wait this time, and rank 1's blocking call needs rank 0's work to run all the
 * same. */
CASE(cpu_work_runs_when_an_expected_wait_does_not_come) {
  enum { LEAVE, LEAVE_AFTER_A_PAUSE, TEST, RELEASE, SYNC, WAYS };
  for (int round = 0; round < 2 * WAYS; round++) {
    int way = round / 2;
    bool with_messages = round % 2, done;
    int64_t value = self->rank + 1;
    c10d_work *work = NULL;
    c10d_call call = {.work = self->rank == 0 ? &work : NULL};
    wait_at_once_many_times(self, with_messages);
    sleep_ms(way == LEAVE_AFTER_A_PAUSE ? 100 : 0);
    EXPECT_OK(with_messages ? (self->rank == 0 ? c10d_send : c10d_recv)(
                                  self->group, one_long(&value), !self->rank, 0, &call)
                            : c10d_allreduce(self->group, one_long(&value), one_long(&value),
                                             C10D_SUM, &call));
    if (work && way == TEST)
      EXPECT_OK(c10d_work_test(work, 0, &done));
    if (way == SYNC)
      EXPECT_OK(c10d_group_sync(self->group));
    if (way == RELEASE)
      c10d_work_release(work);
    await_other_rank_without_the_library(self);
    EXPECT_OK(work && way != RELEASE ? c10d_work_wait(work) : c10d_group_sync(self->group));
    EXPECT(value == (with_messages ? 1 : 3));
  }
}

/* The message is too large to go unasked, so rank 1's send ends only if rank 0's thread has taken
 * the messages back from the blocking calls. */
CASE(cpu_pending_receive_goes_on_after_blocking_messages) {
  enum { COUNT = 1 << 16 };
  int64_t *values = must_allocate(COUNT * sizeof *values), ball = 0;
  c10d_tensor large = c10d_tensor_wrap(values, COUNT, C10D_INT64, C10D_CPU);
  c10d_work *work = NULL;
  values[COUNT - 1] = self->rank;
  if (self->rank == 0)
    EXPECT_OK(c10d_recv(self->group, large, 1, 1, &(c10d_call){.work = &work}));
  for (int i = 0; i < 100; i++)
    EXPECT_OK((self->rank == i % 2 ? c10d_recv : c10d_send)(self->group, one_long(&ball),
                                                            !self->rank, 0, NULL));
  if (self->rank == 1)
    EXPECT_OK(c10d_send(self->group, large, 0, 1, NULL));
  await_other_rank_without_the_library(self);
  if (work)
    EXPECT_OK(c10d_work_wait(work));
  EXPECT(values[COUNT - 1] == 1);
  free(values);
}

static void *wait_for_barrier(void *work) {
  EXPECT_OK(c10d_work_wait(work));
  return NULL;
}

/* The other thread may be running the call when the group is destroyed. */
CASE(cpu_work_may_be_awaited_while_its_group_is_destroyed) {
  c10d_work *work;
  pthread_t thread;
  wait_at_once_many_times(self, false);
  sleep_ms(self->rank * 20);
  EXPECT_OK(c10d_barrier(self->group, &(c10d_call){.work = &work}));
  EXPECT(pthread_create(&thread, NULL, wait_for_barrier, work) == 0);
  sleep_ms(5);
  EXPECT_OK(c10d_group_destroy(self->group));
  self->group = NULL;
  EXPECT(pthread_join(thread, NULL) == 0);
}
