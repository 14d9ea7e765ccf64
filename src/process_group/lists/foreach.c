/* The local calls of foreach.h. */
#include "process_group/gpu/gpu.h"
#include "process_group/lists/list_check.h"

static c10d_status scale(const c10d_tensor *tensors, size_t count, enum scale_way way,
                         c10d_factor factor, void *stream) {
  struct tensor_list list;
  struct scaling scaling;
  TRY(check_scaled_list(tensors, count, &list));
  TRY(scaling_lower(&list, way, factor, &scaling));
  if (list.device.type == C10D_DEVICE_CUDA)
    return gpu_scale_list(&list, &scaling, stream);
  const struct cpu_list_kernels *kernels;
  TRY(cpu_list_kernels_choose(&kernels));
  scale_on_cpu(kernels, &list, &scaling);
  return C10D_OK;
}

c10d_status c10d_foreach_mul(const c10d_tensor *tensors, size_t n, c10d_factor factor,
                             void *stream) {
  return error_within(__func__, scale(tensors, n, SCALE_MUL, factor, stream));
}

c10d_status c10d_foreach_div(const c10d_tensor *tensors, size_t n, c10d_factor factor,
                             void *stream) {
  return error_within(__func__, scale(tensors, n, SCALE_DIV, factor, stream));
}

static c10d_status run_task(struct norm_task *task, void *stream) {
  TRY(check_norm_task(task));
  if (task->list.device.type == C10D_DEVICE_CUDA)
    return gpu_run_norm_task(task, stream);
  const struct cpu_list_kernels *kernels;
  TRY(cpu_list_kernels_choose(&kernels));
  return finish_on_cpu(kernels, task, measure_on_cpu(kernels, task));
}

c10d_status c10d_foreach_norm(c10d_tensor norm, const c10d_tensor *tensors, size_t n,
                              c10d_norm_kind kind, void *stream) {
  struct norm_task task = {{.tensors = tensors, .count = n}, norm, kind, false, 0, NULL};
  return error_within(__func__, run_task(&task, stream));
}

c10d_status c10d_foreach_clip(c10d_tensor norm, const c10d_tensor *tensors, size_t n,
                              c10d_norm_kind kind, double max_norm, void *stream) {
  struct norm_task task = {{.tensors = tensors, .count = n}, norm, kind, true, max_norm, NULL};
  return error_within(__func__, run_task(&task, stream));
}
