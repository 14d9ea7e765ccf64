/* The collective calls of foreach.h: each rank measures its own list, and one small allreduce joins
 * the totals. */
#include "process_group/lists/sharded.h"

#include "collectives/composite.h"
#include "process_group/gpu/gpu.h"
#include "process_group/lists/list_check.h"

static c10d_status perform_on_cpu(struct request *request) {
  const struct norm_task *task = request->arguments;
  const struct cpu_list_kernels *kernels;
  TRY(cpu_list_kernels_choose(&kernels));
  struct squares total = measure_on_cpu(kernels, task);
  TRY(join_ranks_totals(request->group->backends[C10D_DEVICE_CPU], &request->call, &total));
  return finish_on_cpu(kernels, task, total);
}

static bool task_overlaps(const struct request *request, const c10d_tensor *tensor) {
  const struct norm_task *task = request->arguments;
  for (size_t i = 0; i < task->list.count; i++)
    if (tensors_overlap(&task->list.tensors[i], tensor))
      return true;
  return tensors_overlap(&task->norm, tensor);
}

/* The copies of the lists follow that of the task. */
static c10d_status describe_task(struct request *request, struct norm_task *task) {
  TRY(check_norm_task(task));
  size_t bytes = task->list.count * sizeof(c10d_tensor);
  TRY(request_space(request, sizeof *task + 2 * bytes));
  struct norm_task *copy = request->arguments;
  copy_bytes(copy + 1, task->list.tensors, bytes);
  *copy = *task;
  copy->list.tensors = (const c10d_tensor *)(copy + 1);
  if (task->measured) {
    copy->measured = copy->list.tensors + task->list.count;
    copy_bytes((void *)copy->measured, task->measured, bytes);
  }
  request->device = task->list.device;
  request->perform = perform_on_cpu;
  request->overlaps = task_overlaps;
  request->perform_on_gpu = &gpu_sharded_procedure;
  request->call = (struct call){
      .signature = {.max_norm = task->max_norm,
                    .collective = task->clips ? COLLECTIVE_SHARDED_CLIP : COLLECTIVE_SHARDED_NORM,
                    .dtype = (uint8_t)task->norm.dtype,
                    .op_kind = task->kind == C10D_NORM_MAX ? C10D_OP_MAX : C10D_OP_SUM}};
  return C10D_OK;
}

c10d_status submit_norm_task(c10d_group *group, struct norm_task task, const c10d_call *options,
                             const char *function) {
  struct request request;
  TRY(request_start(&request, group, options, function));
  return submit(&request, describe_task(&request, &task));
}

c10d_status c10d_sharded_norm(c10d_group *group, c10d_tensor norm, const c10d_tensor *tensors,
                              size_t n, c10d_norm_kind kind, const c10d_call *call) {
  struct norm_task task = {{.tensors = tensors, .count = n}, norm, kind, false, 0, NULL};
  return submit_norm_task(group, task, call, __func__);
}

c10d_status c10d_sharded_clip(c10d_group *group, c10d_tensor norm, const c10d_tensor *tensors,
                              size_t n, c10d_norm_kind kind, double max_norm,
                              const c10d_call *call) {
  struct norm_task task = {{.tensors = tensors, .count = n}, norm, kind, true, max_norm, NULL};
  return submit_norm_task(group, task, call, __func__);
}
