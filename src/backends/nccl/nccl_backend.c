#include "backends/nccl/nccl_backend.h"

#include "backends/nccl/plan.h"
#include "backends/nccl/timeline.h"
#include "kernels/gpu_launch.h"

#include <stdio.h>
#include <stdlib.h>

struct nccl_backend {
  struct backend base;
  int gpu;
  struct communicator communicator;
  struct timeline timeline;
  struct gpu_kernels kernels;
};

static struct nccl_backend *nccl_backend_of(struct backend *backend) {
  return CONTAINER_OF(backend, struct nccl_backend, base);
}

/* After a failure, kernels may be waiting for peers that never come. They would hold up their
 * streams, and every later cudaFree, for ever. */
static c10d_status abort_if_failed(struct nccl_backend *self, c10d_status status) {
  if (status != C10D_OK)
    communicator_abort(&self->communicator);
  return status;
}

/* ---- Checks. ---- */

/* The GPU reads the factor while it writes the output. */
static c10d_status check_factor_place(const struct call *call) {
  const struct reduction *reduction = &call->reduction;
  if (!reduction->device_factor)
    return C10D_OK;
  c10d_tensor factor = {(void *)reduction->device_factor, 1, reduction->device_factor_dtype, {0}};
  c10d_tensor out = {call->out, call->signature.count, call->signature.dtype, {0}};
  if (tensors_overlap(&factor, &out))
    return FAIL(C10D_E_ARGUMENT, "the CUDA factor lies inside the output; give it its own memory");
  return C10D_OK;
}

static c10d_status admit(struct backend *backend, const struct call *call) {
  struct nccl_backend *self = nccl_backend_of(backend);
  TRY(plan_reduction(&self->communicator, call, &(struct plan){0}));
  TRY(check_factor_place(call));
  TRY(gpu_enter(self->gpu));
  c10d_status status = timeline_check_stream(&self->timeline, call->stream);
  gpu_leave();
  return status;
}

/* ---- Allreduce. ---- */

/* Making a PreMulSum op for each call is cheap: it is a slot in a table on the host. */
static c10d_status acquire_op(struct nccl_backend *self, struct plan *plan) {
  if (!plan->premultiply)
    return C10D_OK;
  void *factor = plan->device_factor ? (void *)plan->device_factor : &plan->host_factor;
  ncclScalarResidence_t residence =
      plan->device_factor ? ncclScalarDevice : ncclScalarHostImmediate;
  return nccl_status("ncclRedOpCreatePreMulSum",
                     nccl.ncclRedOpCreatePreMulSum(&plan->op, factor, plan->type, residence,
                                                   self->communicator.handle));
}

static c10d_status enqueue_allreduce(struct nccl_backend *self, const struct call *call,
                                     struct plan *plan) {
  ncclComm_t handle = self->communicator.handle;
  size_t count = call->signature.count;
  CUstream stream = NULL;
  TRY(timeline_begin(&self->timeline, call->stream, &stream));
  if (plan->scale_first)
    TRY(gpu_scale(&self->kernels, &call->reduction, call->out, call->in, count, stream));
  const void *in = plan->scale_first ? call->out : call->in;
  TRY(acquire_op(self, plan));
  ncclResult_t result =
      nccl.ncclAllReduce(in, call->out, count, plan->type, plan->op, handle, stream);
  if (plan->premultiply)
    nccl.ncclRedOpDestroy(plan->op, handle); /* the collective has its own copy */
  TRY(communicator_settle(&self->communicator, call->patience, "ncclAllReduce", result));
  return timeline_end(&self->timeline, call->stream, stream);
}

static c10d_status allreduce(struct backend *backend, const struct call *call) {
  struct nccl_backend *self = nccl_backend_of(backend);
  if (call->signature.count == 0)
    return C10D_OK;
  struct plan plan;
  TRY(plan_reduction(&self->communicator, call, &plan));
  TRY(gpu_enter(self->gpu));
  c10d_status status = abort_if_failed(self, enqueue_allreduce(self, call, &plan));
  gpu_leave();
  return status;
}

/* ---- Waiting and ending. ---- */

static c10d_status await_timeline(struct nccl_backend *self, struct patience *patience) {
  struct backoff backoff = {0};
  for (;;) {
    bool finished = false;
    TRY(timeline_poll(&self->timeline, &finished));
    /* Second, because a kernel that gives up completes its event too. */
    TRY(communicator_check(&self->communicator));
    if (finished)
      return C10D_OK;
    TRY(communicator_pause(&self->communicator, &backoff, patience));
  }
}

static c10d_status sync_gpu(struct backend *backend, struct patience *patience) {
  struct nccl_backend *self = nccl_backend_of(backend);
  if (!self->communicator.handle)
    return FAIL(C10D_E_ABORTED, "the NCCL communicator was aborted");
  TRY(gpu_enter(self->gpu));
  c10d_status status = abort_if_failed(self, await_timeline(self, patience));
  gpu_leave();
  return status;
}

static void destroy(struct backend *backend, bool failed, struct patience *patience) {
  struct nccl_backend *self = nccl_backend_of(backend);
  if (gpu_enter(self->gpu) == C10D_OK) {
    if (failed)
      communicator_abort(&self->communicator);
    communicator_close(&self->communicator, patience);
    timeline_close(&self->timeline);
    gpu_leave();
  }
  backend_release(backend);
  free(self);
}

/* ---- Set-up. ---- */

/* Allreduce is the one collective that takes CUDA tensors, and it uses no composite. */
static const struct backend_type nccl_type = {
    .name = "nccl",
    .primitives = &(const struct primitives){0},
    .native = {[COLLECTIVE_ALLREDUCE] = allreduce},
    .admit = admit,
    .sync = sync_gpu,
    .destroy = destroy,
};

const struct backend_type *nccl_backend_type(void) {
  return &nccl_type;
}

c10d_status nccl_describe(char *text, size_t capacity) {
  TRY(nccl_load());
  snprintf(text, capacity, "%d.%d.%d", VERSION_PARTS(nccl.version));
  return C10D_OK;
}

static c10d_status prepare(struct nccl_backend *self, const struct backend *host) {
  struct backend_facts facts = {host->rank, host->size, host->forced_algorithm};
  TRY(backend_init(&self->base, &nccl_type, &facts));
  TRY(gpu_kernels_load(self->gpu, &self->kernels));
  return timeline_open(&self->timeline);
}

c10d_status nccl_backend_create(struct backend *host, struct patience *patience, int device_index,
                                struct backend **out) {
  struct nccl_backend *self = calloc(1, sizeof *self);
  c10d_status status = self ? gpu_enter(device_index) : FAIL_MEMORY("the NCCL backend");
  if (status != C10D_OK) {
    free(self);
    return communicator_open(&(struct communicator){0}, host, patience, status);
  }
  self->gpu = device_index;
  status = communicator_open(&self->communicator, host, patience, prepare(self, host));
  gpu_leave();
  if (status == C10D_OK)
    *out = &self->base;
  else
    destroy(&self->base, true, patience);
  return status;
}
