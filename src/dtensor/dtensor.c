#include "dtensor/dtensor.h"

#include "base/text.h"

/* ---- The public value. ---- */

/* What a tensor on a mesh has in its reserved members. Its first placement is `placement`. */
struct on_mesh {
  const c10d_mesh *mesh;
  uint64_t payloads[C10D_MAX_MESH_DIMS - 1];
  struct placement_tag tags[C10D_MAX_MESH_DIMS - 1];
  uint16_t marker;
};
_Static_assert(sizeof(struct on_mesh) == sizeof((c10d_dtensor){0}.reserved), "it lies over them");

enum { ON_MESH_MARKER = 0xd7e5 };

static struct on_mesh on_mesh_of(const c10d_dtensor *tensor) {
  struct on_mesh on_mesh;
  memcpy(&on_mesh, tensor->reserved, sizeof on_mesh);
  return on_mesh.marker == ON_MESH_MARKER ? on_mesh : (struct on_mesh){0};
}

const c10d_mesh *c10d_dtensor_mesh(const c10d_dtensor *tensor) {
  return tensor ? on_mesh_of(tensor).mesh : NULL;
}

static c10d_mesh mesh_of(const c10d_dtensor *tensor) {
  const c10d_mesh *mesh = c10d_dtensor_mesh(tensor);
  return mesh ? *mesh : mesh_of_group(tensor->group);
}

c10d_placement c10d_dtensor_placement(const c10d_dtensor *tensor, int mesh_dim) {
  if (!tensor || mesh_dim == 0)
    return tensor ? tensor->placement : (c10d_placement){0};
  struct on_mesh on_mesh = on_mesh_of(tensor);
  if (!c10d_mesh_dim_group(on_mesh.mesh, mesh_dim))
    return tensor->group ? (c10d_placement){0} : c10d_placement_replicate();
  return placement_unpack(on_mesh.tags[mesh_dim - 1], on_mesh.payloads[mesh_dim - 1],
                          tensor->local.device, on_mesh.mesh->sizes[mesh_dim]);
}

c10d_dtensor dtensor_packed(const struct dtensor *tensor) {
  const c10d_mesh *mesh = tensor->mesh;
  c10d_dtensor packed = {
      tensor->local, tensor->shape, mesh->groups[ALL_DIMS], tensor->placements[0], {0}};
  struct on_mesh on_mesh = {mesh->handle, .marker = mesh->handle ? ON_MESH_MARKER : 0};
  for (int i = 0; i < mesh->ndim - 1; i++)
    on_mesh.tags[i] = placement_pack(&tensor->placements[i + 1], &on_mesh.payloads[i]);
  memcpy(packed.reserved, &on_mesh, sizeof on_mesh);
  return packed;
}

static c10d_status unpack(const c10d_dtensor *tensor, const c10d_mesh *mesh, struct dtensor *out) {
  *out = (struct dtensor){tensor->local, tensor->shape, .mesh = mesh};
  for (int along = 0; along < mesh->ndim; along++)
    out->placements[along] = c10d_dtensor_placement(tensor, along);
  for (size_t i = 0; i < LENGTH(tensor->reserved); i++)
    if (tensor->reserved[i] && !c10d_dtensor_mesh(tensor))
      return FAIL(C10D_E_ARGUMENT, "the reserved members are not zero; use c10d_dtensor_wrap");
  return dtensor_settle(out);
}

struct dtensor dtensor_of(const c10d_dtensor *tensor, const c10d_mesh *mesh) {
  struct dtensor settled;
  unpack(tensor, mesh, &settled);
  return settled;
}

c10d_status dtensor_open(const c10d_dtensor *tensor, c10d_mesh *mesh, struct dtensor *out) {
  if (!tensor)
    return FAIL(C10D_E_ARGUMENT, "it is NULL");
  *mesh = mesh_of(tensor);
  return unpack(tensor, mesh, out);
}

/* ---- One tensor. ---- */

struct box dtensor_box(const struct dtensor *tensor, int rank) {
  struct layout layout = layout_of(tensor->mesh, tensor->placements);
  return layout_box(&layout, tensor->mesh, &tensor->shape, rank);
}

struct placements_name placements_name(const struct dtensor *tensor) {
  struct placements_name name = {""};
  int ndim = tensor->mesh->ndim;
  for (int along = 0; along < ndim; along++)
    text_append(name.text, sizeof name.text, "%s%s%s",
                along      ? ", "
                : ndim > 1 ? "["
                           : "",
                placement_name(&tensor->placements[along]).text,
                along && along == ndim - 1 ? "]" : "");
  return name;
}

c10d_status dtensor_check_local(const struct dtensor *tensor) {
  struct box box = dtensor_own_box(tensor);
  c10d_shape own = box_shape(&box);
  TRY(tensor_check(&tensor->local, "the local tensor"));
  if (tensor->local.count == shape_count(&own))
    return C10D_OK;
  return FAIL(C10D_E_ARGUMENT,
              "the local tensor has %zu elements, but %s of %s gives this rank %s, which is %zu",
              tensor->local.count, placements_name(tensor).text, shape_name(&tensor->shape).text,
              shape_name(&own).text, shape_count(&own));
}

