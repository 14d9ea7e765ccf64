/* What the driver says about an address. */
#include "driver.h"

static void read_attribute(void *out, CUpointer_attribute attribute, CUdeviceptr address,
                           const struct allocation *block) {
  bool known = block->kind != PAGEABLE;
  bool pinned = block->kind == PINNED;
  switch (attribute) {
  case CU_POINTER_ATTRIBUTE_CONTEXT: /* memory from a pool belongs to no context */
    *(CUcontext *)out = pinned || block->kind == DEVICE ? primary_context(block->device) : NULL;
    break;
  case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
    *(unsigned *)out = pinned ? CU_MEMORYTYPE_HOST : known ? CU_MEMORYTYPE_DEVICE : 0;
    break;
  case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
    *(int *)out = known ? block->device : CU_DEVICE_INVALID;
    break;
  case CU_POINTER_ATTRIBUTE_DEVICE_POINTER: *(CUdeviceptr *)out = known ? address : 0; break;
  case CU_POINTER_ATTRIBUTE_IS_MANAGED: *(unsigned *)out = 0; break;
  case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
    *(CUdeviceptr *)out = (uintptr_t)block->address;
    break;
  case CU_POINTER_ATTRIBUTE_RANGE_SIZE: *(size_t *)out = block->bytes; break;
  default: simulator_violation("pointer attribute %d is not simulated", (int)attribute);
  }
}

CUresult cuPointerGetAttribute(void *out, CUpointer_attribute attribute, CUdeviceptr address) {
  RETURN_IF_FAILED(enter_driver(__func__));
  struct allocation block = find_allocation(address);
  if (block.kind == PAGEABLE)
    return CUDA_ERROR_INVALID_VALUE;
  read_attribute(out, attribute, address, &block);
  return CUDA_SUCCESS;
}

/* This form succeeds for any address. */
CUresult cuPointerGetAttributes(unsigned int count, CUpointer_attribute *attributes, void **outs,
                                CUdeviceptr address) {
  RETURN_IF_FAILED(enter_driver(__func__));
  struct allocation block = find_allocation(address);
  for (unsigned i = 0; i < count; i++)
    read_attribute(outs[i], attributes[i], address, &block);
  return CUDA_SUCCESS;
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr *address, void *pointer, unsigned int flags) {
  int device = 0;
  RETURN_IF_FAILED(enter_context(__func__, &device));
  if (flags != 0 || find_allocation((uintptr_t)pointer).kind != PINNED)
    return CUDA_ERROR_INVALID_VALUE;
  *address = (uintptr_t)pointer;
  return CUDA_SUCCESS;
}
