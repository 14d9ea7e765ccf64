/* Allreduce of CUDA tensors. NCCL picks its own order and rounds at each step, so floats get inputs
 * whose results do not depend on that. */
#include "ranks/gpu/tools.h"
#include "ranks/support/sample.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_RANKS = 5 }; /* beyond that, the sums below are inexact in float8 */

static bool is_float(c10d_dtype dtype) {
  return dtype >= C10D_FLOAT8_E4M3 && dtype <= C10D_FLOAT64;
}

static c10d_tensor put_repeated(const struct rank *self, double value, size_t count,
                                c10d_dtype dtype) {
  size_t size = c10d_dtype_size(dtype);
  char *data = must_allocate(count * size);
  model_encode(dtype, value, data);
  for (size_t i = 1; i < count; i++)
    memcpy(data + i * size, data, size);
  c10d_tensor tensor = put_tensor(self, data, count, dtype);
  free(data);
  return tensor;
}

/* ---- Every dtype and op. ---- */

static char *small_whole_numbers(c10d_dtype dtype, size_t count, int rank) {
  size_t size = c10d_dtype_size(dtype);
  char *data = must_allocate(count * size);
  uint64_t state = (uint64_t)rank + 1;
  for (size_t i = 0; i < count; i++)
    model_encode(dtype, (double)random_below(&state, 3) - 1, data + i * size);
  return data;
}

static struct sample exact_sample(const struct rank *self, c10d_op_kind kind, c10d_dtype dtype,
                                  size_t count) {
  static const double factors[MOST_RANKS] = {0.5, 1, 0.5, 1, 1};
  int ranks = self->size;
  EXPECT(ranks <= MOST_RANKS);
  struct sample sample = {kind,
                          dtype,
                          count,
                          kind == C10D_OP_PREMUL_SUM ? C10D_PREMUL_SUM(factors[self->rank])
                                                     : model_op(kind, dtype, self->rank),
                          small_whole_numbers(dtype, count, self->rank),
                          must_allocate(count * c10d_dtype_size(dtype))};
  void *inputs[MOST_RANKS];
  for (int rank = 0; rank < ranks; rank++)
    inputs[rank] = small_whole_numbers(dtype, count, rank);
  model_reduce(kind, dtype, ranks, (const void *const *)inputs, factors, count, sample.reduced);
  for (int rank = 0; rank < ranks; rank++)
    free(inputs[rank]);
  return sample;
}

/* For means of -1, 0 and 1: each rank adds at most two roundings. */
static void expect_close(const struct rank *self, c10d_tensor tensor, const char *expected) {
  static const int mantissa_bits[] = {3, 2, 10, 7, 23, 52};
  double tolerance = ldexp(self->size + 1, -2 - mantissa_bits[tensor.dtype - C10D_FLOAT8_E4M3]);
  size_t size = c10d_dtype_size(tensor.dtype);
  char *got = must_allocate(tensor.count * size);
  read_tensor(self, tensor, got);
  for (size_t i = 0; i < tensor.count; i++)
    EXPECT_THAT(fabs(model_decode(tensor.dtype, got + i * size) -
                     model_decode(tensor.dtype, expected + i * size)) <= tolerance,
                "element %zu of a %s mean is too far off", i, c10d_dtype_name(tensor.dtype));
  free(got);
}

static void check_sample(const struct rank *self, struct sample sample, bool in_place) {
  c10d_tensor in = put_tensor(self, sample.own, sample.count, sample.dtype);
  c10d_tensor out = in_place ? in : put_repeated(self, 7, sample.count, sample.dtype);
  EXPECT_OK(c10d_allreduce(self->group, out, in, sample.op, NULL));
  if (sample.kind == C10D_OP_AVG && is_float(sample.dtype) && (self->size & (self->size - 1)))
    expect_close(self, out, sample.reduced); /* 1/size is rounded */
  else
    EXPECT_TENSOR(self, out, sample.reduced, c10d_op_kind_name(sample.kind));
  if (!in_place) {
    EXPECT_TENSOR(self, in, sample.own, "the input");
    drop_tensor(out);
  }
  drop_tensor(in);
  sample_free(&sample);
}