/* They must suit whatever the earlier mesh dimensions leave to any rank. */
static c10d_status check_sizes(const struct dtensor *tensor, int along) {
  struct shard_sizes chosen = placement_sizes(&tensor->placements[along]);
  int dim = tensor->placements[along].dim, ranks = tensor->mesh->sizes[along];
  if (!chosen.sizes || chosen.count != (size_t)ranks)
    return FAIL(C10D_E_ARGUMENT, "there are %zu sizes of shards for %d ranks",
                chosen.sizes ? chosen.count : 0, ranks);
  size_t sum = 0;
  for (int i = 0; i < ranks; i++)
    sum = __builtin_add_overflow(sum, chosen.sizes[i], &sum) ? SIZE_MAX : sum;
  struct dtensor before = *tensor;
  for (int later = along; later < tensor->mesh->ndim; later++)
    before.placements[later] = c10d_placement_replicate();
  for (int rank = 0; rank < c10d_group_size(tensor->mesh->groups[ALL_DIMS]); rank++) {
    size_t length = dtensor_box(&before, rank).ranges[dim].count;
    if (sum != length)
      return FAIL(C10D_E_ARGUMENT,
                  "the shards' sizes add up to %zu, but dimension %d of %s has %zu to share out",
                  sum, dim, shape_name(&tensor->shape).text, length);
  }
  return C10D_OK;
}

static c10d_status settle_placement(struct dtensor *tensor, int along) {
  c10d_placement *placement = &tensor->placements[along];
  TRY(placement_settle(placement, &tensor->shape, tensor->local.dtype, tensor->local.device));
  if (!tensor->mesh->groups[along] && !is_replicated(placement))
    return FAIL(C10D_E_ARGUMENT, "the placement is %s, but the group is NULL",
                placement_name(placement).text);
  for (int other = 0; other < along; other++)
    if (!placements_commute(&tensor->placements[other], placement, tensor->local.dtype))
      return FAIL(C10D_E_TYPE,
                  "%s of %s cannot go with %s along \"%s\": the value would depend on which is "
                  "reduced first",
                  placement_name(placement).text, c10d_dtype_name(tensor->local.dtype),
                  placement_name(&tensor->placements[other]).text, tensor->mesh->names[other]);
  return placement->kind == C10D_PLACEMENT_SHARD_SIZES ? check_sizes(tensor, along) : C10D_OK;
}

c10d_status dtensor_settle(struct dtensor *tensor) {
  TRY(shape_check(&tensor->shape));
  TRY(tensor_check_type(tensor->local.dtype, tensor->local.device, "the local tensor"));
  for (int along = 0; along < tensor->mesh->ndim; along++)
    TRY(error_along(tensor->mesh, along, settle_placement(tensor, along)));
  return C10D_OK;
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

static c10d_status find_mesh(const struct operands *operands, c10d_mesh *mesh) {
  size_t given = 0, first = 0;
  c10d_mesh found = *mesh;
  for (size_t i = 0; i < count_of(operands); i++) {
    const c10d_dtensor *tensor = operand_at(operands, i);
    given += tensor != NULL;
    if (!tensor || !tensor->group)
      continue;
    c10d_mesh own = mesh_of(tensor);
    if (found.groups[ALL_DIMS] && !meshes_are_equal(&own, &found))
      return FAIL(C10D_E_ARGUMENT, "the inputs are of different %s: %s and %s",
                  own.handle || found.handle ? "meshes" : "groups",
                  operand_name(operands, first).text, operand_name(operands, i).text);
    if (!found.groups[ALL_DIMS]) {
      found = own;
      first = i;
    }
  }
  if (given == 0)
    return FAIL(C10D_E_ARGUMENT, "there is no input");
  if (!found.groups[ALL_DIMS])
    return FAIL(C10D_E_TYPE, "there is no distributed tensor among the inputs, only plain ones");
  *mesh = found;
  return C10D_OK;
}

static c10d_status check_operand(const c10d_dtensor *operand) {
  c10d_mesh mesh;
  struct dtensor tensor;
  TRY(dtensor_open(operand, &mesh, &tensor));
  return dtensor_check_local(&tensor);
}

c10d_status operands_check(const struct operands *operands, c10d_mesh *mesh) {
  *mesh = mesh_of_group(NULL);
  if (length_of(operands) > MOST_LIST_ITEMS)
    return FAIL(C10D_E_ARGUMENT, "the list has more than %d tensors", MOST_LIST_ITEMS);
  TRY(find_mesh(operands, mesh));
  for (size_t i = 0; i < count_of(operands); i++) {
    c10d_status status = check_operand(operand_at(operands, i));
    if (status != C10D_OK)
      return error_within(operand_name(operands, i).text, status);
  }
  return C10D_OK;
}

c10d_status dtensors_check_alike(const struct dtensor *a, const char *a_name,
                                 const struct dtensor *b, const char *b_name) {
  if (!shape_equal(&a->shape, &b->shape))
    return FAIL(C10D_E_ARGUMENT, "%s has the shape %s, but %s has %s", a_name,
                shape_name(&a->shape).text, b_name, shape_name(&b->shape).text);
  return tensors_check_alike(&a->local, a_name, &b->local, b_name);
}
