/* nccl_backend.h in a build without the CUDA toolkit. */
#include "backends/nccl/nccl_backend.h"

#include "device/device.h"

c10d_status nccl_backend_create(struct backend *host, struct patience *patience, int device_index,
                                struct backend **out) {
  (void)host, (void)patience, (void)out;
  return device_check(device_index);
}

const struct backend_type *nccl_backend_type(void) {
  return NULL;
}

c10d_status nccl_describe(char *text, size_t capacity) {
  return device_describe(text, capacity);
}
