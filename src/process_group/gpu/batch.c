#include "process_group/gpu/launch.h"

/* This thread's open batch. A launch may block until the other ranks have made theirs, and those
 * may be this thread's too. So each GPU's share of a batch is launched by a thread of its own. */
static _Thread_local struct {
  int depth;
  struct gpu_queue *shares;
  struct saved_error failure; /* the first, which a wait may meet before the batch's end */
} batch;

bool gpu_batch_is_open(void) {
  return batch.depth > 0;
}

void gpu_batch_add(struct gpu_queue *queue, struct gpu_call *call) {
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
      gpu_call_launch(call, &state);
    else
      health_fail(&group->health, status);
    if (entering == C10D_OK)
      gpu_leave();
    call->state = state;
  }
}

/* Without a thread the calls fail, and can then be seen off on this one. */
static void start_share(struct batch_share *share) {
  c10d_status status = executor_start_thread(share->launcher);
  share->task.run = launch_share;
  if (status == C10D_OK) {
    executor_add(share->launcher, &share->task);
    executor_hurry(share->launcher);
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
        health_has_failed(&queue->group->health) ? gpu_await_failed_calls(queue) : C10D_OK;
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
    executor_drain(queue->batch.launcher, NEVER); /* each call has its deadline */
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
