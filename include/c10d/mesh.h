/* A mesh: a group's ranks in named dimensions, with a group along each. Ranks fill it in row-major
 * order, so those of the last dimension are neighbours. A dimension is named by its index, which
 * c10d_mesh_find_dim gives. */
#ifndef C10D_MESH_H
#define C10D_MESH_H

#include <c10d/group.h>

#define C10D_MAX_MESH_DIMS 4

typedef struct c10d_mesh c10d_mesh;

typedef struct c10d_mesh_dim {
  const char *name; /* 1 to 31 bytes, which are copied */
  int size;         /* one dimension may have -1, for what the others leave */
} c10d_mesh_dim;

/* For example {{"data", -1}, {"tensor", 2}}. The mesh borrows `group`. After a shrink or a grow,
 * destroy it and make another of the new group. c10d_mesh_destroy frees it.
 * Collective; blocks. Fails: as c10d_group_split does; C10D_E_MISMATCH if the ranks' dimensions
 * differ, which does not fail the group. */
C10D_API c10d_status c10d_mesh_create(c10d_group *group, const c10d_mesh_dim *dims, size_t n,
                                      c10d_mesh **out);

/* The ranks that differ from this one only along the named dimensions, which may be in any order.
 * It borrows the groups of `mesh`. c10d_mesh_destroy frees it.
 * Collective; blocks. Fails: as c10d_mesh_create does. */
C10D_API c10d_status c10d_mesh_submesh(const c10d_mesh *mesh, const char *const *names, size_t n,
                                       c10d_mesh **out);

/* c10d_group_sync for each of its groups.
 * Local; blocks. Fails: with the first error that one has. */
C10D_API c10d_status c10d_mesh_sync(const c10d_mesh *mesh);

/* Destroys the groups that it made. NULL is allowed.
 * Local; blocks. Fails: as c10d_group_destroy does. */
C10D_API c10d_status c10d_mesh_destroy(c10d_mesh *mesh);

/* The number of dimensions, and the index of one. They give -1 for NULL or an unknown name.
 * Local; does not block; cannot fail. */
C10D_API int c10d_mesh_ndim(const c10d_mesh *mesh);
C10D_API int c10d_mesh_find_dim(const c10d_mesh *mesh, const char *name);

/* A dimension's name and size, this rank's coordinate along it, and the group in which that is its
 * rank. Do not destroy the group. They give NULL or -1 if there is no such dimension.
 * Local; does not block; cannot fail. */
C10D_API const char *c10d_mesh_dim_name(const c10d_mesh *mesh, int dim);
C10D_API int c10d_mesh_dim_size(const c10d_mesh *mesh, int dim);
C10D_API int c10d_mesh_coordinate(const c10d_mesh *mesh, int dim);
C10D_API c10d_group *c10d_mesh_dim_group(const c10d_mesh *mesh, int dim);

/* The group of all its ranks, or NULL for NULL.
 * Local; does not block; cannot fail. */
C10D_API c10d_group *c10d_mesh_group(const c10d_mesh *mesh);

#endif
