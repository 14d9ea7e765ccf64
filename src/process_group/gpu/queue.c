#include "process_group/gpu/queue.h"

#include "base/fork.h"

#include <stdlib.h>

/* NCCL often sees only the effect of a death or a mismatch. The cause gets this long to arrive. */
#define CAUSE_GRACE (200 * MILLISECOND)

/* How long a failed call's kernels have to let go of its tensors. They may be behind other work. */
#define STOPPING_GRACE (300 * MILLISECOND)

/* About as many launches as CUDA queues before it makes the caller wait. */
enum { SPARE_CALLS = 1024 };

pthread_mutex_t gpu_works_lock = PTHREAD_MUTEX_INITIALIZER;
UNLOCKED_IN_CHILD(gpu_works_lock)

void gpu_queue_ring_bell(struct gpu_queue *queue) {
  queue->bell++;
  futex_wake_all(&queue->bell);
}

void gpu_supervise(const struct request *request, struct supervision *supervision) {
  group_supervise(request->group, supervision, request->timeout_ms);
  supervision->activity = request->function;
  if (request->call.signature.sequence != 0)
    supervision->signature = &request->call.signature;
}

c10d_status gpu_supervision_end(struct supervision *supervision, c10d_status status) {
  int64_t deadline = status == C10D_E_DEVICE ? clock_now() + CAUSE_GRACE : 0;
  while (deadline && !health_has_failed(supervision->health) && clock_now() < deadline)
    clock_nap(MILLISECOND);
  return supervision_end(supervision, status);
}

/* ---- Spare calls. ---- */

void gpu_queue_put_back(struct gpu_queue *queue, struct gpu_call *call) {
  call->next_spare = atomic_load_explicit(&queue->spare, memory_order_relaxed);
  while (!atomic_compare_exchange_weak(&queue->spare, &call->next_spare, call))
    continue;
}

static struct gpu_call *pop_spare(struct gpu_queue *queue) {
  struct gpu_call *call = queue->spare;
  while (call && !atomic_compare_exchange_weak(&queue->spare, &call, call->next_spare))
    continue;
  return call;
}

struct call_block {
  struct call_block *next;
  struct gpu_call calls[];
};

/* The watchdog and a caller may both be here. */
static c10d_status add_spares(struct gpu_queue *queue, size_t count) {
  struct call_block *block = calloc(1, sizeof *block + count * sizeof *block->calls);
  if (!block)
    return FAIL_MEMORY("CUDA calls");
  block->next = atomic_exchange(&queue->blocks, block);
  for (struct gpu_call *call = block->calls; call < block->calls + count; call++) {
    TRY(CUDA(cuEventCreate, &call->end, CU_EVENT_DISABLE_TIMING));
    queue->capacity++;
    gpu_queue_put_back(queue, call);
  }
  return C10D_OK;
}

c10d_status gpu_queue_take_spare(struct gpu_queue *queue, struct gpu_call **out) {
  if (!queue->spare) { /* a burst has outrun the watchdog's nap */
    gpu_queue_ring_bell(queue);
    TRY(add_spares(queue, SPARE_CALLS / 16));
  }
  *out = pop_spare(queue);
  return C10D_OK;
}

void gpu_queue_restock(struct gpu_queue *queue) {
  uint64_t ended = queue->ended, pending = queue->made - ended;
  if (pending + SPARE_CALLS / 2 <= queue->capacity ||
      gpu_reenter(&queue->backend->context) != C10D_OK)
    return;
  add_spares(queue, SPARE_CALLS / 2); /* if this fails, so will the caller's own attempt */
  gpu_leave();
}

/* ---- Making calls. ---- */

c10d_status gpu_queue_enter(struct gpu_queue *queue) {
  pthread_mutex_lock(&queue->turn);
  c10d_status status = health_check(&queue->group->health);
  if (status == C10D_OK)
    status = gpu_reenter(&queue->backend->context);
  if (status == C10D_OK)
    return C10D_OK;
  pthread_mutex_unlock(&queue->turn);
  return health_fail(&queue->group->health, status);
}

void gpu_queue_leave(struct gpu_queue *queue) {
  gpu_leave();
  pthread_mutex_unlock(&queue->turn);
}

