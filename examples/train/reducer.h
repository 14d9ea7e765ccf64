/* The backward pass, with the ranks' gradients averaged while it runs. */
#pragma once

#include "optimizer.h"

/* Leaves the gradient of the whole batch in the optimizer's `gradients`. This rank has `batch`,
 * which is `share` of the whole. Gradients are sent once `bucket_bytes` of them are ready.
 * Collective. */
void backward_and_reduce(struct optimizer *optimizer, struct batch batch, double share,
                         size_t bucket_bytes);
