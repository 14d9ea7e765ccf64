#include "process_group/submit.h"

#include "process_group/gpu/gpu.h"

#include <stdlib.h>

c10d_status request_space(struct request *request, size_t bytes) {
  TRY(space_reserve(&request->group->space, bytes));
  request->arguments = request->group->space.memory;
  return C10D_OK;
}

c10d_status request_settle(struct request *request, c10d_status status) {
  c10d_group *group = request->group;
  c10d_status settled =
      supervision_end(&group->supervision, request->spares_group ? C10D_OK : status);
  status = request->spares_group ? error_within(request->function, status) : settled;
  recorder_end(&group->health.recorder, request->call.signature.sequence, status);
  group_supervise(group, &group->supervision, 0);
  return status;
}

/* Between calls, the group's wait is that of a blocking call with no options. */
c10d_status request_run_in_turn(struct request *request, bool background) {
  c10d_group *group = request->group;
  struct wait *wait = &group->supervision.wait;
  wait->timeout_ms = group_timeout(group, request->timeout_ms);
  wait->background = background;
  c10d_status status = request_run(group, request);
  wait->timeout_ms = group_timeout(group, 0);
  wait->background = false;
  return status;
}

c10d_status request_run_now(struct request *request) {
  c10d_group *group = request->group;
  if (worker_is_busy(&group->worker)) {
    group_await_queue(group);
    TRY(health_check(&group->health));
  }
  request_take_number(group, request);
  return request_run_in_turn(request, false);
}

struct queued_request {
  c10d_work work; /* first, as freeing it frees the whole */
  struct task task;
  struct request request;
};

static void run_queued(struct task *task) {
  struct queued_request *queued = CONTAINER_OF(task, struct queued_request, task);
  c10d_status status = health_check(&queued->request.group->health);
  if (status == C10D_OK)
    status = request_run_in_turn(&queued->request, !task->borrowed);
  free(queued->request.arguments);
  work_complete(&queued->work, status);
}

/* Takes no number if it fails. */
static c10d_status enqueue(struct request *request, c10d_work **out) {
  c10d_group *group = request->group;
  TRY(worker_start(&group->worker));
  struct queued_request *queued = malloc(sizeof *queued);
  if (!queued)
    return FAIL_MEMORY("a queued call");
  if (request->arguments)
    group->space.memory = NULL; /* it goes with the call */
  request_take_number(group, request);
  queued->request = *request;
  queued->task.run = run_queued;
  work_init(&queued->work);
  queued->work.task = &queued->task;
  bool quietly = work_wait_is_expected();
  atomic_init(&queued->work.unannounced, quietly);
  (quietly ? worker_add_quietly : worker_add)(&group->worker, &queued->task);
  work_hand_out(&queued->work, out);
  return C10D_OK;
}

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
  if (!worker_is_busy(&refused->group->worker) || enqueue(&request, &work) != C10D_OK)
    request_run_now(&request);
  c10d_work_release(work);
  error_restore(&error);
  return verdict;
}

c10d_status submit_in_full(struct request *request, c10d_status verdict) {
  const c10d_call *options = request->options;
  if (options && verdict == C10D_OK)
    verdict = call_options_check(options);
  if (verdict != C10D_OK)
    return request_refuse(request, verdict);
  request->timeout_ms = options ? options->timeout_ms : 0;
  request->call.stream = options ? options->stream : NULL;
  request->call.signature.device_type = (uint8_t)request->device.type;
  if (request->device.type == C10D_DEVICE_CUDA)
    return gpu_submit(request);
  if (!call_options_work(options))
    return request_run_now(request);
  verdict = enqueue(request, options->work);
  return verdict == C10D_OK ? C10D_OK : request_refuse(request, verdict);
}

c10d_status refuse_before_request(c10d_group *group, const c10d_call *options, const char *function,
                                  c10d_status verdict) {
  struct request request;
  call_options_clear_work(options);
  if (!group)
    return error_within(function, verdict);
  TRY(request_start(&request, group, options, function));
  return request_refuse(&request, verdict);
}
