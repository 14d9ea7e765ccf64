/* Reductions of pieces. They are the leaves of the tree, so each rank holds a range of leaves. It
 * folds the largest subtrees in that range, and only those partial results travel. */
#pragma once

#include "collectives/backend.h"

/* The leaves of the largest subtree that starts at `start` and ends by `end`, in a tree of `total`.
 */
static inline size_t subtree_at(size_t start, size_t end, size_t total) {
  size_t leaves = start ? start & -start : 2 * power_of_two_within(total);
  while (min_size(start + leaves, total) > end)
    leaves /= 2;
  return min_size(leaves, total - start);
}

/* The call's own reduction is that of its output's dtype, as a rank with no piece knows no other.
 */
struct pieces {
  struct partition leaves;           /* by rank */
  const struct fold_source *sources; /* this rank's pieces, or whole subtrees of them */
  struct reduction reduction;        /* of those */
  size_t subtrees, most_subtrees;    /* of all ranks, and of any one */
  struct fold_source *partials;      /* room for `subtrees` */
};

/* Sets those two numbers from `leaves`. */
void pieces_count_subtrees(struct pieces *pieces, int size);

/* The call's count is that of its output. */
c10d_status reduce_pieces(struct backend *backend, const struct call *call,
                          const struct pieces *pieces);
