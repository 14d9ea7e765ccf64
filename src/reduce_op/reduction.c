#include "reduce_op/reduction.h"

static c10d_op_kind bool_kind(c10d_op_kind kind) {
  switch (kind) {
  case C10D_OP_SUM:
  case C10D_OP_MAX: return C10D_OP_BOR;
  case C10D_OP_PRODUCT:
  case C10D_OP_MIN: return C10D_OP_BAND;
  default: return kind;
  }
}

static void choose_kernel(c10d_op_kind kind, c10d_dtype dtype, struct reduction *out) {
  uint8_t size = dtype_table[dtype].size;
  *out = (struct reduction){(uint8_t)dtype, (uint8_t)kind, 1, size, size, {0}, NULL, 0};
  switch (dtype_family(dtype)) {
  case FAMILY_FLOAT: out->partial_size = size < sizeof(float) ? sizeof(float) : size; break;
  case FAMILY_BOOL: out->kernel_kind = (uint8_t)bool_kind(kind); break;
  case FAMILY_COMPLEX:
    if (kind != C10D_OP_PRODUCT) {
      out->kernel_dtype = dtype == C10D_COMPLEX64 ? C10D_FLOAT32 : C10D_FLOAT64;
      out->lanes = 2;
    }
    break;
  default:
    if (kind == C10D_OP_AVG)
      out->partial_size = size == 8 ? 16 : 8; /* a sum that cannot overflow */
    else if (dtype_family(dtype) == FAMILY_SIGNED && kind != C10D_OP_MIN && kind != C10D_OP_MAX)
      out->kernel_dtype++; /* each unsigned dtype follows its signed one */
  }
}

static void lower_factor(const struct factor *factor, struct reduction *out) {
  c10d_factor scalar;
  if (factor->kind == C10D_FACTOR_TENSOR) {
    if (factor->tensor.device.type == C10D_DEVICE_CUDA) {
      out->device_factor = factor->tensor.data;
      out->device_factor_dtype = factor->tensor.dtype;
      return;
    }
    scalar = factor_of_element(factor->tensor.data, factor->tensor.dtype);
    factor = factor_inside(&scalar);
  }
  if (dtype_is_integer(out->kernel_dtype))
    factor_to_wrapped(factor, &out->factor.as_integer);
  else if (out->kernel_dtype == C10D_FLOAT64)
    out->factor.as_double = factor_to_double(factor);
  else
    out->factor.as_float = factor_to_float(factor);
}

c10d_status reduction_lower(const c10d_reduce_op *op, c10d_dtype dtype, c10d_device device,
                            struct reduction *out) {
  const struct reduce_op *inside = reduce_op_inside(op);
  TRY(reduce_op_check_use(inside, dtype, device));
  choose_kernel(inside->kind, dtype, out);
  if (inside->kind == C10D_OP_PREMUL_SUM)
    lower_factor(&inside->factor, out);
  return C10D_OK;
}
