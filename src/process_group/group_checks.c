/* What calls ask of a group before they start. */
#include "process_group/group.h"

c10d_status group_explain_unusable(const c10d_group *group, const char *function) {
  if (!group)
    return FAIL(C10D_E_ARGUMENT, "%s: the group is NULL", function);
  if (!group_is_ours(group))
    return FAIL(C10D_E_ARGUMENT, "%s: a forked child cannot use its parent's group", function);
  return health_check(&group->health);
}

c10d_status group_check_gpu(const c10d_group *group, c10d_device device) {
  if (device.type != C10D_DEVICE_CUDA)
    return FAIL(C10D_E_ARGUMENT, "the device must be C10D_CUDA(index)");
  if (group->gpu_queue && device.index != group->gpu)
    return FAIL(C10D_E_ARGUMENT, "cuda:%d is not this rank's GPU: the group is bound to cuda:%d",
                device.index, group->gpu);
  return C10D_OK;
}

c10d_status group_check_bound(const c10d_group *group, c10d_device device) {
  if (!group->gpu_queue)
    return FAIL(C10D_E_ARGUMENT,
                "the group has no GPU yet; call c10d_group_bind on all ranks first");
  return group_check_gpu(group, device);
}
