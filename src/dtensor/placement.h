/* What the library knows of each placement. */
#pragma once

#include "reduce_op/reduce_op.h"

#include <c10d/dtensor.h>

/* Checks it for such a tensor, and makes a negative dimension count from the first. */
c10d_status placement_settle(c10d_placement *placement, const c10d_shape *shape, c10d_dtype dtype,
                             c10d_device device);

/* The rest take settled placements only. */

static inline bool is_replicated(const c10d_placement *placement) {
  return placement->kind == C10D_PLACEMENT_REPLICATE;
}

static inline bool is_sharded(const c10d_placement *placement) {
  return placement->kind == C10D_PLACEMENT_SHARD || placement->kind == C10D_PLACEMENT_SHARD_SIZES;
}

/* Kept in the place of the op. Any other kind of placement has none. */
struct shard_sizes {
  const size_t *sizes;
  size_t count;
};
struct shard_sizes placement_sizes(const c10d_placement *placement);

/* Either may be NULL. */
bool sizes_are_equal(const size_t *a, const size_t *b, size_t count);

static inline bool is_partial(const c10d_placement *placement) {
  return placement->kind == C10D_PLACEMENT_PARTIAL;
}

static inline bool is_partial_of(const c10d_placement *placement, c10d_op_kind kind) {
  return is_partial(placement) && reduce_op_inside(&placement->op)->kind == (uint32_t)kind;
}

static inline bool is_partial_sum(const c10d_placement *placement) {
  return is_partial_of(placement, C10D_OP_SUM) || is_partial_of(placement, C10D_OP_PREMUL_SUM);
}

/* Whether a value keeps itself when every rank holds it. Under the other partial placements one
 * rank holds each element, and the rest hold the op's identity. */
bool placement_repeats(const c10d_placement *placement);

/* Whether sums and multiples of the local tensors stand for those of the value. A mean of integers
 * is truncated, so it is not. */
bool placement_is_linear(const c10d_placement *placement, c10d_dtype dtype);

/* Whether reducing along two mesh dimensions gives the same value in either order. */
bool placements_commute(const c10d_placement *a, const c10d_placement *b, c10d_dtype dtype);

bool placement_equal(const c10d_placement *a, const c10d_placement *b);

/* Equal on all ranks, as it leaves out the factor. */
uint64_t placement_code(const c10d_placement *placement);

/* "Shard(1)", by value so that it can stand in an argument list. */
struct placement_name {
  char text[32];
};
struct placement_name placement_name(const c10d_placement *placement);

/* A c10d_dtensor has room for only one whole placement, so the others are kept as these two. */
struct placement_tag {
  uint8_t form, detail;
};
struct placement_tag placement_pack(const c10d_placement *placement, uint64_t *payload);

/* For a tensor on `device`, and a mesh dimension of `ranks`. */
c10d_placement placement_unpack(struct placement_tag tag, uint64_t payload, c10d_device device,
                                int ranks);
