/* c10d_tensor_alloc and c10d_tensor_free, with a record of what is allocated. */
#include "base/fork.h"
#include "base/numbers.h"
#include "device/device.h"
#include "tensor/tensor.h"

#include <search.h>
#include <stdlib.h>
#include <sys/mman.h>

static void *allocations; /* a tsearch tree of c10d_tensor */

static int compare_places(const void *left, const void *right) {
  const c10d_tensor *a = left, *b = right;
  if (a->data != b->data)
    return (uintptr_t)a->data < (uintptr_t)b->data ? -1 : 1;
  if (a->device.type != b->device.type)
    return a->device.type - b->device.type;
  return a->device.index - b->device.index;
}

static bool remember(c10d_tensor tensor) {
  c10d_tensor *record = malloc(sizeof *record);
  if (!record)
    return false;
  *record = tensor;
  forks_hold();
  bool added = tsearch(record, &allocations, compare_places) != NULL;
  forks_allow();
  if (!added)
    free(record);
  return added;
}

static bool forget(c10d_tensor tensor) {
  forks_hold();
  c10d_tensor **found = tfind(&tensor, &allocations, compare_places);
  c10d_tensor *record = found ? *found : NULL;
  if (found)
    tdelete(&tensor, &allocations, compare_places);
  forks_allow();
  free(record);
  return found != NULL;
}

static c10d_status acquire(c10d_device device, size_t bytes, void **out) {
  if (device.type == C10D_DEVICE_CUDA)
    return device_alloc(device.index, bytes, out);
  bool huge = bytes >= 2 * HUGE_PAGE;
  if (posix_memalign(out, huge ? HUGE_PAGE : CACHE_LINE, bytes) != 0)
    return FAIL(C10D_E_MEMORY, "out of memory for %zu bytes", bytes);
  if (huge)
    madvise(*out, bytes, MADV_HUGEPAGE); /* only a hint */
  return C10D_OK;
}

static c10d_status release(c10d_tensor tensor) {
  if (tensor.device.type == C10D_DEVICE_CUDA)
    return device_free(tensor.device.index, tensor.data);
  free(tensor.data);
  return C10D_OK;
}

static c10d_status allocate(c10d_tensor tensor, c10d_tensor *out) {
  if (!out)
    return FAIL(C10D_E_ARGUMENT, "`out` is NULL");
  *out = (c10d_tensor){0};
  TRY(tensor_check_type(tensor.dtype, tensor.device, "the tensor"));
  if (tensor.count > TENSOR_MAX_COUNT)
    return FAIL(C10D_E_MEMORY, "%zu elements are more than any memory holds", tensor.count);
  /* An empty tensor gets an address of its own too, so that it is freed like any other. */
  TRY(acquire(tensor.device, max_size(tensor_bytes(&tensor), 1), &tensor.data));
  if (!remember(tensor)) {
    release(tensor);
    return FAIL_MEMORY("the record of allocations");
  }
  *out = tensor;
  return C10D_OK;
}

c10d_status c10d_tensor_alloc(size_t count, c10d_dtype dtype, c10d_device device,
                              c10d_tensor *out) {
  return error_within("c10d_tensor_alloc",
                      allocate((c10d_tensor){NULL, count, dtype, device}, out));
}

c10d_status c10d_tensor_free(c10d_tensor tensor) {
  if (!forget(tensor))
    return FAIL(C10D_E_ARGUMENT,
                "c10d_tensor_free: %p on %s did not come from c10d_tensor_alloc, or is freed",
                tensor.data, device_name(tensor.device).text);
  return error_within("c10d_tensor_free", release(tensor));
}
