/* Allreduce against the model. */
#include "ranks/support/sample.h"

#include <fenv.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

/* A tensor with a guard element on each side, which also takes it off any vector alignment. */
static c10d_tensor put_guarded(const struct rank *self, const void *data, size_t count,
                               c10d_dtype dtype) {
  c10d_tensor tensor = slice_tensor(put_garbage(self, count + 2, dtype), 1, count);
  if (data)
    EXPECT_OK(c10d_tensor_copy(tensor, c10d_tensor_wrap(data, count, dtype, C10D_CPU)));
  return tensor;
}

static void drop_guarded(const struct rank *self, c10d_tensor tensor) {
  _Alignas(16) char guard[16];
  memset(guard, GARBAGE, sizeof guard);
  c10d_tensor whole = tensor;
  whole.data = (char *)tensor.data - c10d_dtype_size(tensor.dtype);
  EXPECT_TENSOR(self, slice_tensor(whole, 0, 1), guard, "the guard before");
  EXPECT_TENSOR(self, slice_tensor(whole, tensor.count + 1, 1), guard, "the guard after");
  drop_tensor(whole);
}

static void check_allreduce(const struct rank *self, c10d_op_kind kind, c10d_dtype dtype,
                            size_t count, bool in_place) {
  struct sample sample = sample_make(self, kind, dtype, count, count * 200 + dtype * 10 + kind);
  c10d_tensor in = put_guarded(self, sample.own, count, dtype);
  c10d_tensor out = in_place ? in : put_guarded(self, NULL, count, dtype);
  EXPECT_OK(c10d_allreduce(self->group, out, in, sample.op, NULL));
  EXPECT_TENSOR(self, out, sample.reduced, c10d_op_kind_name(kind));
  if (!in_place) {
    EXPECT_TENSOR(self, in, sample.own, "the input");
    drop_guarded(self, out);
  }
  drop_guarded(self, in);
  sample_free(&sample);
}

CASE(allreduce_every_dtype_and_op) {
  static const size_t counts[] = {0, 1, 3, 331, 4099};
  FOR_EACH_DTYPE(dtype) {
    FOR_EACH_KIND(kind) {
      for (size_t i = 0; i < sizeof counts / sizeof *counts && model_suits(kind, dtype); i++)
        check_allreduce(self, kind, dtype, counts[i], (i + dtype + kind) % 2);
    }
  }
}

/* Around the thresholds between algorithms, and through several chunks of each. */
CASE(allreduce_many_sizes) {
  static const struct {
    c10d_op_kind kind;
    c10d_dtype dtype;
  } uses[] = {{C10D_OP_SUM, C10D_FLOAT32},
              {C10D_OP_PREMUL_SUM, C10D_BFLOAT16},
              {C10D_OP_AVG, C10D_INT8},
              {C10D_OP_PRODUCT, C10D_COMPLEX128},
              {C10D_OP_PREMUL_SUM, C10D_COMPLEX64},
              {C10D_OP_AVG, C10D_INT64}};
  size_t turn = 0, most = FULL_OR_SANITIZED(4 << 20, (8 << 20) / (size_t)(self->size + 1));
  for (size_t bytes = 16; bytes <= most; bytes *= 2) {
    for (size_t beyond = 0; beyond < 2; beyond++, turn++) {
      size_t use = turn % 7 % (sizeof uses / sizeof *uses);
      check_allreduce(self, uses[use].kind, uses[use].dtype,
                      bytes / c10d_dtype_size(uses[use].dtype) + beyond, turn % 3 == 0);
    }
  }
}

