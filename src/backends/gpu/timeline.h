/* The order of a group's work on its GPU. Each call starts after the one before, whatever their
 * streams, so they can share scratch. A graph cannot wait for anything outside its capture, so a
 * capture's calls are ordered only among themselves. The GPU must be entered. */
#pragma once

#include "device/driver.h"

struct timeline {
  CUcontext context;
  CUevent latest; /* the last call's end, borrowed; NULL before the first */

  uint64_t capture; /* the last one that had a call, or 0 */
  CUevent latest_captured;

  CUstream stand_in; /* for the per-thread default stream */
  CUevent baton;     /* passes between the two */
};

/* One call's place on the timeline. */
struct stretch {
  CUstream callers;
  uint64_t capture; /* 0 unless that stream is being captured */
  CUstream stream;  /* where the call's work goes */
};

/* Close it even if this fails. */
c10d_status timeline_open(struct timeline *timeline);
void timeline_close(struct timeline *timeline);

/* Enqueues nothing. C10D_E_ARGUMENT for a stream of another GPU, unless it is being captured. */
c10d_status timeline_place(const struct timeline *timeline, CUstream callers, struct stretch *out);

/* A call's work goes between these two. Outside a capture, the second records `end`, which must
 * last as long as the timeline. */
c10d_status timeline_begin(struct timeline *timeline, const struct stretch *stretch);
c10d_status timeline_end(struct timeline *timeline, const struct stretch *stretch, CUevent end);
