/* Running a request. */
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
