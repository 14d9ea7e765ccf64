/* Making a distributed tensor, and asking about it. */
#include "dtensor/dtensor.h"

struct placement_list {
  const c10d_placement *placements;
  size_t count;
};

static c10d_status place(struct dtensor *tensor, struct placement_list list,
                         const c10d_dtensor *out) {
  if (!out || !list.placements)
    return FAIL(C10D_E_ARGUMENT, "`%s` is NULL", out ? "placements" : "out");
  if (!tensor->mesh || !tensor->mesh->groups[ALL_DIMS])
    return FAIL(C10D_E_ARGUMENT, "the %s is NULL; c10d_dtensor_plain makes a tensor of none",
                tensor->mesh ? "group" : "mesh");
  if (list.count != (size_t)tensor->mesh->ndim)
    return FAIL(C10D_E_ARGUMENT,
                "the mesh has %d dimensions, and needs as many placements, not %zu",
                tensor->mesh->ndim, list.count);
  memcpy(tensor->placements, list.placements, list.count * sizeof *list.placements);
  return dtensor_settle(tensor);
}

static c10d_status wrap(const c10d_mesh *mesh, c10d_tensor local, c10d_shape shape,
                        struct placement_list list, c10d_dtensor *out) {
  struct dtensor tensor = {local, shape, .mesh = mesh};
  TRY(place(&tensor, list, out));
  TRY(dtensor_check_local(&tensor));
  *out = dtensor_packed(&tensor);
  return C10D_OK;
}

c10d_status c10d_dtensor_wrap(c10d_group *group, c10d_tensor local, c10d_shape shape,
                              c10d_placement placement, c10d_dtensor *out) {
  c10d_mesh mesh = mesh_of_group(group);
  return error_within(__func__,
                      wrap(&mesh, local, shape, (struct placement_list){&placement, 1}, out));
}

c10d_status c10d_dtensor_wrap_on_mesh(const c10d_mesh *mesh, c10d_tensor local, c10d_shape shape,
                                      const c10d_placement *placements, size_t n,
                                      c10d_dtensor *out) {
  return error_within(__func__,
                      wrap(mesh, local, shape, (struct placement_list){placements, n}, out));
}

static c10d_status allocate(struct dtensor tensor, struct placement_list list, c10d_dtensor *out) {
  if (out)
    *out = (c10d_dtensor){0};
  TRY(place(&tensor, list, out));
  struct box own = dtensor_own_box(&tensor);
  TRY(c10d_tensor_alloc(box_count(&own), tensor.local.dtype, tensor.local.device, &tensor.local));
  *out = dtensor_packed(&tensor);
  return C10D_OK;
}

c10d_status c10d_dtensor_alloc(c10d_group *group, c10d_shape shape, c10d_dtype dtype,
                               c10d_device device, c10d_placement placement, c10d_dtensor *out) {
  c10d_mesh mesh = mesh_of_group(group);
  struct dtensor tensor = {{NULL, 0, dtype, device}, shape, .mesh = &mesh};
  return error_within(__func__, allocate(tensor, (struct placement_list){&placement, 1}, out));
}

c10d_status c10d_dtensor_alloc_on_mesh(const c10d_mesh *mesh, c10d_shape shape, c10d_dtype dtype,
                                       c10d_device device, const c10d_placement *placements,
                                       size_t n, c10d_dtensor *out) {
  struct dtensor tensor = {{NULL, 0, dtype, device}, shape, .mesh = mesh};
  return error_within(__func__, allocate(tensor, (struct placement_list){placements, n}, out));
}

c10d_dtensor c10d_dtensor_plain(c10d_tensor tensor, c10d_shape shape) {
  return (c10d_dtensor){tensor, shape, NULL, c10d_placement_replicate(), {0}};
}

/* ---- Views. ---- */

