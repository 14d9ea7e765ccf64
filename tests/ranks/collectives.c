/* Every collective against the model. */
#include "ranks/support/step.h"

#include <stdlib.h>

static void check(const struct rank *self, struct recipe recipe) {
  step_finish(step_start(self, recipe, NULL));
}

/* From nothing to several chunks; every root; in place on all, some or no ranks. */
CASE(collectives_at_many_sizes) {
  static const size_t counts[] = {0, 1, 5, 300, 4096, 70001, 280000};
  unsigned turn = 0;
  for (enum step_kind kind = STEP_REDUCE; kind < STEP_KINDS; kind++) {
    for (size_t i = 0; i < 2 * sizeof counts / sizeof *counts; i++, turn++) {
      if (self->size > 4 && counts[i / 2] > 100000 && kind != STEP_BROADCAST)
        continue;
      check(self, (struct recipe){kind, turn % 5 ? C10D_FLOAT32 : C10D_BFLOAT16,
                                  turn % 4 ? C10D_OP_SUM : C10D_OP_PREMUL_SUM, counts[i / 2],
                                  (int)(turn % (unsigned)self->size), i % 2,
                                  turn % 3 == 0 || (turn % 3 == 1 && self->rank % 2), turn / 2});
    }
  }
}

/* Beyond 65 ranks, parts that would each go in one step do not fit in a cell together. */
CASE(scatters_more_small_parts_than_a_cell_holds) {
  for (uint64_t seed = 0; seed < 8; seed++)
    check(self, (struct recipe){STEP_SCATTER, C10D_INT32, C10D_OP_SUM, 1024, .seed = seed});
}

CASE(reductions_give_allreduces_bits) {
  unsigned turn = 0;
  FOR_EACH_DTYPE(dtype) {
    FOR_EACH_KIND(op) {
      for (enum step_kind kind = STEP_REDUCE; kind <= STEP_REDUCE_SCATTER && model_suits(op, dtype);
           kind++, turn++)
        check(self, (struct recipe){kind, dtype, op, turn % 3 ? 37 : 1500,
                                    (int)(turn % (unsigned)self->size), turn % 7 < 3, turn % 5 < 2,
                                    turn});
    }
  }
}

enum { LIST = 120 };

/* Enough small float32 tensors to fill two buckets, among empty, large and other ones. */
CASE(allreduce_many_mixes_dtypes_and_sizes) {
  static const c10d_dtype dtypes[] = {C10D_FLOAT32, C10D_BFLOAT16, C10D_FLOAT32,   C10D_INT64,
                                      C10D_FLOAT32, C10D_FLOAT32,  C10D_COMPLEX64, C10D_FLOAT32};
  struct sample samples[LIST];
  c10d_tensor ins[LIST], outs[LIST];
  for (size_t i = 0; i < LIST; i++) {
    size_t count = i % 29 == 3 ? 0 : i % 41 == 7 ? 50000 : i % 8 == 3 ? i : 4096 - i;
    samples[i] = sample_make(self, C10D_OP_AVG, dtypes[i % 8], count, i);
    ins[i] = put_tensor(self, samples[i].own, count, dtypes[i % 8]);
    outs[i] = i % 3 ? ins[i] : put_tensor(self, samples[i].own, count, dtypes[i % 8]);
  }
  EXPECT_OK(c10d_allreduce_many(self->group, NULL, NULL, 0, C10D_SUM, NULL));
  EXPECT_ERROR(c10d_allreduce_many(self->group, outs + 3, ins + 3, 4, C10D_BOR, NULL), C10D_E_TYPE,
               "tensor 1: BOR cannot reduce float32");
  c10d_tensor twice[] = {outs[1], outs[2], outs[1]};
  EXPECT_ERROR(c10d_allreduce_many(self->group, twice, twice, 3, C10D_SUM, NULL), C10D_E_ARGUMENT,
               "overlap");
  EXPECT_OK(c10d_allreduce_many(self->group, outs, ins, LIST, C10D_AVG, NULL));
  for (size_t i = 0; i < LIST; i++) {
    EXPECT_TENSOR(self, outs[i], samples[i].reduced, "a tensor of the list");
    if (outs[i].data != ins[i].data) {
      EXPECT_TENSOR(self, ins[i], samples[i].own, "the input");
      drop_tensor(outs[i]);
    }
    drop_tensor(ins[i]);
    sample_free(&samples[i]);
  }
}

