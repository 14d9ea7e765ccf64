/* Distributed tensors with a known value. It is read back by plain collectives and index arithmetic
 * of the tests' own, so that redistribution is not checked by itself. */
#pragma once

#include "ranks/support/sample.h"

#include "base/numbers.h"

#define REPLICATE c10d_placement_replicate()
#define SHARD(dim) c10d_placement_shard(dim)
#define PARTIAL(op) c10d_placement_partial(op)

enum { MOST = 256 }; /* elements in a test's tensor */

size_t count_of(const c10d_shape *shape);

/* Small whole numbers, so that every sum is exact. A partial tensor's differ between the ranks. */
c10d_dtensor make_dtensor(const struct rank *self, c10d_shape shape, c10d_dtype dtype,
                          c10d_placement placement, int salt);

/* All elements of a tensor that was made with this salt. These two are collective. */
void whole_value(const struct rank *self, const c10d_dtensor *tensor, int salt, double *values);
void expect_value(const struct rank *self, const c10d_dtensor *tensor, const double *expected,
                  const char *what);

/* Each rank's factor is a power of two, so that dividing by it is exact. */
c10d_reduce_op own_premul(const struct rank *self, int shift);
