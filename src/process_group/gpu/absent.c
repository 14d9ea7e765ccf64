/* gpu.h in a build without the CUDA toolkit. */
#include "process_group/gpu/gpu.h"

#include "device/device.h"

c10d_status gpu_submit(struct request *request) {
  return request_refuse(request, device_check(request->device.index));
}

c10d_status gpu_bind(c10d_group *group, c10d_device device, const struct gpu_settings *settings,
                     int64_t timeout_ms, const char *function) {
  (void)group, (void)settings, (void)timeout_ms;
  return error_within(function, device_check(device.index));
}

c10d_status gpu_scale_list(const struct tensor_list *list, const struct scaling *scaling,
                           void *stream) {
  (void)scaling, (void)stream;
  return device_check(list->device.index);
}

c10d_status gpu_run_norm_task(const struct norm_task *task, void *stream) {
  (void)stream;
  return device_check(task->list.device.index);
}

/* A batch holds only CUDA calls. */
c10d_status c10d_batch_begin(void) {
  return C10D_OK;
}

c10d_status c10d_batch_end(void) {
  return C10D_OK;
}

/* The rest are never reached, as no group is bound. */
const struct gpu_procedure gpu_sharded_procedure = {0};

c10d_status gpu_exchange(c10d_group *group, const struct exchange *exchange,
                         const c10d_call *options, const char *function) {
  (void)group, (void)exchange, (void)options, (void)function;
  return device_check(0);
}

bool gpu_drain(c10d_group *group, int64_t deadline) {
  (void)group, (void)deadline;
  return true;
}

bool gpu_is_idle(c10d_group *group) {
  (void)group;
  return true;
}

c10d_status gpu_split_begin(const struct request *request, int color, int new_rank,
                            struct gpu_inheritance *out) {
  (void)request, (void)color, (void)new_rank, (void)out;
  return device_check(0);
}

c10d_status gpu_split_end(const c10d_group *parent, c10d_group *child,
                          const struct gpu_inheritance *inheritance, c10d_status status) {
  (void)parent, (void)child, (void)inheritance;
  return status;
}

c10d_status gpu_allocate(c10d_group *group, size_t bytes, void **out) {
  (void)group, (void)bytes, (void)out;
  return device_check(0);
}

c10d_status gpu_share_allocation(const struct request *request, const void *data) {
  (void)request, (void)data;
  return device_check(0);
}

c10d_status gpu_register(c10d_group *group, const c10d_tensor *tensor) {
  (void)group, (void)tensor;
  return device_check(0);
}

c10d_status gpu_release(c10d_group *group, const void *data, bool is_allocated) {
  (void)group, (void)data, (void)is_allocated;
  return device_check(0);
}

void gpu_unbind(c10d_group *group) {
  (void)group;
}

bool gpu_batch_is_open(void) {
  return false;
}
