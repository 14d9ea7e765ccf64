/* Going on without a rank that has died, where every rank has the whole model and optimizer. */
#pragma once

#include "optimizer.h"

struct position {
  size_t steps;    /* that are done */
  uint64_t random; /* the same on all ranks */
};

/* Replaces the failed group with one of its survivors. Their last call may have succeeded on only
 * some, so all take the state of the one that is furthest on. Collective. */
void recover(c10d_group **group, struct optimizer *optimizer, struct position *position);
