/* Sends and receives. The cases named for the CPU rely on receives that pick by tag. */
#include "ranks/support/sample.h"

#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>

static c10d_tensor put_message(const struct rank *self, size_t count, uint64_t seed, int from) {
  char *data = sample_input(C10D_INT32, count, seed, from);
  c10d_tensor tensor = put_tensor(self, data, count, C10D_INT32);
  free(data);
  return tensor;
}

static void take_message(const struct rank *self, c10d_tensor tensor, uint64_t seed, int from) {
  char *data = sample_input(C10D_INT32, tensor.count, seed, from);
  EXPECT_TENSOR(self, tensor, data, "a message");
  drop_tensor(tensor);
  free(data);
}

static void bind_if_needed(const struct rank *self) {
  if (self->device.type == C10D_DEVICE_CUDA)
    EXPECT_OK(c10d_group_bind(self->group, self->device));
}

static c10d_tensor one_int(const int *value) {
  return c10d_tensor_wrap(value, 1, C10D_INT32, C10D_CPU);
}

static const size_t counts[] = {0, 1, 1000, 16384, 16385, 3, FULL_OR_SANITIZED(700000, 200000), 2};
enum { SIZES = sizeof counts / sizeof *counts };

/* Small and large messages take different ways, and must still arrive in order. */
CASE(messages_arrive_in_order) {
  bind_if_needed(self);
  for (int from = 0; from < self->size; from++) {
    int to = (from + 1) % self->size;
    for (size_t i = 0; i < SIZES && from != to && (self->rank == from || self->rank == to); i++) {
      c10d_tensor tensor = put_message(self, counts[i], i, self->rank);
      if (self->rank == from)
        EXPECT_OK(c10d_send(self->group, tensor, to, 7, NULL));
      else
        EXPECT_OK(c10d_recv(self->group, tensor, from, 7, NULL));
      take_message(self, tensor, i, from);
    }
  }
}

/* Every rank swaps with every rank, itself included. */
CASE(exchange_does_not_deadlock) {
  c10d_transfer sends[MODEL_MOST_RANKS], receives[MODEL_MOST_RANKS];
  int size = self->size;
  bind_if_needed(self);
  for (size_t i = 0; i < SIZES; i++) {
    c10d_work *work;
    for (int peer = 0; peer < size; peer++) {
      sends[peer] =
          (c10d_transfer){put_message(self, counts[i], (uint64_t)peer, self->rank), peer, 1};
      receives[peer] = (c10d_transfer){put_message(self, counts[i], 999, 0), peer, 1};
    }
    EXPECT_OK(c10d_exchange(self->group, sends, (size_t)size, receives, (size_t)size,
                            &(c10d_call){.work = i % 2 ? &work : NULL}));
    if (i % 2)
      EXPECT_OK(c10d_work_wait(work));
    for (int peer = 0; peer < size; peer++) {
      take_message(self, sends[peer].tensor, (uint64_t)peer, self->rank);
      take_message(self, receives[peer].tensor, (uint64_t)self->rank, peer);
    }
  }
  EXPECT_OK(c10d_exchange(self->group, NULL, 0, NULL, 0, NULL));
}

CASE(sends_refuse_bad_arguments) {
  bind_if_needed(self);
  c10d_tensor tensor = put_message(self, 4, 0, 0);
  c10d_work *work = (c10d_work *)&tensor;
  c10d_transfer transfer = {tensor, 0, 0};
  EXPECT_ERROR(c10d_send(self->group, tensor, self->size, 0, &(c10d_call){.work = &work}),
               C10D_E_ARGUMENT, "c10d_send: the peer is");
  EXPECT(work == NULL);
  work = (c10d_work *)&tensor;
  EXPECT_ERROR(c10d_recv(self->group, tensor, 0, 0, &(c10d_call){.work = &work, .reserved = {1}}),
               C10D_E_ARGUMENT, "reserved");
  EXPECT(work == NULL);
  EXPECT_ERROR(c10d_recv(self->group, tensor, -1, 0, NULL), C10D_E_ARGUMENT, "the peer is -1");
  EXPECT_ERROR(c10d_recv(self->group, tensor, 0, -5, NULL), C10D_E_ARGUMENT, "the tag is -5");
  EXPECT_ERROR(c10d_exchange(self->group, &transfer, 1, &transfer, 1, NULL), C10D_E_ARGUMENT,
               "overlap");
  EXPECT_ERROR(c10d_exchange(self->group, NULL, 1, NULL, 0, NULL), C10D_E_ARGUMENT, "NULL");
  EXPECT_OK(c10d_barrier(self->group, NULL));
  drop_tensor(tensor);
}

