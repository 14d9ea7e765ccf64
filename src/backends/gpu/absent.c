/* types.h in a build without the CUDA toolkit. */
#include "backends/gpu/types.h"

#include "device/device.h"

const struct backend_type *nccl_backend_type(void) {
  return NULL;
}

const struct backend_type *staged_backend_type(void) {
  return NULL;
}

c10d_status nccl_describe(char *text, size_t capacity) {
  return device_describe(text, capacity);
}
