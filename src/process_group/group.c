/* The public calls on a group as a whole. */
#include "process_group/group.h"

c10d_status group_explain_unusable(const c10d_group *group, const char *function) {
  if (!group)
    return FAIL(C10D_E_ARGUMENT, "%s: the group is NULL", function);
  if (!group_is_ours(group))
    return FAIL(C10D_E_ARGUMENT, "%s: a forked child cannot use its parent's group", function);
  return health_check(&group->health);
}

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

const char *c10d_group_backend(const c10d_group *group, c10d_device device) {
  if (!group || !device_valid(device))
    return NULL;
  const struct backend *backend = group->backends[device.type];
  if (!backend || (device.type == C10D_DEVICE_CUDA && device.index != group->gpu))
    return NULL;
  return backend->type->name;
}

static c10d_status sync_device(c10d_group *group) {
  struct backend *backend = group->backends[C10D_DEVICE_CUDA];
  if (!backend || !backend->type->sync)
    return C10D_OK;
  struct supervision supervision;
  group_supervise(group, &supervision, 0);
  supervision.activity = "waiting for the GPU";
  if (group->last_gpu_call.sequence != 0)
    supervision.signature = &group->last_gpu_call;
  return supervision_end(&supervision, backend->type->sync(backend, &supervision.patience));
}

c10d_status c10d_group_sync(c10d_group *group) {
  if (!group_is_ours(group))
    return group_admit(group, __func__);
  TRY(sync_device(group)); /* for a failed group too: it stops kernels that wait for a peer */
  return health_check(&group->health);
}

void c10d_group_abort(c10d_group *group) {
  if (group_is_ours(group))
    health_fail(&group->health,
                FAIL(C10D_E_ABORTED, "this rank (rank %d) aborted the group", group->mesh.rank));
}

c10d_status c10d_group_destroy(c10d_group *group) {
  /* In a forked child the group's descriptors and mappings are gone, and its locks may be held. */
  if (!group_is_ours(group))
    return C10D_OK;
  struct saved_error error;
  error_save(&error, health_has_failed(&group->health) ? C10D_OK : sync_device(group));
  group_free(group);
  return error_restore(&error);
}
