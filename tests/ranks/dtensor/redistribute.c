/* Redistribution between placements. */
#include "ranks/dtensor/value.h"

#include "process_group/group.h"

#include <stdio.h>

static enum collective latest_collective(const struct rank *self) {
  EXPECT_OK(c10d_group_sync(self->group));
  return recorder_latest(&self->group->health.recorder).signature.collective;
}

static size_t list_placements(const struct rank *self, const c10d_shape *shape, c10d_dtype dtype,
                              c10d_placement *out) {
  size_t count = 0;
  out[count++] = REPLICATE;
  for (int dim = 0; dim < (int)shape->ndim; dim++)
    out[count++] = SHARD(dim);
  FOR_EACH_KIND(kind) {
    if (kind < C10D_OP_PREMUL_SUM && model_suits(kind, dtype))
      out[count++] = PARTIAL(c10d_reduce_op_of(kind, C10D_NO_FACTOR));
  }
  for (int shift = 0; shift < 2 && !model_is_integer(dtype); shift++)
    out[count++] = PARTIAL(own_premul(self, shift));
  return count;
}

static void redistribute_between_all(const struct rank *self, c10d_shape shape, c10d_dtype dtype) {
  c10d_placement placements[24];
  size_t count = list_placements(self, &shape, dtype, placements);
  for (size_t from = 0; from < count; from++) {
    c10d_dtensor in = make_dtensor(self, shape, dtype, placements[from], 0);
    double expected[MOST];
    whole_value(self, &in, 0, expected);
    for (size_t to = 0; to < count; to++) {
      char what[64];
      snprintf(what, sizeof what, "%s, placement %zu to %zu", c10d_dtype_name(dtype), from, to);
      c10d_dtensor out = make_dtensor(self, shape, dtype, placements[to], 7);
      c10d_work *work;
      EXPECT_OK(c10d_dtensor_redistribute(&out, &in, to % 2 ? &(c10d_call){.work = &work} : NULL));
      if (to % 2)
        EXPECT_OK(c10d_work_wait(work));
      expect_value(self, &out, expected, what);
      drop_tensor(out.local);
    }
    expect_value(self, &in, expected, "the input");
    drop_tensor(in.local);
  }
}

CASE(dtensor_goes_between_any_two_placements) {
  size_t ranks = (size_t)self->size;
  redistribute_between_all(self, (c10d_shape){3, {5, 2, 7}}, C10D_FLOAT64);
  redistribute_between_all(self, (c10d_shape){2, {ranks, 2 * ranks}}, C10D_INT32);
  if (self->device.type == C10D_DEVICE_CUDA)
    return; /* the simulator is slow, and the rest differ only in the planning */
  redistribute_between_all(self, (c10d_shape){3, {1, 3, 1}}, C10D_COMPLEX128);
  redistribute_between_all(self, (c10d_shape){2, {3, 0}}, C10D_FLOAT32);
  redistribute_between_all(self, (c10d_shape){0}, C10D_INT64);
}