/* Before the launch, which may block: the call's check and deadline must not wait for that. */
void gpu_queue_publish(struct gpu_queue *queue, struct gpu_call *call) {
  call->serial = queue->newest->serial + 1;
  call->is_matched = false;
  atomic_store_explicit(&call->next, NULL, memory_order_relaxed);
  atomic_store_explicit(&call->state, LAUNCHING, memory_order_relaxed);
  atomic_store_explicit(&call->is_being_checked, gpu_call_is_collective(call),
                        memory_order_relaxed);
  atomic_store_explicit(&queue->made, call->serial, memory_order_release);
  atomic_store_explicit(&queue->newest->next, call, memory_order_release);
  queue->newest = call;
  if (gpu_call_is_collective(call))
    signature_check_defer(call);
}

/* ---- Ending calls. ---- */

static void start_checks(struct gpu_queue *queue) {
  struct health *health = &queue->group->health;
  if (queue->group->worker->deferred)
    executor_hurry(queue->group->worker);
  for (struct gpu_call *call; (call = queue->last_seen->next); queue->last_seen = call) {
    c10d_status status = gpu_call_is_collective(call) ? C10D_OK : signature_check_send_notes(call);
    if (status != C10D_OK)
      health_fail(health, status);
  }
}

static void end_next(struct gpu_queue *queue, c10d_status status) {
  struct gpu_call *before = queue->last_ended, *call = before->next;
  c10d_work_release(call->notes);
  call->notes = NULL;
  if (call->has_work) {
    pthread_mutex_lock(&gpu_works_lock);
    call->work->call = NULL;
    work_complete(&call->work->work, status);
    pthread_mutex_unlock(&gpu_works_lock);
  }
  queue->last_ended = call;
  queue->ended = call->serial;
  gpu_queue_put_back(queue, before);
}

/* Whether the GPU is all that the call still waits for. */
static bool is_left_to_gpu(const struct gpu_call *call) {
  return signature_check_has_ended(call) && call->state != LAUNCHING;
}

/* Moves *passed on over the confirmed calls that the GPU has passed. It passes them in order, so
 * one query serves for `stride` of them. */
static c10d_status skip_passed(const struct gpu_queue *queue, int stride,
                               struct gpu_call **passed) {
  while (*passed != queue->last_confirmed) {
    struct gpu_call *last = *passed;
    CUevent end = NULL;
    for (int i = 0; i < stride && last != queue->last_confirmed; i++) {
      last = last->next;
      end = last->state == ON_GPU ? last->end : end;
    }
    CUresult result = end ? driver.cuEventQuery(end) : CUDA_SUCCESS;
    if (result != CUDA_SUCCESS)
      return result == CUDA_ERROR_NOT_READY ? C10D_OK : driver_status("cuEventQuery", result);
    *passed = last;
  }
  return C10D_OK;
}

static c10d_status find_passed(const struct gpu_queue *queue, struct gpu_call **passed) {
  TRY(gpu_reenter(&queue->backend->context));
  CUstreamCaptureMode mode = capture_mode_relax();
  c10d_status status = skip_passed(queue, 32, passed);
  if (status == C10D_OK)
    status = skip_passed(queue, 1, passed);
  capture_mode_restore(mode);
  gpu_leave();
  return status;
}

static c10d_status end_finished_calls(struct gpu_queue *queue) {
  struct gpu_backend *backend = queue->backend;
  struct gpu_call *passed = queue->last_ended;
  while (queue->last_confirmed != queue->last_seen && is_left_to_gpu(queue->last_confirmed->next)) {
    TRY(signature_check_compare(queue->last_confirmed->next));
    queue->last_confirmed = queue->last_confirmed->next;
  }
  if (passed != queue->last_confirmed)
    TRY(find_passed(queue, &passed));
  if (backend->type->check)
    TRY(backend->type->check(backend));
  TRY(health_check(&queue->group->health));
  while (queue->last_ended != passed)
    end_next(queue, C10D_OK);
  return C10D_OK;
}

