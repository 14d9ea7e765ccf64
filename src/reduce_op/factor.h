/* The inside of a c10d_factor. */
#pragma once

#include "tensor/tensor.h"

#include <c10d/reduce_op.h>

/* may_alias: it is laid over the public struct's words. Bytes that a kind leaves unused are zero.
 */
struct __attribute__((may_alias)) factor {
  uint64_t kind; /* c10d_factor_kind */
  union {
    uint64_t words[3];
    double real;
    int64_t integer;
    uint64_t bits; /* of any scalar; the value of C10D_FACTOR_UNSIGNED */
    c10d_tensor tensor;
  };
};
_Static_assert(sizeof(struct factor) == sizeof(c10d_factor), "one is laid over the other");

static inline const struct factor *factor_inside(const c10d_factor *factor) {
  return (const struct factor *)factor;
}

/* Whether this is a real or an integer, as a constructor makes it. */
static inline bool factor_is_scalar(const struct factor *factor) {
  return (factor->words[1] | factor->words[2]) == 0 &&
         (factor->kind == C10D_FACTOR_REAL || factor->kind == C10D_FACTOR_INTEGER ||
          (factor->kind == C10D_FACTOR_UNSIGNED && factor->bits > INT64_MAX));
}

/* Whether this is something that a constructor makes and an op can use. */
c10d_status factor_check(const struct factor *factor);
bool factor_valid(const struct factor *factor); /* the same, leaving no message */

/* The scalar factor with exactly the value of one element in host memory. */
c10d_factor factor_of_element(const void *element, c10d_dtype dtype);

/* The one form that all equal factors share, so that they can be compared and hashed as words. */
struct factor factor_canonical(const struct factor *factor);

/* Whether a scalar is a whole number, and its value modulo 2^64 if so. */
bool factor_to_wrapped(const struct factor *scalar, uint64_t *out);

/* A scalar, rounded once to nearest even. */
float factor_to_float(const struct factor *scalar);
double factor_to_double(const struct factor *scalar);
