#include "dtensor/mesh.h"

#include "base/text.h"
#include "process_group/submit.h"

#include <stdio.h>
#include <stdlib.h>

c10d_mesh mesh_of_group(c10d_group *group) {
  return (c10d_mesh){.ndim = 1,
                     .sizes = {group ? c10d_group_size(group) : 1},
                     .groups = {[0] = group, [ALL_DIMS] = group}};
}

bool meshes_are_equal(const c10d_mesh *a, const c10d_mesh *b) {
  bool equal = a->ndim == b->ndim;
  for (int place = 0; place < MESH_GROUPS; place++)
    equal &= a->groups[place] == b->groups[place];
  return equal;
}

static int stride_of(const c10d_mesh *mesh, int dim) {
  int stride = 1;
  while (++dim < mesh->ndim)
    stride *= mesh->sizes[dim];
  return stride;
}

int mesh_own_rank(const c10d_mesh *mesh) {
  return mesh->groups[ALL_DIMS] ? c10d_group_rank(mesh->groups[ALL_DIMS]) : 0;
}

int mesh_coordinate(const c10d_mesh *mesh, int rank, int dim) {
  return rank / stride_of(mesh, dim) % mesh->sizes[dim];
}

int mesh_peer(const c10d_mesh *mesh, int place, int peer) {
  if (place == ALL_DIMS)
    return peer;
  int own = mesh_own_rank(mesh);
  return own + (peer - mesh_coordinate(mesh, own, place)) * stride_of(mesh, place);
}

c10d_status error_along(const c10d_mesh *mesh, int dim, c10d_status status) {
  if (status == C10D_OK || !mesh->names[dim][0])
    return status;
  return FAIL(status, "along mesh dimension %d (\"%s\"), %s", dim, mesh->names[dim],
              c10d_last_error());
}

c10d_status mesh_refuse(const c10d_mesh *mesh, const c10d_call *options, const char *function,
                        c10d_status verdict) {
  struct saved_error error;
  error_save(&error, verdict);
  for (int dim = 0; dim < mesh->ndim; dim++) {
    if (mesh->groups[dim] != mesh->groups[ALL_DIMS])
      refuse_before_request(mesh->groups[dim], options, function, verdict);
    error_restore(&error);
  }
  return refuse_before_request(mesh->groups[ALL_DIMS], options, function, verdict);
}

/* ---- Questions. ---- */

static bool has_dim(const c10d_mesh *mesh, int dim) {
  return mesh && dim >= 0 && dim < mesh->ndim;
}

int c10d_mesh_ndim(const c10d_mesh *mesh) {
  return mesh ? mesh->ndim : -1;
}

int c10d_mesh_find_dim(const c10d_mesh *mesh, const char *name) {
  for (int dim = 0; name && has_dim(mesh, dim); dim++)
    if (strcmp(mesh->names[dim], name) == 0)
      return dim;
  return -1;
}

const char *c10d_mesh_dim_name(const c10d_mesh *mesh, int dim) {
  return has_dim(mesh, dim) ? mesh->names[dim] : NULL;
}

int c10d_mesh_dim_size(const c10d_mesh *mesh, int dim) {
  return has_dim(mesh, dim) ? mesh->sizes[dim] : -1;
}

int c10d_mesh_coordinate(const c10d_mesh *mesh, int dim) {
  return has_dim(mesh, dim) ? c10d_group_rank(mesh->groups[dim]) : -1;
}

c10d_group *c10d_mesh_dim_group(const c10d_mesh *mesh, int dim) {
  return has_dim(mesh, dim) ? mesh->groups[dim] : NULL;
}

c10d_group *c10d_mesh_group(const c10d_mesh *mesh) {
  return mesh ? mesh->groups[ALL_DIMS] : NULL;
}

/* ---- Describing a new one. ---- */

struct mesh_name {
  char text[C10D_MAX_MESH_DIMS * 50];
};

static struct mesh_name mesh_name(const c10d_mesh *mesh) {
  struct mesh_name name = {""};
  for (int dim = 0; dim < mesh->ndim; dim++)
    text_append(name.text, sizeof name.text, "%s\"%s\" %d", dim ? " x " : "", mesh->names[dim],
                mesh->sizes[dim]);
  return name;
}

