#include "tensor/tensor.h"

#include "device/device.h"

#include <stdio.h>
#include <string.h>

c10d_device c10d_device_cpu(void) {
  return C10D_CPU;
}

c10d_device c10d_device_cuda(uint16_t index) {
  return C10D_CUDA(index);
}

struct device_name device_name(c10d_device device) {
  struct device_name name = {"cpu"};
  if (device.type == C10D_DEVICE_CUDA)
    snprintf(name.text, sizeof name.text, "cuda:%d", device.index);
  return name;
}

c10d_tensor c10d_tensor_wrap(const void *data, size_t count, c10d_dtype dtype, c10d_device device) {
  return (c10d_tensor){(void *)data, count, dtype, device};
}

c10d_status tensor_check_type(c10d_dtype dtype, c10d_device device, const char *role) {
  if (!dtype_valid(dtype))
    return FAIL(C10D_E_TYPE, "%s has no valid dtype (it is %d); use one such as C10D_FLOAT32", role,
                (int)dtype);
  if (!device_valid(device))
    return FAIL(C10D_E_TYPE,
                "%s has no valid device (type %d, index %d); use C10D_CPU or C10D_CUDA(index)",
                role, device.type, device.index);
  return C10D_OK;
}

c10d_status tensor_explain(const c10d_tensor *tensor, const char *role) {
  TRY(tensor_check_type(tensor->dtype, tensor->device, role));
  if (tensor->count > TENSOR_MAX_COUNT)
    return FAIL(C10D_E_ARGUMENT, "%s has %zu elements, more than any memory holds", role,
                tensor->count);
  if (!tensor->data)
    return FAIL(C10D_E_ARGUMENT, "%s has a count of %zu, but its data is NULL", role,
                tensor->count);
  return FAIL(C10D_E_ARGUMENT, "%s is at %p, but %s data must be aligned to %d bytes", role,
              tensor->data, c10d_dtype_name(tensor->dtype), dtype_table[tensor->dtype].alignment);
}

c10d_status tensor_copy(c10d_tensor to, c10d_tensor from) {
  TRY(tensor_check(&to, "the destination"));
  TRY(tensor_check(&from, "the source"));
  if (to.dtype != from.dtype)
    return FAIL(C10D_E_TYPE, "the destination is %s, but the source is %s",
                c10d_dtype_name(to.dtype), c10d_dtype_name(from.dtype));
  if (to.count != from.count)
    return FAIL(C10D_E_ARGUMENT, "the destination has %zu elements, but the source has %zu",
                to.count, from.count);
  bool same_device = device_equal(to.device, from.device);
  if (same_device && to.data != from.data && tensors_overlap(&to, &from))
    return FAIL(C10D_E_ARGUMENT, "the destination and the source overlap in part");
  if (to.count == 0 || (same_device && to.data == from.data))
    return C10D_OK;
  if (to.device.type == C10D_DEVICE_CUDA || from.device.type == C10D_DEVICE_CUDA)
    return device_copy(to.data, to.device, from.data, from.device, tensor_bytes(&to));
  memcpy(to.data, from.data, tensor_bytes(&to));
  return C10D_OK;
}

c10d_status c10d_tensor_copy(c10d_tensor to, c10d_tensor from) {
  return error_within("c10d_tensor_copy", tensor_copy(to, from));
}
