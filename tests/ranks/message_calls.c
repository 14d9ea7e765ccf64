/* Receives of unknown length, probes, and waiting for any work or cancelling it. */
#include "ranks/support/rank.h"

#include <stdlib.h>

static c10d_tensor ints(const int *values, size_t count) {
  return c10d_tensor_wrap(values, count, C10D_INT32, C10D_CPU);
}

CASE(message_calls_refuse_bad_arguments) {
  c10d_group *group = self->group;
  c10d_work *none[2] = {NULL, NULL};
  size_t index = 0;
  bool flag = true;
  EXPECT_ERROR(c10d_recv_up_to(group, ints(&(int){0}, 1), -2, 0, NULL, NULL), C10D_E_ARGUMENT,
               "the peer is -2");
  EXPECT_ERROR(c10d_recv_up_to(group, ints(&(int){0}, 1), 0, -2, NULL, NULL), C10D_E_ARGUMENT,
               "the tag is -2");
  EXPECT_ERROR(c10d_send(group, ints(&(int){0}, 1), 0, C10D_ANY, NULL), C10D_E_ARGUMENT,
               "the tag is -1");
  EXPECT_ERROR(c10d_probe(group, self->size, 0, 0, NULL, &flag), C10D_E_ARGUMENT, "the peer");
  EXPECT(!flag);
  EXPECT_ERROR(c10d_probe(group, 0, -2, 0, NULL, &flag), C10D_E_ARGUMENT, "the tag");
  EXPECT_ERROR(c10d_probe(group, 0, 0, -1, NULL, &flag), C10D_E_ARGUMENT, "negative");
  EXPECT_ERROR(c10d_probe(group, 0, 0, 0, NULL, NULL), C10D_E_ARGUMENT, "`found`");
  EXPECT_ERROR(c10d_work_wait_any(NULL, 1, &index), C10D_E_ARGUMENT, "`works`");
  EXPECT_ERROR(c10d_work_wait_any(none, 2, NULL), C10D_E_ARGUMENT, "`index`");
  EXPECT_ERROR(c10d_work_test_any(none, 2, -1, &index), C10D_E_ARGUMENT, "negative");
  EXPECT_ERROR(c10d_work_cancel(NULL, &flag), C10D_E_ARGUMENT, "NULL");
  EXPECT_OK(c10d_work_wait_any(none, 2, &index));
  EXPECT(index == 2);
}

/* The argument is the sender's count. */
CASE(long_message_names_both_sizes) {
  size_t count = strtoul(self->argument, NULL, 10);
  int *values = must_allocate(count * sizeof *values);
  if (self->rank == 0) {
    c10d_send(self->group, ints(values, count), 1, 4, NULL);
    c10d_recv(self->group, ints(values, 1), 1, 0, NULL);
  } else {
    c10d_recv_up_to(self->group, ints(values, 10), C10D_ANY, C10D_ANY, NULL, NULL);
  }
  EXPECT_ERROR(c10d_group_error(self->group), C10D_E_MISMATCH, "expects at most 10 int32");
  EXPECT_MESSAGE(self->argument);
  free(values);
}

CASE(probe_outlasts_the_rank_that_it_looks_for) {
  bool found = true;
  if (self->rank == 1)
    return;
  EXPECT_OK(c10d_probe(self->group, 1, 0, 600, NULL, &found));
  EXPECT(!found);
  EXPECT_ERROR(c10d_probe(self->group, 1, 0, C10D_FOREVER, NULL, &found), C10D_E_PEER, "rank 1");
}

/* Rank 1 ends rank 0's works one at a time, last first. */
CASE(any_work_of_any_group_is_awaited) {
  c10d_group *other;
  c10d_work *works[4] = {NULL};
  int values[2] = {0};
  size_t index;
  bool cancelled = true;
  EXPECT_OK(c10d_group_split(self->group, 0, 0, &other));
#define CALL(i) (&(c10d_call){.work = self->rank == 0 ? &works[i] : NULL})
  for (int i = 2; i >= 0; i--) {
    if (self->rank == 1)
      EXPECT_OK(c10d_recv(other, ints(NULL, 0), 0, 9, NULL));
    EXPECT_OK(i == 1 ? c10d_barrier(self->group, CALL(i))
                     : (self->rank ? c10d_send : c10d_recv)(i ? other : self->group,
                                                            ints(&values[i / 2], 1), !self->rank, 0,
                                                            CALL(i)));
  }
  for (size_t i = 3; i > 0 && self->rank == 0; i--) {
    EXPECT_OK(c10d_work_test_any(works, 4, 20, &index));
    EXPECT(index == 4);
    if (works[1])
      EXPECT_OK(c10d_work_cancel(works[1], &cancelled));
    EXPECT_OK(c10d_send(other, ints(NULL, 0), 1, 9, NULL));
    EXPECT_OK(c10d_work_wait_any(works, 4, &index));
    EXPECT(index == i - 1 && !works[index] && !cancelled);
  }
  EXPECT_OK(c10d_group_destroy(other));
}

