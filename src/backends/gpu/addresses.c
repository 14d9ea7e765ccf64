#include "backends/gpu/addresses.h"

#include "device/driver.h"

/* The item's count is that of its output. */
static c10d_status check_item(int gpu, const struct list_item *item, bool reads) {
  const struct reduction *reduction = &item->reduction;
  if (reads)
    TRY(gpu_check_address(gpu, item->in, item->in == item->out ? "the tensor" : "`in`"));
  if (item->count > 0 && !(reads && item->out == item->in))
    TRY(gpu_check_address(gpu, item->out, "`out`"));
  if (!reduction->device_factor)
    return C10D_OK;
  /* The GPU reads the factor while it writes the output. */
  c10d_tensor factor = {(void *)reduction->device_factor, 1, reduction->device_factor_dtype, {0}};
  if (tensors_overlap(&factor, &(c10d_tensor){item->out, item->count, item->dtype, {0}}))
    return FAIL(C10D_E_ARGUMENT, "the CUDA factor lies inside the output; give it its own memory");
  return gpu_check_address(gpu, factor.data, "the factor");
}

c10d_status gpu_check_addresses(int gpu, int rank, int size, const struct call *call) {
  if (!collective_has(call->signature.collective, ON_LIST)) {
    struct usage usage = call_usage(call, rank);
    struct list_item item = {call->out, call->in, usage.out << call->reduction.out_shift,
                             call->signature.dtype, call->reduction};
    return check_item(gpu, &item, usage.in > 0);
  }
  for (size_t i = 0; i < call->signature.count; i++) {
    struct list_item item = call->items[i];
    item.count *= list_parts(call->signature.collective, size).out;
    c10d_status status = check_item(gpu, &item, item.count > 0);
    if (status != C10D_OK)
      return FAIL(status, "tensor %zu: %s", i, c10d_last_error());
  }
  return C10D_OK;
}
