/* Distributed tensors. A tensor's value is read back by plain collectives and index arithmetic of
 * this file's own, so that redistribution is not checked by itself. */
#include "ranks/support/sample.h"

#include "process_group/group.h"

#include <math.h>
#include <stdio.h>

#define REPLICATE c10d_placement_replicate()
#define SHARD(dim) c10d_placement_shard(dim)
#define PARTIAL(op) c10d_placement_partial(op)

enum { MOST = 256 }; /* elements in a test's tensor */

static size_t count_of(const c10d_shape *shape) {
  size_t count = 1;
  for (size_t dim = 0; dim < shape->ndim; dim++)
    count *= shape->sizes[dim];
  return count;
}

/* The rank that torch.chunk gives an element to. */
static int owner_of(const c10d_shape *shape, int dim, size_t index, int ranks) {
  for (int later = (int)shape->ndim - 1; later > dim; later--)
    index /= shape->sizes[later];
  size_t length = shape->sizes[dim], chunk = (length + (size_t)ranks - 1) / (size_t)ranks;
  return (int)(index % length / chunk);
}

static bool holds(const struct rank *self, const c10d_dtensor *tensor, size_t index) {
  return tensor->placement.kind != C10D_PLACEMENT_SHARD ||
         owner_of(&tensor->shape, tensor->placement.dim, index, self->size) == self->rank;
}

static double seed_value(size_t index, int salt) {
  return 1 + (double)((index * 5 + (size_t)salt) % 3);
}

/* Small whole numbers, so that every sum is exact. A partial tensor's differ between the ranks. */
static c10d_dtensor make(const struct rank *self, c10d_shape shape, c10d_dtype dtype,
                         c10d_placement placement, int salt) {
  c10d_dtensor tensor;
  char data[MOST * 16];
  size_t size = c10d_dtype_size(dtype), used = 0;
  EXPECT_OK(c10d_dtensor_alloc(self->group, shape, dtype, self->device, placement, &tensor));
  bool partial = placement.kind == C10D_PLACEMENT_PARTIAL;
  for (size_t i = 0; i < count_of(&shape); i++) {
    double value = partial ? seed_value(i, salt + self->rank) * self->size : (double)i + salt + 1;
    if (holds(self, &tensor, i))
      model_encode(dtype, value, data + used++ * size);
  }
  EXPECT(used == tensor.local.count);
  EXPECT_OK(c10d_tensor_copy(tensor.local, c10d_tensor_wrap(data, used, dtype, C10D_CPU)));
  return tensor;
}

/* NaN where another rank holds the element. */
static void read_value(const struct rank *self, const c10d_dtensor *tensor, double *values) {
  char data[MOST * 16];
  c10d_dtype dtype = tensor->local.dtype;
  c10d_tensor copy = c10d_tensor_wrap(data, tensor->local.count, dtype, C10D_CPU);
  read_tensor(self, tensor->local, data);
  if (tensor->placement.kind == C10D_PLACEMENT_PARTIAL) {
    c10d_reduce_op op;
    EXPECT_OK(c10d_reduce_op_copy(tensor->placement.op, NULL, &op));
    EXPECT_OK(c10d_allreduce(self->group, copy, copy, op, NULL));
  }
  for (size_t i = 0, used = 0; i < count_of(&tensor->shape); i++)
    values[i] =
        holds(self, tensor, i) ? model_decode(dtype, data + used++ * c10d_dtype_size(dtype)) : NAN;
}

static void whole_value(const struct rank *self, const c10d_dtensor *tensor, int salt,
                        double *values) {
  if (tensor->placement.kind == C10D_PLACEMENT_PARTIAL)
    read_value(self, tensor, values);
  else
    for (size_t i = 0; i < count_of(&tensor->shape); i++)
      values[i] = (double)i + salt + 1;
}

static void expect_value(const struct rank *self, const c10d_dtensor *tensor,
                         const double *expected, const char *what) {
  double values[MOST];
  read_value(self, tensor, values);
  for (size_t i = 0; i < count_of(&tensor->shape); i++)
    EXPECT_THAT(!holds(self, tensor, i) || values[i] == expected[i],
                "%s: element %zu is %g, not %g", what, i, values[i], expected[i]);
}

