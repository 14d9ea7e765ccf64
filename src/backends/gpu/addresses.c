#include "backends/gpu/addresses.h"

c10d_status gpu_check_address(const struct gpu_backend *backend, const void *data,
                              const char *role) {
  CUpointer_attribute attributes[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                      CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                      CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
  unsigned type = 0, managed = 0;
  int gpu = 0;
  void *values[] = {&type, &managed, &gpu};
  TRY(CUDA(cuPointerGetAttributes, LENGTH(attributes), attributes, values, (uintptr_t)data));
  if (managed)
    return C10D_OK;
  if (type != CU_MEMORYTYPE_DEVICE)
    return FAIL(C10D_E_ARGUMENT, "%s is given as cuda:%d, but %p is %s", role, backend->gpu, data,
                type == CU_MEMORYTYPE_HOST ? "pinned host memory" : "host memory, or was freed");
  if (gpu != backend->gpu)
    return FAIL(C10D_E_ARGUMENT, "%s is given as cuda:%d, but %p is on cuda:%d", role, backend->gpu,
                data, gpu);
  return C10D_OK;
}

/* The elements that this rank reads and writes. */
struct usage {
  size_t in, out;
};

static struct usage usage_of(const struct call *call, int rank) {
  const struct signature *signature = &call->signature;
  bool is_root = rank == signature->root;
  switch (signature->collective) {
  case COLLECTIVE_REDUCE: return (struct usage){signature->count, is_root ? signature->count : 0};
  case COLLECTIVE_ALLGATHER:
    return (struct usage){partition_part(&call->parts, rank).count, call->parts.total};
  case COLLECTIVE_GATHER:
    return (struct usage){partition_part(&call->parts, rank).count,
                          is_root ? call->parts.total : 0};
  case COLLECTIVE_REDUCE_SCATTER:
    return (struct usage){call->parts.total, partition_part(&call->parts, rank).count};
  case COLLECTIVE_SCATTER:
    return (struct usage){is_root ? call->parts.total : 0,
                          partition_part(&call->parts, rank).count};
  case COLLECTIVE_ALLTOALL:
  case COLLECTIVE_ALLTOALL_UNEVEN: return (struct usage){call->sent_parts.total, call->parts.total};
  default: return (struct usage){signature->count, signature->count};
  }
}

/* The item's count is that of its output. */
static c10d_status check_item(const struct gpu_backend *backend, const struct list_item *item,
                              bool reads) {
  const struct reduction *reduction = &item->reduction;
  if (reads)
    TRY(gpu_check_address(backend, item->in, item->in == item->out ? "the tensor" : "`in`"));
  if (item->count > 0 && !(reads && item->out == item->in))
    TRY(gpu_check_address(backend, item->out, "`out`"));
  if (!reduction->device_factor)
    return C10D_OK;
  /* The GPU reads the factor while it writes the output. */
  c10d_tensor factor = {(void *)reduction->device_factor, 1, reduction->device_factor_dtype, {0}};
  if (tensors_overlap(&factor, &(c10d_tensor){item->out, item->count, item->dtype, {0}}))
    return FAIL(C10D_E_ARGUMENT, "the CUDA factor lies inside the output; give it its own memory");
  return gpu_check_address(backend, factor.data, "the factor");
}

c10d_status gpu_check_addresses(const struct gpu_backend *backend, const struct call *call) {
  if (call->signature.collective != COLLECTIVE_ALLREDUCE_MANY) {
    struct usage usage = usage_of(call, backend->facts.rank);
    struct list_item item = {call->out, call->in, usage.out, call->signature.dtype,
                             call->reduction};
    return check_item(backend, &item, usage.in > 0);
  }
  for (size_t i = 0; i < call->signature.count; i++) {
    c10d_status status = check_item(backend, &call->items[i], call->items[i].count > 0);
    if (status != C10D_OK)
      return FAIL(status, "tensor %zu: %s", i, c10d_last_error());
  }
  return C10D_OK;
}
