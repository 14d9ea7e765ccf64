#include "process_group/gpu.h"

c10d_status gpu_scale_list(const struct tensor_list *list, const struct scaling *scaling,
                           void *stream) {
  (void)list, (void)scaling, (void)stream;
  return FAIL(C10D_E_UNSUPPORTED, "lists must be on the CPU");
}

c10d_status gpu_run_norm_task(const struct norm_task *task, void *stream) {
  return gpu_scale_list(&task->list, NULL, stream);
}
