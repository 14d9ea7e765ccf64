/* One validated call, as backends and algorithms see it. */
#pragma once

#include "base/numbers.h"
#include "reduce_op/reduction.h"
#include "transport/signature.h"
#include "transport/wait.h"

/* How a tensor is cut into one part a rank, in elements. */
struct partition {
  size_t *starts; /* size + 1, or NULL for parts of `longest` until `total` runs out */
  size_t longest, total;
};

/* `starts` has room for size + 1 entries, and must outlive the partition. */
c10d_status partition_from_counts(const size_t *counts, int size, size_t *starts,
                                  struct partition *out);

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

/* Large parts travel in rounds, `piece` elements at a time. This is `rank`'s for one round. */
static inline struct range partition_piece(const struct partition *partition, int rank,
                                           size_t piece, size_t round) {
  return range_piece(partition_part(partition, rank), round * piece, piece);
}

/* Even nothing takes one round, in which the ranks compare their signatures. */
static inline size_t rounds_for(size_t longest, size_t piece) {
  return longest <= piece ? 1 : divide_up(longest, piece);
}

/* One pair of a list. Where one of the two has a part for each rank, `count` is that of a part. */
struct list_item {
  char *out;
  const char *in;
  size_t count;
  c10d_dtype dtype;
  struct reduction reduction;
};

struct call {
  struct signature signature; /* also where to find the count, dtype, op kind and root */
  char *out;
  const char *in;
  size_t element_size;
  struct partition parts;      /* of the larger tensor, or of an alltoall's output */
  struct partition sent_parts; /* of an alltoall's input */
  const struct list_item *items;
  struct reduction reduction;
  void *stream;
  struct wait *wait;
};

/* `inner` as a step of `outer`. It carries a hash of that one's signature, so its first message
 * compares the whole, and it matches no call of the program's own. */
static inline struct call call_within(const struct call *outer, struct call inner) {
  inner.signature.sequence = outer->signature.sequence;
  inner.signature.history = outer->signature.history;
  inner.signature.outer = signature_digest(&outer->signature) | 1;
  inner.signature.device_type = outer->signature.device_type;
  inner.stream = outer->stream;
  inner.wait = outer->wait;
  return inner;
}

/* Of an element of the output, which a reduction may leave wider than the input's. */
static inline size_t call_out_size(const struct call *call) {
  return call->element_size << call->reduction.out_shift;
}

static inline char *call_out(const struct call *call, size_t element) {
  return element ? call->out + element * call_out_size(call) : call->out; /* it may be NULL */
}

static inline const char *call_in(const struct call *call, size_t element) {
  return element ? call->in + element * call->element_size : call->in;
}

static inline size_t call_bytes(const struct call *call, struct range range) {
  return range.count * call->element_size;
}

static inline size_t call_out_bytes(const struct call *call, struct range range) {
  return range.count * call_out_size(call);
}

/* For a user's op: from here on, the call's elements are its records. */
c10d_status call_adopt_user_op(struct call *call, int size);

/* What `signature.layout` is a hash of: one entry a rank, or one a tensor of a list. */
static inline uint64_t list_item_shape(const struct list_item *item) {
  return item->count * DTYPE_LIMIT + item->dtype;
}
size_t call_layout_length(const struct call *call, int size);
uint64_t call_layout_entry(const struct call *call, size_t index);

/* How much of a rank's `in` and `out`. */
struct usage {
  size_t in, out;
};

/* The elements that `rank` uses, in any collective but a list's. */
static inline struct usage call_usage(const struct call *call, int rank) {
  unsigned traits = collective_traits(call->signature.collective);
  bool is_root = rank == call->signature.root;
  size_t own =
      traits & (SPLITS | JOINS) ? partition_part(&call->parts, rank).count : call->signature.count;
  struct usage usage = {own, traits & JOINS ? call->parts.total : own};
  if (traits & SPLITS)
    usage.in = traits & JOINS ? call->sent_parts.total : call->parts.total;
  if (!is_root && traits & SPLITS && traits & FROM_ROOT)
    usage.in = 0;
  if (!is_root && traits & TO_ROOT)
    usage.out = 0;
  return usage;
}

/* How many times an item's count its `in` and `out` have, in this list's call. */
static inline struct usage list_parts(enum collective list, int size) {
  return (struct usage){collective_has(list, SPLITS) ? (size_t)size : 1,
                        collective_has(list, JOINS) ? (size_t)size : 1};
}

/* Whether `rank` gets the whole result of a reduction. */
static inline bool call_gives_result_to(const struct call *call, int rank) {
  return call->signature.collective == COLLECTIVE_ALLREDUCE ||
         (call->signature.collective == COLLECTIVE_REDUCE && call->signature.root == rank);
}

/* Whether `rank` keeps the slice that it folds, and if so where element `start` of it goes. */
static inline bool call_keeps_slice(const struct call *call, int rank, size_t start, char **out) {
  if (call->signature.collective == COLLECTIVE_REDUCE_SCATTER)
    start -= partition_part(&call->parts, rank).start;
  else if (!call_gives_result_to(call, rank))
    return false;
  *out = call_out(call, start);
  return true;
}

/* Who folds which elements of a reduction. Where it is free to, it cuts at cache lines. */
static inline struct partition call_slices(const struct call *call, int size) {
  if (call->signature.collective == COLLECTIVE_REDUCE_SCATTER)
    return call->parts;
  size_t count = call->signature.count;
  size_t slice =
      round_up(divide_up(count, (size_t)size), divide_up(CACHE_LINE, call->element_size));
  return (struct partition){NULL, slice, count};
}
