/* Events. An event holds the point in a stream at which it was last recorded. */
#include "driver.h"

#include <pthread.h>
#include <stdlib.h>

struct CUevent_st {
  struct CUevent_st *next;
  int device;
  struct simulator_mark mark;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static CUevent events;

/* With the lock held. */
static CUevent *link_to(CUevent event) {
  for (CUevent *link = &events; *link; link = &(*link)->next)
    if (*link == event)
      return link;
  simulator_violation("%p is not an event, or was destroyed", (void *)event);
}

static struct simulator_mark mark_of(CUevent event) {
  pthread_mutex_lock(&lock);
  struct simulator_mark mark = (*link_to(event))->mark;
  pthread_mutex_unlock(&lock);
  return mark;
}

CUresult cuEventCreate(CUevent *event, unsigned int flags) {
  int device = 0;
  (void)flags;
  RETURN_IF_FAILED(enter_context(__func__, &device));
  *event = simulator_allocate(sizeof **event);
  pthread_mutex_lock(&lock);
  **event = (struct CUevent_st){.next = events, .device = device};
  events = *event;
  pthread_mutex_unlock(&lock);
  simulator_count(SIMULATOR_EVENT, +1);
  return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event) {
  RETURN_IF_FAILED(enter_driver(__func__));
  pthread_mutex_lock(&lock);
  CUevent *link = link_to(event);
  *link = event->next;
  pthread_mutex_unlock(&lock);
  free(event);
  simulator_count(SIMULATOR_EVENT, -1);
  return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream handle) {
  CUstream stream = NULL;
  RETURN_IF_FAILED(enter_any_stream(__func__, handle, &stream));
  pthread_mutex_lock(&lock);
  bool same_device = (*link_to(event))->device == stream_device(stream);
  if (same_device)
    event->mark = simulator_enqueue(stream, NO_MARK, NULL, NULL);
  pthread_mutex_unlock(&lock);
  return same_device ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuEventQuery(CUevent event) {
  RETURN_IF_FAILED(enter_driver(__func__));
  return mark_reached(mark_of(event)) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult cuEventSynchronize(CUevent event) {
  RETURN_IF_FAILED(enter_driver(__func__));
  simulator_await(mark_of(event));
  return CUDA_SUCCESS;
}

CUresult cuStreamWaitEvent(CUstream handle, CUevent event, unsigned int flags) {
  CUstream stream = NULL;
  RETURN_IF_FAILED(enter_any_stream(__func__, handle, &stream));
  if (flags != 0)
    return CUDA_ERROR_INVALID_VALUE;
  simulator_enqueue(stream, mark_of(event), NULL, NULL);
  return CUDA_SUCCESS;
}
