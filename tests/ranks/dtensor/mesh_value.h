/* float64 tensors on a mesh, whose values are found by a plain gather and the tests' own indexing.
 */
#pragma once

#include "ranks/dtensor/value.h"

/* `text` is such as "2x3". The dimensions are named "a", "b" and so on. */
c10d_mesh *make_mesh(const struct rank *self, const char *text);

/* The choices for each mesh dimension. */
enum choice { R, S0, S1, S_LAST, S0_SIZES, SUM, PREMUL, AVG, MAX, PRODUCT, CHOICES };

struct placed {
  c10d_dtensor tensor;
  size_t sizes[C10D_MAX_MESH_DIMS][8];
  double value[MOST];
};

/* `choices` has a digit in base CHOICES for each mesh dimension, the first one lowest. False if the
 * library refuses them. It has no values yet. */
bool placed_alloc(const struct rank *self, const c10d_mesh *mesh, c10d_shape shape, int choices,
                  struct placed *out);

/* These two are collective. */
void placed_fill(const struct rank *self, struct placed *sample, int salt);
void expect_same_value(const struct rank *self, const c10d_dtensor *tensor,
                       const struct placed *source);
