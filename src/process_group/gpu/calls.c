/* The way of a collective on CUDA tensors: its checks, its confirmation, and the GPU. */
#include "backends/gpu/addresses.h"
#include "process_group/gpu/queue.h"

static c10d_status check_addresses(const struct request *request) {
  if (!request->perform)
    return gpu_check_addresses(request->device.index, request->group->mesh.rank,
                               request->group->mesh.size, &request->call);
  const struct gpu_procedure *own = request->perform_on_gpu;
  return own->check_addresses ? own->check_addresses(request->arguments) : C10D_OK;
}

/* A mislabelled tensor must not bind the group to the wrong GPU for good. Binding allocates and
 * waits, which a capture forbids. A GPU that cannot be used is left for the bind to report, as that
 * tells all ranks. */
static c10d_status check_can_bind(const struct request *request) {
  uint64_t capture = 0;
  if (gpu_enter(request->device.index) != C10D_OK)
    return C10D_OK;
  c10d_status status = check_addresses(request);
  if (status == C10D_OK && request->call.stream)
    status = stream_capture_id(request->call.stream, &capture);
  gpu_leave();
  if (capture)
    return FAIL(C10D_E_ARGUMENT, "the stream is being captured in a CUDA graph, but the group has "
                                 "no GPU yet; call c10d_group_bind before the capture");
  return status;
}

static c10d_status enqueue_collective(struct backend *backend, const struct call *call,
                                      const void *context) {
  (void)context;
  return backend_run(backend, call);
}

static c10d_status launch(struct request *request, struct gpu_call *pending) {
  request_take_number(request->group, request);
  pending->signature = request->call.signature;
  confirm_collective(&pending->confirmation, request);
  return gpu_queue_launch(request->group->gpu_queue, pending, &request->call,
                          request->perform ? request->perform_on_gpu->enqueue : enqueue_collective,
                          request->arguments);
}

c10d_status gpu_submit(struct request *request) {
  c10d_group *group = request->group;
  c10d_status verdict =
      group->gpu_queue ? group_check_gpu(group, request->device) : check_can_bind(request);
  if (verdict != C10D_OK)
    return request_refuse(request, verdict);
  if (!group->gpu_queue)
    TRY(gpu_bind(group, request->device, request->timeout_ms, request->function));
  TRY(gpu_queue_enter(group->gpu_queue));
  struct gpu_call *pending;
  verdict = check_addresses(request);
  if (verdict == C10D_OK)
    verdict = gpu_queue_prepare(group->gpu_queue, request->options, request->function, &pending);
  c10d_status status = verdict == C10D_OK ? launch(request, pending) : verdict;
  gpu_queue_leave(group->gpu_queue);
  return verdict == C10D_OK ? status : request_refuse(request, verdict);
}
