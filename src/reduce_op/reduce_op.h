/* The inside of a c10d_reduce_op. */
#pragma once

#include "reduce_op/factor.h"

/* X(KIND, why it refuses the dtypes that reduction_table lacks), in c10d_op_kind's order. */
#define OP_KINDS(X)                                                                                \
  X(SUM, NULL)                                                                                     \
  X(AVG, "a truth value cannot be scaled; use a number type")                                      \
  X(PRODUCT, NULL)                                                                                 \
  X(MIN, "complex numbers have no order")                                                          \
  X(MAX, "complex numbers have no order")                                                          \
  X(BAND, "bitwise ops need integers or bool")                                                     \
  X(BOR, "bitwise ops need integers or bool")                                                      \
  X(BXOR, "bitwise ops need integers or bool")                                                     \
  X(PREMUL_SUM, "a truth value cannot be scaled; use a number type")                               \
  X(LAND, "logical ops need integers or bool")                                                     \
  X(LOR, "logical ops need integers or bool")                                                      \
  X(LXOR, "logical ops need integers or bool")                                                     \
  X(USER, NULL)

/* Tables go by these, which have no gaps. Up to PREMUL_SUM they are the kinds. */
#define OP_INDEX(KIND, objection) OP_INDEX_##KIND,
enum { OP_KINDS(OP_INDEX) OP_KIND_LIMIT };
#undef OP_INDEX

/* OP_KIND_LIMIT for a number that is no kind. */
unsigned op_index_of(uint32_t kind);
c10d_op_kind op_kind_at(unsigned index);

#define REDUCE_OP_TAG UINT32_C(0xc10d09a7)

struct __attribute__((may_alias)) reduce_op {
  uint32_t kind; /* c10d_op_kind */
  uint32_t tag;
  struct factor factor;
};
_Static_assert(sizeof(struct reduce_op) == sizeof(c10d_reduce_op), "one is laid over the other");

static inline const struct reduce_op *reduce_op_inside(const c10d_reduce_op *op) {
  return (const struct reduce_op *)op;
}

static inline bool reduce_op_has_no_factor(const struct reduce_op *op) {
  const struct factor *factor = &op->factor;
  return LIKELY(op->tag == REDUCE_OP_TAG) &&
         (factor->kind | factor->words[0] | factor->words[1] | factor->words[2]) == 0;
}

static inline bool reduce_op_has_scalar(const struct reduce_op *op) {
  return op->tag == REDUCE_OP_TAG && op->kind == C10D_OP_PREMUL_SUM &&
         factor_is_scalar(&op->factor);
}

/* c10d_reduce_op_valid, with the reason. */
c10d_status reduce_op_check_value(const struct reduce_op *op);

/* c10d_reduce_op_check, for a dtype and a device that exist. */
c10d_status reduce_op_check_use(const struct reduce_op *op, c10d_dtype dtype, c10d_device device);
