/* This rank's part of the calls on a group's GPU memory. */
#include "backends/gpu/blocks.h"
#include "process_group/gpu/queue.h"

c10d_status gpu_allocate(c10d_group *group, size_t bytes, void **out) {
  struct gpu_block *block;
  TRY(gpu_queue_enter(group->gpu_queue));
  c10d_status status = gpu_block_add(group->gpu_queue->backend, NULL, bytes, &block);
  if (status == C10D_OK)
    *out = block->data;
  gpu_queue_leave(group->gpu_queue);
  return status;
}

c10d_status gpu_share_allocation(const struct request *request, const void *data) {
  struct gpu_queue *queue = request->group->gpu_queue;
  TRY(gpu_queue_enter(queue));
  c10d_status status = gpu_block_open_window(queue->backend, request->call.wait,
                                             gpu_block_find(queue->backend, data, true));
  gpu_queue_leave(queue);
  return status;
}

c10d_status gpu_register(c10d_group *group, const c10d_tensor *tensor) {
  struct gpu_block *block;
  TRY(gpu_queue_enter(group->gpu_queue));
  const char *last = (char *)tensor->data + tensor_bytes(tensor) - 1;
  c10d_status status = gpu_check_address(group->gpu, tensor->data, "the tensor");
  if (status == C10D_OK)
    status = gpu_check_address(group->gpu, last, "the tensor's end");
  if (status == C10D_OK)
    status = gpu_block_add(group->gpu_queue->backend, tensor->data, tensor_bytes(tensor), &block);
  gpu_queue_leave(group->gpu_queue);
  return status;
}

/* A registration must outlast the calls that use it. */
c10d_status gpu_release(c10d_group *group, const void *data, bool is_allocated) {
  struct gpu_backend *backend = group->gpu_queue->backend;
  gpu_drain(group, NEVER);
  TRY(gpu_queue_enter(group->gpu_queue));
  struct gpu_block *block = gpu_block_find(backend, data, is_allocated);
  c10d_status status =
      block ? gpu_block_remove(backend, block)
            : FAIL(C10D_E_ARGUMENT, "%p on cuda:%d is not registered with this group", data,
                   group->gpu);
  gpu_queue_leave(group->gpu_queue);
  return status;
}
