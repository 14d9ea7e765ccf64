/* The calls of foreach.h on CUDA tensors. */
#include "backends/gpu/gpu_backend.h"
#include "collectives/composite.h"
#include "device/pool.h"
#include "kernels/gpu_list_launch.h"
#include "process_group/gpu/gpu.h"
#include "process_group/lists/list_check.h"

static c10d_status check_addresses(const struct tensor_list *list) {
  for (size_t i = 0; i < list->count; i++) {
    if (list->tensors[i].count == 0)
      continue;
    c10d_status status = gpu_check_address(list->device.index, list->tensors[i].data, "it");
    if (status != C10D_OK)
      return FAIL(status, "tensor %zu: %s", i, c10d_last_error());
  }
  return C10D_OK;
}

static c10d_status check_task(const void *context) {
  const struct norm_task *task = context;
  TRY(gpu_check_address(task->list.device.index, task->norm.data, "`norm`"));
  return check_addresses(&task->list);
}

/* ---- Sharded. The group's calls run in order, so they can share its scratch. ---- */

_Static_assert(sizeof(struct gpu_norm_scratch) <= BUCKET_BYTES, "the space that allreduce leaves");

static c10d_status enqueue_sharded(struct backend *backend, const struct call *call,
                                   const void *context) {
  const struct gpu_kernels *kernels = &gpu_backend_of(backend)->kernels;
  char *space;
  TRY(gpu_primitive_scratch(backend, call, SCRATCH_BUCKET, sizeof(struct gpu_norm_scratch),
                            &space));
  struct gpu_norm_scratch *scratch = (struct gpu_norm_scratch *)space;
  TRY(measure_on_gpu(kernels, context, scratch, call->stream));
  TRY(join_ranks_totals(backend, call, &scratch->total));
  return finish_on_gpu(kernels, context, scratch, call->stream);
}

const struct gpu_procedure gpu_sharded_procedure = {check_task, enqueue_sharded};

/* ---- Local. ---- */

struct scaled_list {
  const struct tensor_list *list;
  const struct scaling *scaling;
};

static c10d_status enqueue_scaling(const struct gpu_kernels *kernels, const void *context,
                                   CUstream stream) {
  const struct scaled_list *self = context;
  const struct reduction *first = &self->scaling->by_dtype[self->list->tensors->dtype];
  TRY(check_addresses(self->list));
  if (first->device_factor) { /* which the GPU reads while it writes the list */
    c10d_tensor factor = {(void *)first->device_factor, 1, first->device_factor_dtype, {0}};
    TRY(check_outside_list(self->list, &factor, "the CUDA factor"));
    TRY(gpu_check_address(self->list->device.index, factor.data, "the factor"));
  }
  return scale_on_gpu(kernels, self->list, self->scaling, stream);
}

c10d_status gpu_scale_list(const struct tensor_list *list, const struct scaling *scaling,
                           void *stream) {
  return gpu_local_call(list->device.index, enqueue_scaling, &(struct scaled_list){list, scaling},
                        stream);
}

/* Scratch that is allocated in stream order belongs to this call alone, or to its graph. */
static c10d_status enqueue_task(const struct gpu_kernels *kernels, const void *context,
                                CUstream stream) {
  const struct norm_task *task = context;
  CUdeviceptr address = 0;
  TRY(check_task(context));
  TRY(gpu_pool_allocate(task->list.device.index, sizeof(struct gpu_norm_scratch), stream,
                        &address));
  struct gpu_norm_scratch *scratch = (struct gpu_norm_scratch *)(uintptr_t)address;
  c10d_status status = measure_on_gpu(kernels, context, scratch, stream);
  if (status == C10D_OK)
    status = finish_on_gpu(kernels, context, scratch, stream);
  CUresult freed = driver.cuMemFreeAsync(address, stream);
  return status != C10D_OK ? status : driver_status("cuMemFreeAsync", freed);
}

c10d_status gpu_run_norm_task(const struct norm_task *task, void *stream) {
  return gpu_local_call(task->list.device.index, enqueue_task, task, stream);
}
