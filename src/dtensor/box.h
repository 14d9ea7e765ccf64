/* A box is a range in each dimension of a tensor. A rank's memory holds one, in row-major order. */
#pragma once

#include "collectives/call.h"
#include "kernels/site.h"

#include <c10d/dtensor.h>

struct box {
  size_t ndim;
  struct range ranges[C10D_MAX_DIMS];
};

struct box box_of_shape(const c10d_shape *shape);
c10d_shape box_shape(const struct box *box);
size_t box_count(const struct box *box);
struct box box_intersection(const struct box *a, const struct box *b);

/* Whether `part` lies in one piece of the memory of `whole`, and if so at which element. */
bool box_is_contiguous_in(const struct box *part, const struct box *whole, size_t *offset);

struct stored_box {
  struct box box;
  char *data;
};

/* `part` lies within both. Elements have `size` bytes. */
c10d_status box_copy(const struct site *site, const struct box *part, size_t size,
                     const struct stored_box *to, const struct stored_box *from);

/* Fills all of `whole` but `part`. */
c10d_status box_fill_around(const struct site *site, const struct box *part, size_t size,
                            const struct stored_box *whole, struct pattern pattern);
