/* Messages beside many others, and beside queued collectives. */
#include "ranks/support/rank.h"

#include "p2p/endpoint.h"

#include <pthread.h>
#include <stdlib.h>

static c10d_tensor ints(const int *values, size_t count) {
  return c10d_tensor_wrap(values, count, C10D_INT32, C10D_CPU);
}

/* The argument is the count. Rank 1 always has a message waiting, and rank 2's comes later. */
CASE(senders_are_served_in_turn) {
  enum { FLOOD = 16 };
  size_t count = strtoul(self->argument, NULL, 10);
  int *values = must_allocate(count * sizeof *values), from = 0, served = 0;
  c10d_work *work;
  bool found;
  if (self->rank == 2) /* its link is open */
    EXPECT_OK(c10d_send(self->group, ints(NULL, 0), 0, 1, NULL));
  if (self->rank == 0)
    EXPECT_OK(c10d_recv(self->group, ints(NULL, 0), 2, 1, NULL));
  for (int sender = 1; sender <= 2; sender++) {
    for (int i = 0; self->rank == sender && i < (sender == 1 ? FLOOD : 1); i++) {
      EXPECT_OK(c10d_send(self->group, ints(values, count), 0, 0, &(c10d_call){.work = &work}));
      c10d_work_release(work);
    }
    if (self->rank == sender) /* once this has gone, so has what came before */
      EXPECT_OK(c10d_send(self->group, ints(NULL, 0), 0, 1, NULL));
    if (self->rank == 0 && sender == 1)
      EXPECT_OK(c10d_probe(self->group, 1, 1, C10D_FOREVER, NULL, &found));
    EXPECT_OK(c10d_barrier(self->group, NULL));
  }
  for (; self->rank == 0 && served <= FLOOD; served++) {
    EXPECT_OK(c10d_recv_any(self->group, ints(values, count), &from, 0, NULL));
    EXPECT(from == (served == 1 ? 2 : 1));
  }
  EXPECT_OK(c10d_group_sync(self->group));
  free(values);
}

static c10d_transfer *many_transfers(size_t count, int peer, int *values) {
  c10d_transfer *transfers = must_allocate(count * sizeof *transfers);
  for (size_t i = 0; i < count; i++)
    transfers[i] = (c10d_transfer){ints(&values[i], 1), peer, 0};
  return transfers;
}

/* A probe that the limit blocks only finds nothing. */
static c10d_status probe_and_receive(const struct rank *self) {
  bool found;
  EXPECT_OK(c10d_probe(self->group, 0, 1, 2500, NULL, &found));
  return c10d_recv(self->group, ints(NULL, 0), 0, 1, NULL);
}

/* The argument is how many sends wait under another tag. Some thousand more than the limit are
 * eager. */
CASE(message_passes_many_that_wait) {
  size_t count = strtoul(self->argument, NULL, 10);
  int *values = must_allocate(count * sizeof *values);
  c10d_transfer *transfers = many_transfers(count, !self->rank, values);
  c10d_status status = C10D_OK;
  if (self->rank == 0) {
    c10d_work *work;
    for (size_t i = 0; i < count; i++)
      values[i] = (int)i;
    EXPECT_OK(c10d_exchange(self->group, transfers, count, NULL, 0, &(c10d_call){.work = &work}));
    c10d_send(self->group, ints(NULL, 0), 1, 1, NULL);
    status = c10d_work_wait(work);
  } else if ((status = probe_and_receive(self)) == C10D_OK) {
    EXPECT_OK(c10d_exchange(self->group, NULL, 0, transfers, count, NULL));
    for (size_t i = 0; i < count; i++)
      EXPECT(values[i] == (int)i);
  }
  EXPECT((status == C10D_OK) == (count <= MOST_RENDEZVOUS));
  if (status != C10D_OK)
    EXPECT_MESSAGE("262144 messages from rank 0");
  free(transfers);
  free(values);
}

/* The older receive names nobody, so only the link's end can show that rank 1 has left. */
CASE(polling_notices_a_departed_rank) {
  c10d_work *works[2];
  bool done = false;
  if (self->rank == 1) {
    sleep_ms(200);
    return;
  }
  EXPECT_OK(c10d_recv_any(self->group, ints(NULL, 0), NULL, 1, &(c10d_call){.work = &works[0]}));
  EXPECT_OK(c10d_recv(self->group, ints(NULL, 0), 1, 0, &(c10d_call){.work = &works[1]}));
  for (; !done; sleep_ms(2))
    c10d_work_test(works[1], 0, &done);
  EXPECT_ERROR(c10d_work_wait(works[1]), C10D_E_PEER, "rank 1 (pid");
  c10d_work_release(works[0]);
}

/* Receiving rank 2's later messages by name must not cost its oldest its turn. */
CASE(named_receives_take_no_turn) {
  c10d_message got = {0};
  bool found;
  for (int i = 0; i < 8 && self->rank > 0; i++)
    EXPECT_OK(c10d_send(self->group, ints(NULL, 0), 0, i == 0 ? 9 : i == 7 ? 1 : 5, NULL));
  for (int rank = 1; rank <= 2 && self->rank == 0; rank++)
    EXPECT_OK(c10d_probe(self->group, rank, 1, C10D_FOREVER, NULL, &found));
  for (int i = 0; i < 2 && self->rank == 0; i++) {
    EXPECT_OK(c10d_recv(self->group, ints(NULL, 0), 2, 5, NULL));
    EXPECT_OK(c10d_recv_up_to(self->group, ints(NULL, 0), C10D_ANY, C10D_ANY, &got, NULL));
    EXPECT(got.from == i + 1 && got.tag == 9);
  }
  EXPECT_OK(c10d_barrier(self->group, NULL));
}

