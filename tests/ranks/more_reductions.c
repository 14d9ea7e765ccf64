/* Scans, wide outputs, indexed reductions and pieces, against the model. The argument, if any, is
 * the count of the large tensors. */
#include "ranks/support/sample.h"

#include <stdlib.h>

enum { SMALL = 37 };

static size_t large_count(const struct rank *self) {
  return self->argument[0] ? strtoul(self->argument, NULL, 10) : 150001;
}

static void expect_reduced(const struct rank *self, c10d_tensor out, struct sample how, int leaves,
                           size_t start, const char *what) {
  char *expected = must_allocate(out.count * c10d_dtype_size(out.dtype));
  sample_write_reduced(how.kind, how.dtype, 1, leaves, (struct window){start, out.count, expected});
  EXPECT_TENSOR(self, out, expected, what);
  free(expected);
}

static c10d_tensor put_input(const struct rank *self, c10d_dtype dtype, size_t count, int leaf) {
  char *data = sample_input(dtype, count, 1, leaf);
  c10d_tensor tensor = put_tensor(self, data, count, dtype);
  free(data);
  return tensor;
}

static void check_scans(const struct rank *self, struct sample how) {
  c10d_reduce_op op = model_op(how.kind, how.dtype, self->rank);
  for (int inclusive = 0; inclusive < 2; inclusive++) {
    c10d_tensor in = put_input(self, how.dtype, how.count, self->rank);
    bool in_place = (how.kind + how.dtype + (unsigned)self->rank) % 2;
    c10d_tensor out = in_place ? in : put_input(self, how.dtype, how.count, self->rank + inclusive);
    EXPECT_OK((inclusive ? c10d_scan : c10d_exscan)(self->group, out, in, op, NULL));
    char *own = sample_input(how.dtype, how.count, 1, self->rank);
    if (self->rank + inclusive > 0)
      expect_reduced(self, out, how, self->rank + inclusive, 0, inclusive ? "scan" : "exscan");
    else
      EXPECT_TENSOR(self, out, own, "rank 0's exscan");
    if (!in_place) {
      EXPECT_TENSOR(self, in, own, "the input");
      drop_tensor(out);
    }
    drop_tensor(in);
    free(own);
  }
}

CASE(scans_follow_the_tree) {
  FOR_EACH_DTYPE(dtype)
  FOR_EACH_KIND(kind)
  if (model_suits(kind, dtype))
    check_scans(self, (struct sample){kind, dtype, .count = SMALL});
  check_scans(self, (struct sample){C10D_OP_SUM, C10D_FLOAT32, .count = 0});
  check_scans(self, (struct sample){C10D_OP_SUM, C10D_FLOAT32, .count = large_count(self)});
  check_scans(self, (struct sample){C10D_OP_PREMUL_SUM, C10D_BFLOAT16, .count = large_count(self)});
}

/* ---- Wide outputs. ---- */

enum { PERIOD = 61 };

/* The float32 reduction of the widened inputs, which repeat. Each rank has `each` of them. */
static void expect_wide(const struct rank *self, c10d_tensor out, struct sample how, size_t start,
                        int each) {
  float wide[MODEL_MOST_RANKS][PERIOD], reduced[PERIOD],
      *expected = must_allocate(out.count * sizeof(float));
  const void *inputs[MODEL_MOST_RANKS];
  double factors[MODEL_MOST_RANKS];
  for (int leaf = 0; leaf < each * self->size; leaf++) {
    char *narrow = sample_input(how.dtype, PERIOD, 1, leaf / each);
    for (size_t i = 0; i < PERIOD; i++)
      wide[leaf][i] = (float)model_decode(how.dtype, narrow + i * c10d_dtype_size(how.dtype));
    inputs[leaf] = wide[leaf];
    factors[leaf] = model_factor(how.dtype, leaf / each);
    free(narrow);
  }
  model_reduce(how.kind, C10D_FLOAT32, each * self->size, inputs, factors, PERIOD, reduced);
  for (size_t i = 0; i < out.count; i++)
    expected[i] = reduced[(start + i) % PERIOD];
  EXPECT_TENSOR(self, out, expected, c10d_op_kind_name(how.kind));
  free(expected);
}

