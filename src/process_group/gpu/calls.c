/* The way of a collective on CUDA tensors: its checks, its number, and the GPU. */
#include "backends/gpu/addresses.h"
#include "backends/gpu/blocks.h"
#include "process_group/gpu/launch.h"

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

static c10d_status make_call(struct request *request, struct gpu_call *call) {
  c10d_group *group = request->group;
  request->call.signature.layout ^= gpu_window_offsets(group->gpu_queue->backend, &request->call);
  request->timeout_ms = group_timeout(group, request->timeout_ms);
  request_take_number(group, request);
  if (request->arguments) { /* the lists go with the call, and its earlier room to the group */
    (void)space_reserve(&call->space, group->space.bytes); /* or else the next call tries again */
    struct space unused = call->space;
    call->space = group->space;
    group->space = unused;
  }
  call->request = *request;
  call->enqueue = request->perform ? request->perform_on_gpu->enqueue : enqueue_collective;
  return gpu_call_make(group->gpu_queue, call, request->options);
}

c10d_status gpu_submit(struct request *request) {
  c10d_group *group = request->group;
  c10d_status verdict =
      group->gpu_queue ? group_check_gpu(group, request->device) : check_can_bind(request);
  if (verdict != C10D_OK)
    return request_refuse(request, verdict);
  if (!group->gpu_queue)
    TRY(gpu_bind(group, request->device, NULL, request->timeout_ms, request->function));
  TRY(gpu_queue_enter(group->gpu_queue));
  struct gpu_call *pending;
  verdict = check_addresses(request);
  if (verdict == C10D_OK)
    verdict = gpu_call_prepare(group->gpu_queue, request->options, &pending);
  c10d_status status = verdict == C10D_OK ? make_call(request, pending) : verdict;
  gpu_queue_leave(group->gpu_queue);
  return verdict == C10D_OK ? status : request_refuse(request, verdict);
}
