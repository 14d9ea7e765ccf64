/* Checks on tensors and devices. In each, `role` is what messages call the tensor. */
#pragma once

#include "base/error.h"
#include "base/hints.h"
#include "tensor/dtype.h"

#include <string.h>

static inline size_t tensor_bytes(const c10d_tensor *tensor) {
  return tensor->count * dtype_size(tensor->dtype);
}

static inline bool device_equal(c10d_device a, c10d_device b) {
  return memcmp(&a, &b, sizeof a) == 0;
}

static inline bool device_valid(c10d_device device) {
  return device_equal(device, C10D_CPU) || device.type == C10D_DEVICE_CUDA;
}

/* "cpu" or "cuda:1", by value so that it can stand in an argument list. */
struct device_name {
  char text[16];
};
struct device_name device_name(c10d_device device);

/* Whether the dtype and the device are ones that exist. Asks no driver. */
c10d_status tensor_check_type(c10d_dtype dtype, c10d_device device, const char *role);

__attribute__((cold)) c10d_status tensor_explain(const c10d_tensor *tensor, const char *role);

/* Far beyond any address space, and small enough that no size in bytes overflows. */
#define TENSOR_MAX_COUNT ((size_t)1 << 56)

static inline bool tensor_valid(const c10d_tensor *tensor) {
  return dtype_valid(tensor->dtype) && device_valid(tensor->device) &&
         tensor->count <= TENSOR_MAX_COUNT && (tensor->data || tensor->count == 0) &&
         ((uintptr_t)tensor->data & (dtype_table[tensor->dtype].alignment - 1U)) == 0;
}

static inline c10d_status tensor_check(const c10d_tensor *tensor, const char *role) {
  return tensor_valid(tensor) ? C10D_OK : tensor_explain(tensor, role);
}

/* Whether two valid tensors have one dtype and one device. */
static inline c10d_status tensors_check_alike(const c10d_tensor *a, const char *a_role,
                                              const c10d_tensor *b, const char *b_role) {
  if (a->dtype != b->dtype)
    return FAIL(C10D_E_TYPE, "%s is %s, but %s is %s", a_role, c10d_dtype_name(a->dtype), b_role,
                c10d_dtype_name(b->dtype));
  if (!device_equal(a->device, b->device))
    return FAIL(C10D_E_TYPE, "%s is on %s, but %s is on %s", a_role, device_name(a->device).text,
                b_role, device_name(b->device).text);
  return C10D_OK;
}

/* memcpy, except that the two may be the same, or NULL if there are no bytes. */
static inline void copy_bytes(void *to, const void *from, size_t bytes) {
  if (bytes > 0 && to != from)
    memcpy(to, from, bytes);
}

static inline bool tensors_overlap(const c10d_tensor *a, const c10d_tensor *b) {
  uintptr_t a_start = (uintptr_t)a->data, b_start = (uintptr_t)b->data;
  return a->count && b->count && a_start < b_start + tensor_bytes(b) &&
         b_start < a_start + tensor_bytes(a);
}

/* Whether two tensors are valid and not empty, have one dtype, device and count, and are the same
 * or apart. It is quicker than the checks that can say what is wrong. */
static inline bool tensors_pair_up(const c10d_tensor *out, const c10d_tensor *in) {
  uintptr_t to = (uintptr_t)out->data, from = (uintptr_t)in->data;
  size_t type_bytes = sizeof in->dtype + sizeof in->device;
  if (memcmp((const char *)out + offsetof(c10d_tensor, dtype),
             (const char *)in + offsetof(c10d_tensor, dtype), type_bytes) != 0 ||
      out->count != in->count || !dtype_valid(in->dtype) || !device_valid(in->device) ||
      in->count - 1 >= TENSOR_MAX_COUNT || !from ||
      ((to | from) & (dtype_table[in->dtype].alignment - 1U)))
    return false;
  return to == from || (to && to - from >= tensor_bytes(in) && from - to >= tensor_bytes(in));
}

/* c10d_tensor_copy, without its name in the message. */
c10d_status tensor_copy(c10d_tensor to, c10d_tensor from);
