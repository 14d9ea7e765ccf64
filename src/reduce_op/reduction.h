/* An op, lowered for one dtype to what a fold kernel needs. */
#pragma once

#include "reduce_op/reduce_op.h"

/* A factor in the data's widened type. Named after the type, for kernels to paste. */
union wide_factor {
  uint64_t as_integer; /* modulo 2^64 */
  float as_float;      /* float8, float16, bfloat16, float32 and complex64 data */
  double as_double;    /* float64 and complex128 data */
};

struct reduction {
  /* The kernel. Cases with the same bits share one: signed integers wrap as unsigned ones do, bool
   * has only "and", "or" and parity, and a complex sum is two real sums. */
  uint8_t kernel_dtype, kernel_kind;
  uint8_t lanes;        /* kernel elements in one element of the data: 1 or 2 */
  uint8_t raw_size;     /* bytes in one element of the data */
  uint8_t partial_size; /* bytes in one element of a partial result */

  /* PREMUL_SUM only. A CUDA factor is never read by the host, and has an address instead. */
  union wide_factor factor;
  const void *device_factor;
  c10d_dtype device_factor_dtype;
};

/* Checks that `op` suits the data, and reads a CPU factor. The dtype and device exist. */
c10d_status reduction_lower(const c10d_reduce_op *op, c10d_dtype dtype, c10d_device device,
                            struct reduction *out);

static inline bool reduction_is_scaled(const struct reduction *reduction) {
  return reduction->kernel_kind == C10D_OP_PREMUL_SUM;
}
