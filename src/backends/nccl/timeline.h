/* The order of a group's work on its GPU. Each call starts after the one before, whatever their
 * streams, so one event says when all are done. The GPU must be entered. */
#pragma once

#include "device/driver.h"

struct timeline {
  CUcontext context;
  CUevent latest;
  CUstream stand_in; /* for the per-thread default stream */
};

/* Close it even if this fails. */
c10d_status timeline_open(struct timeline *timeline);
void timeline_close(struct timeline *timeline);

/* C10D_E_ARGUMENT for a stream of another GPU. */
c10d_status timeline_check_stream(const struct timeline *timeline, CUstream callers);

/* A call's work goes between these two, on the stream that the first gives. */
c10d_status timeline_begin(struct timeline *timeline, CUstream callers, CUstream *stream);
c10d_status timeline_end(struct timeline *timeline, CUstream callers, CUstream stream);

c10d_status timeline_poll(const struct timeline *timeline, bool *finished);
