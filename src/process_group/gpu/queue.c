#include "process_group/gpu/queue.h"

#include "device/nvtx.h"

#include <stdlib.h>

/* NCCL often sees only the effect of a death or a mismatch. The cause gets this long to arrive. */
#define CAUSE_GRACE (200 * MILLISECOND)

/* How long a failed call's kernels have to let go of its tensors. They may be behind other work. */
#define STOPPING_GRACE (300 * MILLISECOND)

/* Guards each work's `gpu_end`, since a work may outlive its queue. */
static pthread_mutex_t works_lock = PTHREAD_MUTEX_INITIALIZER;

static void ring_bell(struct gpu_queue *queue) {
  queue->bell++;
  futex_wake_all(&queue->bell);
}

void gpu_supervise(c10d_group *group, const struct gpu_call *call,
                   struct supervision *supervision) {
  group_supervise(group, supervision, call->timeout_ms);
  supervision->activity = call->function;
  if (call->signature.sequence != 0)
    supervision->signature = &call->signature;
}

static c10d_status end_supervision(struct supervision *supervision, c10d_status status) {
  int64_t deadline = status == C10D_E_DEVICE ? clock_now() + CAUSE_GRACE : 0;
  while (deadline && !health_has_failed(supervision->health) && clock_now() < deadline)
    clock_nap(MILLISECOND);
  return supervision_end(supervision, status);
}

/* ---- Ending calls. ---- */

static void end_first(struct gpu_queue *queue, c10d_status status) {
  struct gpu_call *call = gpu_call_of(list_take(&queue->pending));
  confirmation_release(&call->confirmation);
  if (call->work) {
    pthread_mutex_lock(&works_lock);
    call->work->gpu_end = NULL;
    work_complete(call->work, status);
    pthread_mutex_unlock(&works_lock);
    queue->works--;
  }
  queue->ended = call->serial;
  list_append(&queue->spare, &call->node);
}

static c10d_status poll_gpu(struct gpu_call *call) {
  CUresult result = call->is_on_gpu ? driver.cuEventQuery(call->end) : CUDA_SUCCESS;
  call->is_on_gpu = result == CUDA_ERROR_NOT_READY;
  return call->is_on_gpu ? C10D_OK : driver_status("cuEventQuery", result);
}

static c10d_status end_finished_calls(struct gpu_queue *queue) {
  struct gpu_backend *backend = queue->backend;
  struct gpu_call *call = gpu_call_of(queue->pending.first);
  for (; call; call = gpu_call_of(call->node.next)) {
    if (!confirmation_has_ended(&call->confirmation))
      break;
    TRY(confirmation_compare(&call->confirmation));
    TRY(poll_gpu(call));
    if (call->is_on_gpu)
      break;
  }
  if (backend->type->check)
    TRY(backend->type->check(backend));
  TRY(health_check(&queue->group->health));
  while (gpu_call_of(queue->pending.first) != call)
    end_first(queue, C10D_OK);
  return C10D_OK;
}

static void fail_group(struct gpu_queue *queue, c10d_status status) {
  static const struct gpu_call unknown = {.function = "work on the GPU"};
  const struct gpu_call *first = gpu_call_of(queue->pending.first);
  struct supervision supervision;
  /* A mismatch that is found here is of a send, and has its whole message. */
  gpu_supervise(queue->group, first && status != C10D_E_MISMATCH ? first : &unknown, &supervision);
  end_supervision(&supervision, status);
}

static void end_failed_calls(struct gpu_queue *queue) {
  if (!queue->stopped)
    queue->stopped = clock_now();
  bool has_stopped = queue->backend->type->stop(queue->backend);
  for (struct gpu_call *call; (call = gpu_call_of(queue->pending.first));) {
    poll_gpu(call);
    if (!confirmation_has_ended(&call->confirmation) ||
        ((call->is_on_gpu || !has_stopped) && clock_now() < queue->stopped + STOPPING_GRACE))
      return;
    end_first(queue, health_check(&queue->group->health));
  }
}

