/* The steps from one tensor's placements to another's. Partials are reduced first, by
 * reduce_scatters where they become Shards. One more step then brings every element to its rank,
 * however many mesh dimensions it crosses. All ranks get the same steps. */
#pragma once

#include "dtensor/step.h"

static inline size_t most_steps(const c10d_mesh *mesh) {
  return (size_t)mesh->ndim + 1;
}

/* Checks the two, whose CPU factors it reads. It makes at least one step. */
c10d_status plan_steps(struct dtensor *out, struct dtensor *in, void *stream, struct step *steps,
                       size_t *count);