CASE(cpu_send_to_self) {
  int small = 5, got = 0;
  EXPECT_OK(c10d_send(self->group, one_int(&small), self->rank, 1, NULL));
  c10d_tensor large = put_message(self, 100000, 1, 0), copy = put_message(self, 100000, 2, 0);
  c10d_work *work;
  EXPECT_OK(c10d_send(self->group, large, self->rank, 2, &(c10d_call){.work = &work}));
  EXPECT_OK(c10d_recv(self->group, copy, self->rank, 2, NULL));
  EXPECT_OK(c10d_recv(self->group, one_int(&got), self->rank, 1, NULL));
  EXPECT_OK(c10d_work_wait(work));
  EXPECT(got == 5);
  take_message(self, copy, 1, 0);
  drop_tensor(large);
}

CASE(cpu_receive_from_any_rank) {
  enum { EACH = 3 };
  for (int tag = 0; tag < 2; tag++) {
    size_t count = tag ? 20000 : 1;
    uint64_t seen[MODEL_MOST_RANKS] = {0};
    for (uint64_t i = 0; i < EACH && self->rank != 0; i++) {
      c10d_tensor tensor = put_message(self, count, i, self->rank);
      EXPECT_OK(c10d_send(self->group, tensor, 0, tag, NULL));
      drop_tensor(tensor);
    }
    for (int i = 0; i < EACH * (self->size - 1) && self->rank == 0; i++) {
      int from = -1;
      c10d_tensor tensor = put_message(self, count, 999, 0);
      EXPECT_OK(c10d_recv_any(self->group, tensor, &from, tag, NULL));
      EXPECT(from > 0 && from < self->size);
      take_message(self, tensor, seen[from]++, from);
    }
  }
}

/* Thousands of sends are outstanding, and are received last first. */
CASE(cpu_receives_pick_by_tag) {
  enum { MESSAGES = FULL_OR_SANITIZED(5000, 1000) };
  static int values[MESSAGES];
  static c10d_work *works[MESSAGES];
  int next = (self->rank + 1) % self->size, previous = (self->rank + self->size - 1) % self->size;
  for (int tag = 0; tag < MESSAGES; tag++) {
    values[tag] = tag * 100 + self->rank;
    EXPECT_OK(c10d_send(self->group, one_int(&values[tag]), next, tag,
                        &(c10d_call){.work = &works[tag]}));
  }
  for (int tag = MESSAGES - 1, got = 0; tag >= 0; tag--) {
    EXPECT_OK(c10d_recv(self->group, one_int(&got), previous, tag, NULL));
    EXPECT(got == tag * 100 + previous);
  }
  for (int tag = 0; tag < MESSAGES; tag++)
    EXPECT_OK(c10d_work_wait(works[tag]));
}

CASE(cpu_pending_receive_holds_up_nothing) {
  int peer = self->rank ^ 1, late = 0, early = 0;
  c10d_work *work;
  bool done;
  EXPECT_OK(c10d_recv(self->group, one_int(&late), peer, 1, &(c10d_call){.work = &work}));
  EXPECT_OK(c10d_send(self->group, one_int(&(int){2}), peer, 2, NULL));
  EXPECT_OK(c10d_recv(self->group, one_int(&early), peer, 2, NULL));
  EXPECT_OK(c10d_allreduce(self->group, one_int(&early), one_int(&early), C10D_SUM, NULL));
  EXPECT_OK(c10d_work_test(work, 20, &done));
  EXPECT(!done && early == 2 * self->size);
  EXPECT_OK(c10d_barrier(self->group, NULL));
  EXPECT_OK(c10d_send(self->group, one_int(&(int){1}), peer, 1, NULL));
  EXPECT_OK(c10d_work_wait(work));
  EXPECT(late == 1);
}

/* Rank 1 reads its link, for another tag, while rank 0 has 128 MiB to send. */
CASE(cpu_unasked_messages_take_bounded_memory) {
  enum { MESSAGES = FULL_OR_SANITIZED(4096, 1024), COUNT = 8192 };
  c10d_tensor tensor = put_message(self, COUNT, 1, self->rank);
  int last = 0;
  if (self->rank == 0) {
    c10d_work *work;
    for (int i = 0; i < MESSAGES; i++) {
      EXPECT_OK(c10d_send(self->group, tensor, 1, 1, &(c10d_call){.work = &work}));
      if (i < MESSAGES - 1)
        c10d_work_release(work);
    }
    bool done;
    EXPECT_OK(c10d_work_test(work, 200, &done));
    EXPECT_THAT(!done, "the sender did not wait");
    EXPECT_OK(c10d_send(self->group, one_int(&last), 1, 2, NULL));
    EXPECT_OK(c10d_work_wait(work));
  } else {
    size_t before = mallinfo2().uordblks;
    EXPECT_OK(c10d_recv(self->group, one_int(&last), 0, 2, NULL));
    EXPECT(mallinfo2().uordblks < before + (runs_on_ucx() ? 16 << 20 : 2 << 20)); /* its pools */
    for (int i = 0; i < MESSAGES; i++)
      EXPECT_OK(c10d_recv(self->group, tensor, 0, 1, NULL));
  }
  take_message(self, tensor, 1, 0);
}

