/* Events. An event holds the point in a stream, or in a capture, at which it was last recorded. */
#include "stream.h"

#include <stdlib.h>

struct CUevent_st {
  struct CUevent_st *next;
  int device;
  uint64_t context_id; /* 0 once it is destroyed */
  struct position position;
};

/* Destroyed ones stay, so that a stale handle is recognized. */
static CUevent events;

/* With stream_lock held. */
static CUevent checked(CUevent event) {
  if (!event || event->context_id != primary_context(event->device)->id)
    simulator_violation("%p is not an event, or was destroyed", (void *)event);
  return event;
}

/* For the host to test or wait for. */
static CUresult find_mark(const char *function, CUevent event, struct simulator_mark *mark) {
  RETURN_IF_FAILED(enter_driver(function));
  pthread_mutex_lock(&stream_lock);
  struct position recorded = checked(event)->position;
  CUresult result = capture_check_position(recorded);
  pthread_mutex_unlock(&stream_lock);
  *mark = recorded.mark;
  return result == CUDA_SUCCESS ? check_unsafe_call() : result;
}

CUresult cuEventCreate(CUevent *event, unsigned int flags) {
  int device = 0;
  (void)flags;
  RETURN_IF_FAILED(enter_context(__func__, &device));
  *event = simulator_allocate(sizeof **event);
  pthread_mutex_lock(&stream_lock);
  **event = (struct CUevent_st){
      .next = events, .device = device, .context_id = primary_context(device)->id};
  events = *event;
  pthread_mutex_unlock(&stream_lock);
  simulator_count(SIMULATOR_EVENT, +1);
  return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event) {
  RETURN_IF_FAILED(enter_driver(__func__));
  pthread_mutex_lock(&stream_lock);
  checked(event)->context_id = 0;
  pthread_mutex_unlock(&stream_lock);
  simulator_count(SIMULATOR_EVENT, -1);
  return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream handle) {
  CUstream stream = NULL;
  RETURN_IF_FAILED(enter_any_stream(__func__, handle, &stream));
  pthread_mutex_lock(&stream_lock);
  CUresult result = checked(event)->device == stream->device
                        ? stream_position(stream, &event->position)
                        : CUDA_ERROR_INVALID_HANDLE;
  pthread_mutex_unlock(&stream_lock);
  return result;
}

CUresult cuEventQuery(CUevent event) {
  struct simulator_mark mark;
  RETURN_IF_FAILED(find_mark(__func__, event, &mark));
  return simulator_reached(&mark) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult cuEventSynchronize(CUevent event) {
  struct simulator_mark mark;
  RETURN_IF_FAILED(find_mark(__func__, event, &mark));
  (void)simulator_inject("host wait");
  simulator_await(&mark);
  return CUDA_SUCCESS;
}

CUresult cuStreamWaitEvent(CUstream handle, CUevent event, unsigned int flags) {
  CUstream stream = NULL;
  RETURN_IF_FAILED(enter_any_stream(__func__, handle, &stream));
  if (flags != 0)
    simulator_violation("%s: external events are not simulated", __func__);
  pthread_mutex_lock(&stream_lock);
  CUresult result = stream_wait(stream, checked(event)->position);
  pthread_mutex_unlock(&stream_lock);
  return result;
}