static c10d_status check_list(const void *list, size_t n, c10d_mesh **out) {
  if (!out)
    return FAIL(C10D_E_ARGUMENT, "`out` is NULL");
  if (n < 1 || n > C10D_MAX_MESH_DIMS)
    return FAIL(C10D_E_ARGUMENT, "a mesh has 1 to %d dimensions, not %zu", C10D_MAX_MESH_DIMS, n);
  return list ? C10D_OK : FAIL(C10D_E_ARGUMENT, "the list of dimensions is NULL");
}

static c10d_status add_dim(c10d_mesh *mesh, c10d_mesh_dim dim) {
  if (!dim.name || !dim.name[0] || strlen(dim.name) >= sizeof *mesh->names)
    return FAIL(C10D_E_ARGUMENT, "mesh dimension %d needs a name of 1 to %zu bytes", mesh->ndim,
                sizeof *mesh->names - 1);
  if (c10d_mesh_find_dim(mesh, dim.name) >= 0)
    return FAIL(C10D_E_ARGUMENT, "the dimension \"%s\" is given twice", dim.name);
  snprintf(mesh->names[mesh->ndim], sizeof *mesh->names, "%s", dim.name);
  mesh->sizes[mesh->ndim++] = dim.size;
  return C10D_OK;
}

static c10d_status fit_sizes(c10d_mesh *mesh, int ranks) {
  int left = ranks, open = -1;
  for (int dim = 0; dim < mesh->ndim; dim++) {
    int size = mesh->sizes[dim];
    if (size == -1 && open < 0)
      open = dim;
    else if (size < 1)
      return error_along(
          mesh, dim,
          FAIL(C10D_E_ARGUMENT, "the size is %d; sizes are positive, but one may be -1", size));
    else
      left = left % size ? 0 : left / size;
  }
  if (left == 0 || (open < 0 && left > 1))
    return FAIL(C10D_E_ARGUMENT, "the group's %d ranks do not fill a mesh of %s", ranks,
                mesh_name(mesh).text);
  if (open >= 0)
    mesh->sizes[open] = left;
  return C10D_OK;
}

static c10d_status describe_mesh(c10d_mesh *mesh, const c10d_mesh_dim *dims, size_t n, int ranks) {
  for (size_t i = 0; i < n; i++)
    TRY(add_dim(mesh, dims[i]));
  return fit_sizes(mesh, ranks);
}

static c10d_status describe_submesh(c10d_mesh *mesh, const c10d_mesh *parent,
                                    const char *const *names, size_t n) {
  for (size_t i = 0; i < n; i++) {
    int dim = c10d_mesh_find_dim(parent, names[i]);
    if (dim < 0)
      return FAIL(C10D_E_ARGUMENT, "the mesh %s has no dimension \"%.40s\"", mesh_name(parent).text,
                  names[i] ? names[i] : "");
    TRY(add_dim(mesh, (c10d_mesh_dim){names[i], parent->sizes[dim]}));
    mesh->groups[i] = parent->groups[dim];
  }
  return C10D_OK;
}

/* ---- Making its groups. ---- */

/* Splits alone would take any colours. */
static c10d_status check_ranks_agree(const c10d_mesh *mesh, c10d_group *group) {
  struct mesh_name own = mesh_name(mesh), first = own;
  TRY(c10d_broadcast(group, c10d_tensor_wrap(&first, sizeof first, C10D_UINT8, C10D_CPU), 0, NULL));
  first.text[sizeof first.text - 1] = '\0';
  int odd = strcmp(own.text, first.text) ? c10d_group_rank(group) : 0;
  c10d_tensor tensor = c10d_tensor_wrap(&odd, 1, C10D_INT32, C10D_CPU);
  TRY(c10d_allreduce(group, tensor, tensor, C10D_MAX, NULL));
  if (odd == 0)
    return C10D_OK;
  return FAIL(C10D_E_MISMATCH, "rank %d has other dimensions than rank 0, which has %s", odd,
              first.text);
}

static c10d_status split(c10d_mesh *mesh, int place, c10d_group *parent, int color, int key) {
  mesh->owns[place] = true;
  return c10d_group_split(parent, color, key, &mesh->groups[place]);
}

