#include "process_group/gpu/launch.h"

#include "device/nvtx.h"

static struct replay_progress describe_for_replays(const struct gpu_call *call) {
  const struct gpu_exchange *copy = call->request.arguments;
  return (struct replay_progress){
      .sequence = gpu_call_signature(call)->sequence,
      .peer = gpu_call_is_collective(call) ? NO_RANK : exchange_at(&copy->exchange, 0)->peer,
      .timeout_ms = call->request.timeout_ms};
}

static c10d_status put_on_timeline(struct gpu_backend *backend, const struct gpu_call *call,
                                   struct wait *wait, bool *has_end) {
  const struct stretch *stretch = &call->stretch;
  struct call launched = call->request.call;
  launched.stream = stretch->stream;
  launched.wait = wait;
  TRY(timeline_begin(&backend->timeline, stretch));
  if (stretch->capture)
    TRY(replays_begin_call(&backend->replays, stretch->stream, stretch->capture,
                           describe_for_replays(call)));
  c10d_status status = call->enqueue(&backend->base, &launched, call->request.arguments);
  if (status == C10D_OK && stretch->capture)
    status = replays_end_call(&backend->replays, stretch->stream);
  /* Even after a failure, as part of the call may be on the stream. */
  c10d_status ending = timeline_end(&backend->timeline, stretch, call->end);
  *has_end = ending == C10D_OK && !stretch->capture;
  return status != C10D_OK ? status : ending;
}

c10d_status gpu_call_launch(const struct gpu_call *call, enum launch_state *state) {
  c10d_group *group = call->request.group;
  struct supervision supervision;
  bool has_end = false;
  gpu_supervise(&call->request, &supervision);
  nvtx_push(call->request.function);
  c10d_status status = health_check(&group->health);
  if (status == C10D_OK)
    status = put_on_timeline(group->gpu_queue->backend, call, &supervision.wait, &has_end);
  nvtx_pop();
  *state = has_end ? ON_GPU : OFF_GPU;
  return gpu_supervision_end(&supervision, status);
}

c10d_status gpu_await_failed_calls(struct gpu_queue *queue) {
  gpu_queue_drain(queue, NEVER);
  return health_check(&queue->group->health);
}
