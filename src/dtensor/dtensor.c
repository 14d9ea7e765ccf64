#include "dtensor/dtensor.h"

#include "base/text.h"
#include "process_group/group.h"

/* ---- One tensor. ---- */

c10d_shape dtensor_local_shape(const c10d_dtensor *tensor, int rank) {
  c10d_shape shape = tensor->shape;
  if (is_sharded(&tensor->placement)) {
    struct cut cut = dtensor_cut(tensor);
    shape.sizes[tensor->placement.dim] = cut_range(&cut, rank).count;
  }
  return shape;
}

c10d_status dtensor_check_local(const c10d_dtensor *tensor) {
  c10d_shape own = dtensor_local_shape(tensor, c10d_group_rank(tensor->group));
  TRY(tensor_check(&tensor->local, "the local tensor"));
  if (tensor->local.count == shape_count(&own))
    return C10D_OK;
  return FAIL(C10D_E_ARGUMENT,
              "the local tensor has %zu elements, but %s of %s gives this rank %s, which is %zu",
              tensor->local.count, placement_name(&tensor->placement).text,
              shape_name(&tensor->shape).text, shape_name(&own).text, shape_count(&own));
}

/* Everything but the local tensor's memory. */
static c10d_status settle(c10d_dtensor *tensor) {
  for (size_t i = 0; i < LENGTH(tensor->reserved); i++)
    if (tensor->reserved[i])
      return FAIL(C10D_E_ARGUMENT, "the reserved members are not zero; use c10d_dtensor_wrap");
  TRY(shape_check(&tensor->shape));
  TRY(tensor_check_type(tensor->local.dtype, tensor->local.device, "the local tensor"));
  TRY(placement_settle(&tensor->placement, &tensor->shape, tensor->local.dtype,
                       tensor->local.device));
  if (!tensor->group && !is_replicated(&tensor->placement))
    return FAIL(C10D_E_ARGUMENT, "the placement is %s, but the group is NULL",
                placement_name(&tensor->placement).text);
  return C10D_OK;
}

static c10d_status check_whole(c10d_dtensor tensor) {
  TRY(settle(&tensor));
  return dtensor_check_local(&tensor);
}

c10d_dtensor dtensor_settled(const c10d_dtensor *tensor, c10d_group *group) {
  c10d_dtensor settled = *tensor;
  settle(&settled);
  settled.group = group;
  return settled;
}

/* ---- An operation's tensors. ---- */

static size_t length_of(const struct operands *operands) {
  return operands->are_lists ? operands->length : 1;
}

static size_t count_of(const struct operands *operands) {
  return length_of(operands) * (operands->arguments[1].name ? 2 : 1);
}

static const c10d_dtensor *operand_at(const struct operands *operands, size_t index) {
  const c10d_dtensor *tensors = operands->arguments[index / length_of(operands)].tensors;
  return tensors ? &tensors[index % length_of(operands)] : NULL;
}

struct operand_name {
  char text[32];
};

static struct operand_name operand_name(const struct operands *operands, size_t index) {
  struct operand_name name = {""};
  const char *argument = operands->arguments[index / length_of(operands)].name;
  if (operands->are_lists)
    text_append(name.text, sizeof name.text, "%s[%zu]", argument, index % operands->length);
  else
    text_append(name.text, sizeof name.text, "`%s`", argument);
  return name;
}

static c10d_status find_group(const struct operands *operands, c10d_group **group) {
  size_t given = 0, first = 0;
  c10d_group *found = NULL;
  for (size_t i = 0; i < count_of(operands); i++) {
    const c10d_dtensor *tensor = operand_at(operands, i);
    given += tensor != NULL;
    if (!tensor || !tensor->group || tensor->group == found)
      continue;
    if (found)
      return FAIL(C10D_E_ARGUMENT, "the inputs are of different groups: %s and %s",
                  operand_name(operands, first).text, operand_name(operands, i).text);
    found = tensor->group;
    first = i;
  }
  if (given == 0)
    return FAIL(C10D_E_ARGUMENT, "there is no input");
  if (!found)
    return FAIL(C10D_E_TYPE, "there is no distributed tensor among the inputs, only plain ones");
  *group = found;
  return C10D_OK;
}

c10d_status operands_check(const struct operands *operands, c10d_group **group) {
  *group = NULL;
  if (length_of(operands) > MOST_LIST_ITEMS)
    return FAIL(C10D_E_ARGUMENT, "the list has more than %d tensors", MOST_LIST_ITEMS);
  TRY(find_group(operands, group));
  for (size_t i = 0; i < count_of(operands); i++) {
    const c10d_dtensor *tensor = operand_at(operands, i);
    c10d_status status = tensor ? check_whole(*tensor) : FAIL(C10D_E_ARGUMENT, "it is NULL");
    if (status != C10D_OK)
      return error_within(operand_name(operands, i).text, status);
  }
  return C10D_OK;
}