/* Pair i of a list of parts and wholes. Every third is in place. */
static void make_pair(const struct rank *self, size_t i, struct sample *sample, c10d_tensor *part,
                      c10d_tensor *whole) {
  static const c10d_dtype dtypes[] = {C10D_FLOAT32, C10D_BFLOAT16, C10D_FLOAT32, C10D_INT8,
                                      C10D_FLOAT32};
  size_t count = i % 29 == 3 ? 0 : i % 41 == 7 ? 5000 : i % 5 == 3 ? i : 4096 - i;
  *sample = sample_make(self, C10D_OP_AVG, dtypes[i % 5], count * (size_t)self->size, i);
  *whole = put_tensor(self, sample->own, sample->count, sample->dtype);
  *part = i % 3 ? put_garbage(self, count, sample->dtype)
                : slice_tensor(*whole, count * (size_t)self->rank, count);
}

/* A step of ZeRO: the two calls together give an allreduce's bits. */
CASE(lists_are_scattered_and_gathered) {
  enum { PAIRS = 45 };
  struct sample samples[PAIRS];
  c10d_tensor parts[PAIRS], wholes[PAIRS];
  c10d_group *group = self->group;
  for (size_t i = 0; i < PAIRS; i++)
    make_pair(self, i, &samples[i], &parts[i], &wholes[i]);
  EXPECT_OK(c10d_reduce_scatter_many(group, NULL, NULL, 0, C10D_SUM, NULL));
  EXPECT_OK(c10d_allgather_many(group, NULL, NULL, 0, NULL));
  EXPECT_ERROR(c10d_allgather_many(group, (c10d_tensor[]){wholes[0], wholes[4]},
                                   (c10d_tensor[]){parts[0], parts[2]}, 2, NULL),
               C10D_E_ARGUMENT, "tensor 1: `out` has");
  EXPECT_ERROR(c10d_reduce_scatter_many(group, (c10d_tensor[]){parts[0], parts[0]},
                                        (c10d_tensor[]){wholes[0], wholes[0]}, 2, C10D_SUM, NULL),
               C10D_E_ARGUMENT, "overlap");
  EXPECT_OK(c10d_reduce_scatter_many(group, parts, wholes, PAIRS, C10D_AVG, NULL));
  for (size_t i = 0; i < PAIRS; i++) {
    size_t bytes = parts[i].count * c10d_dtype_size(parts[i].dtype);
    EXPECT_TENSOR(self, parts[i], samples[i].reduced + bytes * (size_t)self->rank, "a part");
    if (i % 3)
      EXPECT_TENSOR(self, wholes[i], samples[i].own, "the input");
  }
  EXPECT_OK(c10d_allgather_many(group, wholes, parts, PAIRS, NULL));
  for (size_t i = 0; i < PAIRS; i++) {
    EXPECT_TENSOR(self, wholes[i], samples[i].reduced, "a whole");
    if (i % 3)
      drop_tensor(parts[i]);
    drop_tensor(wholes[i]);
    sample_free(&samples[i]);
  }
}

CASE(collectives_of_nothing_need_no_memory) {
  size_t zeros[MODEL_MOST_RANKS] = {0};
  c10d_tensor none = c10d_tensor_wrap(NULL, 0, C10D_INT32, self->device);
  c10d_group *group = self->group;
  EXPECT_OK(c10d_allreduce(group, none, none, C10D_SUM, NULL));
  EXPECT_OK(c10d_reduce(group, none, none, C10D_PREMUL_SUM(2), 0, NULL));
  EXPECT_OK(c10d_reduce_scatter(group, none, none, C10D_MAX, NULL));
  EXPECT_OK(c10d_allreduce_many(group, &none, &none, 1, C10D_SUM, NULL));
  EXPECT_OK(c10d_broadcast(group, none, 0, NULL));
  EXPECT_OK(c10d_allgather(group, none, none, NULL));
  EXPECT_OK(c10d_gather_uneven(group, none, none, zeros, 0, NULL));
  EXPECT_OK(c10d_scatter(group, none, none, 0, NULL));
  EXPECT_OK(c10d_alltoall(group, none, none, NULL));
  EXPECT_OK(c10d_alltoall_uneven(group, none, none, zeros, zeros, NULL));
  EXPECT_OK(c10d_group_sync(group));
}

