#include "dtensor/placement.h"

#include "base/numbers.h"
#include "dtensor/shape.h"

#include <stdio.h>

c10d_placement c10d_placement_replicate(void) {
  return (c10d_placement){.kind = C10D_PLACEMENT_REPLICATE};
}

c10d_placement c10d_placement_shard(int dim) {
  return (c10d_placement){.kind = C10D_PLACEMENT_SHARD, .dim = dim};
}

c10d_placement c10d_placement_shard_sizes(int dim, const size_t *sizes, size_t n) {
  c10d_placement placement = {.kind = C10D_PLACEMENT_SHARD_SIZES, .dim = dim};
  memcpy(&placement.op, &(struct shard_sizes){sizes, n}, sizeof(struct shard_sizes));
  return placement;
}

struct shard_sizes placement_sizes(const c10d_placement *placement) {
  struct shard_sizes sizes = {0};
  if (placement->kind == C10D_PLACEMENT_SHARD_SIZES)
    memcpy(&sizes, &placement->op, sizeof sizes);
  return sizes;
}

bool sizes_are_equal(const size_t *a, const size_t *b, size_t count) {
  return a == b || (a && b && memcmp(a, b, count * sizeof *a) == 0);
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

static c10d_status check_op(const struct reduce_op *op, c10d_dtype dtype, c10d_device device) {
  TRY(reduce_op_check_value(op));
  if (op->kind > C10D_OP_PREMUL_SUM)
    return FAIL(C10D_E_TYPE,
                "there is no Partial(%s), as not every value can be put into that form; reduce the "
                "local tensors yourself",
                c10d_op_kind_name(op->kind));
  return reduce_op_check_use(op, dtype, device);
}

c10d_status placement_settle(c10d_placement *placement, const c10d_shape *shape, c10d_dtype dtype,
                             c10d_device device) {
  switch (placement->kind) {
  case C10D_PLACEMENT_REPLICATE: return C10D_OK;
  case C10D_PLACEMENT_SHARD:
  case C10D_PLACEMENT_SHARD_SIZES: return settle_dim(placement, shape);
  case C10D_PLACEMENT_PARTIAL: return check_op(reduce_op_inside(&placement->op), dtype, device);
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

bool placement_is_linear(const c10d_placement *placement, c10d_dtype dtype) {
  return !is_partial(placement) || is_partial_sum(placement) ||
         (is_partial_of(placement, C10D_OP_AVG) && !dtype_is_integer(dtype));
}

bool placements_commute(const c10d_placement *a, const c10d_placement *b, c10d_dtype dtype) {
  return !is_partial(a) || !is_partial(b) ||
         (placement_is_linear(a, dtype) && placement_is_linear(b, dtype)) ||
         (placement_code(a) == placement_code(b) && !is_partial_of(a, C10D_OP_AVG));
}

uint64_t placement_code(const c10d_placement *placement) {
  uint64_t detail = is_sharded(placement)   ? (uint64_t)placement->dim
                    : is_partial(placement) ? reduce_op_inside(&placement->op)->kind
                                            : 0;
  uint64_t code = (uint64_t)placement->kind << 32 | detail;
  struct shard_sizes chosen = placement_sizes(placement);
  for (size_t i = 0; i < chosen.count; i++)
    code = hash_add(code, chosen.sizes[i]);
  return code;
}

bool placement_equal(const c10d_placement *a, const c10d_placement *b) {
  return placement_code(a) == placement_code(b) &&
         (!is_partial(a) || c10d_reduce_op_equal(a->op, b->op));
}

struct placement_name placement_name(const c10d_placement *placement) {
  struct placement_name name = {"Replicate"};
  if (is_sharded(placement))
    snprintf(name.text, sizeof name.text, "Shard(%d%s)", placement->dim,
             placement->kind == C10D_PLACEMENT_SHARD_SIZES ? ", sizes" : "");
  else if (is_partial(placement))
    snprintf(name.text, sizeof name.text, "Partial(%s)",
             c10d_op_kind_name(reduce_op_inside(&placement->op)->kind));
  return name;
}

/* ---- Packing. ---- */

/* A form is a kind of placement, or Partial(PREMUL_SUM) with a kind of factor. */
enum { FORM_FACTOR = 8, FORM_DEVICE_FACTOR = FORM_FACTOR + C10D_FACTOR_TENSOR + 1 };

struct placement_tag placement_pack(const c10d_placement *placement, uint64_t *payload) {
  const struct reduce_op *op = reduce_op_inside(&placement->op);
  const c10d_tensor *tensor = &op->factor.tensor;
  *payload = (uintptr_t)placement_sizes(placement).sizes;
  if (!is_partial_of(placement, C10D_OP_PREMUL_SUM))
    return (struct placement_tag){(uint8_t)placement->kind, is_partial(placement)
                                                                ? (uint8_t)op->kind
                                                                : (uint8_t)placement->dim};
  bool is_tensor = op->factor.kind == C10D_FACTOR_TENSOR;
  bool on_device = is_tensor && tensor->device.type != C10D_DEVICE_CPU;
  *payload = is_tensor ? (uintptr_t)tensor->data : op->factor.bits;
  return (struct placement_tag){(uint8_t)(FORM_FACTOR + op->factor.kind + on_device),
                                is_tensor ? (uint8_t)tensor->dtype : 0};
}

c10d_placement placement_unpack(struct placement_tag tag, uint64_t payload, c10d_device device,
                                int ranks) {
  void *address = (void *)(uintptr_t)payload;
  if (tag.form == C10D_PLACEMENT_SHARD_SIZES)
    return c10d_placement_shard_sizes(tag.detail, address, (size_t)ranks);
  if (tag.form == C10D_PLACEMENT_PARTIAL)
    return c10d_placement_partial(c10d_reduce_op_of(tag.detail, C10D_NO_FACTOR));
  if (tag.form < FORM_FACTOR)
    return (c10d_placement){.kind = tag.form, .dim = tag.detail};
  c10d_tensor tensor = {address, 1, tag.detail, tag.form == FORM_DEVICE_FACTOR ? device : C10D_CPU};
  c10d_factor factor = c10d_factor_tensor(tensor);
  if (tag.form < FORM_FACTOR + C10D_FACTOR_TENSOR)
    memcpy(&factor, &(struct factor){tag.form - FORM_FACTOR, .words = {payload}}, sizeof factor);
  return c10d_placement_partial(c10d_reduce_op_of(C10D_OP_PREMUL_SUM, factor));
}
