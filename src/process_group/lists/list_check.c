#include "process_group/lists/list_check.h"

#include "process_group/group.h"
#include "process_group/lists/overlap.h"

__attribute__((cold)) static c10d_status explain_tensor(const struct tensor_list *list,
                                                        size_t index, const char *model) {
  const c10d_tensor *tensor = &list->tensors[index];
  c10d_status status = tensor_check(tensor, "it");
  if (status == C10D_OK)
    status = FAIL(C10D_E_TYPE, "it is on %s, but %s is on %s", device_name(tensor->device).text,
                  model, device_name(list->device).text);
  return FAIL(status, "tensor %zu: %s", index, c10d_last_error());
}

/* A quicker proof of validity, as a list's tensors mostly have the type of the one before. */
static bool is_like(const c10d_tensor *tensor, const c10d_tensor *valid) {
  return tensor->dtype == valid->dtype && device_equal(tensor->device, valid->device) &&
         tensor->count <= TENSOR_MAX_COUNT && tensor->data &&
         ((uintptr_t)tensor->data & (dtype_table[valid->dtype].alignment - 1U)) == 0;
}

/* Fills in the dtypes. `model` is what the list has its device from. */
static c10d_status check_tensors(struct tensor_list *list, const char *model) {
  if (list->count > 0 && !list->tensors)
    return FAIL(C10D_E_ARGUMENT, "`tensors` is NULL, but `n` is %zu", list->count);
  if (list->count > MOST_LIST_ITEMS)
    return FAIL(C10D_E_ARGUMENT, "the list has more than %d tensors", MOST_LIST_ITEMS);
  uint32_t dtypes = 0;
  for (size_t i = 0; i < list->count;) {
    const c10d_tensor *tensor = &list->tensors[i];
    if (!tensor_valid(tensor) || !device_equal(tensor->device, list->device))
      return explain_tensor(list, i, model);
    dtypes |= 1U << tensor->dtype;
    for (i++; i < list->count && is_like(&list->tensors[i], tensor);)
      i++;
  }
  list->dtypes = dtypes;
  return C10D_OK;
}

c10d_status check_scaled_list(const c10d_tensor *tensors, size_t count, struct tensor_list *out) {
  *out = (struct tensor_list){tensors, count, 0, tensors && count ? tensors->device : C10D_CPU};
  TRY(check_tensors(out, "the first"));
  return check_tensors_apart(tensors, count);
}

c10d_status check_outside_list(const struct tensor_list *list, const c10d_tensor *element,
                               const char *role) {
  for (size_t i = 0; i < list->count; i++)
    if (tensors_overlap(&list->tensors[i], element))
      return FAIL(C10D_E_ARGUMENT, "%s lies inside tensor %zu; give it its own memory", role, i);
  return C10D_OK;
}

static c10d_status check_norm(const c10d_tensor *norm) {
  TRY(tensor_check(norm, "`norm`"));
  if (norm->dtype != C10D_FLOAT32 && norm->dtype != C10D_FLOAT64)
    return FAIL(C10D_E_TYPE, "`norm` is %s, but must be float32 or float64",
                c10d_dtype_name(norm->dtype));
  if (norm->count != 1)
    return FAIL(C10D_E_ARGUMENT, "`norm` has %zu elements, but must have one", norm->count);
  return C10D_OK;
}

/* On the bits, so that no float mode can disturb it. Ranks compare those, so -0 becomes 0. */
static c10d_status check_max_norm(double *max_norm) {
  if (double_to_bits(*max_norm) == double_to_bits(-0.0))
    *max_norm = 0;
  if (double_to_bits(*max_norm) > double_to_bits(__builtin_inf()))
    return FAIL(C10D_E_ARGUMENT, "max_norm is %g, but must be zero or more", *max_norm);
  return C10D_OK;
}

static c10d_status check_has_norm(const struct tensor_list *list) {
  bool all_have = list->dtypes % (1U << C10D_FLOAT8_E4M3) == 0; /* the others come first */
  for (size_t i = 0; !all_have && i < list->count; i++)
    if (dtype_family(list->tensors[i].dtype) < FAMILY_FLOAT)
      return FAIL(C10D_E_TYPE, "tensor %zu: it is %s, but a norm needs floats or complex numbers",
                  i, c10d_dtype_name(list->tensors[i].dtype));
  return C10D_OK;
}

c10d_status check_norm_task(struct norm_task *task) {
  struct tensor_list *list = &task->list;
  if (task->kind != C10D_NORM_2 && task->kind != C10D_NORM_MAX)
    return FAIL(C10D_E_ARGUMENT, "%d is not a kind of norm; use C10D_NORM_2 or C10D_NORM_MAX",
                (int)task->kind);
  TRY(check_max_norm(&task->max_norm));
  TRY(check_norm(&task->norm));
  list->device = task->norm.device;
  TRY(check_tensors(list, "`norm`"));
  TRY(check_has_norm(list));
  TRY(check_outside_list(list, &task->norm, "`norm`"));
  return task->clips ? check_tensors_apart(list->tensors, list->count) : C10D_OK;
}
