/* One segment that all ranks of a host map, with an equal part for each. */
#pragma once

#include "transport/mesh.h"
#include "transport/segment.h"

/* Collective. Each rank reserves its own part, so that it lies near that rank's CPU. The status is
 * for failures of the group. A rank that cannot make or map its part gives the reason in *trouble,
 * and has no segment. Use another's part only after hearing that it had no trouble. */
c10d_status segment_share(struct mesh *mesh, struct wait *wait, size_t part_bytes,
                          struct saved_error *trouble, struct segment *out);
