#include "process_group/group_memory.h"

#include "backends/shm/shm.h"
#include "process_group/gpu/gpu.h"
#include "process_group/procedure.h"

#include <stdlib.h>

struct allocation {
  struct list_node node;
  c10d_tensor tensor;
  uint64_t call; /* the one that made it, which names it on every rank */
};

static struct allocation *allocation_of(struct list_node *node) {
  return CONTAINER_OF(node, struct allocation, node);
}

static void describe(struct request *request, enum collective collective, const c10d_tensor *tensor,
                     procedure *perform) {
  request->call = (struct call){.signature = {.count = tensor->count,
                                              .collective = (uint8_t)collective,
                                              .dtype = (uint8_t)tensor->dtype,
                                              .device_type = (uint8_t)tensor->device.type}};
  request->perform = perform;
}

static struct regions *regions_of(const c10d_group *group) {
  return shm_regions(group->backends[C10D_DEVICE_CPU]);
}

static c10d_status allocate_plainly(size_t bytes, void **out) {
  if (posix_memalign(out, PAGE, bytes) != 0)
    return FAIL(C10D_E_MEMORY, "out of memory for %zu bytes", bytes);
  return C10D_OK;
}

/* The status is for failures of the group, and *own for this rank's. */
static c10d_status acquire(const struct request *request, c10d_tensor *tensor,
                           struct saved_error *own) {
  c10d_group *group = request->group;
  size_t bytes = max_size(tensor_bytes(tensor), 1); /* an empty one has an address of its own too */
  if (tensor->device.type == C10D_DEVICE_CUDA)
    error_save(own, gpu_allocate(group, bytes, &tensor->data));
  else if (regions_of(group))
    return regions_add(regions_of(group), &group->mesh, request->call.wait, bytes, own,
                       &tensor->data);
  else
    error_save(own, allocate_plainly(bytes, &tensor->data));
  return C10D_OK;
}

static c10d_status release(c10d_group *group, const c10d_tensor *tensor) {
  if (tensor->device.type == C10D_DEVICE_CUDA)
    return gpu_release(group, tensor->data, true);
  if (regions_of(group))
    regions_remove(regions_of(group), tensor->data);
  else
    free(tensor->data);
  return C10D_OK;
}

/* ---- c10d_group_alloc. ---- */

static c10d_status perform_alloc(struct request *request) {
  c10d_group *group = request->group;
  c10d_tensor *tensor = request->arguments;
  TRY(request_barrier(request));
  struct saved_error outcome;
  TRY(acquire(request, tensor, &outcome));
  bool acquired = outcome.status == C10D_OK;
  struct allocation *allocation = malloc(sizeof *allocation);
  c10d_status own = allocation ? error_restore(&outcome) : FAIL_MEMORY("the record of allocations");
  error_save(&outcome, request_agree(request, own));
  if (own == C10D_OK && outcome.status == C10D_OK) {
    *allocation = (struct allocation){.tensor = *tensor, .call = request->call.signature.sequence};
    list_append(&group->allocations, &allocation->node);
    return tensor->device.type == C10D_DEVICE_CUDA ? gpu_share_allocation(request, tensor->data)
                                                   : C10D_OK;
  }
  if (acquired)
    release(group, tensor);
  free(allocation);
  return error_restore(&outcome);
}

static c10d_status check_alloc(const c10d_group *group, const c10d_tensor *tensor,
                               const c10d_tensor *out) {
  if (!out)
    return FAIL(C10D_E_ARGUMENT, "`out` is NULL");
  TRY(tensor_check_type(tensor->dtype, tensor->device, "the tensor"));
  if (tensor->count > TENSOR_MAX_COUNT)
    return FAIL(C10D_E_MEMORY, "%zu elements are more than any memory holds", tensor->count);
  return tensor->device.type == C10D_DEVICE_CUDA ? group_check_gpu(group, tensor->device) : C10D_OK;
}

c10d_status c10d_group_alloc(c10d_group *group, size_t count, c10d_dtype dtype, c10d_device device,
                             c10d_tensor *out) {
  struct request request;
  c10d_tensor tensor = {NULL, count, dtype, device};
  if (out)
    *out = (c10d_tensor){0};
  TRY(request_start(&request, group, NULL, __func__));
  c10d_status verdict = check_alloc(group, &tensor, out);
  if (verdict != C10D_OK)
    return request_refuse(&request, verdict);
  if (device.type == C10D_DEVICE_CUDA && !group->gpu_queue)
    TRY(gpu_bind(group, device, NULL, 0, __func__));
  describe(&request, COLLECTIVE_ALLOC, &tensor, perform_alloc);
  request.arguments = &tensor;
  TRY(request_run_now(&request));
  *out = tensor;
  return C10D_OK;
}

/* ---- c10d_group_free. ---- */

static c10d_status perform_free(struct request *request) {
  c10d_group *group = request->group;
  struct allocation *allocation = request->arguments;
  TRY(request_barrier(request));
  c10d_tensor tensor = allocation->tensor;
  list_remove(&group->allocations, &allocation->node);
  free(allocation);
  return release(group, &tensor);
}

static struct allocation *find(const c10d_group *group, const c10d_tensor *tensor) {
  for (struct list_node *node = group->allocations.first; node; node = node->next) {
    struct allocation *allocation = allocation_of(node);
    if (allocation->tensor.data == tensor->data &&
        device_equal(allocation->tensor.device, tensor->device))
      return allocation;
  }
  return NULL;
}

c10d_status c10d_group_free(c10d_group *group, c10d_tensor tensor) {
  struct request request;
  TRY(request_start(&request, group, NULL, __func__));
  struct allocation *allocation = find(group, &tensor);
  if (!allocation)
    return request_refuse(
        &request, FAIL(C10D_E_ARGUMENT,
                       "%p on %s did not come from this group's c10d_group_alloc, or is freed",
                       tensor.data, device_name(tensor.device).text));
  describe(&request, COLLECTIVE_FREE, &allocation->tensor, perform_free);
  request.call.signature.allocation = (uint32_t)allocation->call;
  request.arguments = allocation;
  return request_run_now(&request);
}

/* ---- The program's own memory. ---- */

static c10d_status check_registered(const c10d_group *group, const c10d_tensor *tensor,
                                    bool *concerns_gpu) {
  TRY(tensor_check(tensor, "the tensor"));
  *concerns_gpu = tensor->device.type == C10D_DEVICE_CUDA && tensor->count > 0;
  return tensor->device.type == C10D_DEVICE_CUDA ? group_check_bound(group, tensor->device)
                                                 : C10D_OK;
}

c10d_status c10d_group_register(c10d_group *group, c10d_tensor tensor) {
  bool concerns_gpu;
  TRY(group_admit(group, __func__));
  TRY(error_within(__func__, check_registered(group, &tensor, &concerns_gpu)));
  return concerns_gpu ? error_within(__func__, gpu_register(group, &tensor)) : C10D_OK;
}

c10d_status c10d_group_deregister(c10d_group *group, c10d_tensor tensor) {
  bool concerns_gpu;
  TRY(group_admit(group, __func__));
  TRY(error_within(__func__, check_registered(group, &tensor, &concerns_gpu)));
  return concerns_gpu ? error_within(__func__, gpu_release(group, tensor.data, false)) : C10D_OK;
}

void group_memory_release(c10d_group *group) {
  for (struct list_node *node; (node = list_take(&group->allocations));) {
    struct allocation *allocation = allocation_of(node);
    if (allocation->tensor.device.type == C10D_DEVICE_CPU)
      release(group, &allocation->tensor);
    free(allocation);
  }
}
