#include "device/device.h"

#include "device/driver.h"

c10d_status device_check(int index) {
  TRY(gpu_enter(index));
  gpu_leave();
  return C10D_OK;
}

c10d_status device_alloc(int index, size_t bytes, void **out) {
  TRY(gpu_enter(index));
  CUdeviceptr address = 0;
  c10d_status status = CUDA(cuMemAlloc, &address, bytes);
  gpu_leave();
  if (status != C10D_OK)
    return FAIL(status, "%zu bytes on cuda:%d: %s", bytes, index, c10d_last_error());
  *out = (void *)(uintptr_t)address;
  return C10D_OK;
}

c10d_status device_free(int index, void *memory) {
  TRY(gpu_enter(index));
  c10d_status status = CUDA(cuMemFree, (uintptr_t)memory);
  gpu_leave();
  return status;
}

static c10d_status await_gpu(c10d_device device, const void *data, const char *role) {
  if (device.type != C10D_DEVICE_CUDA)
    return C10D_OK;
  TRY(gpu_check_no_batch(device.index));
  TRY(gpu_enter(device.index));
  c10d_status status = gpu_check_address(device.index, data, role);
  if (status == C10D_OK)
    status = driver_status("cuCtxSynchronize", driver.cuCtxSynchronize());
  gpu_leave();
  return status;
}

c10d_status device_copy(void *to, c10d_device to_device, const void *from, c10d_device from_device,
                        size_t bytes) {
  TRY(await_gpu(from_device, from, "the source"));
  TRY(await_gpu(to_device, to, "the destination"));
  TRY(gpu_enter(to_device.type == C10D_DEVICE_CUDA ? to_device.index : from_device.index));
  c10d_status status = CUDA(cuMemcpy, (uintptr_t)to, (uintptr_t)from, bytes);
  /* A copy to a GPU may still be under way when cuMemcpy returns. */
  if (status == C10D_OK)
    status = CUDA(cuStreamSynchronize, CU_STREAM_LEGACY);
  gpu_leave();
  return status;
}
