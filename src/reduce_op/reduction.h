/* An op, lowered for one dtype to what a fold kernel needs. */
#pragma once

#include "reduce_op/user_op.h"

/* A factor in the data's widened type. Named after the type, for kernels to paste. */
union wide_factor {
  uint64_t as_integer; /* modulo 2^64 */
  float as_float;      /* float8, float16, bfloat16, float32 and complex64 data */
  double as_double;    /* float64 and complex128 data */
};

struct reduction {
  /* The kernel. Cases with the same bits share one: signed integers wrap as unsigned ones do, bool
   * has only "and", "or" and parity, and a complex sum is two real sums. */
  uint8_t kernel_dtype, kernel_kind; /* the latter is an index of OP_KINDS */
  uint8_t lanes;                     /* kernel elements in one element of the data: 1 or 2 */
  uint8_t out_shift;     /* above 0 where a result stays wide, and so is 2 or 4 times as large */
  uint16_t raw_size;     /* bytes in one element of the data, or in a record of a user's op */
  uint16_t partial_size; /* bytes in one element of a partial result */

  union {
    union wide_factor factor; /* of PREMUL_SUM */
    const struct user_op *user;
  };
  const void *device_factor; /* in place of `factor`, as the host never reads a CUDA one */
  c10d_dtype device_factor_dtype;
};

/* An entry is zero where the kind cannot reduce the dtype. */
extern const struct reduction reduction_table[DTYPE_LIMIT][OP_KIND_LIMIT];

/* False if integers are to be scaled by a fraction. */
static inline bool reduction_set_scalar(const struct factor *scalar, struct reduction *out) {
  if (out->kernel_dtype == C10D_FLOAT64)
    out->factor.as_double = factor_to_double(scalar);
  else if (out->kernel_dtype >= C10D_FLOAT8_E4M3)
    out->factor.as_float = factor_to_float(scalar);
  else
    return factor_to_wrapped(scalar, &out->factor.as_integer);
  return true;
}

/* What reduction_lower leaves over: a tensor factor, a rarer kind, or a refusal and its reason. */
c10d_status reduction_lower_the_rest(const struct reduce_op *op, c10d_dtype dtype,
                                     c10d_device device, struct reduction *out);

/* Checks that `op` suits the data, and reads a CPU factor. The dtype and device exist. */
ALWAYS_INLINE c10d_status reduction_lower(const c10d_reduce_op *op, c10d_dtype dtype,
                                          c10d_device device, struct reduction *out) {
  const struct reduce_op *inside = reduce_op_inside(op);
  if (LIKELY(inside->kind < C10D_OP_PREMUL_SUM) && LIKELY(reduce_op_has_no_factor(inside))) {
    *out = reduction_table[dtype][inside->kind];
    if (LIKELY(out->lanes))
      return C10D_OK;
  } else if (reduce_op_has_scalar(inside)) {
    *out = reduction_table[dtype][C10D_OP_PREMUL_SUM];
    if (LIKELY(out->lanes && reduction_set_scalar(&inside->factor, out)))
      return C10D_OK;
  }
  return reduction_lower_the_rest(inside, dtype, device, out);
}

static inline bool reduction_is_scaled(const struct reduction *reduction) {
  return reduction->kernel_kind == C10D_OP_PREMUL_SUM;
}

static inline bool reduction_is_users(const struct reduction *reduction) {
  return reduction->kernel_kind == OP_INDEX_USER;
}

/* Whether one rank's elements are their own result. A factor changes them, and so does turning into
 * 0 or 1, or staying wide. */
static inline bool reduction_keeps_one(const struct reduction *reduction) {
  return reduction_is_users(reduction) ||
         (reduction->kernel_kind < OP_INDEX_PREMUL_SUM && reduction->kernel_dtype != C10D_BOOL &&
          !reduction->out_shift);
}

/* For 8-bit and 16-bit floats. */
static inline void reduction_stay_wide(struct reduction *reduction) {
  reduction->out_shift = reduction->raw_size == 1 ? 2 : 1;
}

/* Turns a number of elements of the data into one of what the reduction combines. */
c10d_status reduction_count_records(const struct reduction *reduction, size_t *count);
