/* Which data an op can reduce. reduction_table decides, and this gives the reasons. */
#include "reduce_op/reduction.h"

/* Each kind refuses dtypes for one reason. SUM and PRODUCT refuse none. */
static const char *objection(c10d_op_kind kind) {
  switch (kind) {
  case C10D_OP_MIN:
  case C10D_OP_MAX: return "complex numbers have no order";
  case C10D_OP_AVG:
  case C10D_OP_PREMUL_SUM: return "a truth value cannot be scaled; use a number type";
  default: return "bitwise ops need integers or bool";
  }
}

static c10d_status check_factor_use(const struct factor *factor, c10d_dtype dtype,
                                    c10d_device device) {
  uint64_t whole;
  if (factor->kind != C10D_FACTOR_TENSOR) {
    if (dtype_is_integer(dtype) && !factor_to_wrapped(factor, &whole))
      return FAIL(C10D_E_TYPE, "PREMUL_SUM on %s needs a whole number, but the factor is %.17g",
                  c10d_dtype_name(dtype), factor->real);
    return C10D_OK;
  }
  const c10d_tensor *tensor = &factor->tensor;
  if (dtype_is_integer(dtype) && !dtype_is_integer(tensor->dtype))
    return FAIL(C10D_E_TYPE, "PREMUL_SUM on %s needs an integer factor, but the tensor is %s",
                c10d_dtype_name(dtype), c10d_dtype_name(tensor->dtype));
  if (tensor->device.type == C10D_DEVICE_CUDA && !device_equal(tensor->device, device))
    return FAIL(C10D_E_TYPE,
                "the factor is on %s, but the data is on %s; a CUDA factor must be on the data's "
                "GPU",
                device_name(tensor->device).text, device_name(device).text);
  return C10D_OK;
}

c10d_status reduce_op_check_use(const struct reduce_op *op, c10d_dtype dtype, c10d_device device) {
  TRY(reduce_op_check_value(op));
  if (!reduction_table[dtype][op->kind].lanes)
    return FAIL(C10D_E_TYPE, "%s cannot reduce %s: %s", c10d_op_kind_name(op->kind),
                c10d_dtype_name(dtype), objection(op->kind));
  return op->kind == C10D_OP_PREMUL_SUM ? check_factor_use(&op->factor, dtype, device) : C10D_OK;
}

c10d_status c10d_reduce_op_check(c10d_reduce_op op, c10d_dtype dtype, c10d_device device) {
  TRY(error_within(__func__, tensor_check_type(dtype, device, "the data")));
  return error_within(__func__, reduce_op_check_use(reduce_op_inside(&op), dtype, device));
}
