/* The reductions that NCCL has. */
#include "backends/nccl/nccl_backend.h"
#include "backends/nccl/plan.h"
#include "collectives/composite.h"

struct reducer {
  struct nccl_backend *backend;
  const struct call *call;
  union wide_factor *converted; /* on the GPU: a place for each dtype's factor */
};

static struct plan plan_for(const struct reducer *reducer, const struct list_item *item) {
  return plan_reduction(&reducer->backend->gpu.facts, reducer->call->signature.op_kind, item);
}

/* Enqueues what our own kernels must do before NCCL's. */
static c10d_status apply_factor(const struct reducer *reducer, const struct list_item *item) {
  const struct gpu_kernels *kernels = &reducer->backend->gpu.kernels;
  struct plan plan = plan_for(reducer, item);
  if (plan.convert_factor)
    return gpu_load_factor(kernels, &item->reduction, &reducer->converted[item->dtype],
                           reducer->call->stream);
  if (!plan.scale_first)
    return C10D_OK;
  struct fold scale = {item->out, true, &(struct fold_source){item->in, 1, false},
                       1,         NULL, item->count};
  return gpu_fold(kernels, &item->reduction, &scale, reducer->call->stream);
}

/* Making a PreMulSum op for each call is cheap: it is a slot in a table on the host. */
static c10d_status acquire_op(ncclComm_t handle, struct plan *plan) {
  void *factor = plan->device_factor ? (void *)plan->device_factor : &plan->host_factor;
  ncclScalarResidence_t residence =
      plan->device_factor ? ncclScalarDevice : ncclScalarHostImmediate;
  return nccl_status(
      "ncclRedOpCreatePreMulSum",
      nccl.ncclRedOpCreatePreMulSum(&plan->op, factor, plan->type, residence, handle));
}

static c10d_status call_nccl(ncclComm_t handle, const struct call *call,
                             const struct list_item *item, const struct plan *plan) {
  const void *in = plan->scale_first ? item->out : item->in;
  switch (collective_of_items(call->signature.collective)) {
  case COLLECTIVE_REDUCE:
    return nccl_status("ncclReduce",
                       nccl.ncclReduce(in, item->out, item->count, plan->type, plan->op,
                                       call->signature.root, handle, call->stream));
  case COLLECTIVE_REDUCE_SCATTER:
    return nccl_status("ncclReduceScatter",
                       nccl.ncclReduceScatter(in, item->out, item->count, plan->type, plan->op,
                                              handle, call->stream));
  default:
    return nccl_status("ncclAllReduce", nccl.ncclAllReduce(in, item->out, item->count, plan->type,
                                                           plan->op, handle, call->stream));
  }
}

static c10d_status post(const struct reducer *reducer, const struct list_item *item) {
  ncclComm_t handle = reducer->backend->communicator.handle;
  struct plan plan = plan_for(reducer, item);
  if (plan.convert_factor)
    plan.device_factor = &reducer->converted[item->dtype];
  if (plan.premultiply)
    TRY(acquire_op(handle, &plan));
  c10d_status status = call_nccl(handle, reducer->call, item, &plan);
  if (plan.premultiply)
    nccl.ncclRedOpDestroy(plan.op, handle); /* the collective has its own copy */
  return status;
}

static c10d_status reduce_items(struct backend *backend, const struct call *call,
                                const struct list_item *items, size_t count) {
  char *scratch;
  TRY(gpu_primitive_scratch(backend, call, SCRATCH_ALGORITHM,
                            DTYPE_LIMIT * sizeof(union wide_factor), &scratch));
  struct reducer reducer = {nccl_backend_of(backend), call, (union wide_factor *)scratch};
  for (size_t i = 0; i < count; i++)
    if (items[i].count > 0)
      TRY(apply_factor(&reducer, &items[i]));
  TRY(communicator_begin_group(&reducer.backend->communicator));
  c10d_status status = C10D_OK;
  for (size_t i = 0; i < count && status == C10D_OK; i++)
    if (items[i].count > 0)
      status = post(&reducer, &items[i]);
  return communicator_end_group(&reducer.backend->communicator, call->wait, status);
}

c10d_status nccl_reduce_one(struct backend *backend, const struct call *call) {
  const struct signature *signature = &call->signature;
  bool scatters = signature->collective == COLLECTIVE_REDUCE_SCATTER;
  if (!plan_exists(&gpu_backend_of(backend)->facts, signature, signature->dtype) ||
      (scatters && call->parts.starts))
    return (scatters ? composite_reduce_scatter : composite_allreduce)(backend, call);
  char *out = scatters || call_gives_result_to(call, backend->rank) ? call->out : NULL;
  struct list_item item = {out, call->in, signature->count, signature->dtype, call->reduction};
  return reduce_items(backend, call, &item, 1);
}

c10d_status nccl_reduce_many(struct backend *backend, const struct call *call) {
  for (size_t i = 0; i < call->signature.count; i++)
    if (!plan_exists(&gpu_backend_of(backend)->facts, &call->signature, call->items[i].dtype))
      return (call->signature.collective == COLLECTIVE_ALLREDUCE_MANY
                  ? composite_allreduce_many
                  : composite_reduce_scatter_many)(backend, call);
  return reduce_items(backend, call, call->items, call->signature.count);
}
