#include "backends/nccl/timeline.h"

c10d_status timeline_open(struct timeline *timeline) {
  TRY(CUDA(cuCtxGetCurrent, &timeline->context));
  TRY(CUDA(cuEventCreate, &timeline->latest, CU_EVENT_DISABLE_TIMING));
  return CUDA(cuStreamCreate, &timeline->stand_in, CU_STREAM_NON_BLOCKING);
}

void timeline_close(struct timeline *timeline) {
  if (timeline->stand_in)
    driver.cuStreamDestroy(timeline->stand_in);
  if (timeline->latest)
    driver.cuEventDestroy(timeline->latest);
}

c10d_status timeline_check_stream(const struct timeline *timeline, CUstream callers) {
  CUcontext context = NULL;
  TRY(CUDA(cuStreamGetCtx, callers, &context));
  if (context != timeline->context)
    return FAIL(C10D_E_ARGUMENT, "the stream belongs to another GPU or context than the tensors; "
                                 "call cudaSetDevice before creating it");
  return C10D_OK;
}

static c10d_status hand_over(struct timeline *timeline, CUstream from, CUstream to) {
  TRY(CUDA(cuEventRecord, timeline->latest, from));
  return from == to ? C10D_OK : CUDA(cuStreamWaitEvent, to, timeline->latest, 0);
}

c10d_status timeline_begin(struct timeline *timeline, CUstream callers, CUstream *stream) {
  /* A nonblocking communicator launches from a thread of its own, where the handle of the
   * per-thread stream would name another stream. */
  *stream = callers == CU_STREAM_PER_THREAD ? timeline->stand_in : callers;
  TRY(CUDA(cuStreamWaitEvent, callers, timeline->latest, 0));
  return *stream == callers ? C10D_OK : hand_over(timeline, callers, *stream);
}

c10d_status timeline_end(struct timeline *timeline, CUstream callers, CUstream stream) {
  return hand_over(timeline, stream, callers);
}

c10d_status timeline_poll(const struct timeline *timeline, bool *finished) {
  CUresult result = driver.cuEventQuery(timeline->latest);
  *finished = result == CUDA_SUCCESS;
  return result == CUDA_ERROR_NOT_READY ? C10D_OK : driver_status("cuEventQuery", result);
}