c10d_status dtensors_check_alike(const c10d_dtensor *a, const char *a_name, const c10d_dtensor *b,
                                 const char *b_name) {
  if (!shape_equal(&a->shape, &b->shape))
    return FAIL(C10D_E_ARGUMENT, "%s has the shape %s, but %s has %s", a_name,
                shape_name(&a->shape).text, b_name, shape_name(&b->shape).text);
  return tensors_check_alike(&a->local, a_name, &b->local, b_name);
}

/* ---- Making one, and asking about it. ---- */

static c10d_status begin(c10d_dtensor *tensor, const c10d_dtensor *out) {
  if (!out)
    return FAIL(C10D_E_ARGUMENT, "`out` is NULL");
  if (!tensor->group)
    return FAIL(C10D_E_ARGUMENT, "the group is NULL; c10d_dtensor_plain makes a tensor of none");
  return settle(tensor);
}

c10d_status c10d_dtensor_wrap(c10d_group *group, c10d_tensor local, c10d_shape shape,
                              c10d_placement placement, c10d_dtensor *out) {
  c10d_dtensor tensor = {local, shape, group, placement, {0}};
  TRY(error_within(__func__, begin(&tensor, out)));
  TRY(error_within(__func__, dtensor_check_local(&tensor)));
  *out = tensor;
  return C10D_OK;
}

c10d_status c10d_dtensor_alloc(c10d_group *group, c10d_shape shape, c10d_dtype dtype,
                               c10d_device device, c10d_placement placement, c10d_dtensor *out) {
  c10d_dtensor tensor = {{NULL, 0, dtype, device}, shape, group, placement, {0}};
  if (out)
    *out = (c10d_dtensor){0};
  TRY(error_within(__func__, begin(&tensor, out)));
  c10d_shape own = dtensor_local_shape(&tensor, c10d_group_rank(group));
  TRY(error_within(__func__, c10d_tensor_alloc(shape_count(&own), dtype, device, &tensor.local)));
  *out = tensor;
  return C10D_OK;
}

c10d_dtensor c10d_dtensor_plain(c10d_tensor tensor, c10d_shape shape) {
  return (c10d_dtensor){tensor, shape, NULL, c10d_placement_replicate(), {0}};
}

static c10d_status view(const c10d_dtensor *whole, c10d_placement placement, c10d_dtensor *out) {
  c10d_group *group;
  TRY(operands_check(&(struct operands){.arguments = {{"whole", whole}}}, &group));
  c10d_dtensor part = *whole;
  if (!is_replicated(&whole->placement) || is_partial(&placement))
    return FAIL(C10D_E_TYPE, "a view is of a replicated tensor, and is not partial");
  part.placement = placement;
  TRY(out ? settle(&part) : FAIL(C10D_E_ARGUMENT, "`out` is NULL"));
  if (is_sharded(&placement) && part.local.count > 0) {
    struct cut cut = dtensor_cut(&part);
    int rank = c10d_group_rank(group);
    if (!cut_is_contiguous(&cut))
      return FAIL(C10D_E_ARGUMENT, "%s of %s does not lie in one piece; redistribute it instead",
                  placement_name(&part.placement).text, shape_name(&part.shape).text);
    part.local.data =
        (char *)part.local.data + cut_start(&cut, rank) * dtype_size(part.local.dtype);
    part.local.count = cut_count(&cut, rank);
  }
  *out = part;
  return C10D_OK;
}

c10d_status c10d_dtensor_view(const c10d_dtensor *whole, c10d_placement placement,
                              c10d_dtensor *out) {
  return error_within(__func__, view(whole, placement, out));
}

c10d_status c10d_dtensor_part(const c10d_dtensor *tensor, int rank, c10d_shape *shape,
                              size_t *start) {
  if (!tensor)
    return FAIL(C10D_E_ARGUMENT, "%s: the tensor is NULL", __func__);
  c10d_dtensor settled = *tensor;
  TRY(error_within(__func__, settle(&settled)));
  if (settled.group)
    TRY(error_within(__func__, group_check_rank(settled.group, rank, "`rank`")));
  if (shape)
    *shape = dtensor_local_shape(&settled, rank);
  if (start && is_sharded(&settled.placement)) {
    struct cut cut = dtensor_cut(&settled);
    *start = cut_range(&cut, rank).start;
  } else if (start) {
    *start = 0;
  }
  return C10D_OK;
}