CASE(dtensor_makes_the_one_right_collective) {
  size_t ranks = (size_t)self->size;
  const struct {
    c10d_placement from, to;
    enum collective collective;
  } rows[] = {
      {SHARD(1), REPLICATE, COLLECTIVE_ALLGATHER},
      {SHARD(0), SHARD(1), COLLECTIVE_ALLTOALL},
      {PARTIAL(C10D_SUM), REPLICATE, COLLECTIVE_ALLREDUCE},
      {PARTIAL(C10D_MAX), SHARD(-1), COLLECTIVE_REDUCE_SCATTER},
      {PARTIAL(C10D_MAX), PARTIAL(C10D_SUM), COLLECTIVE_REDUCE},
      {REPLICATE, SHARD(1), COLLECTIVE_REDISTRIBUTE},
      {SHARD(1), PARTIAL(C10D_SUM), COLLECTIVE_REDISTRIBUTE},
      {PARTIAL(own_premul(self, 0)), PARTIAL(C10D_SUM), COLLECTIVE_REDISTRIBUTE},
  };
  if (self->device.type == C10D_DEVICE_CUDA)
    EXPECT_OK(c10d_group_bind(self->group, self->device));
  for (size_t i = 0; i < LENGTH(rows); i++) {
    c10d_dtensor in, out;
    c10d_shape shape = {2, {ranks, ranks}};
    EXPECT_OK(c10d_dtensor_alloc(self->group, shape, C10D_FLOAT32, self->device, rows[i].to, &out));
    in = make_dtensor(self, shape, C10D_FLOAT32, rows[i].from, 0);
    uint64_t before = self->group->sequence;
    EXPECT_OK(c10d_dtensor_redistribute(&out, &in, NULL));
    bool stays = ranks == 1 && rows[i].from.kind == C10D_PLACEMENT_SHARD;
    EXPECT(self->group->sequence == before + 1 &&
           latest_collective(self) == (stays ? COLLECTIVE_REDISTRIBUTE : rows[i].collective));
    drop_tensor(in.local);
    drop_tensor(out.local);
  }
}

CASE(dtensor_redistributes_in_place) {
  c10d_shape shape = {2, {5, 3}};
  double expected[MOST];
  c10d_dtensor partial = make_dtensor(self, shape, C10D_FLOAT32, PARTIAL(own_premul(self, 0)), 0),
               shard;
  whole_value(self, &partial, 0, expected);
  c10d_dtensor whole = partial;
  whole.placement = REPLICATE;
  EXPECT_OK(c10d_dtensor_view(&partial, SHARD(0), &shard));
  EXPECT_ERROR(c10d_dtensor_view(&whole, partial.placement, &shard), C10D_E_TYPE, "partial only");
  if (self->size > 1)
    EXPECT_ERROR(c10d_dtensor_view(&whole, SHARD(1), &shard), C10D_E_ARGUMENT, "one piece");
  EXPECT_OK(c10d_dtensor_redistribute(&shard, &partial, NULL));
  EXPECT_OK(c10d_dtensor_redistribute(&partial, &shard, NULL));
  expect_value(self, &partial, expected, "padded");
  EXPECT_OK(c10d_dtensor_redistribute(&shard, &partial, NULL));
  EXPECT_OK(c10d_dtensor_redistribute(&whole, &shard, NULL));
  expect_value(self, &whole, expected, "gathered");
  drop_tensor(whole.local);

  size_t ranks = (size_t)self->size;
  c10d_dtensor rows =
      make_dtensor(self, (c10d_shape){2, {ranks, 2 * ranks}}, C10D_INT16, SHARD(0), 0);
  c10d_dtensor columns = rows;
  columns.placement = SHARD(1);
  whole_value(self, &rows, 0, expected);
  EXPECT_OK(c10d_dtensor_redistribute(&columns, &rows, NULL));
  expect_value(self, &columns, expected, "transposed");
  drop_tensor(rows.local);
}

CASE(dtensor_keeps_every_bit_through_a_partial) {
  c10d_shape shape = {2, {2, 9}};
  FOR_EACH_DTYPE(dtype) {
    char data[18 * 16];
    for (size_t i = 0; i < 18; i++)
      model_encode(dtype, i % 2 ? -0.0 : 1, data + i * c10d_dtype_size(dtype));
    for (int product = 0; product < (dtype < C10D_COMPLEX64 ? 2 : 1); product++) {
      c10d_dtensor plain = c10d_dtensor_plain(put_tensor(self, data, 18, dtype), shape);
      c10d_dtensor shard = make_dtensor(self, shape, dtype, SHARD(1), 0);
      c10d_dtensor partial =
          make_dtensor(self, shape, dtype, PARTIAL(product ? C10D_PRODUCT : C10D_SUM), 0);
      EXPECT_OK(c10d_dtensor_redistribute(&shard, &plain, NULL));
      EXPECT_OK(c10d_dtensor_redistribute(&partial, &shard, NULL));
      EXPECT_OK(c10d_dtensor_redistribute(&plain, &partial, NULL));
      EXPECT_TENSOR(self, plain.local, data, c10d_dtype_name(dtype));
      drop_tensor(plain.local);
      drop_tensor(shard.local);
      drop_tensor(partial.local);
    }
  }
}

