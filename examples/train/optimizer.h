/* Adam with clipping, whose state is replicated or sharded along the mesh's data dimension. */
#pragma once

#include "model.h"

struct optimizer {
  struct model *model;
  double mean_bias, square_bias; /* how much of each running average is still its initial zero */

  c10d_dtensor whole_weights[PARAMETERS]; /* all that the model has on this rank */

  /* What this rank updates: all of each parameter, or its own rows. `weights` and `gradients` are
   * views of the model's. */
  c10d_dtensor weights[PARAMETERS], gradients[PARAMETERS], means[PARAMETERS], squares[PARAMETERS];
};

void optimizer_create(struct model *model, bool sharded, struct optimizer *out);
void optimizer_free(struct optimizer *optimizer);

/* Scales `gradients` down to a 2-norm of `max_norm`, and returns the norm that they had. */
float optimizer_clip(struct optimizer *optimizer, double max_norm);

/* Updates the model's weights from `gradients`. */
void optimizer_step(struct optimizer *optimizer, double rate);
