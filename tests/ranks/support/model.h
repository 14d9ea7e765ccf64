/* A plain, slow statement of what a reduction computes, and test data for it. It shares no code
 * with the library: small floats are rounded by searching their values. */
#pragma once

#include <c10d/c10d.h>

enum { MODEL_MOST_RANKS = 128 };

bool model_suits(c10d_op_kind kind, c10d_dtype dtype);
bool model_is_integer(c10d_dtype dtype);

/* Reduces `count` elements of each rank's input. Only PREMUL_SUM reads the factors. */
void model_reduce(c10d_op_kind kind, c10d_dtype dtype, int ranks, const void *const *inputs,
                  const double *factors, size_t count, void *out);

/* Equal bits, except that any NaN equals any NaN. Returns the first index that differs, or count.
 */
size_t model_compare(c10d_dtype dtype, const void *a, const void *b, size_t count);

/* One element, from and to a real. The imaginary part of a complex one is zero. */
void model_encode(c10d_dtype dtype, double value, void *element);
double model_decode(c10d_dtype dtype, const void *element);

/* SplitMix64. */
uint64_t random_next(uint64_t *state);
size_t random_below(uint64_t *state, size_t limit);

/* Mostly values whose sums round and cancel, with zeros, extremes, infinities and NaNs among them.
 */
void model_fill(c10d_dtype dtype, uint64_t seed, size_t count, void *out);

/* A rank's PREMUL_SUM factor: whole for integers, and not a float32 otherwise. */
double model_factor(c10d_dtype dtype, int rank);
c10d_reduce_op model_op(c10d_op_kind kind, c10d_dtype dtype, int rank);
