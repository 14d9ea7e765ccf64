/* This rank's part of c10d_group_alloc and c10d_group_free on a GPU. */
#include "process_group/gpu/queue.h"

c10d_status gpu_allocate(c10d_group *group, size_t bytes, void **out) {
  TRY(gpu_queue_enter(group->gpu_queue));
  c10d_status status = gpu_backend_allocate(group->gpu_queue->backend, bytes, out);
  gpu_queue_leave(group->gpu_queue);
  return status;
}

/* A registration must outlast the calls that use it. */
c10d_status gpu_deallocate(c10d_group *group, const void *data) {
  gpu_drain(group, NEVER);
  TRY(gpu_queue_enter(group->gpu_queue));
  c10d_status status = gpu_backend_free(group->gpu_queue->backend, data);
  gpu_queue_leave(group->gpu_queue);
  return status;
}
