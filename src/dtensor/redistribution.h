/* One tensor's redistribution: at most one collective, with the shards packed end to end before it
 * or spread out after it where they do not lie so already. */
#pragma once

#include "collectives/backend.h"
#include "dtensor/convert.h"

struct redistribution {
  c10d_dtensor out, in; /* settled */
  struct call call;     /* of COLLECTIVE_REDISTRIBUTE if it needs no collective */

  /* How the local input and output are cut into the collective's parts. */
  struct cut sent, received;
  bool packs, unpacks;
};

static inline size_t redistribution_starts(int ranks) {
  return 2 * ((size_t)ranks + 1);
}

/* Checks `out` and `in`, and fills in the rest, which is zero. `starts` has redistribution_starts
 * entries, and must outlive it. */
c10d_status redistribution_plan(struct redistribution *self, void *stream, size_t *starts);

/* Runs it within a numbered call, on the CPU or on a GPU's stream. */
c10d_status redistribution_run(const struct redistribution *self, struct backend *backend,
                               const struct call *outer);