/* Every code of a small float against a spread of others, and every pair for the 8-bit ones. */
CASE(allreduce_every_small_float) {
  enum { COUNT = 1 << 16 };
  EXPECT(self->size == 2);
  static uint16_t inputs[2][COUNT], expected[COUNT];
  for (c10d_dtype dtype = C10D_FLOAT8_E4M3; dtype <= C10D_BFLOAT16; dtype++) {
    size_t size = c10d_dtype_size(dtype);
    for (size_t i = 0; i < COUNT; i++) {
      uint16_t codes[] = {(uint16_t)i,
                          (uint16_t)(size == 1 ? i >> 8 : i ^ (i * 40503 >> 3 & 0x8fff))};
      for (int rank = 0; rank < 2; rank++)
        memcpy((char *)inputs[rank] + i * size, &codes[rank], size);
    }
    for (c10d_op_kind kind = C10D_OP_SUM; kind <= C10D_OP_MAX; kind++) {
      model_reduce(kind, dtype, 2, (const void *[]){inputs[0], inputs[1]}, NULL, COUNT, expected);
      c10d_tensor tensor = put_tensor(self, inputs[self->rank], COUNT, dtype);
      EXPECT_OK(c10d_allreduce(self->group, tensor, tensor, model_op(kind, dtype, 0), NULL));
      EXPECT_TENSOR(self, tensor, expected, c10d_op_kind_name(kind));
      drop_tensor(tensor);
    }
  }
}

CASE(allreduce_tensor_factors) {
  FOR_EACH_DTYPE(factor_dtype) {
    if (factor_dtype == C10D_BOOL || factor_dtype >= C10D_COMPLEX64)
      continue;
    _Alignas(16) char element[16];
    model_encode(factor_dtype, self->rank % 3 + 1, element);
    c10d_tensor factor = put_tensor(self, element, 1, factor_dtype);
    c10d_dtype dtype = model_is_integer(factor_dtype) ? C10D_INT32 : C10D_FLOAT32;
    _Alignas(16) char data[16], expected[16];
    int sum = 0;
    for (int rank = 0; rank < self->size; rank++)
      sum += (rank % 3 + 1) * (rank + 5);
    model_encode(dtype, self->rank + 5, data);
    model_encode(dtype, sum, expected);
    c10d_tensor tensor = put_tensor(self, data, 1, dtype);
    EXPECT_OK(c10d_allreduce(self->group, tensor, tensor, C10D_PREMUL_SUM(factor), NULL));
    EXPECT_TENSOR(self, tensor, expected, c10d_dtype_name(factor_dtype));
    drop_tensor(tensor);
    drop_tensor(factor);
  }
}

#ifdef __x86_64__
#define FLOAT_CONTROLS() (__builtin_ia32_stmxcsr() & 0xffc0)
#define FLUSH_TO_ZERO() __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8040)
#else
#define FLOAT_CONTROLS() __builtin_aarch64_get_fpcr()
#define FLUSH_TO_ZERO() __builtin_aarch64_set_fpcr(__builtin_aarch64_get_fpcr() | 1 << 24)
#endif

CASE(allreduce_ignores_the_float_mode) {
  static const int modes[] = {FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};
  for (c10d_dtype dtype = C10D_FLOAT8_E4M3; dtype <= C10D_COMPLEX128; dtype++) {
    FOR_EACH_KIND(kind) {
      if (!model_suits(kind, dtype))
        continue;
      struct sample sample = sample_make(self, kind, dtype, 331, kind);
      c10d_tensor tensor = put_tensor(self, sample.own, sample.count, dtype);
      fesetround(modes[(self->rank + kind) % 3]);
      feenableexcept(FE_INVALID | FE_OVERFLOW);
      FLUSH_TO_ZERO();
      unsigned controls = FLOAT_CONTROLS();
      EXPECT_OK(c10d_allreduce(self->group, tensor, tensor, sample.op, NULL));
      EXPECT(FLOAT_CONTROLS() == controls);
      fesetenv(FE_DFL_ENV);
      EXPECT_TENSOR(self, tensor, sample.reduced, c10d_op_kind_name(kind));
      drop_tensor(tensor);
      sample_free(&sample);
    }
  }
}

static size_t peak_memory(void) {
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return (size_t)usage.ru_maxrss << 10;
}