static enum collective latest_collective(const struct rank *self) {
  EXPECT_OK(c10d_group_sync(self->group));
  return recorder_latest(&self->group->health.recorder).signature.collective;
}

/* ---- Redistribution. ---- */

/* Powers of two, so that dividing by one is exact. */
static c10d_reduce_op own_premul(const struct rank *self, int shift) {
  return C10D_PREMUL_SUM(1 << (self->rank + shift) % 3);
}

static size_t list_placements(const struct rank *self, const c10d_shape *shape, c10d_dtype dtype,
                              c10d_placement *out) {
  size_t count = 0;
  out[count++] = REPLICATE;
  for (int dim = 0; dim < (int)shape->ndim; dim++)
    out[count++] = SHARD(dim);
  FOR_EACH_KIND(kind) {
    if (kind != C10D_OP_PREMUL_SUM && model_suits(kind, dtype))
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
    c10d_dtensor in = make(self, shape, dtype, placements[from], 0);
    double expected[MOST];
    whole_value(self, &in, 0, expected);
    for (size_t to = 0; to < count; to++) {
      char what[64];
      snprintf(what, sizeof what, "%s, placement %zu to %zu", c10d_dtype_name(dtype), from, to);
      c10d_dtensor out = make(self, shape, dtype, placements[to], 7);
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
    in = make(self, shape, C10D_FLOAT32, rows[i].from, 0);
    uint64_t before = self->group->sequence;
    EXPECT_OK(c10d_dtensor_redistribute(&out, &in, NULL));
    EXPECT(self->group->sequence == before + 1 && latest_collective(self) == rows[i].collective);
    drop_tensor(in.local);
    drop_tensor(out.local);
  }
}

CASE(dtensor_redistributes_in_place) {
  c10d_shape shape = {2, {5, 3}};
  double expected[MOST];
  c10d_dtensor partial = make(self, shape, C10D_FLOAT32, PARTIAL(own_premul(self, 0)), 0), shard;
  whole_value(self, &partial, 0, expected);
  c10d_dtensor whole = partial;
  whole.placement = REPLICATE;
  EXPECT_OK(c10d_dtensor_view(&whole, SHARD(0), &shard));
  EXPECT_ERROR(c10d_dtensor_view(&partial, SHARD(0), &shard), C10D_E_TYPE, "replicated");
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
  c10d_dtensor rows = make(self, (c10d_shape){2, {ranks, 2 * ranks}}, C10D_INT16, SHARD(0), 0);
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
      c10d_dtensor shard = make(self, shape, dtype, SHARD(1), 0);
      c10d_dtensor partial =
          make(self, shape, dtype, PARTIAL(product ? C10D_PRODUCT : C10D_SUM), 0);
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
  c10d_dtensor whole = make(self, shape, C10D_FLOAT32, REPLICATE, 0);
  c10d_dtensor partial = make(self, shape, C10D_FLOAT32, PARTIAL(C10D_PREMUL_SUM(factor)), 0);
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
    outs[i] = make(self, shape, dtype, pairs[i][0], 9);
    ins[i] = make(self, shape, dtype, pairs[i][1], i);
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
  c10d_dtensor in = make(self, shape, C10D_FLOAT32, SHARD(self->rank == 1), 0);
  c10d_dtensor out = make(self, shape, C10D_FLOAT32, REPLICATE, 0);
  EXPECT_ERROR(c10d_dtensor_redistribute(&out, &in, NULL), C10D_E_MISMATCH, "placements");
  drop_tensor(in.local);
  drop_tensor(out.local);
}

/* ---- Operations. ---- */

static void expect_sum(const struct rank *self, c10d_placement left, c10d_placement right,
                       c10d_placement result) {
  c10d_shape shape = {2, {3, 5}};
  for (int swapped = 0; swapped < 2; swapped++) {
    c10d_dtensor a = make(self, shape, C10D_FLOAT32, swapped ? right : left, 0);
    c10d_dtensor b = make(self, shape, C10D_FLOAT32, swapped ? left : right, 1);
    c10d_dtensor storage = make(self, shape, C10D_FLOAT32, result, 2);
    double sum[MOST] = {0}, other[MOST] = {0};
    whole_value(self, &a, 0, sum);
    whole_value(self, &b, 1, other);
    for (size_t i = 0; i < count_of(&shape); i++)
      sum[i] += other[i];
    c10d_dtensor out = {.local = swapped ? b.local : storage.local}; /* `b` has the result's size */
    EXPECT_OK(c10d_dtensor_add(&out, &a, &b, NULL));
    EXPECT(out.group == self->group && out.placement.kind == result.kind &&
           out.placement.dim == result.dim &&
           memcmp(&out.placement.op, &result.op, sizeof result.op) == 0);
    expect_value(self, &out, sum, "the sum");
    drop_tensor(a.local);
    drop_tensor(b.local);
    drop_tensor(storage.local);
  }
}

CASE(dtensor_add_counts_each_term_once) {
  c10d_placement sum = PARTIAL(C10D_SUM), mean = PARTIAL(C10D_AVG);
  expect_sum(self, REPLICATE, REPLICATE, REPLICATE);
  expect_sum(self, SHARD(1), SHARD(1), SHARD(1));
  expect_sum(self, SHARD(1), REPLICATE, SHARD(1));
  expect_sum(self, sum, sum, sum);
  expect_sum(self, sum, REPLICATE, sum);
  expect_sum(self, mean, REPLICATE, mean);
  expect_sum(self, mean, mean, mean);
  expect_sum(self, PARTIAL(own_premul(self, 0)), REPLICATE, sum);
  expect_sum(self, PARTIAL(own_premul(self, 0)), PARTIAL(own_premul(self, 1)), sum);
}

CASE(dtensor_copy_scale_and_norm) {
  c10d_shape shape = {2, {2, 5}};
  c10d_dtensor list[] = {make(self, shape, C10D_FLOAT32, SHARD(0), 0),
                         make(self, shape, C10D_FLOAT64, REPLICATE, 0),
                         make(self, shape, C10D_FLOAT32, PARTIAL(own_premul(self, 0)), 0)};
  double expected[LENGTH(list)][MOST] = {{0}};
  for (size_t i = 0; i < LENGTH(list); i++) {
    whole_value(self, &list[i], 0, expected[i]);
    for (size_t element = 0; element < count_of(&shape); element++)
      expected[i][element] *= -2;
  }
  list[1] = c10d_dtensor_plain(list[1].local, shape);
  EXPECT_OK(c10d_dtensor_scale(list, LENGTH(list), C10D_FACTOR(-2), NULL));
  for (size_t i = 0; i < LENGTH(list); i++)
    expect_value(self, &list[i], expected[i], "scaled");

  c10d_dtensor copy = make(self, shape, C10D_FLOAT32, REPLICATE, 5);
  EXPECT_OK(c10d_dtensor_copy(&copy, &list[2], NULL));
  expect_value(self, &copy, expected[2], "copied");

  double norm = 0;
  c10d_tensor result = put_tensor(self, &norm, 1, C10D_FLOAT64);
  EXPECT_OK(c10d_dtensor_norm(result, list, 2, C10D_NORM_2, NULL));
  read_tensor(self, result, &norm);
  EXPECT(norm == sqrt(2 * 4 * 385)); /* 385 is the sum of the squares up to 10 */
  EXPECT_OK(c10d_dtensor_norm(result, list, 2, C10D_NORM_MAX, NULL));
  read_tensor(self, result, &norm);
  EXPECT(norm == 20);
  EXPECT_OK(c10d_dtensor_clip(result, list, 2, C10D_NORM_2, (sqrt(2 * 4 * 385) + 1e-6) / 2, NULL));
  take_tensor(self, result, &norm);
  for (size_t i = 0; i < 2; i++) {
    for (size_t element = 0; element < c10d_shape_count(shape); element++)
      expected[i][element] /= 2;
    expect_value(self, &list[i], expected[i], "clipped");
  }
  for (size_t i = 0; i < LENGTH(list); i++)
    drop_tensor(list[i].local);
  drop_tensor(copy.local);
}

/* ---- Refusals, and questions. ---- */

static void expect_all_refuse(c10d_dtensor *out, const c10d_dtensor *pair, c10d_status status,
                              const char *reason) {
  const c10d_dtensor *second = pair ? pair + 1 : NULL;
  c10d_tensor norm = c10d_tensor_wrap(&(float){0}, 1, C10D_FLOAT32, C10D_CPU);
  EXPECT_ERROR(c10d_dtensor_add(out, pair, second, NULL), status, reason);
  EXPECT_MESSAGE("c10d_dtensor_add");
  EXPECT_ERROR(c10d_dtensor_redistribute(pair, second, NULL), status, reason);
  EXPECT_MESSAGE("c10d_dtensor_redistribute");
  EXPECT_ERROR(c10d_dtensor_scale(pair, pair ? 2 : 0, C10D_FACTOR(2), NULL), status, reason);
  EXPECT_MESSAGE("c10d_dtensor_scale");
  EXPECT_ERROR(c10d_dtensor_norm(norm, pair, 2, C10D_NORM_2, NULL), status, reason);
  EXPECT_MESSAGE("c10d_dtensor_norm");
}

CASE(dtensor_validation_tells_its_errors_apart) {
  c10d_shape shape = {1, {4}};
  c10d_dtensor tensor = make(self, shape, C10D_FLOAT32, REPLICATE, 0), foreign = tensor;
  c10d_dtensor plain = c10d_dtensor_plain(tensor.local, shape), out = tensor, damaged = tensor;
  EXPECT_OK(c10d_group_split(self->group, 0, 0, &foreign.group));
  damaged.shape.sizes[0] = 5;
  expect_all_refuse(&out, NULL, C10D_E_ARGUMENT, "there is no input");
  expect_all_refuse(&out, (c10d_dtensor[]){plain, plain}, C10D_E_TYPE, "no distributed tensor");
  expect_all_refuse(&out, (c10d_dtensor[]){tensor, foreign}, C10D_E_ARGUMENT, "different groups");
  expect_all_refuse(&out, (c10d_dtensor[]){tensor, damaged}, C10D_E_ARGUMENT,
                    "has 4 elements, but Replicate of [5] gives this rank [5]");
  EXPECT_ERROR(c10d_dtensor_copy(&out, NULL, NULL), C10D_E_ARGUMENT,
               "c10d_dtensor_copy: there is no");
  EXPECT_ERROR(c10d_dtensor_copy(&out, &plain, NULL), C10D_E_TYPE, "no distributed tensor");
  EXPECT_ERROR(c10d_dtensor_add(&out, &tensor, NULL, NULL), C10D_E_ARGUMENT, "`b`: it is NULL");
  EXPECT_ERROR(c10d_dtensor_add(NULL, &tensor, &tensor, NULL), C10D_E_ARGUMENT, "`out` is NULL");
  EXPECT_OK(c10d_barrier(self->group, NULL));
  EXPECT_OK(c10d_group_destroy(foreign.group));
  drop_tensor(tensor.local);
}

CASE(dtensor_refuses_with_the_reason) {
  c10d_shape shape = {2, {4, 4}};
  c10d_dtensor rows = make(self, shape, C10D_INT32, SHARD(0), 0), out = rows;
  c10d_dtensor columns = make(self, shape, C10D_INT32, SHARD(1), 0);
  c10d_dtensor sum = make(self, shape, C10D_INT32, PARTIAL(C10D_SUM), 0), other = sum;
  EXPECT_ERROR(c10d_dtensor_add(&out, &rows, &columns, NULL), C10D_E_TYPE,
               "`a` is Shard(0) and `b` is Shard(1)");
  EXPECT_ERROR(c10d_dtensor_add(&out, &sum, &rows, NULL), C10D_E_TYPE, "Partial(SUM)");
  EXPECT_ERROR(c10d_dtensor_norm(sum.local, &sum, 1, C10D_NORM_2, NULL), C10D_E_TYPE,
               "tensors[0]: the norm of Partial(SUM)");
  other.placement = PARTIAL(C10D_AVG);
  EXPECT_ERROR(c10d_dtensor_add(&out, &sum, &other, NULL), C10D_E_TYPE, "Partial(AVG) of int32");
  other.placement = PARTIAL(C10D_MAX);
  EXPECT_ERROR(c10d_dtensor_scale(&other, 1, C10D_FACTOR(2), NULL), C10D_E_TYPE, "not linear");
  other.placement = PARTIAL(C10D_PREMUL_SUM(2));
  EXPECT_ERROR(c10d_dtensor_redistribute(&other, &sum, NULL), C10D_E_TYPE, "divided by the factor");
  other.local.dtype = C10D_FLOAT32;
  EXPECT_ERROR(c10d_dtensor_redistribute(&other, &sum, NULL), C10D_E_TYPE, "float32");
  sum.local.dtype = C10D_FLOAT32;
  other.placement = PARTIAL(C10D_PREMUL_SUM(0));
  EXPECT_ERROR(c10d_dtensor_redistribute(&other, &sum, NULL), C10D_E_ARGUMENT, "zero");
  other.placement = PARTIAL(C10D_PREMUL_SUM(-1e-60));
  EXPECT_ERROR(c10d_dtensor_redistribute(&other, &sum, NULL), C10D_E_ARGUMENT, "zero as a float32");
  static const double not_finite[] = {1e60, -INFINITY, NAN};
  for (size_t i = 0; i < LENGTH(not_finite); i++) {
    other.placement = PARTIAL(C10D_PREMUL_SUM(not_finite[i]));
    EXPECT_ERROR(c10d_dtensor_redistribute(&other, &sum, NULL), C10D_E_ARGUMENT, "not finite");
  }
  other.shape = (c10d_shape){2, {2, 8}};
  EXPECT_ERROR(c10d_dtensor_redistribute(&other, &sum, NULL), C10D_E_ARGUMENT, "[2, 8]");
  out = columns;
  out.local = slice_tensor(sum.local, 1, columns.local.count);
  EXPECT_ERROR(c10d_dtensor_redistribute(&out, &sum, NULL), C10D_E_ARGUMENT, "overlap");

  c10d_group *group = self->group;
  EXPECT_ERROR(c10d_dtensor_wrap(NULL, sum.local, shape, REPLICATE, &out), C10D_E_ARGUMENT, "NULL");
  EXPECT_ERROR(c10d_dtensor_wrap(group, sum.local, shape, SHARD(2), &out), C10D_E_ARGUMENT,
               "[4, 4] has no dimension 2");
  EXPECT_ERROR(c10d_dtensor_wrap(group, sum.local, shape, (c10d_placement){0}, &out),
               C10D_E_ARGUMENT, "no kind of placement");
  EXPECT_ERROR(c10d_dtensor_wrap(group, sum.local, shape, PARTIAL(C10D_BOR), &out), C10D_E_TYPE,
               "BOR");
  EXPECT_ERROR(c10d_dtensor_wrap(group, sum.local, (c10d_shape){9, {0}}, REPLICATE, &out),
               C10D_E_ARGUMENT, "C10D_MAX_DIMS");
  EXPECT_ERROR(c10d_dtensor_wrap(group, sum.local, (c10d_shape){3, {0, 1UL << 40, 1UL << 40}},
                                 REPLICATE, &out),
               C10D_E_ARGUMENT, "more than any memory holds");
  EXPECT_OK(c10d_barrier(group, NULL));
  drop_tensor(rows.local);
  drop_tensor(columns.local);
  drop_tensor(sum.local);
}

/* Only the last rank asks, and of a group that has failed: neither could work with communication.
 */
CASE(dtensor_questions_are_local) {
  static const size_t rows[] = {2, 2, 1, 0}, starts[] = {0, 2, 4, 5}; /* as torch.chunk cuts 5 */
  EXPECT(self->size == 4);
  c10d_group_abort(self->group);
  if (self->rank != 3)
    return;
  c10d_dtensor tensor = make(self, (c10d_shape){2, {3, 5}}, C10D_FLOAT32, SHARD(1), 0);
  for (int rank = 0; rank < 4; rank++) {
    c10d_shape shape;
    size_t start;
    EXPECT_OK(c10d_dtensor_part(&tensor, rank, &shape, &start));
    EXPECT(shape.ndim == 2 && shape.sizes[0] == 3 && shape.sizes[1] == rows[rank]);
    EXPECT(start == starts[rank]);
  }
  EXPECT_ERROR(c10d_dtensor_part(&tensor, 4, NULL, NULL), C10D_E_ARGUMENT, "ranks are 0 to 3");
  drop_tensor(tensor.local);
}
