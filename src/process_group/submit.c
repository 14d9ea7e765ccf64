#include "process_group/submit.h"

#include "backends/nccl/nccl_backend.h"

static const c10d_call default_options;

static c10d_status check_options(const c10d_call *options) {
  const uint64_t *reserved = options->reserved;
  if (reserved[0] | reserved[1] | reserved[2] | reserved[3] | reserved[4])
    return FAIL(C10D_E_ARGUMENT, "the c10d_call's reserved members are not zero; start from {0}");
  if (options->timeout_ms < 0)
    return FAIL(C10D_E_ARGUMENT, "the call's timeout_ms is negative; use 0 or C10D_FOREVER");
  if (options->work) {
    *options->work = NULL;
    return FAIL(C10D_E_UNSUPPORTED, "the call's `work` must be NULL");
  }
  return C10D_OK;
}

static c10d_status check_device(const c10d_group *group, c10d_device device) {
  if (device.type == C10D_DEVICE_CUDA && group->backends[C10D_DEVICE_CUDA] &&
      device.index != group->gpu)
    return FAIL(C10D_E_ARGUMENT, "cuda:%d is not this rank's GPU: the group is bound to cuda:%d",
                device.index, group->gpu);
  return C10D_OK;
}

static c10d_status check_reproducible(const c10d_group *group, const struct signature *signature) {
  if (group->reproducible && dtype_family(signature->dtype) == FAMILY_FLOAT)
    return FAIL(C10D_E_UNSUPPORTED, "the group is `reproducible`, but NCCL does not give the "
                                    "CPU's bits for floats; use a CPU tensor");
  return C10D_OK;
}

static void take_number(c10d_group *group, struct signature *signature) {
  signature->sequence = ++group->sequence;
  signature->history = group->history;
  group->history = signature_digest(signature);
}

__attribute__((cold)) static c10d_status refuse(c10d_group *group, const char *function,
                                                c10d_status verdict) {
  struct signature signature = {.collective = COLLECTIVE_REFUSED};
  take_number(group, &signature);
  group->refused_lately = true;
  recorder_start(&group->health.recorder, &signature);
  recorder_end(&group->health.recorder, signature.sequence, verdict);
  return error_within(function, verdict);
}

/* Where a rank has no usable GPU, all ranks find so together, and the group goes on without. */
static bool is_lack_of_gpu(c10d_status status) {
  return status == C10D_E_UNSUPPORTED || status == C10D_E_DEVICE || status == C10D_E_ARGUMENT;
}

static c10d_status bind_gpu(c10d_group *group, int gpu, struct supervision *supervision) {
  struct backend *backend;
  c10d_status status =
      nccl_backend_create(group->backends[C10D_DEVICE_CPU], &supervision->patience, gpu, &backend);
  if (status == C10D_OK) {
    group->gpu = gpu;
    group->backends[C10D_DEVICE_CUDA] = backend;
    return C10D_OK;
  }
  if (!is_lack_of_gpu(status))
    return supervision_end(supervision, status);
  supervision_end(supervision, C10D_OK);
  return status;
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

static c10d_status run_on_gpu(c10d_group *group, const struct call *call) {
  TRY(confirm_refusals(group, call));
  group->last_gpu_call = call->signature;
  return backend_run(group->backends[C10D_DEVICE_CUDA], call);
}

static c10d_status dispatch(c10d_group *group, struct request *request,
                            struct supervision *supervision) {
  if (request->device.type == C10D_DEVICE_CPU)
    return supervision_end(supervision,
                           backend_run(group->backends[C10D_DEVICE_CPU], &request->call));
  if (request->call.signature.collective != COLLECTIVE_BIND)
    return supervision_end(supervision, run_on_gpu(group, &request->call));
  if (group->backends[C10D_DEVICE_CUDA])
    return supervision_end(supervision, C10D_OK);
  return bind_gpu(group, request->device.index, supervision);
}

static c10d_status run(c10d_group *group, struct request *request, int64_t timeout_ms) {
  struct call *call = &request->call;
  struct supervision supervision;
  group_supervise(group, &supervision, timeout_ms);
  supervision.signature = &call->signature;
  call->patience = &supervision.patience;
  recorder_start(&group->health.recorder, &call->signature);
  c10d_status status = dispatch(group, request, &supervision);
  recorder_end(&group->health.recorder, call->signature.sequence, status);
  call->patience = NULL;
  return status;
}

/* The first CUDA collective is preceded by a bind, which has a number of its own. */
static c10d_status ensure_bound(c10d_group *group, const struct request *request,
                                int64_t timeout_ms) {
  if (group->backends[C10D_DEVICE_CUDA])
    return C10D_OK;
  struct request bind = {
      .call.signature = {.collective = COLLECTIVE_BIND, .device_type = C10D_DEVICE_CUDA},
      .device = request->device};
  take_number(group, &bind.call.signature);
  return run(group, &bind, timeout_ms);
}

static c10d_status admit_to_gpu(c10d_group *group, const struct call *call) {
  struct backend *backend = group->backends[C10D_DEVICE_CUDA];
  TRY(check_reproducible(group, &call->signature));
  return backend->type->admit(backend, call);
}

c10d_status submit(c10d_group *group, struct request *request, const c10d_call *options,
                   const char *function, c10d_status verdict) {
  TRY(group_admit(group, function));
  if (options && verdict == C10D_OK)
    verdict = check_options(options);
  if (verdict == C10D_OK)
    verdict = check_device(group, request->device);
  if (verdict != C10D_OK)
    return refuse(group, function, verdict);
  options = options ? options : &default_options;
  request->call.stream = options->stream;
  request->call.signature.device_type = (uint8_t)request->device.type;
  if (request->device.type == C10D_DEVICE_CUDA &&
      request->call.signature.collective != COLLECTIVE_BIND) {
    TRY(ensure_bound(group, request, options->timeout_ms));
    verdict = admit_to_gpu(group, &request->call);
    if (verdict != C10D_OK)
      return refuse(group, function, verdict);
  }
  take_number(group, &request->call.signature);
  return run(group, request, options->timeout_ms);
}
