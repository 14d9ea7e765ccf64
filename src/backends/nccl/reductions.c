/* The reductions that NCCL has. */
#include "backends/nccl/nccl_backend.h"
#include "backends/nccl/plan.h"
#include "collectives/composite.h"

/* Enqueues what our own kernels must do before NCCL's. */
static c10d_status apply_factor(struct gpu_backend *self, const struct call *call,
                                struct list_item *item, struct plan *plan) {
  if (plan->scale_first) {
    struct fold scale = {item->out, true, &(struct fold_source){item->in, 1, false},
                         1,         NULL, item->count};
    item->in = item->out;
    return gpu_fold(&self->kernels, &item->reduction, &scale, call->stream);
  }
  if (!plan->convert_factor)
    return C10D_OK;
  char *scratch;
  TRY(gpu_primitive_scratch(&self->base, call, SCRATCH_ALGORITHM,
                            DTYPE_LIMIT * sizeof(union wide_factor), &scratch));
  /* One place a dtype, as a list's tensors are all launched together. */
  union wide_factor *factor = (union wide_factor *)scratch + item->dtype;
  plan->device_factor = factor;
  return gpu_load_factor(&self->kernels, &item->reduction, factor, call->stream);
}

/* Making a PreMulSum op for each call is cheap: it is a slot in a table on the host. */
static c10d_status acquire_op(ncclComm_t handle, struct plan *plan) {
  if (!plan->premultiply)
    return C10D_OK;
  void *factor = plan->device_factor ? (void *)plan->device_factor : &plan->host_factor;
  ncclScalarResidence_t residence =
      plan->device_factor ? ncclScalarDevice : ncclScalarHostImmediate;
  return nccl_status(
      "ncclRedOpCreatePreMulSum",
      nccl.ncclRedOpCreatePreMulSum(&plan->op, factor, plan->type, residence, handle));
}

static ncclResult_t launch(ncclComm_t handle, const struct call *call, const struct list_item *item,
                           const struct plan *plan, const char **function) {
  switch (call->signature.collective) {
  case COLLECTIVE_REDUCE:
    *function = "ncclReduce";
    return nccl.ncclReduce(item->in, item->out, item->count, plan->type, plan->op,
                           call->signature.root, handle, call->stream);
  case COLLECTIVE_REDUCE_SCATTER:
    *function = "ncclReduceScatter";
    return nccl.ncclReduceScatter(item->in, item->out, item->count, plan->type, plan->op, handle,
                                  call->stream);
  default:
    *function = "ncclAllReduce";
    return nccl.ncclAllReduce(item->in, item->out, item->count, plan->type, plan->op, handle,
                              call->stream);
  }
}

static c10d_status reduce_item(struct nccl_backend *self, const struct call *call,
                               struct list_item item) {
  if (item.count == 0)
    return C10D_OK;
  ncclComm_t handle = self->communicator.handle;
  struct plan plan = plan_reduction(&self->gpu.facts, call->signature.op_kind, &item);
  TRY(apply_factor(&self->gpu, call, &item, &plan));
  TRY(acquire_op(handle, &plan));
  const char *function;
  ncclResult_t result = launch(handle, call, &item, &plan, &function);
  if (plan.premultiply)
    nccl.ncclRedOpDestroy(plan.op, handle); /* the collective has its own copy */
  return communicator_settle(&self->communicator, call->patience, function, result);
}

c10d_status nccl_reduce_one(struct backend *backend, const struct call *call) {
  struct nccl_backend *self = nccl_backend_of(backend);
  const struct signature *signature = &call->signature;
  bool scatters = signature->collective == COLLECTIVE_REDUCE_SCATTER;
  if (!plan_exists(&self->gpu.facts, signature, signature->dtype) ||
      (scatters && call->parts.starts))
    return (scatters ? composite_reduce_scatter : composite_allreduce)(backend, call);
  char *out = scatters || call_gives_result_to(call, backend->rank) ? call->out : NULL;
  return reduce_item(
      self, call,
      (struct list_item){out, call->in, signature->count, signature->dtype, call->reduction});
}

c10d_status nccl_reduce_many(struct backend *backend, const struct call *call) {
  struct nccl_backend *self = nccl_backend_of(backend);
  const struct list_item *end = call->items + call->signature.count;
  for (const struct list_item *item = call->items; item < end; item++)
    if (!plan_exists(&self->gpu.facts, &call->signature, item->dtype))
      return composite_allreduce_many(backend, call);
  TRY(communicator_begin_group());
  c10d_status status = C10D_OK;
  for (const struct list_item *item = call->items; item < end && status == C10D_OK; item++)
    status = reduce_item(self, call, *item);
  return communicator_end_group(&self->communicator, call->patience, status);
}