CASE(cancelled_receive_takes_no_message) {
  int first = 0, second = 0;
  c10d_work *work;
  bool cancelled = false;
  EXPECT_OK(c10d_recv(self->group, ints(&first, 1), !self->rank, 0, &(c10d_call){.work = &work}));
  EXPECT_OK(c10d_work_cancel(work, &cancelled));
  EXPECT(cancelled);
  EXPECT_OK(c10d_barrier(self->group, NULL));
  EXPECT_OK(c10d_send(self->group, ints(&(int){7}, 1), !self->rank, 0, NULL));
  EXPECT_OK(c10d_recv(self->group, ints(&second, 1), !self->rank, 0, NULL));
  EXPECT(first == 0 && second == 7);
  EXPECT_OK(c10d_group_destroy(self->group));
  self->group = NULL;
  EXPECT_OK(c10d_work_cancel(work, &cancelled));
  EXPECT(!cancelled);
  EXPECT_ERROR(c10d_work_wait(work), C10D_E_ABORTED, "cancelled");
}

CASE(receive_gets_its_timeout_later) {
  c10d_work *work, *barrier;
  bool done = true;
  EXPECT_OK(c10d_recv(self->group, ints(NULL, 0), !self->rank, 0,
                      &(c10d_call){.work = &work, .timeout_ms = C10D_FOREVER}));
  EXPECT_OK(c10d_work_test(work, 400, &done));
  EXPECT_OK(c10d_barrier(self->group, &(c10d_call){.work = &barrier}));
  EXPECT_ERROR(c10d_work_set_timeout(barrier, 1), C10D_E_UNSUPPORTED, "no send or receive");
  EXPECT_OK(c10d_work_wait(barrier));
  EXPECT_ERROR(c10d_work_set_timeout(work, 0), C10D_E_ARGUMENT, "positive");
  if (self->rank == 0)
    EXPECT_OK(c10d_work_set_timeout(work, 300));
  EXPECT(!done && c10d_work_wait(work) != C10D_OK);
  EXPECT_MESSAGE("300 ms");
}

/* After tests that each found their work done at once, a test runs the call itself. */
CASE(test_leaves_a_call_that_has_to_wait) {
  for (int round = 0; round < 3; round++) {
    for (int i = 0; i <= 50; i++) {
      int value = 1;
      c10d_work *work, *send;
      bool done = false, is_late = i == 50;
      if (is_late && self->rank == 1)
        EXPECT_OK(c10d_recv(self->group, ints(NULL, 0), 0, 0, NULL));
      EXPECT_OK(c10d_allreduce(self->group, ints(&value, 1), ints(&value, 1), C10D_SUM,
                               &(c10d_call){.work = &work}));
      EXPECT_OK(c10d_work_test(work, is_late ? 20 : C10D_FOREVER, &done));
      if (is_late && self->rank == 0) {
        EXPECT(!done);
        EXPECT_OK(c10d_send(self->group, ints(NULL, 0), 1, 0, &(c10d_call){.work = &send}));
        c10d_work_release(send);
      }
      EXPECT_OK(c10d_work_wait(work));
      EXPECT(value == 2);
    }
  }
}

CASE(gpu_message_calls_are_refused) {
  c10d_tensor tensor = put_garbage(self, 1, C10D_INT32);
  c10d_work *works[2] = {NULL};
  size_t index;
  bool cancelled;
  EXPECT_OK(c10d_allreduce(self->group, tensor, tensor, C10D_MAX, &(c10d_call){.work = &works[1]}));
  EXPECT_ERROR(c10d_recv_up_to(self->group, tensor, 0, 0, NULL, NULL), C10D_E_UNSUPPORTED, "NCCL");
  EXPECT_ERROR(c10d_work_cancel(works[1], &cancelled), C10D_E_UNSUPPORTED, "NCCL");
  EXPECT_OK(c10d_work_wait_any(works, 2, &index));
  EXPECT(index == 1);
  drop_tensor(tensor);
}