/* The argument is the sender's count. The receiver expects 100 int32, or float32 if that is 100. */
CASE(wrong_receive_is_a_mismatch) {
  size_t sent = strtoul(self->argument, NULL, 10);
  bind_if_needed(self);
  c10d_tensor tensor = put_message(self, self->rank == 0 ? sent : 100, 1, 0), typed = tensor;
  typed.dtype = sent == 100 ? C10D_FLOAT32 : C10D_INT32;
  if (self->rank == 0) {
    c10d_send(self->group, tensor, 1, 4, NULL); /* it may be done before the receiver looks */
    while (c10d_group_error(self->group) == C10D_OK)
      sleep_ms(1);
  } else if (c10d_recv(self->group, typed, 0, 4, NULL) == C10D_OK) {
    EXPECT(self->device.type == C10D_DEVICE_CUDA);
  }
  EXPECT_ERROR(c10d_group_sync(self->group), C10D_E_MISMATCH,
               sent == 100 ? "float32" : self->argument);
  EXPECT_MESSAGE("rank 0");
  EXPECT_MESSAGE("rank 1");
  EXPECT_OK(c10d_group_destroy(self->group));
  self->group = NULL;
  drop_tensor(tensor);
}

/* The sender is long gone when its message is asked for. */
CASE(cpu_message_outlives_its_sender) {
  int value = self->rank == 0 ? 42 : 0;
  if (self->rank == 0) {
    EXPECT_OK(c10d_send(self->group, one_int(&value), 1, 0, NULL));
    return;
  }
  sleep_ms(300);
  EXPECT_OK(c10d_recv(self->group, one_int(&value), 0, 0, NULL));
  EXPECT(value == 42);
  EXPECT_ERROR(c10d_recv(self->group, one_int(&value), 0, 0, NULL), C10D_E_PEER, "rank 0 (pid");
}

/* All clients always have a request waiting. */
CASE(cpu_receive_from_any_starves_nobody) {
  enum { REQUESTS = 50 };
  int value = 0, served[MODEL_MOST_RANKS] = {0}, from = 0;
  for (int i = 0; i < REQUESTS && self->rank != 0; i++)
    EXPECT_OK(c10d_send(self->group, one_int(&value), 0, 0, NULL));
  EXPECT_OK(c10d_barrier(self->group, NULL));
  sleep_ms(100);
  for (int i = 0; i < REQUESTS && self->rank == 0; i++) {
    EXPECT_OK(c10d_recv_any(self->group, one_int(&value), &from, 0, NULL));
    served[from]++;
  }
  for (int rank = 1; rank < self->size && self->rank == 0; rank++)
    EXPECT(served[rank] > 0);
  EXPECT_OK(c10d_barrier(self->group, NULL));
}

/* More than the sockets take without a reader, on both sides. */
CASE(cpu_unread_messages_do_not_hold_up_destroy) {
  c10d_tensor tensor = put_message(self, 16000, 0, 0);
  for (int i = 0; i < 4; i++) {
    EXPECT_OK(c10d_send(self->group, tensor, !self->rank, 0, NULL));
    EXPECT_OK(c10d_barrier(self->group, NULL));
  }
  drop_tensor(tensor);
}

static void *send_one(void *self) {
  EXPECT_OK(c10d_send(((struct rank *)self)->group, one_int(&(int){1}), 1, 0, NULL));
  return NULL;
}

/* Rank 1 makes the second barrier only after it has the message. */
CASE(cpu_send_waits_only_for_earlier_work) {
  c10d_work *works[2];
  pthread_t thread;
  int value = 0;
  if (self->rank == 1) {
    sleep_ms(600);
    EXPECT_OK(c10d_barrier(self->group, NULL));
    EXPECT_OK(c10d_recv(self->group, one_int(&value), 0, 0, NULL));
    EXPECT_OK(c10d_barrier(self->group, NULL));
    return;
  }
  EXPECT_OK(c10d_barrier(self->group, &(c10d_call){.work = &works[0]}));
  EXPECT(pthread_create(&thread, NULL, send_one, self) == 0);
  sleep_ms(400);
  EXPECT_OK(c10d_barrier(self->group, &(c10d_call){.work = &works[1]}));
  pthread_join(thread, NULL);
  for (int i = 0; i < 2; i++)
    EXPECT_OK(c10d_work_wait(works[i]));
}