void gpu_queue_advance(struct gpu_queue *queue) {
  const struct health *health = &queue->group->health;
  c10d_status status = gpu_enter(queue->backend->gpu);
  bool entered = status == C10D_OK;
  CUstreamCaptureMode mode = capture_mode_relax();
  if (entered && !health_has_failed(health))
    status = end_finished_calls(queue);
  if (status != C10D_OK)
    fail_group(queue, status);
  if (health_has_failed(health))
    end_failed_calls(queue);
  capture_mode_restore(mode);
  if (entered)
    gpu_leave();
}

bool gpu_drain(c10d_group *group, int64_t deadline) {
  struct gpu_queue *queue = group->gpu_queue;
  struct patience patience = {.timeout_ms = INT64_MAX}; /* the watchdog keeps each call's */
  struct backoff backoff = {0};
  for (uint64_t last = UINT64_MAX;; patience_poll(&patience, &backoff)) {
    pthread_mutex_lock(&queue->lock);
    last = queue->made < last ? queue->made : last;
    gpu_queue_advance(queue);
    pthread_mutex_unlock(&queue->lock);
    if (queue->ended >= last || clock_now() >= deadline)
      return queue->ended >= last;
  }
}

bool gpu_is_idle(c10d_group *group) {
  struct gpu_queue *queue = group->gpu_queue;
  pthread_mutex_lock(&queue->lock);
  bool idle = !queue->pending.first;
  pthread_mutex_unlock(&queue->lock);
  return idle;
}

c10d_status gpu_work_wait_stream(c10d_work *work, void *stream) {
  /* A default stream is that of the caller's current GPU, or else of the call's. */
  CUcontext current = NULL;
  TRY(CUDA(cuCtxGetCurrent, &current));
  if (!current)
    TRY(gpu_enter(work->device.index));
  pthread_mutex_lock(&works_lock);
  c10d_status status = work->gpu_end ? CUDA(cuStreamWaitEvent, stream, work->gpu_end, 0)
                                     : error_restore(&work->outcome);
  pthread_mutex_unlock(&works_lock);
  if (!current)
    gpu_leave();
  return status;
}

/* ---- Making calls. ---- */

c10d_status gpu_queue_enter(struct gpu_queue *queue) {
  pthread_mutex_lock(&queue->turn);
  c10d_status status = health_check(&queue->group->health);
  if (status == C10D_OK)
    status = gpu_enter(queue->backend->gpu);
  if (status == C10D_OK)
    return C10D_OK;
  pthread_mutex_unlock(&queue->turn);
  return health_fail(&queue->group->health, status);
}

void gpu_queue_leave(struct gpu_queue *queue) {
  gpu_leave();
  pthread_mutex_unlock(&queue->turn);
}

static c10d_status acquire_call(struct gpu_queue *queue, struct gpu_call **out) {
  pthread_mutex_lock(&queue->lock);
  if (!queue->spare.first) /* calls may come faster than the watchdog looks */
    gpu_queue_advance(queue);
  *out = gpu_call_of(list_take(&queue->spare));
  pthread_mutex_unlock(&queue->lock);
  if (*out)
    return C10D_OK;
  *out = calloc(1, sizeof **out);
  if (!*out)
    return FAIL_MEMORY("a CUDA call");
  c10d_status status = CUDA(cuEventCreate, &(*out)->end, CU_EVENT_DISABLE_TIMING);
  if (status != C10D_OK)
    free(*out);
  return status;
}

static c10d_status check_capture(const struct gpu_backend *backend, const c10d_call *options) {
  if (!backend->type->can_be_captured)
    return FAIL(C10D_E_UNSUPPORTED, "the stream is being captured in a CUDA graph, which needs "
                                    "NCCL, but the group stages CUDA tensors through the host");
  if (call_options_work(options))
    return FAIL(C10D_E_UNSUPPORTED, "a call that is captured in a CUDA graph has no `work`; order "
                                    "other streams after it with an event");
  return C10D_OK;
}