/* Each rank's blocking message needs the other's, which comes before its queued allreduce. */
CASE(blocking_message_passes_queued_collectives) {
  enum { COUNT = 100000 };
  int *values = must_allocate(COUNT * sizeof *values), sum = 1;
  for (int sender = 0; sender < 2; sender++) {
    c10d_work *work = NULL;
    if (self->rank == 0)
      EXPECT_OK(c10d_allreduce(self->group, ints(&sum, 1), ints(&sum, 1), C10D_SUM,
                               &(c10d_call){.work = &work}));
    EXPECT_OK((self->rank == sender ? c10d_send : c10d_recv)(self->group, ints(values, COUNT),
                                                             !self->rank, 0, NULL));
    sleep_ms(self->rank * 50);
    if (self->rank == 1)
      EXPECT_OK(c10d_allreduce(self->group, ints(&sum, 1), ints(&sum, 1), C10D_SUM, NULL));
    EXPECT(sum == 2 << sender); /* it returned only after the allreduce */
    c10d_work_release(work);
  }
  free(values);
}

/* Rank 1 is late, and rank 0 must send it the result all the same. */
CASE(blocking_message_follows_a_collective_that_it_overlaps) {
  for (int way = 0; way < 3; way++) {
    int values[4] = {1, 1, 1, 1}, got = 0;
    c10d_tensor halves[] = {ints(values, 2), ints(values + 2, 2)};
    c10d_work *work;
    c10d_call call = {.work = &work};
    sleep_ms(self->rank * 50);
    values[1] = 1 + self->rank * (way == 2);
    EXPECT_OK(way == 0   ? c10d_allreduce(self->group, halves[1], halves[1], C10D_SUM, &call)
              : way == 1 ? c10d_allreduce_many(self->group, halves, halves, 2, C10D_SUM, &call)
                         : c10d_allgather(self->group, halves[1], ints(values + 1, 1), &call));
    EXPECT_OK(self->rank ? c10d_recv(self->group, ints(&got, 1), 0, 0, NULL)
                         : c10d_send(self->group, ints(values + 3, 1), 1, 0, NULL));
    EXPECT(got == 2 * self->rank);
    EXPECT_OK(c10d_work_wait(work));
  }
}

CASE(timeout_counts_from_the_end_of_queued_collectives) {
  c10d_work *work;
  sleep_ms(self->rank * 1300);
  EXPECT_OK(c10d_barrier(self->group, &(c10d_call){.work = &work}));
  EXPECT_OK((self->rank ? c10d_send : c10d_recv)(self->group, ints(NULL, 0), !self->rank, 0,
                                                 &(c10d_call){.timeout_ms = 1000}));
  EXPECT_OK(c10d_work_wait(work));
}

static void *receive_in_vain(void *self) {
  EXPECT_ERROR(c10d_recv(((struct rank *)self)->group, ints(&(int){0}, 1), 1, 1,
                         &(c10d_call){.timeout_ms = 300}),
               C10D_E_TIMEOUT, "a receive from rank 1 with tag 1 timed out after 300 ms");
  return NULL;
}

/* The traffic ends only when that receive has failed the group. The argument says what makes it. */
CASE(deadline_fires_under_load) {
  bool has_thread = self->rank == 0 && strcmp(self->argument, "thread") == 0;
  int in = 0, out = 0;
  pthread_t thread;
  c10d_work *work = NULL;
  if (has_thread)
    EXPECT(pthread_create(&thread, NULL, receive_in_vain, self) == 0);
  else if (self->rank == 0)
    EXPECT_OK(c10d_recv(self->group, ints(&(int){0}, 1), 1, 1,
                        &(c10d_call){.work = &work, .timeout_ms = 300}));
  while (c10d_exchange(self->group, &(c10d_transfer){ints(&out, 1), !self->rank, 0}, 1,
                       &(c10d_transfer){ints(&in, 1), !self->rank, 0}, 1, NULL) == C10D_OK)
    continue;
  EXPECT_MESSAGE("timed out after 300 ms");
  if (has_thread)
    EXPECT(pthread_join(thread, NULL) == 0);
  if (work)
    EXPECT_STATUS(c10d_work_wait(work), C10D_E_TIMEOUT);
}

/* The argument is the pause before the first is served. The last has waited half of its timeout. */
CASE(receives_are_posted_ahead) {
  enum { COUNT = 25 };
  int values[COUNT] = {0};
  c10d_work *works[COUNT] = {NULL};
  sleep_ms(self->rank * (int)strtol(self->argument, NULL, 10));
  for (int i = 0; i < COUNT; i++) {
    sleep_ms(self->rank * (*self->argument ? 0 : 100));
    EXPECT_OK(self->rank ? c10d_send(self->group, ints(values, 1), 0, 0, NULL)
                         : c10d_recv(self->group, ints(&values[i], 1), 1, 0,
                                     &(c10d_call){.work = &works[i], .timeout_ms = 4400}));
  }
  for (int i = 0; i < COUNT && self->rank == 0; i++)
    EXPECT_OK(c10d_work_wait(works[i]));
}
