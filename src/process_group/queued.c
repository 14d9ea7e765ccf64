/* Requests that wait in the worker's queue, and what they borrow meanwhile. */
#include "process_group/submit.h"

#include <stdlib.h>

/* A thread that cannot stay may run a call of up to this size, which takes well under 1 ms. */
#define SHORT_BYTES (256 * KIB)

enum { INTERRUPT_INTERVAL_MS = 50 };

struct queued_request {
  c10d_work work; /* first, as freeing it frees the whole */
  struct task task;
  struct list_node node; /* among the group's `queued` */
  unsigned turn;
  struct request request;
};

/* The bytes of `in` and `out`: of a list's pair, or at index 0 of any other call that has no
 * procedure. */
static void find_tensors(const struct request *request, size_t index, c10d_tensor out[2]) {
  const struct call *call = &request->call;
  const struct mesh *mesh = &request->group->mesh;
  struct list_item item = {call->out, call->in, call->element_size, .dtype = C10D_UINT8};
  struct usage usage = {0};
  if (collective_has(call->signature.collective, ON_LIST)) {
    item = call->items[index];
    usage = list_parts(call->signature.collective, mesh->size);
  } else if (call->signature.collective != COLLECTIVE_BARRIER) {
    usage = call_usage(call, mesh->rank);
    usage.out <<= call->reduction.out_shift;
  }
  out[0] = (c10d_tensor){(void *)item.in, usage.in * item.count, item.dtype, C10D_CPU};
  out[1] = (c10d_tensor){item.out, usage.out * item.count, item.dtype, C10D_CPU};
}

static size_t pair_count(const struct request *request) {
  const struct signature *signature = &request->call.signature;
  return collective_has(signature->collective, ON_LIST) ? signature->count : 1;
}

bool request_call_overlaps(const struct request *request, const c10d_tensor *tensor) {
  c10d_tensor pair[2];
  for (size_t i = 0; i < pair_count(request); i++) {
    find_tensors(request, i, pair);
    if (tensors_overlap(&pair[0], tensor) || tensors_overlap(&pair[1], tensor))
      return true;
  }
  return false;
}

static bool overlaps(const struct request *request, const c10d_tensor *tensor) {
  return request->perform ? request->overlaps && request->overlaps(request, tensor)
                          : request_call_overlaps(request, tensor);
}

static bool is_short(const struct request *request) {
  size_t bytes = request->perform || request->call.signature.op_kind == C10D_OP_USER ? SIZE_MAX : 0;
  c10d_tensor pair[2];
  for (size_t i = 0; bytes <= SHORT_BYTES && i < pair_count(request); i++) {
    find_tensors(request, i, pair);
    bytes += max_size(tensor_bytes(&pair[0]), tensor_bytes(&pair[1]));
  }
  return bytes <= SHORT_BYTES;
}

static void run_queued(struct task *task) {
  struct queued_request *queued = CONTAINER_OF(task, struct queued_request, task);
  c10d_group *group = queued->request.group;
  c10d_status status = health_check(&group->health);
  if (status == C10D_OK)
    status = request_run_in_turn(&queued->request, group->worker->is_thread_driving);
  if (queued->request.release)
    queued->request.release(queued->request.arguments);
  pthread_mutex_lock(&group->queued_lock);
  list_remove(&group->queued, &queued->node);
  pthread_mutex_unlock(&group->queued_lock);
  free(queued->request.arguments);
  work_complete(&queued->work, status);
}

c10d_status request_enqueue(struct request *request, c10d_work **out) {
  static const struct work_type type = {0};
  c10d_group *group = request->group;
  TRY(executor_start_thread(group->worker));
  struct queued_request *queued = malloc(sizeof *queued);
  if (!queued)
    return FAIL_MEMORY("a queued call");
  if (request->arguments)
    group->space.memory = NULL; /* it goes with the call */
  request_take_number(group, request);
  queued->request = *request;
  queued->task.run = run_queued;
  work_init(&queued->work, &type, group->worker);
  queued->work.is_short = is_short(request);
  c10d_work *work = work_hold(&queued->work);
  pthread_mutex_lock(&group->queued_lock);
  list_append(&group->queued, &queued->node);
  queued->turn = executor_add(group->worker, &queued->task);
  pthread_mutex_unlock(&group->queued_lock);
  work_hand_out(work, true, out);
  return C10D_OK;
}

c10d_status group_await_turn(c10d_group *group, unsigned turn) {
  const struct settings *settings = &group->settings;
  while (!executor_await(group->worker, &(struct until){&group->worker->finished, turn,
                                                        deadline_in(INTERRUPT_INTERVAL_MS)}))
    if (settings->interrupt && !health_has_failed(&group->health) &&
        settings->interrupt(settings->interrupt_context))
      health_fail(&group->health, FAIL(C10D_E_ABORTED, ANY_MESSAGE ": it was interrupted"));
  return health_check(&group->health);
}

c10d_status group_await_overlapping(c10d_group *group, const c10d_tensor *tensor) {
  pthread_mutex_lock(&group->queued_lock);
  struct list_node *node = group->queued.last;
  while (node && !overlaps(&CONTAINER_OF(node, struct queued_request, node)->request, tensor))
    node = node->previous;
  unsigned turn = node ? CONTAINER_OF(node, struct queued_request, node)->turn : 0;
  pthread_mutex_unlock(&group->queued_lock);
  return node ? group_await_turn(group, turn) : C10D_OK;
}

/* ---- Refusals. ---- */

static c10d_status stand_for_refused_call(struct request *request) {
  (void)request;
  return C10D_OK;
}

/* A call that does nothing takes the refused one's place in the order, and in the record. */
c10d_status request_refuse(const struct request *refused, c10d_status verdict) {
  struct saved_error error;
  error_save(&error, error_within(refused->function, verdict));
  struct request request = {.call.signature.collective = COLLECTIVE_REFUSED,
                            .group = refused->group,
                            .perform = stand_for_refused_call};
  c10d_work *work = NULL;
  if (!executor_is_busy(refused->group->worker) || request_enqueue(&request, &work) != C10D_OK)
    request_run_now(&request);
  c10d_work_release(work);
  error_restore(&error);
  return verdict;
}
