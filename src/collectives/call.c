#include "collectives/call.h"

c10d_status partition_from_counts(const size_t *counts, int size, size_t *starts,
                                  struct partition *out) {
  if (!counts)
    return FAIL(C10D_E_ARGUMENT, "the list of counts is NULL");
  *out = (struct partition){starts, 0, 0};
  for (int rank = 0; rank < size; rank++) {
    if (counts[rank] > TENSOR_MAX_COUNT - out->total)
      return FAIL(C10D_E_ARGUMENT, "rank %d's count is %zu, more than any memory holds", rank,
                  counts[rank]);
    starts[rank] = out->total;
    out->total += counts[rank];
    out->longest = max_size(out->longest, counts[rank]);
  }
  starts[size] = out->total;
  return C10D_OK;
}

c10d_status call_adopt_user_op(struct call *call, int size) {
  const struct reduction *reduction = &call->reduction;
  struct partition *parts = &call->parts;
  call->element_size = reduction->raw_size;
  call->signature.layout ^= reduction->user->hash;
  TRY(reduction_count_records(reduction, &call->signature.count));
  if (!collective_has(call->signature.collective, SPLITS))
    return C10D_OK;
  for (int rank = 0; parts->starts && rank <= size; rank++)
    TRY(reduction_count_records(reduction, &parts->starts[rank]));
  TRY(reduction_count_records(reduction, &parts->longest));
  return reduction_count_records(reduction, &parts->total);
}

size_t call_layout_length(const struct call *call, int size) {
  if (collective_has(call->signature.collective, ON_LIST))
    return call->signature.count;
  unsigned parts = collective_traits(call->signature.collective) & (SPLITS | JOINS);
  return parts == SPLITS || parts == JOINS ? (size_t)size : 0;
}

uint64_t call_layout_entry(const struct call *call, size_t index) {
  return collective_has(call->signature.collective, ON_LIST)
             ? list_item_shape(&call->items[index])
             : partition_part(&call->parts, (int)index).count;
}
