/* The public calls on a group as a whole: questions, bind, sync, abort and destroy. */
#include "process_group/gpu/gpu.h"

c10d_status c10d_group_error(const c10d_group *group) {
  return group_admit(group, __func__);
}

int c10d_group_rank(const c10d_group *group) {
  return group ? group->mesh.rank : -1;
}

int c10d_group_size(const c10d_group *group) {
  return group ? group->mesh.size : -1;
}

int c10d_group_local_rank(const c10d_group *group) {
  return group ? group->mesh.local_rank : -1;
}

int c10d_group_local_size(const c10d_group *group) {
  return group ? group->mesh.local_size : -1;
}

int c10d_group_parent_rank(const c10d_group *group, int rank) {
  if (!group || rank < 0 || rank >= group->mesh.size)
    return -1;
  return group->parent_ranks ? group->parent_ranks[rank] : rank;
}

int c10d_group_job_rank(const c10d_group *group, int rank) {
  return group && rank >= 0 && rank < group->mesh.size ? group->mesh.cards[rank].job_rank : -1;
}

int c10d_group_job_local_rank(const c10d_group *group) {
  return group ? group->mesh.own.job_local_rank : -1;
}

const char *c10d_group_backend(const c10d_group *group, c10d_device device) {
  if (!group || !device_valid(device))
    return NULL;
  const struct backend *backend = group->backends[device.type];
  if (!backend || (device.type == C10D_DEVICE_CUDA && device.index != group->gpu))
    return NULL;
  return backend->type->name;
}

static c10d_status check_binding(const c10d_group *group, c10d_device device,
                                 const c10d_bind_options *options, struct gpu_settings *settings) {
  TRY(group_check_gpu(group, device));
  TRY(gpu_settings_from(options, settings));
  if (options && group->gpu_queue && memcmp(settings, &group->gpu_settings, sizeof *settings) != 0)
    return FAIL(C10D_E_ARGUMENT,
                "the group is already bound, with other options; bind it before its first CUDA "
                "call, and split a group before binding it");
  return C10D_OK;
}

static c10d_status bind_group(c10d_group *group, c10d_device device,
                              const c10d_bind_options *options, const char *function) {
  struct request request;
  struct gpu_settings settings;
  TRY(request_start(&request, group, NULL, function));
  c10d_status verdict = check_binding(group, device, options, &settings);
  return verdict == C10D_OK ? gpu_bind(group, device, &settings, 0, function)
                            : request_refuse(&request, verdict);
}

c10d_status c10d_group_bind(c10d_group *group, c10d_device device) {
  return bind_group(group, device, NULL, __func__);
}

c10d_status c10d_group_bind_with(c10d_group *group, c10d_device device,
                                 const c10d_bind_options *options) {
  return bind_group(group, device, options, __func__);
}

static bool drain_gpu(c10d_group *group, int64_t deadline) {
  return !group->gpu_queue || gpu_drain(group, deadline);
}

c10d_status c10d_group_sync(c10d_group *group) {
  if (!group_is_ours(group))
    return group_admit(group, __func__);
  drain_gpu(group, NEVER);
  executor_drain(group->worker, NEVER);
  executor_drain(group->messages.executor, NEVER);
  return health_check(&group->health);
}

void c10d_group_abort(c10d_group *group) {
  if (!group_is_ours(group))
    return;
  struct saved_error callers; /* which may be why it aborts, and is yet to be printed */
  error_save(&callers, C10D_E_ABORTED);
  health_fail(&group->health,
              FAIL(C10D_E_ABORTED, "this rank (rank %d) aborted the group", group->mesh.rank));
  error_restore(&callers);
}

/* Returns the error of anything that fails only now, as nobody may be left to hear of it. */
static c10d_status finish_pending_calls(c10d_group *group) {
  int64_t deadline = deadline_in(group_closing_time(group));
  bool had_failed = health_has_failed(&group->health);
  bool was_idle = !executor_is_busy(group->worker) && !executor_is_busy(group->messages.executor) &&
                  (!group->gpu_queue || gpu_is_idle(group));
  bool gpu_drained = drain_gpu(group, deadline); /* first, as its calls need messages */
  messages_wind_down(&group->messages);
  if (!gpu_drained || !executor_drain(group->worker, deadline) ||
      !executor_drain(group->messages.executor, deadline))
    health_fail(&group->health,
                FAIL(C10D_E_ABORTED,
                     "rank %d destroyed the group with calls that did not end in time",
                     group->mesh.rank));
  executor_drain(group->worker, NEVER);
  executor_drain(group->messages.executor, NEVER);
  return had_failed || was_idle ? C10D_OK : health_check(&group->health);
}

c10d_status c10d_group_destroy(c10d_group *group) {
  /* In a forked child the group's descriptors and mappings are gone, and its locks may be held. */
  if (!group_is_ours(group))
    return C10D_OK;
  struct saved_error last; /* the caller's message, unless there is a new failure */
  error_save(&last, C10D_E_ABORTED);
  c10d_status status = finish_pending_calls(group);
  if (status != C10D_OK)
    error_save(&last, status);
  group_close(group);
  error_restore(&last);
  return status;
}
