/* The request_ half of submit.h: running a request, now or in its turn. */
#include "process_group/submit.h"

#include <stdlib.h>

c10d_status space_reserve(struct space *space, size_t bytes) {
  if (space->memory && bytes <= space->bytes)
    return C10D_OK;
  free(space->memory);
  *space = (struct space){malloc(bytes + 1), bytes};
  return space->memory ? C10D_OK : FAIL_MEMORY("the call's lists");
}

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
  if (executor_is_busy(group->worker)) {
    executor_drain(group->worker, NEVER); /* each call has a deadline of its own */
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
    status = request_run_in_turn(&queued->request, queued->work.executor->is_thread_driving);
  free(queued->request.arguments);
  work_complete(&queued->work, status);
}

c10d_status request_enqueue(struct request *request, c10d_work **out) {
  c10d_group *group = request->group;
  static const struct work_type type = {0};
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
  c10d_work *work = work_hold(&queued->work);
  executor_add(group->worker, &queued->task);
  work_hand_out(work, true, out);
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
  if (!executor_is_busy(refused->group->worker) || request_enqueue(&request, &work) != C10D_OK)
    request_run_now(&request);
  c10d_work_release(work);
  error_restore(&error);
  return verdict;
}
