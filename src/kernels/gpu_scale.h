/* The GPU kernel that applies one rank's PREMUL_SUM factor: out = narrow(factor * widen(in)).
 * nvcc compiles it for GPUs, and the simulator for the host. */
#pragma once

#include "kernels/element.h"

#include <c10d/tensor.h>

#define SCALE_KERNEL_NAME "scale_kernel"

struct scale_arguments {
  void *out; /* may be `in` */
  const void *in;
  size_t count;
  c10d_dtype kernel_dtype;
  c10d_dtype factor_dtype;
  const void *device_factor; /* one element of `factor_dtype`, or NULL for `factor_bits` */
  uint64_t factor_bits;      /* a union wide_factor */
};

/* X(DTYPE, format) */
#define FLOAT_FORMATS(X)                                                                           \
  X(FLOAT8_E4M3, e4m3)                                                                             \
  X(FLOAT8_E5M2, e5m2)                                                                             \
  X(FLOAT16, float16)                                                                              \
  X(BFLOAT16, bfloat16)                                                                            \
  X(FLOAT32, float32)                                                                              \
  X(FLOAT64, float64)
#define UNSIGNED_FORMATS(X) X(UINT8, uint8) X(UINT16, uint16) X(UINT32, uint32) X(UINT64, uint64)
#define SIGNED_FORMATS(X) X(INT8, int8) X(INT16, int16) X(INT32, int32) X(INT64, int64)

#define CONVERT_FACTOR(DTYPE, format)                                                              \
  case C10D_##DTYPE: return (wide)format##_widen(*(const format##_raw *)arguments->device_factor);

/* The factor, converted once to the data's widened type. */
#define DEFINE_FACTOR_READER(name, type)                                                           \
  ELEMENT_FUNCTION type name(const struct scale_arguments *arguments) {                            \
    typedef type wide;                                                                             \
    wide factor = 0;                                                                               \
    memcpy(&factor, &arguments->factor_bits, sizeof factor);                                       \
    if (!arguments->device_factor)                                                                 \
      return factor;                                                                               \
    switch (arguments->factor_dtype) {                                                             \
      FLOAT_FORMATS(CONVERT_FACTOR)                                                                \
      UNSIGNED_FORMATS(CONVERT_FACTOR)                                                             \
      SIGNED_FORMATS(CONVERT_FACTOR)                                                               \
    default: return factor;                                                                        \
    }                                                                                              \
  }
DEFINE_FACTOR_READER(factor_as_integer, uint64_t)
DEFINE_FACTOR_READER(factor_as_float, float)
DEFINE_FACTOR_READER(factor_as_double, double)

#define SCALE_ELEMENTS(DTYPE, format, read_factor)                                                 \
  case C10D_##DTYPE: {                                                                             \
    format##_wide factor = (format##_wide)read_factor(arguments);                                  \
    const format##_raw *in = (const format##_raw *)arguments->in;                                  \
    format##_raw *out = (format##_raw *)arguments->out;                                            \
    for (size_t i = thread; i < arguments->count; i += threads)                                    \
      out[i] = format##_narrow(fold_##DTYPE##_PREMUL_SUM_load(in[i], factor));                     \
    break;                                                                                         \
  }

/* One thread's share. */
ELEMENT_FUNCTION void scale_thread(const struct scale_arguments *arguments, size_t thread,
                                   size_t threads) {
  switch (arguments->kernel_dtype) {
    SCALE_ELEMENTS(UINT8, uint8, factor_as_integer)
    SCALE_ELEMENTS(UINT32, uint32, factor_as_integer)
    SCALE_ELEMENTS(UINT64, uint64, factor_as_integer)
    SCALE_ELEMENTS(FLOAT8_E4M3, e4m3, factor_as_float)
    SCALE_ELEMENTS(FLOAT8_E5M2, e5m2, factor_as_float)
    SCALE_ELEMENTS(FLOAT16, float16, factor_as_float)
    SCALE_ELEMENTS(BFLOAT16, bfloat16, factor_as_float)
    SCALE_ELEMENTS(FLOAT32, float32, factor_as_float)
    SCALE_ELEMENTS(FLOAT64, float64, factor_as_double)
  default: break;
  }
}
