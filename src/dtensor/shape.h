/* Shapes, and how one is cut among ranks. */
#pragma once

#include "collectives/call.h"

#include <c10d/dtensor.h>

c10d_status shape_check(const c10d_shape *shape);

/* The rest take valid shapes only. */
size_t shape_count(const c10d_shape *shape);
bool shape_equal(const c10d_shape *a, const c10d_shape *b);

/* "[3, 4]", by value so that it can stand in an argument list. */
struct shape_name {
  char text[C10D_MAX_DIMS * 20 + 4];
};
struct shape_name shape_name(const c10d_shape *shape);

/* A tensor seen as [outer][length][inner], of whose length each rank gets `chunk` until it runs
 * out. */
struct cut {
  size_t outer, length, inner, chunk;
};
struct cut cut_of(const c10d_shape *shape, int dim, int ranks);

/* A rank's share of the length. */
static inline struct range cut_range(const struct cut *cut, int rank) {
  return partition_part(&(struct partition){NULL, cut->chunk, cut->length}, rank);
}

static inline size_t cut_count(const struct cut *cut, int rank) {
  return cut->outer * cut_range(cut, rank).count * cut->inner;
}

/* Where a rank's shard starts when all lie end to end. */
static inline size_t cut_start(const struct cut *cut, int rank) {
  return cut->outer * cut_range(cut, rank).start * cut->inner;
}

/* Whether the shards lie end to end in the whole already. */
static inline bool cut_is_contiguous(const struct cut *cut) {
  return cut->outer <= 1 || cut->chunk == cut->length;
}
