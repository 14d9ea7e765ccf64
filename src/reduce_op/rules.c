/* Which data an op can reduce. reduction_table decides, and this gives the reasons and
 * lowers the ops that need a closer look. */
#include "reduce_op/reduction.h"

#define OBJECTION(KIND, objection) (objection),
static const char *const objections[OP_KIND_LIMIT] = {OP_KINDS(OBJECTION)};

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

static c10d_status check_user_op_use(const struct user_op *user, c10d_dtype dtype,
                                     c10d_device device) {
  if (device.type != C10D_DEVICE_CPU)
    return FAIL(C10D_E_TYPE,
                "the op \"%s\" is a function of the host, which cannot reduce tensors on %s",
                user->name, device_name(device).text);
  if (dtype != user->definition.dtype)
    return FAIL(C10D_E_TYPE, "the op \"%s\" is defined for %s, and cannot reduce %s", user->name,
                c10d_dtype_name(user->definition.dtype), c10d_dtype_name(dtype));
  return C10D_OK;
}

c10d_status reduce_op_check_use(const struct reduce_op *op, c10d_dtype dtype, c10d_device device) {
  TRY(reduce_op_check_value(op));
  if (op->kind == C10D_OP_USER)
    return check_user_op_use(user_op_of(op), dtype, device);
  if (!reduction_table[dtype][op_index_of(op->kind)].lanes)
    return FAIL(C10D_E_TYPE, "%s cannot reduce %s: %s", c10d_op_kind_name(op->kind),
                c10d_dtype_name(dtype), objections[op_index_of(op->kind)]);
  return op->kind == C10D_OP_PREMUL_SUM ? check_factor_use(&op->factor, dtype, device) : C10D_OK;
}

c10d_status c10d_reduce_op_check(c10d_reduce_op op, c10d_dtype dtype, c10d_device device) {
  TRY(error_within(__func__, tensor_check_type(dtype, device, "the data")));
  return error_within(__func__, reduce_op_check_use(reduce_op_inside(&op), dtype, device));
}

static void lower_tensor(const c10d_tensor *factor, struct reduction *out) {
  if (factor->device.type == C10D_DEVICE_CUDA) {
    out->device_factor = factor->data;
    out->device_factor_dtype = factor->dtype;
  } else {
    c10d_factor scalar = factor_of_element(factor->data, factor->dtype);
    reduction_set_scalar(factor_inside(&scalar), out);
  }
}

c10d_status reduction_lower_the_rest(const struct reduce_op *op, c10d_dtype dtype,
                                     c10d_device device, struct reduction *out) {
  TRY(reduce_op_check_use(op, dtype, device));
  *out = reduction_table[dtype][op_index_of(op->kind)];
  if (op->kind == C10D_OP_PREMUL_SUM)
    lower_tensor(&op->factor.tensor, out);
  if (op->kind == C10D_OP_USER) {
    uint16_t size = (uint16_t)user_op_of(op)->definition.record_size;
    *out =
        (struct reduction){(uint8_t)dtype, OP_INDEX_USER, 1, 0, size, size, .user = user_op_of(op)};
  }
  return C10D_OK;
}

c10d_status reduction_count_records(const struct reduction *reduction, size_t *count) {
  if (!reduction_is_users(reduction))
    return C10D_OK;
  size_t elements = reduction->raw_size / dtype_size(reduction->kernel_dtype);
  if (*count % elements != 0)
    return FAIL(C10D_E_ARGUMENT,
                "%zu elements are no whole number of the op \"%s\"'s records of %zu", *count,
                reduction->user->name, elements);
  *count /= elements;
  return C10D_OK;
}