CASE(collectives_refuse_bad_arguments) {
  EXPECT(self->size == 3);
  c10d_group *group = self->group;
  float data[16] = {0};
  c10d_tensor all = put_tensor(self, data, 16, C10D_FLOAT32);
  c10d_tensor six = slice_tensor(all, 0, 6), two = slice_tensor(all, 8, 2);
  c10d_tensor other_slot = slice_tensor(six, 2 * (size_t)((self->rank + 1) % 3), 2);
  const size_t twos[] = {2, 2, 2}, threes[] = {3, 3, 3}, vast[] = {2, SIZE_MAX, 2};
#define REFUSED(call, text) EXPECT_ERROR(call, C10D_E_ARGUMENT, text)
  REFUSED(c10d_broadcast(group, two, 3, NULL), "the root is 3, but the group's ranks are 0 to 2");
  REFUSED(c10d_reduce(group, two, two, C10D_SUM, -1, NULL), "the root is -1");
  REFUSED(c10d_allgather(group, all, two, NULL), "`out` has 16 elements, but must have 6");
  REFUSED(c10d_allgather(group, six, other_slot, NULL), "overlap");
  REFUSED(c10d_reduce_scatter(group, other_slot, six, C10D_SUM, NULL), "overlap");
  REFUSED(c10d_alltoall(group, all, all, NULL), "do not divide among 3 ranks");
  REFUSED(c10d_allgather_uneven(group, six, two, NULL, NULL), "counts is NULL");
  REFUSED(c10d_allgather_uneven(group, six, two, vast, NULL), "rank 1's count");
  REFUSED(c10d_scatter_uneven(group, two, six, threes, 0, NULL), "this rank's entry");
  REFUSED(c10d_alltoall_uneven(group, six, six, twos, threes, NULL), "the sum of in_counts");
  const size_t skewed[] = {3, 3, 0};
  REFUSED(c10d_alltoall_uneven(group, six, six, twos, skewed, NULL), "this rank sends itself");
  c10d_tensor immense = slice_tensor(all, 0, (size_t)1 << 56);
  REFUSED(c10d_allgather(group, all, immense, NULL), "elements a rank are more than");
  REFUSED(c10d_allreduce_many(group, NULL, &two, 1, C10D_SUM, NULL), "`outs` is NULL");
  EXPECT_OK(c10d_allgather(group, six, two, NULL));
  EXPECT_OK(c10d_group_sync(group));
  drop_tensor(all);
}

static size_t string_size(int rank) {
  return rank % 3 == 1 ? 0 : 100000 * (size_t)rank + 3;
}

CASE(byte_strings_and_ops_travel) {
  c10d_work *work;
  c10d_tensor got;
  size_t sizes[MODEL_MOST_RANKS], start = 0;
  char *own = sample_input(C10D_UINT8, string_size(self->rank), 1, self->rank);
  EXPECT_OK(c10d_allgather_bytes(self->group, &got, sizes, own, string_size(self->rank),
                                 &(c10d_call){.work = &work}));
  EXPECT_OK(c10d_work_wait(work));
  for (int rank = 0; rank < self->size; start += sizes[rank++]) {
    char *theirs = sample_input(C10D_UINT8, string_size(rank), 1, rank);
    c10d_tensor one;
    EXPECT(sizes[rank] == string_size(rank));
    EXPECT_TENSOR(self, slice_tensor(got, start, sizes[rank]), theirs, "a gathered string");
    EXPECT_OK(c10d_broadcast_bytes(self->group, &one, own, string_size(self->rank), rank, NULL));
    EXPECT(one.count == string_size(rank) && one.dtype == C10D_UINT8);
    EXPECT_TENSOR(self, one, theirs, "a broadcast string");
    drop_tensor(one);
    free(theirs);
  }
  EXPECT(got.count == start);
  drop_tensor(got);
  free(own);

  bool is_root = self->rank == self->size - 1, stores = self->rank % 2;
  float value = is_root ? 0.75F : 0;
  c10d_tensor factor = put_tensor(self, &value, 1, C10D_FLOAT32);
  c10d_reduce_op op = is_root ? C10D_PREMUL_SUM(factor) : (c10d_reduce_op){0};
  EXPECT_OK(
      c10d_broadcast_reduce_op(self->group, &op, stores ? &factor : NULL, self->size - 1, NULL));
  EXPECT(c10d_reduce_op_equal(op,
                              is_root || stores ? C10D_PREMUL_SUM(factor) : C10D_PREMUL_SUM(0.75)));
  take_tensor(self, factor, &value);
  EXPECT(value == (is_root || stores ? 0.75F : 0));
}