c10d_status gpu_queue_prepare(struct gpu_queue *queue, const c10d_call *options,
                              const char *function, struct gpu_call **out) {
  struct stretch stretch;
  c10d_work *work = NULL;
  TRY(timeline_place(&queue->backend->timeline, options ? options->stream : NULL, &stretch));
  if (stretch.capture)
    TRY(check_capture(queue->backend, options));
  if (call_options_work(options))
    TRY(work_create(&work));
  struct gpu_call *call;
  c10d_status status = acquire_call(queue, &call);
  if (status != C10D_OK) {
    work_discard(work);
    return status;
  }
  *call = (struct gpu_call){.function = function,
                            .timeout_ms =
                                group_timeout(queue->group, options ? options->timeout_ms : 0),
                            .stretch = stretch,
                            .end = call->end,
                            .work = work,
                            .work_for_caller = call_options_work(options)};
  *out = call;
  return C10D_OK;
}

static c10d_status put_on_timeline(struct gpu_backend *backend, struct gpu_call *pending,
                                   const struct call *call, gpu_enqueuer *enqueue,
                                   const void *context) {
  TRY(timeline_begin(&backend->timeline, &pending->stretch));
  c10d_status status = enqueue(&backend->base, call, context);
  /* Even after a failure, as part of the call may be on the stream. */
  c10d_status ending = timeline_end(&backend->timeline, &pending->stretch, pending->end);
  pending->is_on_gpu = ending == C10D_OK && !pending->stretch.capture;
  return status != C10D_OK ? status : ending;
}

static void hand_out_work(struct gpu_queue *queue, const struct gpu_call *pending) {
  pending->work->device = C10D_CUDA((uint16_t)queue->backend->gpu);
  pending->work->gpu_end = pending->end;
  *pending->work_for_caller = pending->work;
  if (queue->works++ == 0)
    ring_bell(queue);
}

c10d_status gpu_queue_launch(struct gpu_queue *queue, struct gpu_call *pending, struct call *call,
                             gpu_enqueuer *enqueue, const void *context) {
  struct supervision supervision;
  gpu_supervise(queue->group, pending, &supervision);
  call->stream = pending->stretch.stream;
  call->patience = &supervision.patience;
  nvtx_push(pending->function);
  c10d_status status = health_check(&queue->group->health);
  if (status == C10D_OK)
    status = put_on_timeline(queue->backend, pending, call, enqueue, context);
  nvtx_pop();
  call->patience = NULL;
  status = end_supervision(&supervision, status);
  if (status != C10D_OK) {
    work_discard(pending->work);
    pending->work = NULL;
  } else if (pending->work) {
    hand_out_work(queue, pending);
  }
  pthread_mutex_lock(&queue->lock); /* one that failed has a confirmation to wait for too */
  pending->serial = ++queue->made;
  list_append(&queue->pending, &pending->node);
  pthread_mutex_unlock(&queue->lock);
  if (status == C10D_OK)
    return C10D_OK;
  gpu_drain(queue->group, NEVER); /* the caller may free its tensors as soon as it has the error */
  return health_check(&queue->group->health);
}

/* ---- Beginning and end. ---- */

c10d_status gpu_queue_open(c10d_group *group, struct gpu_backend *backend, struct gpu_queue **out) {
  struct gpu_queue *queue = malloc(sizeof *queue);
  if (!queue)
    return FAIL_MEMORY("the queue of CUDA calls");
  *queue = (struct gpu_queue){.group = group,
                              .turn = PTHREAD_MUTEX_INITIALIZER,
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .backend = backend};
  c10d_status status = thread_start(&queue->watchdog, "c10d-watchdog", gpu_watchdog_run, queue);
  if (status == C10D_OK)
    *out = queue;
  else
    free(queue);
  return status;
}

void gpu_queue_close(struct gpu_queue *queue) {
  queue->closing = true;
  ring_bell(queue);
  pthread_join(queue->watchdog, NULL);
  for (struct gpu_call *call; (call = gpu_call_of(list_take(&queue->spare)));) {
    driver.cuEventDestroy(call->end);
    free(call);
  }
  free(queue);
}
