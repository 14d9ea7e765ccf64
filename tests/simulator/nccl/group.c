/* Groups. Each thread has its own, and nothing in one is enqueued before its outermost end. */
#include "operation.h"

#include <stdlib.h>

static _Thread_local struct group {
  int depth;
  ncclResult_t error; /* of the first bad call, which discards the rest */
  ncclComm_t communicator, aborted;
  struct operation *calls;
  size_t count;
} group;

void refuse_inside_group(const char *function) {
  if (group.depth > 0)
    simulator_violation("%s inside a group; was ncclGroupEnd left out?", function);
}

bool reclaim_at_end_of_group(ncclComm_t communicator) {
  if (group.aborted)
    simulator_violation("a group with two aborts is not simulated");
  group.aborted = group.depth > 0 ? communicator : NULL;
  return group.depth > 0;
}

/* A group's calls run at once, so none may write what another uses. */
static void check_independent(const struct operation *earlier, const struct operation *later) {
  const struct buffer *pairs[][2] = {{&earlier->output, &later->output},
                                     {&earlier->output, &later->input},
                                     {&earlier->input, &later->output}};
  int rank = later->communicator->rank;
  bool with_self =
      !earlier->kernel && !later->kernel && earlier->peer == rank && later->peer == rank;
  for (int i = 0; i < 3; i++) {
    const struct buffer *first = pairs[i][0], *second = pairs[i][1];
    bool copies_nothing = with_self && i > 0 && first->address == second->address;
    if (!copies_nothing &&
        simulator_overlap(first->address, first->bytes, second->address, second->bytes))
      simulator_violation("%s and %s overlap in one group", earlier->name, later->name);
  }
}

static ncclResult_t resolve_stream(struct operation *call) {
  ncclComm_t communicator = call->communicator;
  bool during_call = communicator->blocking || (call->kernel && communicator->size == 1);
  if (call->stream == CU_STREAM_PER_THREAD && !during_call)
    simulator_violation("%s: a nonblocking communicator launches from its own thread, where the "
                        "per-thread stream is another stream",
                        call->name);
  if (simulator_find_stream(call->stream, communicator->device, &call->stream) != CUDA_SUCCESS)
    return warn(ncclUnhandledCudaError, "%s: the stream belongs to another GPU", call->name);
  if (group.count > 0 &&
      simulator_capture_id(call->stream) != simulator_capture_id(group.calls[0].stream))
    return warn(ncclInvalidUsage, "a group's streams must be in one capture, or all outside any");
  return ncclSuccess;
}

static ncclResult_t add_to_group(struct operation *call) {
  if (call->communicator->finalized)
    simulator_violation("%s after ncclCommFinalize", call->name);
  if (call->kernel && call->count == 0)
    return ncclSuccess;
  RETURN_IF_NCCL_FAILED(resolve_stream(call));
  if (call->kernel && call->communicator->size == 1) { /* launched at once, even in a group */
    struct operation *alone = simulator_allocate(sizeof *alone);
    *alone = *call;
    alone->kernel = run_alone;
    return launch_operations(alone, 1);
  }
  for (size_t i = 0; i < group.count; i++)
    check_independent(&group.calls[i], call);
  group.calls = simulator_grow(group.calls, group.count, sizeof *call);
  group.calls[group.count++] = *call;
  return ncclSuccess;
}

static void begin_group(void) {
  if (group.depth++ == 0)
    simulator_count(SIMULATOR_GROUP, +1);
}

static ncclResult_t end_group(void) {
  if (--group.depth > 0)
    return ncclSuccess;
  struct group ended = group;
  group = (struct group){0};
  simulator_count(SIMULATOR_GROUP, -1);
  if (ended.aborted) {
    communicator_claim(ended.aborted, "the end of ncclCommAbort's group");
    communicator_reclaim(ended.aborted);
  }
  if (!ended.communicator)
    return ended.error;
  communicator_claim(ended.communicator, "ncclGroupEnd");
  ended.communicator->in_group = false;
  ncclResult_t result = ended.error;
  if (result == ncclSuccess && ended.count > 0)
    result = launch_operations(ended.calls, ended.count);
  else
    free(ended.calls);
  return communicator_leave_sticky(ended.communicator, result);
}

static ncclResult_t check_and_add(struct operation *call,
                                  ncclResult_t (*check)(struct operation *)) {
  ncclComm_t communicator = call->communicator;
  if (!communicator)
    return warn(ncclInvalidArgument, "%s: the communicator is NULL", call->name);
  if (group.communicator && group.communicator != communicator)
    simulator_violation("%s: a group of several communicators is not simulated", call->name);
  ncclResult_t result = communicator_enter(communicator, call->name);
  if (communicator->in_group && !group.communicator)
    simulator_violation("%s: another thread has the communicator in a group", call->name);
  group.communicator = communicator;
  communicator->in_group = true;
  if (result == ncclSuccess)
    result = check(call);
  if (result == ncclSuccess)
    result = add_to_group(call);
  return communicator_leave_sticky(communicator, result);
}

ncclResult_t operation_submit(struct operation *call, ncclResult_t (*check)(struct operation *)) {
  begin_group();
  ncclResult_t result = check_and_add(call, check);
  if (group.error == ncclSuccess)
    group.error = result;
  ncclResult_t ended = end_group();
  return result == ncclSuccess ? ended : result;
}

ncclResult_t ncclGroupStart(void) {
  (void)simulator_inject(__func__);
  begin_group();
  return ncclSuccess;
}

ncclResult_t ncclGroupEnd(void) {
  if (group.depth == 0)
    return warn(ncclInvalidUsage, "%s: not in a group call.", __func__);
  if (simulator_inject(__func__) && group.error == ncclSuccess)
    group.error = warn(ncclSystemError, "injected failure of %s", __func__);
  return end_group();
}
