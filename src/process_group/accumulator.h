/* The inside of a c10d_accumulator: the largest subtrees of the pieces so far. */
#pragma once

#include "collectives/pieces.h"

#include <c10d/pieces.h>

/* Of a range of up to 2^20 leaves: one of each size on the way up, and on the way down. */
enum { MOST_SUBTREES = 2 * 20 + 1 };

struct c10d_accumulator {
  c10d_tensor like;
  c10d_reduce_op op;
  int rank, size;
  struct range own; /* the leaves */
  size_t total, added;
  c10d_tensor memory;
  size_t stride; /* bytes between its buffers */
  int depth;
  struct fold_source subtrees[MOST_SUBTREES];
  size_t counts[];
};

/* Checks the counts, and gives their sum. */
c10d_status pieces_total(const size_t *counts, int size, size_t *total);