/* All but floats, and everything in a group of one, have the CPU's bits for any input. 8193
 * elements are a count at which NCCL's one-rank kernel loses the last of each wider type. */
CASE(gpu_every_dtype_and_op) {
  static const size_t counts[] = {333, 8193};
  FOR_EACH_DTYPE(dtype) {
    FOR_EACH_KIND(kind) {
      for (size_t i = 0; i < (self->size == 1 ? 2 : 1) && model_suits(kind, dtype); i++)
        check_sample(self,
                     is_float(dtype) && self->size > 1
                         ? exact_sample(self, kind, dtype, counts[i])
                         : sample_make(self, kind, dtype, counts[i], dtype * 10 + kind),
                     (i + dtype + kind) % 2);
    }
  }
  EXPECT(strcmp(c10d_group_backend(self->group, self->device), "nccl") == 0);
}

/* ---- Single values. ---- */

static void check_value(const struct rank *self, c10d_dtype dtype, size_t count, double value,
                        c10d_reduce_op op, double result) {
  c10d_tensor in = put_repeated(self, value, count, dtype);
  c10d_tensor out = put_repeated(self, 7, count, dtype);
  c10d_tensor expected = put_repeated(self, result, count, dtype);
  char *bytes = must_allocate(count * c10d_dtype_size(dtype));
  take_tensor(self, expected, bytes);
  EXPECT_OK(c10d_allreduce(self->group, out, in, op, NULL));
  EXPECT_TENSOR(self, out, bytes, "a fixed value");
  free(bytes);
  drop_tensor(out);
  drop_tensor(in);
}

CASE(gpu_values_that_others_get_wrong) {
  c10d_tensor half = put_repeated(self, 0.5, 1, C10D_BFLOAT16);
  if (self->size == 1) {
    check_value(self, C10D_BFLOAT16, (1 << 20) + 8, 3, C10D_AVG, 3);
    check_value(self, C10D_BFLOAT16, (1 << 20) + 8, 3, C10D_PREMUL_SUM(half), 1.5);
  } else if (self->size == 2) {
    check_value(self, C10D_BFLOAT16, 1000, self->rank + 1, C10D_PREMUL_SUM(0.5), 1.5);
    check_value(self, C10D_BFLOAT16, 1000, self->rank + 1, C10D_PREMUL_SUM(half), 1.5);
    check_value(self, C10D_FLOAT32, 1000, 2 * self->rank + 2, C10D_AVG, 3);
    check_value(self, C10D_FLOAT16, 1000, 60000, C10D_AVG, 60000);
  }
  drop_tensor(half);
}

/* Only the last rank has such a factor, so the ranks take different ways to one collective. */
CASE(gpu_factors_that_the_dtype_cannot_hold) {
  static const struct {
    c10d_dtype dtype;
    double value, factor, result;
  } rows[] = {
      {C10D_FLOAT16, 0x1p-10, 65536, 64},
      {C10D_FLOAT16, 0x1p-10, -65536, -64},
      {C10D_FLOAT16, 32768, 1e-8, 32768 * 1e-8},
      {C10D_FLOAT16, 32768, 1e-7, 32768 * 1e-7}, /* a subnormal, with two bits of precision */
      {C10D_BFLOAT16, 0x1p100, 0x1p-140, 0x1p-40},
      {C10D_FLOAT8_E4M3, 0.25, 1024, 256},
      {C10D_FLOAT8_E5M2, 4096, 0x1p-20, 0x1p-8},
  };
  bool last = self->rank == self->size - 1;
  for (size_t i = 0; i < sizeof rows / sizeof *rows; i++)
    check_value(self, rows[i].dtype, 300, last ? rows[i].value : 0,
                C10D_PREMUL_SUM(last ? rows[i].factor : 2), rows[i].result);
}

static bool is_unsigned(c10d_dtype dtype) {
  return model_is_integer(dtype) && dtype % 2 == C10D_UINT8 % 2;
}

