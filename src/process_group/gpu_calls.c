#include "process_group/gpu_calls.h"

#include "backends/nccl/nccl_backend.h"

static c10d_status check_gpu(const c10d_group *group, c10d_device device) {
  if (device.type != C10D_DEVICE_CUDA)
    return FAIL(C10D_E_ARGUMENT, "the device must be C10D_CUDA(index)");
  if (group->backends[C10D_DEVICE_CUDA] && device.index != group->gpu)
    return FAIL(C10D_E_ARGUMENT, "cuda:%d is not this rank's GPU: the group is bound to cuda:%d",
                device.index, group->gpu);
  return C10D_OK;
}

static c10d_status bind_gpu(struct request *request) {
  c10d_group *group = request->group;
  if (group->backends[C10D_DEVICE_CUDA])
    return C10D_OK;
  struct backend *backend;
  c10d_status status = nccl_backend_create(group->backends[C10D_DEVICE_CPU], request->call.patience,
                                           request->device.index, &backend);
  /* Where a rank has no usable GPU, all ranks find so together, and the group goes on without. */
  request->spares_group =
      status == C10D_E_UNSUPPORTED || status == C10D_E_DEVICE || status == C10D_E_ARGUMENT;
  TRY(status);
  group->gpu = request->device.index;
  group->backends[C10D_DEVICE_CUDA] = backend;
  return C10D_OK;
}

static c10d_status run_bind(c10d_group *group, c10d_device device, int64_t timeout_ms,
                            const char *function) {
  return request_run_now(&(struct request){
      .call.signature = {.collective = COLLECTIVE_BIND, .device_type = C10D_DEVICE_CUDA},
      .group = group,
      .function = function,
      .timeout_ms = timeout_ms,
      .device = device,
      .perform = bind_gpu});
}

c10d_status c10d_group_bind(c10d_group *group, c10d_device device) {
  struct request request;
  TRY(request_start(&request, group, NULL, __func__));
  c10d_status verdict = check_gpu(group, device);
  return verdict == C10D_OK ? run_bind(group, device, 0, __func__) : submit(&request, verdict);
}

c10d_status gpu_call_bind(const struct request *request) {
  if (request->group->backends[C10D_DEVICE_CUDA])
    return C10D_OK;
  return run_bind(request->group, request->device, request->timeout_ms, request->function);
}

/* NCCL compares no signatures, so it would pair this call with one that only this rank refused.
 * This barrier ends only if all ranks refused alike. */
static c10d_status confirm_refusals(c10d_group *group, const struct call *call) {
  if (!group->refused_lately)
    return C10D_OK;
  group->refused_lately = false;
  struct call barrier = {.signature = {.sequence = call->signature.sequence,
                                       .history = call->signature.history,
                                       .collective = COLLECTIVE_BARRIER},
                         .patience = call->patience};
  return backend_run(group->backends[C10D_DEVICE_CPU], &barrier);
}

static c10d_status run_on_gpu(struct request *request) {
  c10d_group *group = request->group;
  TRY(confirm_refusals(group, &request->call));
  group->last_gpu_call = request->call.signature;
  return backend_run(group->backends[C10D_DEVICE_CUDA], &request->call);
}

c10d_status gpu_call_admit(struct request *request) {
  const c10d_group *group = request->group;
  const struct signature *signature = &request->call.signature;
  struct backend *backend = group->backends[C10D_DEVICE_CUDA];
  TRY(check_gpu(group, request->device));
  if (signature->collective != COLLECTIVE_ALLREDUCE || call_options_work(request->options))
    return FAIL(C10D_E_UNSUPPORTED, "CUDA tensors take only c10d_allreduce, and no `work`");
  if (group->reproducible && dtype_family(signature->dtype) == FAMILY_FLOAT)
    return FAIL(C10D_E_UNSUPPORTED, "the group is `reproducible`, but NCCL does not give the "
                                    "CPU's bits for floats; use a CPU tensor");
  request->perform = run_on_gpu;
  return backend->type->admit(backend, &request->call);
}