static void check_wide(const struct rank *self, struct sample how) {
  size_t size = c10d_dtype_size(how.dtype), total = how.count * (size_t)self->size,
         counts[MODEL_MOST_RANKS];
  char *tile = sample_input(how.dtype, PERIOD, 1, self->rank), *data = must_allocate(total * size);
  for (size_t i = 0; i < total; i++)
    memcpy(data + i * size, tile + i % PERIOD * size, size);
  c10d_tensor in = put_tensor(self, data, total, how.dtype),
              out = put_garbage(self, total, C10D_FLOAT32);
  c10d_tensor part = slice_tensor(out, 0, how.count);
  c10d_tensor unused =
      self->device.type == C10D_DEVICE_CPU ? (c10d_tensor){0} : slice_tensor(out, 0, 0);
  c10d_reduce_op op = model_op(how.kind, how.dtype, self->rank);
  EXPECT_OK(c10d_allreduce(self->group, out, in, op, NULL));
  expect_wide(self, out, how, 0, 1);
  EXPECT_OK(c10d_reduce_scatter(self->group, part, in, op, NULL));
  expect_wide(self, part, how, (size_t)self->rank * how.count, 1);
  for (int each = 2; each < 4; each++) {
    for (int rank = 0; rank < self->size; rank++)
      counts[rank] = (size_t)each;
    EXPECT_OK(
        c10d_allreduce_pieces(self->group, out, (c10d_tensor[]){in, in, in}, counts, op, NULL));
    expect_wide(self, out, how, 0, each);
  }
  int root = (int)how.kind % self->size;
  EXPECT_OK(c10d_reduce(self->group, self->rank == root ? out : unused, in, op, root, NULL));
  if (self->rank == root)
    expect_wide(self, out, how, 0, 1);
  EXPECT_TENSOR(self, in, data, "the input");
  drop_tensor(in);
  drop_tensor(out);
  free(tile);
  free(data);
}

CASE(outputs_can_stay_wide) {
  for (c10d_dtype dtype = C10D_FLOAT8_E4M3; dtype <= C10D_BFLOAT16; dtype++)
    FOR_EACH_KIND(kind)
  if (model_suits(kind, dtype))
    check_wide(self, (struct sample){kind, dtype, .count = kind % 2 ? SMALL : 1});
  check_wide(self, (struct sample){C10D_OP_AVG, C10D_BFLOAT16, .count = large_count(self)});
  check_wide(self,
             (struct sample){C10D_OP_PREMUL_SUM, C10D_FLOAT8_E5M2, .count = large_count(self) / 8});
}

/* ---- Indexed. ---- */

/* Early ones fit in 32 bits. Later those of odd ranks do not, and in a short tensor nobody's. */
static int64_t index_of(int rank, size_t i, size_t count) {
  bool is_long = count == 499 || (i > 20000 && rank % 2);
  return (int64_t)(((size_t)rank * 7 + i) % 5 - 2) * (INT64_C(1) << (is_long ? 40 : 29)) + rank;
}

/* Neighbouring ranks have the same values, so that there are ties. */
static void check_indexed(const struct rank *self, struct sample how) {
  size_t size = c10d_dtype_size(how.dtype), count = how.count;
  char *best = must_allocate(count * size);
  int64_t *own = must_allocate(count * sizeof *own), *winners = must_allocate(count * sizeof *own);
  sample_write_reduced(how.kind, how.dtype, 1, (self->size + 1) / 2,
                       (struct window){0, count, best});
  for (size_t i = 0; i < count; i++)
    own[i] = index_of(self->rank, i, how.count), winners[i] = INT64_MAX;
  for (int rank = 0; rank < self->size; rank++) {
    char *theirs = sample_input(how.dtype, count, 1, rank / 2);
    for (size_t i = 0; i < count; i++) {
      bool wins = how.dtype == C10D_BOOL
                      ? !theirs[i] == !best[i]
                      : model_compare(how.dtype, theirs + i * size, best + i * size, 1);
      winners[i] = wins && index_of(rank, i, how.count) < winners[i] ? index_of(rank, i, how.count)
                                                                     : winners[i];
    }
    free(theirs);
  }
  c10d_tensor in = put_input(self, how.dtype, count, self->rank / 2);
  c10d_tensor indices = put_tensor(self, own, count, C10D_INT64),
              out = put_garbage(self, count, how.dtype);
  EXPECT_OK(c10d_allreduce_indexed(self->group, out, indices, in, indices,
                                   model_op(how.kind, how.dtype, 0), NULL));
  EXPECT_TENSOR(self, out, best, "the winners");
  EXPECT_TENSOR(self, indices, winners, c10d_dtype_name(how.dtype));
  drop_tensor(in), drop_tensor(indices), drop_tensor(out);
  free(best), free(own), free(winners);
}