/* Rank 0's factor is too large for float16, and these calls have no room to scale in. */
CASE(gpu_factors_of_reduce_and_reduce_scatter) {
  for (c10d_dtype dtype = C10D_FLOAT16; dtype <= C10D_FLOAT64; dtype++) {
    c10d_tensor factor = put_repeated(self, 65536, 1, C10D_INT32);
    c10d_reduce_op op = self->rank == 0 ? C10D_PREMUL_SUM(factor) : C10D_PREMUL_SUM(1024);
    c10d_tensor in = put_repeated(self, 0x1p-10, (size_t)self->size, dtype);
    c10d_tensor part = put_repeated(self, 7, 1, dtype), whole = put_repeated(self, 7, 1, dtype);
    _Alignas(8) char expected[8];
    model_encode(dtype, 63 + self->size, expected);
    EXPECT_OK(c10d_reduce_scatter(self->group, part, in, op, NULL));
    EXPECT_OK(c10d_reduce(self->group, whole, slice_tensor(in, 0, 1), op, self->size - 1, NULL));
    EXPECT_TENSOR(self, part, expected, "reduce_scatter");
    if (self->rank == self->size - 1)
      EXPECT_TENSOR(self, whole, expected, "reduce");
    drop_tensor(whole);
    drop_tensor(part);
    drop_tensor(in);
    drop_tensor(factor);
  }
}

/* Rank 0 has its factor on the GPU, and the others have scalars. */
CASE(gpu_factors_of_every_dtype) {
  FOR_EACH_DTYPE(factor_dtype) {
    if (!is_float(factor_dtype) && !model_is_integer(factor_dtype))
      continue;
    double value = is_unsigned(factor_dtype) ? 2 : -2;
    c10d_tensor factor = put_repeated(self, value, 1, factor_dtype);
    FOR_EACH_DTYPE(dtype) {
      if ((!is_float(dtype) && !model_is_integer(dtype)) || (is_unsigned(dtype) && value < 0) ||
          (model_is_integer(dtype) && is_float(factor_dtype)))
        continue;
      check_value(self, dtype, 3, 1, self->rank == 0 ? C10D_PREMUL_SUM(factor) : C10D_PREMUL_SUM(1),
                  value + self->size - 1);
    }
    drop_tensor(factor);
  }
}

/* NCCL's kernels take another way where an address is not a multiple of 16 bytes, and at the tail.
 * The neighbours must stay as they are. */
static void check_odd_slice(const struct rank *self, c10d_op_kind kind, size_t count) {
  uint16_t *values = must_allocate((count + 2) * sizeof *values);
  for (size_t i = 0; i < count + 2; i++)
    model_encode(C10D_BFLOAT16, (double)(i % 7 + 1), &values[i]);
  c10d_tensor whole = put_tensor(self, values, count + 2, C10D_BFLOAT16);
  allreduce_on(self, NULL, slice_tensor(whole, 1, count),
               kind == C10D_OP_AVG ? C10D_AVG : C10D_PREMUL_SUM(0.25));
  take_tensor(self, whole, values);
  for (size_t i = 0; i < count + 2; i++) {
    double factor = i == 0 || i > count || kind == C10D_OP_AVG ? 1 : 0.25 * self->size;
    double ratio = model_decode(C10D_BFLOAT16, &values[i]) / (factor * (double)(i % 7 + 1));
    EXPECT_THAT(ratio > 0.98 && ratio < 1.02, "element %zu of %zu is off by a factor of %g", i,
                count, ratio);
  }
  free(values);
}

CASE(gpu_bfloat16_from_an_odd_address_with_an_odd_count) {
  static const size_t counts[] = {1, 7, 8193, 65537};
  for (size_t i = 0; i < sizeof counts / sizeof *counts; i++) {
    check_odd_slice(self, C10D_OP_AVG, counts[i]);
    check_odd_slice(self, C10D_OP_PREMUL_SUM, counts[i]);
  }
}
