/* The collective calls of foreach.h: each rank measures its own list, and one small allreduce joins
 * the totals. */
#include "process_group/lists/sharded.h"

#include "process_group/gpu/gpu.h"
#include "process_group/lists/list_check.h"

/* Squares order as their bits do, and NCCL's MAX of floats would drop a NaN. The outer signature
 * goes into `layout`, so that the allreduce's first message compares it. */
c10d_status join_ranks_totals(struct backend *backend, const struct call *call,
                              struct squares *total) {
  c10d_dtype dtype = call->signature.op_kind == C10D_OP_MAX ? C10D_UINT64 : C10D_FLOAT64;
  c10d_reduce_op op = c10d_reduce_op_of(call->signature.op_kind, C10D_NO_FACTOR);
  struct call inner = {.signature = call->signature,
                       .out = (char *)total,
                       .in = (const char *)total,
                       .element_size = sizeof *total->in,
                       .stream = call->stream,
                       .wait = call->wait};
  uint64_t outer = hash_add(hash_add(0, call->signature.count),
                            (uint64_t)call->signature.collective << 8 | call->signature.dtype);
  inner.signature.layout = (uint32_t)outer | 1;
  inner.signature.collective = COLLECTIVE_ALLREDUCE;
  inner.signature.count = RANGES;
  inner.signature.dtype = (uint8_t)dtype;
  TRY(reduction_lower(&op, dtype, C10D_CPU, &inner.reduction));
  return backend_run(backend, &inner);
}

static c10d_status perform_on_cpu(struct request *request) {
  const struct norm_task *task = request->arguments;
  const struct cpu_list_kernels *kernels;
  TRY(cpu_list_kernels_choose(&kernels));
  struct squares total = measure_on_cpu(kernels, task);
  TRY(join_ranks_totals(request->group->backends[C10D_DEVICE_CPU], &request->call, &total));
  return finish_on_cpu(kernels, task, total);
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
  request->perform_on_gpu = &gpu_sharded_procedure;
  request->call = (struct call){
      .signature = {.count = double_to_bits(task->max_norm),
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