CASE(winners_come_with_their_indices) {
  for (c10d_op_kind kind = C10D_OP_MIN; kind <= C10D_OP_MAX; kind++)
    FOR_EACH_DTYPE(dtype)
  for (size_t count = 499; count <= 500 && model_suits(kind, dtype); count++)
    check_indexed(self, (struct sample){kind, dtype, .count = count});
  check_indexed(self, (struct sample){C10D_OP_MAX, C10D_FLOAT32, .count = 0});
  check_indexed(self, (struct sample){C10D_OP_MAX, C10D_FLOAT32, .count = large_count(self) / 4});
}

/* ---- Pieces. ---- */

struct shares {
  size_t counts[MODEL_MOST_RANKS], first, total;
};

/* Equal powers of two for the first seeds, and then any counts. */
static struct shares draw_shares(const struct rank *self, uint64_t seed, size_t most) {
  struct shares shares = {0};
  uint64_t state = seed;
  for (int rank = 0; rank < self->size; rank++) {
    size_t count = random_below(&state, 3) ? random_below(&state, most + 1) : 0;
    shares.counts[rank] = seed % 5 < 2 ? (size_t)1 << seed % 3 : count + (rank == self->size / 2);
    shares.first += rank < self->rank ? shares.counts[rank] : 0;
    shares.total += shares.counts[rank];
  }
  return shares;
}

/* The model takes a factor a piece, and pieces share their rank's. So that one is left to the wide
 * case. Odd ranks use an accumulator. */
static void check_pieces(const struct rank *self, struct sample how, struct shares shares) {
  size_t own = shares.counts[self->rank], count = how.count * (size_t)self->size;
  c10d_tensor pieces[MODEL_MOST_RANKS], out = put_garbage(self, count, how.dtype);
  c10d_reduce_op op = model_op(how.kind, how.dtype, 0);
  c10d_accumulator *accumulator;
  for (size_t i = 0; i < own; i++)
    pieces[i] = put_input(self, how.dtype, count, (int)(shares.first + i));
  EXPECT_OK(c10d_accumulator_create(self->group, out, shares.counts, op, &accumulator));
  for (int all = 0; all < 2; all++) {
    c10d_tensor result = !all                  ? slice_tensor(out, 0, how.count)
                         : own && how.kind % 2 ? pieces[own - 1]
                                               : out;
    for (size_t i = 0; i < own && self->rank % 2; i++)
      EXPECT_OK(c10d_accumulator_add(accumulator, pieces[i], NULL));
    EXPECT_OK(self->rank % 2 ? (all ? c10d_allreduce_accumulated : c10d_reduce_scatter_accumulated)(
                                   self->group, result, accumulator, NULL)
                             : (all ? c10d_allreduce_pieces : c10d_reduce_scatter_pieces)(
                                   self->group, result, pieces, shares.counts, op, NULL));
    expect_reduced(self, result, how, (int)shares.total, all ? 0 : (size_t)self->rank * how.count,
                   "pieces");
  }
  c10d_accumulator_destroy(accumulator);
  for (size_t i = 0; i < own; i++)
    drop_tensor(pieces[i]);
  drop_tensor(out);
}