CASE(dtensor_takes_a_tensor_factor) {
  c10d_shape shape = {1, {5}};
  c10d_tensor factor = put_tensor(self, &(double){0.5}, 1, C10D_FLOAT64);
  c10d_dtensor whole = make_dtensor(self, shape, C10D_FLOAT32, REPLICATE, 0);
  c10d_dtensor partial =
      make_dtensor(self, shape, C10D_FLOAT32, PARTIAL(C10D_PREMUL_SUM(factor)), 0);
  double expected[MOST];
  whole_value(self, &whole, 0, expected);
  EXPECT_OK(c10d_dtensor_redistribute(&partial, &whole, NULL));
  expect_value(self, &partial, expected, "divided");
  EXPECT_OK(c10d_dtensor_redistribute(&whole, &partial, NULL));
  expect_value(self, &whole, expected, "multiplied");
  drop_tensor(whole.local);
  drop_tensor(partial.local);
  drop_tensor(factor);
}

CASE(dtensor_redistributes_a_list) {
  c10d_shape shape = {2, {3, 5}};
  c10d_placement partial = PARTIAL(own_premul(self, 0));
  const c10d_placement pairs[][2] = {{REPLICATE, partial},  {SHARD(1), partial},
                                     {SHARD(0), SHARD(1)},  {REPLICATE, partial},
                                     {SHARD(0), REPLICATE}, {REPLICATE, partial}};
  enum { N = LENGTH(pairs) };
  c10d_dtensor outs[N], ins[N];
  double expected[N][MOST];
  for (int i = 0; i < N; i++) {
    c10d_dtype dtype = i == 3 ? C10D_FLOAT64 : C10D_FLOAT32;
    outs[i] = make_dtensor(self, shape, dtype, pairs[i][0], 9);
    ins[i] = make_dtensor(self, shape, dtype, pairs[i][1], i);
    whole_value(self, &ins[i], i, expected[i]);
  }
  c10d_work *work;
  EXPECT_OK(c10d_dtensor_redistribute_many(outs, ins, N, &(c10d_call){.work = &work}));
  EXPECT_OK(c10d_work_wait(work));
  EXPECT_ERROR(c10d_dtensor_redistribute_many((c10d_dtensor[]){outs[0], outs[0]}, ins, 2, NULL),
               C10D_E_ARGUMENT, "pairs 0 and 1 overlap");
  ins[3].placement = PARTIAL(C10D_SUM);
  EXPECT_ERROR(c10d_dtensor_redistribute_many(outs, ins, N, NULL), C10D_E_ARGUMENT,
               "pair 3: its op");
  for (int i = 0; i < N; i++) {
    expect_value(self, &outs[i], expected[i], "a list's tensor");
    drop_tensor(outs[i].local);
    drop_tensor(ins[i].local);
  }
}

CASE(dtensor_ranks_that_shard_differently_mismatch) {
  c10d_shape shape = {2, {(size_t)self->size, (size_t)self->size}};
  c10d_dtensor in = make_dtensor(self, shape, C10D_FLOAT32, SHARD(self->rank == 1), 0);
  c10d_dtensor out = make_dtensor(self, shape, C10D_FLOAT32, REPLICATE, 0);
  EXPECT_ERROR(c10d_dtensor_redistribute(&out, &in, NULL), C10D_E_MISMATCH, "placements");
  drop_tensor(in.local);
  drop_tensor(out.local);
}