static void fail_group(struct gpu_queue *queue, c10d_status status) {
  const struct gpu_call *first = queue->last_ended->next;
  const struct request unknown = {.group = queue->group, .function = "work on the GPU"};
  struct supervision supervision;
  /* A mismatch that is found here is of a send, and has its whole message. */
  gpu_supervise(first && status != C10D_E_MISMATCH ? &first->request : &unknown, &supervision);
  gpu_supervision_end(&supervision, status);
}

static bool has_given_up_on_gpu(const struct gpu_queue *queue) {
  return queue->stopped && clock_now() >= queue->stopped + STOPPING_GRACE;
}

static void end_failed_calls(struct gpu_queue *queue) {
  if (!queue->stopped)
    queue->stopped = clock_now();
  bool has_stopped = queue->backend->type->stop(queue->backend);
  while (queue->last_confirmed != queue->last_seen && is_left_to_gpu(queue->last_confirmed->next))
    queue->last_confirmed = queue->last_confirmed->next;
  struct gpu_call *passed = queue->last_ended;
  if (passed == queue->last_confirmed)
    return;
  if (has_given_up_on_gpu(queue) || (has_stopped && find_passed(queue, &passed) != C10D_OK))
    passed = queue->last_confirmed;
  while (queue->last_ended != passed)
    end_next(queue, health_check(&queue->group->health));
}

void gpu_queue_advance(struct gpu_queue *queue) {
  const struct health *health = &queue->group->health;
  start_checks(queue);
  c10d_status status = health_has_failed(health) ? C10D_OK : end_finished_calls(queue);
  if (status != C10D_OK)
    fail_group(queue, status);
  if (health_has_failed(health))
    end_failed_calls(queue);
}

bool gpu_queue_drain(struct gpu_queue *queue, int64_t deadline) {
  const struct replays *replays = &queue->backend->replays;
  struct wait wait = {.timeout_ms = INT64_MAX}; /* the watchdog keeps each call's */
  struct backoff backoff = {0};
  uint64_t made = queue->made, begun = replays_read(replays).begun;
  for (;; wait_and_poll(&wait, &backoff)) {
    bool has_replayed = replays_read(replays).ended >= begun; /* first, as for a call's event */
    pthread_mutex_lock(&queue->lock);
    gpu_queue_advance(queue);
    bool drained = queue->ended >= made && (has_replayed || has_given_up_on_gpu(queue));
    pthread_mutex_unlock(&queue->lock);
    if (drained || clock_now() >= deadline)
      return drained;
  }
}

/* ---- Beginning and end. ---- */

c10d_status gpu_queue_open(c10d_group *group, struct gpu_backend *backend, struct gpu_queue **out) {
  struct gpu_queue *queue = malloc(sizeof *queue);
  if (!queue)
    return FAIL_MEMORY("the queue of CUDA calls");
  *queue = (struct gpu_queue){.group = group,
                              .backend = backend,
                              .turn = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP,
                              .lock = PTHREAD_MUTEX_INITIALIZER};
  c10d_status status = executor_create(&serial_executor, NULL, &queue->batch.launcher);
  if (status == C10D_OK)
    status = add_spares(queue, SPARE_CALLS + 1);
  if (status != C10D_OK) {
    gpu_queue_close(queue);
    return status;
  }
  queue->newest = queue->last_ended = queue->last_confirmed = queue->last_seen = pop_spare(queue);
  if (backend->needs_shared_order)
    timeline_share_order(&backend->timeline);
  *out = queue;
  return C10D_OK;
}

void gpu_queue_close(struct gpu_queue *queue) {
  bool has_events = !gpu_was_reset(&queue->backend->context);
  timeline_withdraw(&queue->backend->timeline);
  executor_stop(queue->batch.launcher);
  if (queue->last_ended)
    gpu_queue_put_back(queue, queue->last_ended);
  for (struct gpu_call *call; (call = pop_spare(queue));) {
    if (has_events)
      driver.cuEventDestroy(call->end);
    c10d_work_release((c10d_work *)call->work);
    free(call->space.memory);
  }
  for (struct call_block *block = queue->blocks, *next; block; block = next) {
    next = block->next;
    free(block);
  }
  free(queue);
}