CASE(pieces_are_leaves_of_the_tree) {
  uint64_t seed = 0;
  FOR_EACH_DTYPE(dtype)
  FOR_EACH_KIND(kind)
  if (model_suits(kind, dtype) && kind != C10D_OP_PREMUL_SUM)
    check_pieces(self, (struct sample){kind, dtype, .count = 5}, draw_shares(self, seed++, 7));
  struct sample large = {C10D_OP_AVG, C10D_FLOAT32,
                         .count = large_count(self) / (size_t)self->size};
  for (seed = 1; seed < 3; seed++)
    check_pieces(self, large, draw_shares(self, seed, 5));
  struct shares one_has_many = {{[0] = 3, [1] = 0}, self->rank ? 3 : 0, 100};
  one_has_many.counts[self->size - 1] += 97;
  check_pieces(self, (struct sample){C10D_OP_SUM, C10D_BFLOAT16, .count = 2000}, one_has_many);
  check_pieces(self, (struct sample){C10D_OP_SUM, C10D_FLOAT32, .count = 0},
               draw_shares(self, 2, 5));
}

CASE(more_reductions_refuse_mistakes) {
  c10d_tensor floats = put_garbage(self, 4, C10D_FLOAT32),
              halves = put_garbage(self, 4, C10D_FLOAT16);
  c10d_tensor indices = put_garbage(self, 4, C10D_INT64), over = floats;
  size_t counts[MODEL_MOST_RANKS] = {0};
  c10d_group *group = self->group;
  c10d_accumulator *accumulator;
  over.dtype = C10D_FLOAT16;
  EXPECT_ERROR(c10d_allreduce(group, floats, over, C10D_SUM, NULL), C10D_E_ARGUMENT, "overlap");
  EXPECT_ERROR(c10d_allreduce(group, halves, floats, C10D_SUM, NULL), C10D_E_TYPE, "float16");
  EXPECT_ERROR(c10d_scan(group, floats, halves, C10D_SUM, NULL), C10D_E_TYPE, "float16");
  EXPECT_ERROR(c10d_allreduce(group, floats, floats, C10D_LOR, NULL), C10D_E_TYPE, "logical ops");
  EXPECT_ERROR(c10d_allreduce_indexed(group, floats, indices, floats, indices, C10D_SUM, NULL),
               C10D_E_TYPE, "only MIN and MAX");
  EXPECT_ERROR(c10d_allreduce_indexed(group, floats, halves, floats, indices, C10D_MIN, NULL),
               C10D_E_TYPE, "`out_index` must be int64");
  EXPECT_ERROR(c10d_allreduce_indexed(group, indices, indices, indices, indices, C10D_MIN, NULL),
               C10D_E_ARGUMENT, "overlap");
  EXPECT_ERROR(c10d_allreduce_pieces(group, floats, NULL, counts, C10D_SUM, NULL), C10D_E_ARGUMENT,
               "from 1 to");
  for (int rank = 0; rank < self->size; rank++)
    counts[rank] = 2;
  EXPECT_ERROR(
      c10d_allreduce_pieces(group, floats, (c10d_tensor[]){floats, halves}, counts, C10D_SUM, NULL),
      C10D_E_TYPE, "piece 1");
  EXPECT_OK(c10d_accumulator_create(group, floats, counts, C10D_SUM, &accumulator));
  EXPECT_OK(c10d_accumulator_add(accumulator, floats, NULL));
  EXPECT_ERROR(c10d_allreduce_accumulated(group, floats, accumulator, NULL), C10D_E_ARGUMENT,
               "only 1 of its 2");
  EXPECT_OK(c10d_accumulator_add(accumulator, floats, NULL));
  EXPECT_ERROR(c10d_accumulator_add(accumulator, floats, NULL), C10D_E_ARGUMENT, "already");
  EXPECT_OK(c10d_barrier(group, NULL));
  if (self->size > 1 && self->device.type == C10D_DEVICE_CPU)
    EXPECT_ERROR(c10d_allreduce(group, self->rank ? floats : halves, halves, C10D_SUM, NULL),
                 C10D_E_MISMATCH, "the output's dtype");
  c10d_accumulator_destroy(accumulator);
  drop_tensor(floats), drop_tensor(halves), drop_tensor(indices);
}