static c10d_status make_dims_groups(c10d_mesh *mesh, c10d_group *group) {
  mesh->groups[ALL_DIMS] = group;
  for (int dim = 0; dim < mesh->ndim; dim++) {
    if (mesh->sizes[dim] == c10d_group_size(group))
      mesh->groups[dim] = group;
    else
      TRY(split(mesh, dim, group, mesh_peer(mesh, dim, 0), 0));
  }
  return C10D_OK;
}

static c10d_status make_whole_group(c10d_mesh *mesh, const c10d_mesh *parent) {
  int own = mesh_own_rank(parent), color = own, key = 0;
  bool is_parent = mesh->ndim == parent->ndim;
  for (int dim = 0; dim < mesh->ndim; dim++) {
    int along = c10d_mesh_find_dim(parent, mesh->names[dim]);
    int coordinate = mesh_coordinate(parent, own, along);
    color -= coordinate * stride_of(parent, along);
    key += coordinate * stride_of(mesh, dim);
    is_parent &= along == dim;
  }
  if (mesh->ndim > 1 && !is_parent)
    return split(mesh, ALL_DIMS, parent->groups[ALL_DIMS], color, key);
  mesh->groups[ALL_DIMS] = is_parent ? parent->groups[ALL_DIMS] : mesh->groups[0];
  return C10D_OK;
}

/* `verdict` is what came of describing `mesh`. A submesh has a parent. */
static c10d_status make(c10d_mesh mesh, c10d_status verdict, c10d_group *group,
                        const c10d_mesh *parent, c10d_mesh **out, const char *function) {
  c10d_mesh *made = verdict == C10D_OK ? malloc(sizeof *made) : NULL;
  if (!made)
    return refuse_before_request(group, NULL, function,
                                 verdict != C10D_OK ? verdict : FAIL_MEMORY("a mesh"));
  *made = mesh;
  made->handle = made;
  c10d_status status = check_ranks_agree(made, group);
  if (status == C10D_OK)
    status = parent ? make_whole_group(made, parent) : make_dims_groups(made, group);
  struct saved_error error;
  error_save(&error, error_within(function, status));
  if (status == C10D_OK)
    *out = made;
  else
    c10d_mesh_destroy(made);
  return error_restore(&error);
}

c10d_status c10d_mesh_create(c10d_group *group, const c10d_mesh_dim *dims, size_t n,
                             c10d_mesh **out) {
  c10d_mesh mesh = {0};
  if (out)
    *out = NULL;
  TRY(group_admit(group, __func__));
  c10d_status verdict = check_list(dims, n, out);
  if (verdict == C10D_OK)
    verdict = describe_mesh(&mesh, dims, n, c10d_group_size(group));
  return make(mesh, verdict, group, NULL, out, __func__);
}

c10d_status c10d_mesh_submesh(const c10d_mesh *mesh, const char *const *names, size_t n,
                              c10d_mesh **out) {
  c10d_mesh part = {0};
  if (out)
    *out = NULL;
  if (!mesh)
    return FAIL(C10D_E_ARGUMENT, "%s: the mesh is NULL", __func__);
  c10d_status verdict = check_list(names, n, out);
  if (verdict == C10D_OK)
    verdict = describe_submesh(&part, mesh, names, n);
  return make(part, verdict, mesh->groups[ALL_DIMS], mesh, out, __func__);
}

c10d_status c10d_mesh_sync(const c10d_mesh *mesh) {
  struct saved_error first = {0};
  if (!mesh)
    return FAIL(C10D_E_ARGUMENT, "%s: the mesh is NULL", __func__);
  for (int place = 0; place < MESH_GROUPS; place++) {
    c10d_status status = mesh->groups[place] ? c10d_group_sync(mesh->groups[place]) : C10D_OK;
    if (first.status == C10D_OK)
      error_save(&first, place == ALL_DIMS ? status : error_along(mesh, place, status));
  }
  return error_restore(&first);
}

c10d_status c10d_mesh_destroy(c10d_mesh *mesh) {
  struct saved_error first = {0};
  for (int place = 0; mesh && place < MESH_GROUPS; place++) {
    c10d_status status = mesh->owns[place] ? c10d_group_destroy(mesh->groups[place]) : C10D_OK;
    if (first.status == C10D_OK)
      error_save(&first, status);
  }
  free(mesh);
  return error_restore(&first);
}
