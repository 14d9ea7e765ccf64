/* Counts what the library allocates on the caller's thread. The linker sends its calls here. */
#include "ranks/support/rank.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/types.h>

static _Thread_local int allocations;

// NOLINTBEGIN(bugprone-reserved-identifier)
#define COUNT(name, parameters, arguments)                                                         \
  void *__real_##name parameters;                                                                  \
  void *__wrap_##name parameters;                                                                  \
  void *__wrap_##name parameters {                                                                 \
    allocations++;                                                                                 \
    return __real_##name arguments;                                                                \
  }

COUNT(malloc, (size_t a), (a))
COUNT(calloc, (size_t a, size_t b), (a, b))
COUNT(realloc, (void *a, size_t b), (a, b))
COUNT(aligned_alloc, (size_t a, size_t b), (a, b))
COUNT(mmap, (void *a, size_t b, int c, int d, int e, off_t f), (a, b, c, d, e, f))
// NOLINTEND(bugprone-reserved-identifier)

enum { MOST_RANKS = 4 };

/* `out` and `in` have one part for each rank. */
static void make_collectives(const struct rank *self, c10d_tensor out, c10d_tensor in) {
  c10d_group *group = self->group;
  size_t count = in.count / (size_t)self->size, counts[MOST_RANKS] = {count, count, count, count};
  c10d_tensor out_part = slice_tensor(out, 0, count), in_part = slice_tensor(in, 0, count);
  c10d_tensor list[] = {out_part, slice_tensor(out, count, 1)};
  EXPECT_OK(c10d_barrier(group, NULL));
  EXPECT_OK(c10d_allreduce(group, out, in, C10D_SUM, NULL));
  EXPECT_OK(
      c10d_allreduce(group, out, out, C10D_PREMUL_SUM(0.5), &(c10d_call){.timeout_ms = 60000}));
  EXPECT_OK(c10d_allreduce_many(group, list, list, 2, C10D_AVG, NULL));
  EXPECT_OK(c10d_reduce_scatter_many(group, &out_part, &in, 1, C10D_SUM, NULL));
  EXPECT_OK(c10d_allgather_many(group, &out, &in_part, 1, NULL));
  EXPECT_OK(c10d_reduce(group, out, in, C10D_MAX, 1, NULL));
  EXPECT_OK(c10d_reduce_scatter(group, out_part, in, C10D_SUM, NULL));
  EXPECT_OK(c10d_reduce_scatter_uneven(group, out_part, in, counts, C10D_SUM, NULL));
  EXPECT_OK(c10d_broadcast(group, out, 1, NULL));
  EXPECT_OK(c10d_allgather(group, out, in_part, NULL));
  EXPECT_OK(c10d_allgather_uneven(group, out, in_part, counts, NULL));
  EXPECT_OK(c10d_gather(group, out, in_part, 0, NULL));
  EXPECT_OK(c10d_gather_uneven(group, out, in_part, counts, 0, NULL));
  EXPECT_OK(c10d_scatter(group, out_part, in, 0, NULL));
  EXPECT_OK(c10d_scatter_uneven(group, out_part, in, counts, 0, NULL));
  EXPECT_OK(c10d_alltoall(group, out, in, NULL));
  EXPECT_OK(c10d_alltoall_uneven(group, out, in, counts, counts, NULL));
}

/* A message that is read before its receive is made has to be kept. The barriers rule that out. */
static void pass_messages(const struct rank *self, c10d_tensor out, c10d_tensor in) {
  int next = (self->rank + 1) % self->size, previous = (self->rank + self->size - 1) % self->size;
  for (int sender = 0; sender < self->size; sender++) {
    if (sender == self->rank)
      EXPECT_OK(c10d_send(self->group, in, next, 0, NULL));
    else if (sender == previous)
      EXPECT_OK(sender ? c10d_recv(self->group, out, sender, 0, NULL)
                       : c10d_recv_any(self->group, out, NULL, 0, NULL));
    EXPECT_OK(c10d_barrier(self->group, NULL));
  }
  EXPECT_OK(c10d_exchange(self->group, &(c10d_transfer){in, next, 0}, 1,
                          &(c10d_transfer){out, previous, 0}, 1, NULL));
}

static int allocations_in_a_round(const struct rank *self, c10d_tensor out, c10d_tensor in) {
  allocations = 0;
  for (size_t count = (size_t)self->size; count <= in.count; count *= 256) {
    make_collectives(self, slice_tensor(out, 0, count), slice_tensor(in, 0, count));
    pass_messages(self, slice_tensor(out, 0, count), slice_tensor(in, 0, count));
  }
  return allocations;
}

CASE(repeated_calls_allocate_nothing) {
  EXPECT(self->size > 1 && self->size <= MOST_RANKS);
  size_t count = (size_t)self->size << 16;
  c10d_tensor out = put_garbage(self, count, C10D_FLOAT32),
              in = put_garbage(self, count, C10D_FLOAT32);
  EXPECT(allocations_in_a_round(self, out, in) > 0); /* links and scratch space */
  for (int round = 1; round < 3; round++) {
    int found = allocations_in_a_round(self, out, in);
    EXPECT_THAT(found == 0, "%d allocations in round %d", found, round);
  }
  puts("no allocations");
  drop_tensor(out);
  drop_tensor(in);
}
