#include "dtensor/placement.h"

#include "dtensor/shape.h"

#include <stdio.h>

c10d_placement c10d_placement_replicate(void) {
  return (c10d_placement){.kind = C10D_PLACEMENT_REPLICATE};
}

c10d_placement c10d_placement_shard(int dim) {
  return (c10d_placement){.kind = C10D_PLACEMENT_SHARD, .dim = dim};
}

c10d_placement c10d_placement_partial(c10d_reduce_op op) {
  return (c10d_placement){.kind = C10D_PLACEMENT_PARTIAL, .op = op};
}

static c10d_status settle_dim(c10d_placement *placement, const c10d_shape *shape) {
  int ndim = (int)shape->ndim;
  if (placement->dim < -ndim || placement->dim >= ndim)
    return FAIL(C10D_E_ARGUMENT, "the shape %s has no dimension %d to shard",
                shape_name(shape).text, placement->dim);
  if (placement->dim < 0)
    placement->dim += ndim;
  return C10D_OK;
}

c10d_status placement_settle(c10d_placement *placement, const c10d_shape *shape, c10d_dtype dtype,
                             c10d_device device) {
  switch (placement->kind) {
  case C10D_PLACEMENT_REPLICATE: return C10D_OK;
  case C10D_PLACEMENT_SHARD: return settle_dim(placement, shape);
  case C10D_PLACEMENT_PARTIAL:
    return reduce_op_check_use(reduce_op_inside(&placement->op), dtype, device);
  default:
    return FAIL(C10D_E_ARGUMENT,
                "%d is no kind of placement; use c10d_placement_shard or one of its siblings",
                (int)placement->kind);
  }
}

bool placement_repeats(const c10d_placement *placement) {
  return is_replicated(placement) ||
         (is_partial(placement) && !is_partial_sum(placement) &&
          !is_partial_of(placement, C10D_OP_PRODUCT) && !is_partial_of(placement, C10D_OP_BXOR));
}

uint64_t placement_code(const c10d_placement *placement) {
  uint64_t detail = is_sharded(placement)   ? (uint64_t)placement->dim
                    : is_partial(placement) ? reduce_op_inside(&placement->op)->kind
                                            : 0;
  return (uint64_t)placement->kind << 32 | detail;
}

bool placement_equal(const c10d_placement *a, const c10d_placement *b) {
  return placement_code(a) == placement_code(b) &&
         (!is_partial(a) || c10d_reduce_op_equal(a->op, b->op));
}

struct placement_name placement_name(const c10d_placement *placement) {
  struct placement_name name = {"Replicate"};
  if (is_sharded(placement))
    snprintf(name.text, sizeof name.text, "Shard(%d)", placement->dim);
  else if (is_partial(placement))
    snprintf(name.text, sizeof name.text, "Partial(%s)",
             c10d_op_kind_name(reduce_op_inside(&placement->op)->kind));
  return name;
}
