/* A PREMUL_SUM factor on the GPU, converted once to the data's widened type. */
#pragma once

#include "kernels/element.h"
#include "kernels/gpu_access.h"
#include "kernels/gpu_arguments.h"

/* X(DTYPE, format) */
#define FLOAT_FACTOR_FORMATS(X)                                                                    \
  X(FLOAT8_E4M3, e4m3)                                                                             \
  X(FLOAT8_E5M2, e5m2)                                                                             \
  X(FLOAT16, float16)                                                                              \
  X(BFLOAT16, bfloat16)                                                                            \
  X(FLOAT32, float32)                                                                              \
  X(FLOAT64, float64)
#define INTEGER_FACTOR_FORMATS(X)                                                                  \
  X(BOOL, truth)                                                                                   \
  X(INT8, int8)                                                                                    \
  X(UINT8, uint8)                                                                                  \
  X(INT16, int16)                                                                                  \
  X(UINT16, uint16)                                                                                \
  X(INT32, int32)                                                                                  \
  X(UINT32, uint32)                                                                                \
  X(INT64, int64)                                                                                  \
  X(UINT64, uint64)

#define FACTOR_DTYPE_CASE(DTYPE, format) case C10D_##DTYPE:

KERNEL_FUNCTION bool scales_by_integer(c10d_dtype kernel_dtype) {
  switch (kernel_dtype) {
    INTEGER_FACTOR_FORMATS(FACTOR_DTYPE_CASE)
    return true;
  default: return false;
  }
}

/* Straight from the factor's own type, so that it is rounded once. */
#define REAL_FACTOR_BITS(value)                                                                    \
  (kernel_dtype == C10D_FLOAT64 ? double_to_bits((double)(value)) : float_to_bits((float)(value)))

#define CONVERT_FLOAT_FACTOR(DTYPE, format)                                                        \
  case C10D_##DTYPE:                                                                               \
    return REAL_FACTOR_BITS(format##_widen(DEVICE_OBJECT(format##_raw, address)));

#define CONVERT_INTEGER_FACTOR(DTYPE, format)                                                      \
  case C10D_##DTYPE: {                                                                             \
    format##_wide value = format##_widen(DEVICE_OBJECT(format##_raw, address));                    \
    return scales_by_integer(kernel_dtype) ? (uint64_t)value : REAL_FACTOR_BITS(value);            \
  }

OUTLINED_FUNCTION uint64_t convert_factor(const void *address, c10d_dtype dtype,
                                          c10d_dtype kernel_dtype) {
  switch (dtype) {
    FLOAT_FACTOR_FORMATS(CONVERT_FLOAT_FACTOR)
    INTEGER_FACTOR_FORMATS(CONVERT_INTEGER_FACTOR)
  default: return 0;
  }
}

KERNEL_FUNCTION uint64_t read_factor(const struct gpu_factor *factor) {
  return factor->address ? convert_factor(factor->address, factor->dtype, factor->kernel_dtype)
                         : factor->bits;
}

/* The whole of the kernel, which has one thread. */
KERNEL_FUNCTION void load_factor_thread(const struct gpu_load_factor_arguments *arguments) {
  DEVICE_OBJECT(uint64_t, arguments->to) = read_factor(&arguments->factor);
}
