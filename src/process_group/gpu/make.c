#include "process_group/gpu/launch.h"

static c10d_status check_capture(const struct gpu_backend *backend, const c10d_call *options) {
  if (!backend->type->can_be_captured)
    return FAIL(C10D_E_UNSUPPORTED, "the stream is being captured in a CUDA graph, which needs "
                                    "NCCL, but the group stages CUDA tensors through the host");
  if (call_options_work(options))
    return FAIL(C10D_E_UNSUPPORTED, "a call that is captured in a CUDA graph has no `work`; order "
                                    "other streams after it with an event");
  return C10D_OK;
}

c10d_status gpu_call_prepare(struct gpu_queue *queue, const c10d_call *options,
                             struct gpu_call **out) {
  struct stretch stretch;
  CUstream stream = options ? options->stream : NULL;
  if (gpu_batch_is_open() && stream == CU_STREAM_PER_THREAD)
    return FAIL(C10D_E_UNSUPPORTED,
                "a batch is launched by other threads, which cannot name this one's "
                "per-thread stream; create a stream for each GPU");
  TRY(timeline_place(&queue->backend->timeline, stream, &stretch));
  if (stretch.capture)
    TRY(check_capture(queue->backend, options));
  TRY(gpu_queue_take_spare(queue, out));
  (*out)->stretch = stretch;
  (*out)->has_work = false;
  c10d_status status = call_options_work(options) ? gpu_work_renew(&(*out)->work) : C10D_OK;
  if (status != C10D_OK)
    gpu_queue_put_back(queue, *out);
  return status;
}

static void hand_out_work(struct gpu_queue *queue, struct gpu_call *call, c10d_work **out) {
  if (!out)
    return;
  call->work->gpu = queue->backend->context.gpu;
  call->work->call = call;
  call->has_work = true;
  *out = work_hold(work_hold(&call->work->work)); /* for the caller, and until the call ends */
}

c10d_status gpu_call_make(struct gpu_queue *queue, struct gpu_call *call,
                          const c10d_call *options) {
  enum launch_state state;
  gpu_queue_publish(queue, call);
  if (gpu_batch_is_open()) {
    hand_out_work(queue, call, call_options_work(options));
    gpu_batch_add(queue, call);
    return C10D_OK;
  }
  c10d_status status = gpu_call_launch(call, &state);
  if (status == C10D_OK)
    hand_out_work(queue, call, call_options_work(options));
  atomic_store_explicit(&call->state, state, memory_order_release);
  return status == C10D_OK ? C10D_OK : gpu_await_failed_calls(queue);
}