/* The argument is a number of MiB. Beyond 4096, the counts of bytes and elements pass 32 bits. */
CASE(allreduce_large_in_bounded_memory) {
  enum { PERIOD = 251 * 4096 };
  size_t count = (strtoul(self->argument, NULL, 10) << 20) + 5;
  c10d_tensor tensor;
  EXPECT_OK(c10d_tensor_alloc(count, C10D_UINT8, C10D_CPU, &tensor));
  static uint8_t own[PERIOD], sum[PERIOD];
  for (size_t i = 0; i < PERIOD; i++) {
    own[i] = (uint8_t)(i % 251 + (size_t)self->rank);
    sum[i] = (uint8_t)(i % 251 * (size_t)self->size + (size_t)(self->size * (self->size - 1) / 2));
  }
  uint8_t *data = tensor.data;
  for (size_t i = 0; i < count; i += PERIOD)
    memcpy(data + i, own, count - i < PERIOD ? count - i : PERIOD);
  EXPECT_OK(c10d_allreduce(self->group, tensor, tensor, C10D_SUM, NULL));
  for (size_t i = 0; i < count; i += PERIOD)
    EXPECT_THAT(memcmp(data + i, sum, count - i < PERIOD ? count - i : PERIOD) == 0,
                "wrong after element %zu", i);
  size_t beside = peak_memory() - count;
  EXPECT_THAT(beside < 64 << 20, "%zu MiB beside the tensor", beside >> 20);
  drop_tensor(tensor);
}

CASE(allreduce_refuses_bad_arguments) {
  c10d_group *group = self->group;
  float data[8] = {1, 1, 1, 1};
  c10d_tensor tensor = put_tensor(self, data, 8, C10D_FLOAT32), four = slice_tensor(tensor, 0, 4);
  c10d_tensor ints = four, null = four, odd = four, vast = four;
  ints.dtype = C10D_INT32;
  null.data = NULL;
  odd.data = (char *)four.data + 1;
  vast.count = SIZE_MAX / 2;
  EXPECT_ERROR(c10d_allreduce(NULL, four, four, C10D_SUM, NULL), C10D_E_ARGUMENT, "group is NULL");
  EXPECT_ERROR(c10d_allreduce(group, four, (c10d_tensor){0}, C10D_SUM, NULL), C10D_E_TYPE,
               "c10d_allreduce: `in` has no valid dtype");
  EXPECT_ERROR(c10d_allreduce(group, null, four, C10D_SUM, NULL), C10D_E_ARGUMENT, "NULL");
  EXPECT_ERROR(c10d_allreduce(group, odd, odd, C10D_SUM, NULL), C10D_E_ARGUMENT, "aligned");
  EXPECT_ERROR(c10d_allreduce(group, vast, vast, C10D_SUM, NULL), C10D_E_ARGUMENT, "more than");
  EXPECT_ERROR(c10d_allreduce(group, tensor, four, C10D_SUM, NULL), C10D_E_ARGUMENT, "8 elements");
  EXPECT_ERROR(c10d_allreduce(group, ints, four, C10D_SUM, NULL), C10D_E_TYPE, "int32");
  EXPECT_ERROR(c10d_allreduce(group, slice_tensor(tensor, 1, 4), four, C10D_SUM, NULL),
               C10D_E_ARGUMENT, "overlap");
  EXPECT_ERROR(c10d_allreduce(group, four, four, C10D_BXOR, NULL), C10D_E_TYPE, "BXOR");
  EXPECT_ERROR(c10d_allreduce(group, ints, ints, C10D_PREMUL_SUM(0.5), NULL), C10D_E_TYPE, "whole");
  EXPECT_ERROR(c10d_allreduce(group, four, four, (c10d_reduce_op){0}, NULL), C10D_E_TYPE,
               "not a ReduceOp");
  EXPECT_ERROR(c10d_allreduce(group, four, four, C10D_SUM, &(c10d_call){.reserved = {[4] = 1}}),
               C10D_E_ARGUMENT, "reserved");
  EXPECT_ERROR(c10d_barrier(group, &(c10d_call){.timeout_ms = -1}), C10D_E_ARGUMENT, "negative");

  /* Every rank refused them, so the group goes on. */
  EXPECT_OK(c10d_allreduce(group, four, four, C10D_SUM, NULL));
  take_tensor(self, tensor, data);
  EXPECT(data[3] == (float)self->size && data[4] == 0);
}
