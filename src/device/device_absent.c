/* device.h in a build without the CUDA toolkit. */
#include "device/device.h"

#include "base/error.h"

c10d_status device_check(int index) {
  return FAIL(C10D_E_UNSUPPORTED,
              "cannot use cuda:%d: this c10d was built without the CUDA toolkit and nccl.h; "
              "install both and build it again",
              index);
}

c10d_status device_alloc(int index, size_t bytes, void **out) {
  (void)bytes, (void)out;
  return device_check(index);
}

c10d_status device_free(int index, void *memory) {
  (void)memory;
  return device_check(index);
}

c10d_status device_copy(void *to, c10d_device to_device, const void *from, c10d_device from_device,
                        size_t bytes) {
  (void)to, (void)from, (void)bytes;
  return device_check(to_device.type == C10D_DEVICE_CUDA ? to_device.index : from_device.index);
}

c10d_status device_describe(char *text, size_t capacity) {
  (void)text, (void)capacity;
  return device_check(0);
}
