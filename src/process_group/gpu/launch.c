#include "process_group/gpu/launch.h"

#include "device/nvtx.h"

/* This thread's open batch. A launch may block until the other ranks have made theirs, and those
 * may be this thread's too. So each GPU's share of a batch is launched by a thread of its own. */
static _Thread_local struct {
  int depth;
  struct gpu_queue *shares;
  struct saved_error failure; /* the first, which a wait may meet before the batch's end */
} batch;

/* ---- Preparing. ---- */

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
  if (batch.depth > 0 && stream == CU_STREAM_PER_THREAD)
    return FAIL(C10D_E_UNSUPPORTED,
                "a batch is launched by other threads, which cannot name this one's "
                "per-thread stream; create a stream for each GPU");
  TRY(timeline_place(&queue->backend->timeline, stream, &stretch));
  if (stretch.capture)
    TRY(check_capture(queue->backend, options));
  TRY(gpu_queue_take_spare(queue, out));
  (*out)->stretch = stretch;
  (*out)->has_work = false;
  c10d_status status = call_options_work(options) ? work_renew(&(*out)->work) : C10D_OK;
  if (status != C10D_OK)
    gpu_queue_put_back(queue, *out);
  return status;
}

/* ---- Launching. ---- */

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

/* A failure fails the group. The caller then sets the call's state to *state, and so lets it end.
 */
static c10d_status launch(const struct gpu_call *call, enum launch_state *state) {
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

static void hand_out_work(struct gpu_queue *queue, struct gpu_call *call, c10d_work **out) {
  if (!out)
    return;
  work_share(call->work);
  call->work->device = C10D_CUDA((uint16_t)queue->backend->context.gpu);
  call->work->gpu_call = call;
  call->has_work = true;
  *out = call->work;
}

/* The caller may free its tensors as soon as it has the error. */
static c10d_status await_failed_calls(struct gpu_queue *queue) {
  gpu_queue_drain(queue, NEVER);
  return health_check(&queue->group->health);
}

static void add_to_batch(struct gpu_queue *queue, struct gpu_call *call) {
  struct gpu_queue **holder = &batch.shares;
  while (*holder && (*holder)->backend->context.gpu != queue->backend->context.gpu)
    holder = &(*holder)->batch.next;
  if (!*holder) {
    *holder = queue;
    gpu_has_batch[queue->backend->context.gpu] = true;
    queue->batch.next = NULL;
    queue->batch.last = NULL;
  }
  struct batch_share *share = &(*holder)->batch;
  call->next_in_batch = NULL;
  *(share->last ? &share->last->next_in_batch : &share->first) = call;
  share->last = call;
  pthread_mutex_lock(&queue->turn); /* so that no other thread's call is launched before it */
}

c10d_status gpu_call_make(struct gpu_queue *queue, struct gpu_call *call,
                          const c10d_call *options) {
  enum launch_state state;
  gpu_queue_publish(queue, call);
  if (batch.depth > 0) {
    hand_out_work(queue, call, call_options_work(options));
    add_to_batch(queue, call);
    return C10D_OK;
  }
  c10d_status status = launch(call, &state);
  if (status == C10D_OK)
    hand_out_work(queue, call, call_options_work(options));
  atomic_store_explicit(&call->state, state, memory_order_release);
  return status == C10D_OK ? C10D_OK : await_failed_calls(queue);
}

/* ---- Batches. ---- */

static c10d_status check_capture_unchanged(const struct gpu_call *call) {
  uint64_t capture;
  TRY(stream_capture_id(call->stretch.callers, &capture));
  if (capture == call->stretch.capture)
    return C10D_OK;
  return FAIL(C10D_E_ARGUMENT,
              "%s: a graph's capture began or ended within its batch; put the whole batch inside "
              "the capture",
              call->request.function);
}

static void launch_share(struct task *task) {
  const struct batch_share *share = CONTAINER_OF(task, struct batch_share, task);
  for (struct gpu_call *call = share->first; call; call = call->next_in_batch) {
    c10d_group *group = call->request.group;
    enum launch_state state = OFF_GPU;
    c10d_status entering = gpu_reenter(&group->gpu_queue->backend->context);
    c10d_status status = entering == C10D_OK ? check_capture_unchanged(call) : entering;
    if (status == C10D_OK)
      launch(call, &state);
    else
      health_fail(&group->health, status);
    if (entering == C10D_OK)
      gpu_leave();
    call->state = state;
  }
}

/* Without a thread the calls fail, and can then be seen off on this one. */
static void start_share(struct batch_share *share) {
  c10d_status status = worker_start(&share->launcher);
  share->task.run = launch_share;
  if (status == C10D_OK) {
    worker_add(&share->launcher, &share->task);
    return;
  }
  for (const struct gpu_call *call = share->first; call; call = call->next_in_batch)
    health_fail(&call->request.group->health, status);
  launch_share(&share->task);
}

/* Gives up the turns, with the last of which another thread may reuse the share and its calls. */
static void release_share(const struct batch_share *share) {
  for (const struct gpu_call *call = share->first, *next; call; call = next) {
    struct gpu_queue *queue = call->request.group->gpu_queue;
    next = call->next_in_batch;
    c10d_status status =
        health_has_failed(&queue->group->health) ? await_failed_calls(queue) : C10D_OK;
    if (batch.failure.status == C10D_OK)
      error_save(&batch.failure, status);
    pthread_mutex_unlock(&queue->turn);
  }
}

void gpu_batch_flush(void) {
  struct gpu_queue *shares = batch.shares;
  if (!shares)
    return;
  batch.shares = NULL;
  memset(gpu_has_batch, false, sizeof gpu_has_batch);
  for (struct gpu_queue *queue = shares->batch.next; queue; queue = queue->batch.next)
    start_share(&queue->batch);
  launch_share(&shares->batch.task);
  for (struct gpu_queue *queue = shares->batch.next; queue; queue = queue->batch.next) {
    worker_drain(&queue->batch.launcher, NEVER); /* each call has its deadline */
    /* This thread may go on to wait for one rank, which needs all ranks' checks. */
    gpu_queue_ring_bell(queue);
  }
  for (struct gpu_queue *queue = shares, *next; queue; queue = next) {
    next = queue->batch.next;
    release_share(&queue->batch);
  }
}

c10d_status c10d_batch_begin(void) {
  if (batch.depth++ == 0)
    batch.failure.status = C10D_OK;
  return C10D_OK;
}

c10d_status c10d_batch_end(void) {
  if (batch.depth == 0)
    return FAIL(C10D_E_ARGUMENT, "%s: this thread has not called c10d_batch_begin", __func__);
  if (--batch.depth > 0)
    return C10D_OK;
  gpu_batch_flush();
  return error_restore(&batch.failure);
}
