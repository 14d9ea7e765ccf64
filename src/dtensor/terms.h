/* The local work that makes a rank's elements a term of a Partial: the op's identity where it holds
 * none, and PREMUL_SUM's factors. */
#pragma once

#include "dtensor/dtensor.h"

struct term_work {
  bool pads;
  bool holds_nothing; /* another rank owns the value */
  struct pattern identity;
  int scaling_count;
  struct term_scaling {
    c10d_factor factor;
    bool divides;
  } scalings[2 * C10D_MAX_MESH_DIMS];
};

/* Whether a Partial is still one afterwards, and so needs no reduction. */
bool stays_partial(const c10d_placement *to, const c10d_placement *from);

/* Whether one rank holds each element under `to`, which the ranks' tensors do not do already. */
bool becomes_owned(const c10d_placement *to, const c10d_placement *from);

/* `held` is what this rank gets of out's box if it holds anything. It fails if a factor cannot be
 * undone. */
c10d_status term_work_plan(const struct dtensor *out, const struct dtensor *in,
                           const struct box *held, struct term_work *work);

c10d_status term_work_run(const struct term_work *work, const struct site *site, c10d_dtype dtype,
                          const struct stored_box *out, const struct box *held);
