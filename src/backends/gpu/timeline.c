#include "backends/gpu/timeline.h"

c10d_status timeline_open(struct timeline *timeline) {
  TRY(CUDA(cuCtxGetCurrent, &timeline->context));
  TRY(CUDA(cuEventCreate, &timeline->latest_captured, CU_EVENT_DISABLE_TIMING));
  TRY(CUDA(cuEventCreate, &timeline->baton, CU_EVENT_DISABLE_TIMING));
  return CUDA(cuStreamCreate, &timeline->stand_in, CU_STREAM_NON_BLOCKING);
}

void timeline_close(struct timeline *timeline) {
  if (timeline->stand_in)
    driver.cuStreamDestroy(timeline->stand_in);
  if (timeline->baton)
    driver.cuEventDestroy(timeline->baton);
  if (timeline->latest_captured)
    driver.cuEventDestroy(timeline->latest_captured);
}

c10d_status timeline_place(const struct timeline *timeline, CUstream callers, struct stretch *out) {
  /* A nonblocking communicator launches from a thread of its own, where the handle of the
   * per-thread stream would name another stream. */
  *out =
      (struct stretch){callers, 0, callers == CU_STREAM_PER_THREAD ? timeline->stand_in : callers};
  return stream_check(callers, timeline->context, &out->capture);
}

static c10d_status hand_over(const struct timeline *timeline, CUstream from, CUstream to) {
  if (from == to)
    return C10D_OK;
  TRY(CUDA(cuEventRecord, timeline->baton, from));
  return CUDA(cuStreamWaitEvent, to, timeline->baton, 0);
}

c10d_status timeline_begin(struct timeline *timeline, const struct stretch *stretch) {
  CUevent previous = !stretch->capture                       ? timeline->latest
                     : stretch->capture == timeline->capture ? timeline->latest_captured
                                                             : NULL;
  if (previous)
    TRY(CUDA(cuStreamWaitEvent, stretch->callers, previous, 0));
  return hand_over(timeline, stretch->callers, stretch->stream);
}

c10d_status timeline_end(struct timeline *timeline, const struct stretch *stretch, CUevent end) {
  TRY(hand_over(timeline, stretch->stream, stretch->callers));
  if (stretch->capture) {
    timeline->capture = stretch->capture;
    return CUDA(cuEventRecord, timeline->latest_captured, stretch->callers);
  }
  timeline->latest = end;
  return CUDA(cuEventRecord, end, stretch->callers);
}
