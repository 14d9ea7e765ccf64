/* One validated call, as backends and algorithms see it. */
#pragma once

#include "base/numbers.h"
#include "reduce_op/reduction.h"
#include "transport/patience.h"
#include "transport/signature.h"

/* How a tensor is cut into one part a rank, in elements. */
struct partition {
  const size_t
      *starts; /* size + 1 of them, or NULL for parts of `longest` until `total` runs out */
  size_t longest, total;
};

struct range {
  size_t start, count;
};

static inline struct range partition_part(const struct partition *partition, int rank) {
  if (partition->starts)
    return (struct range){partition->starts[rank],
                          partition->starts[rank + 1] - partition->starts[rank]};
  size_t start = min_size(partition->longest * (size_t)rank, partition->total);
  return (struct range){start, min_size(partition->longest, partition->total - start)};
}

/* Up to `limit` elements of `range`, from `offset` into it. Empty beyond its end. */
static inline struct range range_piece(struct range range, size_t offset, size_t limit) {
  offset = min_size(offset, range.count);
  return (struct range){range.start + offset, min_size(limit, range.count - offset)};
}

struct call {
  struct signature signature; /* also where to find the count, dtype, op kind and root */
  char *out;
  const char *in;
  size_t element_size;
  struct partition parts; /* of the larger tensor, where the two differ in size */
  struct reduction reduction;
  void *stream;
  struct patience *patience;
};

static inline char *call_out(const struct call *call, size_t element) {
  return call->out + element * call->element_size;
}

static inline const char *call_in(const struct call *call, size_t element) {
  return call->in + element * call->element_size;
}

/* Who folds which elements of a reduction. Slices are whole cache lines long. */
static inline struct partition call_slices(const struct call *call, int size) {
  size_t count = call->signature.count;
  size_t slice = round_up(divide_up(count, (size_t)size), CACHE_LINE / call->element_size);
  return (struct partition){NULL, slice, count};
}