/* On every rank, so that all get the same answer. */
static c10d_status check_view(const struct dtensor *part, const struct dtensor *whole) {
  const c10d_mesh *mesh = part->mesh;
  for (int along = 0; along < mesh->ndim; along++)
    if (is_partial(&part->placements[along]) && !is_partial(&whole->placements[along]))
      return error_along(mesh, along,
                         FAIL(C10D_E_TYPE, "a view is partial only where its tensor is"));
  for (int rank = 0; rank < c10d_group_size(mesh->groups[ALL_DIMS]); rank++) {
    struct box inner = dtensor_box(part, rank), outer = dtensor_box(whole, rank);
    if (!box_is_contiguous_in(&inner, &outer, &(size_t){0}))
      return FAIL(
          C10D_E_ARGUMENT, "%s of %s does not lie in one piece of %s; redistribute it instead",
          placements_name(part).text, shape_name(&part->shape).text, placements_name(whole).text);
  }
  return C10D_OK;
}

static c10d_status view(const c10d_dtensor *given, struct placement_list list, c10d_dtensor *out) {
  c10d_mesh mesh;
  TRY(operands_check(&(struct operands){.arguments = {{"whole", given}}}, &mesh));
  struct dtensor whole = dtensor_of(given, &mesh), part = whole;
  TRY(place(&part, list, out));
  TRY(check_view(&part, &whole));
  struct box inner = dtensor_own_box(&part), outer = dtensor_own_box(&whole);
  size_t offset;
  box_is_contiguous_in(&inner, &outer, &offset);
  if (offset)
    part.local.data = (char *)part.local.data + offset * dtype_size(part.local.dtype);
  part.local.count = box_count(&inner);
  *out = dtensor_packed(&part);
  return C10D_OK;
}

c10d_status c10d_dtensor_view(const c10d_dtensor *whole, c10d_placement placement,
                              c10d_dtensor *out) {
  return error_within(__func__, view(whole, (struct placement_list){&placement, 1}, out));
}

c10d_status c10d_dtensor_view_on_mesh(const c10d_dtensor *whole, const c10d_placement *placements,
                                      size_t n, c10d_dtensor *out) {
  return error_within(__func__, view(whole, (struct placement_list){placements, n}, out));
}

/* ---- Any rank's part. ---- */

/* *first_dim is the tensor dimension that is sharded first, or 0. */
static c10d_status find_part(const c10d_dtensor *given, int rank, struct box *box, int *first_dim) {
  c10d_mesh mesh;
  struct dtensor tensor;
  if (!given)
    return FAIL(C10D_E_ARGUMENT, "the tensor is NULL");
  TRY(dtensor_open(given, &mesh, &tensor));
  if (mesh.groups[ALL_DIMS])
    TRY(group_check_rank(mesh.groups[ALL_DIMS], rank, "`rank`"));
  *box = dtensor_box(&tensor, rank);
  for (int along = mesh.ndim - 1; along >= 0; along--)
    *first_dim = is_sharded(&tensor.placements[along]) ? tensor.placements[along].dim : *first_dim;
  return C10D_OK;
}

c10d_status c10d_dtensor_part(const c10d_dtensor *tensor, int rank, c10d_shape *shape,
                              size_t *start) {
  struct box box = {0};
  int dim = 0;
  TRY(error_within(__func__, find_part(tensor, rank, &box, &dim)));
  if (shape)
    *shape = box_shape(&box);
  if (start)
    *start = box.ndim ? box.ranges[dim].start : 0;
  return C10D_OK;
}

c10d_status c10d_dtensor_offsets(const c10d_dtensor *tensor, int rank,
                                 size_t offsets[C10D_MAX_DIMS]) {
  struct box box = {0};
  if (!offsets)
    return FAIL(C10D_E_ARGUMENT, "%s: `offsets` is NULL", __func__);
  TRY(error_within(__func__, find_part(tensor, rank, &box, &(int){0})));
  for (size_t dim = 0; dim < box.ndim; dim++)
    offsets[dim] = box.ranges[dim].start;
  return C10D_OK;
}
