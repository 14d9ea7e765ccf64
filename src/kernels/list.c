#include "kernels/list.h"

#include "base/float_mode.h"
#include "kernels/cpu_list_kernels.h"

static c10d_status lower_for(const c10d_reduce_op *op, c10d_dtype dtype, c10d_device device,
                             struct scaling *scaling) {
  if (dtype == C10D_BOOL)
    return FAIL(C10D_E_TYPE, "bool cannot be scaled");
  if (scaling->way == SCALE_DIV && dtype_is_integer(dtype))
    return FAIL(C10D_E_TYPE, "%s cannot be divided in place, as a quotient need not be whole",
                c10d_dtype_name(dtype));
  return reduction_lower(op, dtype, device, &scaling->by_dtype[dtype]);
}

static size_t first_of(const struct tensor_list *list, c10d_dtype dtype) {
  size_t index = 0;
  while (list->tensors[index].dtype != dtype)
    index++;
  return index;
}

c10d_status scaling_lower(const struct tensor_list *list, enum scale_way way, c10d_factor factor,
                          struct scaling *out) {
  TRY(factor_check(factor_inside(&factor)));
  if (factor_inside(&factor)->kind == C10D_FACTOR_NONE)
    return FAIL(C10D_E_TYPE, "there is no factor; pass one such as C10D_FACTOR(0.5)");
  c10d_reduce_op op = c10d_reduce_op_of(C10D_OP_PREMUL_SUM, factor);
  out->way = way;
  FOR_EACH_DTYPE_OF(list, dtype) {
    c10d_status status = lower_for(&op, dtype, list->device, out);
    if (status != C10D_OK)
      return FAIL(status, "tensor %zu: %s", first_of(list, dtype), c10d_last_error());
  }
  return C10D_OK;
}

void scale_on_cpu(const struct cpu_list_kernels *kernels, const struct tensor_list *list,
                  const struct scaling *scaling) {
  uint64_t mode = float_mode_enter();
  FOR_EACH_DTYPE_OF(list, dtype) {
    const struct reduction *reduction = &scaling->by_dtype[dtype];
    kernels->scale[reduction->kernel_dtype][scaling->way](list, dtype, reduction);
  }
  float_mode_leave(mode);
}

struct squares measure_on_cpu(const struct cpu_list_kernels *kernels,
                              const struct norm_task *task) {
  struct slots slots;
  slots.tiles = 0;
  struct tensor_list list = measured_list(task);
  uint64_t mode = float_mode_enter();
  FOR_EACH_DTYPE_OF(&task->list, dtype) {
    kernels->measure[dtype][task->kind](&list, &slots);
  }
  struct squares total = kernels->total(task->kind, &slots);
  float_mode_leave(mode);
  return total;
}

c10d_status finish_on_cpu(const struct cpu_list_kernels *kernels, const struct norm_task *task,
                          struct squares total) {
  uint64_t mode = float_mode_enter();
  struct norm_result result = kernels->finish(task, total);
  float_mode_leave(mode);
  memcpy(task->norm.data, &result.norm, tensor_bytes(&task->norm));
  if (!task->clips || double_to_bits(result.coefficient) == double_to_bits(1))
    return C10D_OK;
  struct scaling scaling;
  TRY(scaling_lower(&task->list, SCALE_MUL, c10d_factor_real(result.coefficient), &scaling));
  scale_on_cpu(kernels, &task->list, &scaling);
  return C10D_OK;
}
