/* The inside of a c10d_mesh. It has nothing to do with transport/mesh.h, a group's links. */
#pragma once

#include "process_group/group.h"

#include <c10d/mesh.h>

/* A place among a mesh's groups: a dimension, or this for the group of all its ranks. */
enum { ALL_DIMS = C10D_MAX_MESH_DIMS, MESH_GROUPS };

struct c10d_mesh {
  int ndim, sizes[C10D_MAX_MESH_DIMS];
  c10d_group *groups[MESH_GROUPS]; /* one group may have several places */
  bool owns[MESH_GROUPS];
  const c10d_mesh *handle; /* the program's, or NULL if it gave only a group */
  char names[C10D_MAX_MESH_DIMS][32];
};

/* One dimension with no name. Without a group, it is the mesh of a plain tensor. */
c10d_mesh mesh_of_group(c10d_group *group);

bool meshes_are_equal(const c10d_mesh *a, const c10d_mesh *b);

/* These three take and give ranks of the whole mesh. */
int mesh_own_rank(const c10d_mesh *mesh);
int mesh_coordinate(const c10d_mesh *mesh, int rank, int dim);
int mesh_peer(const c10d_mesh *mesh, int place, int peer); /* a rank of the group at `place` */

/* Says in the message of a failure which dimension it is about, unless that has no name. */
c10d_status error_along(const c10d_mesh *mesh, int dim, c10d_status status);

/* refuse_before_request in each group, as the others may have made their call in any. */
c10d_status mesh_refuse(const c10d_mesh *mesh, const c10d_call *options, const char *function,
                        c10d_status verdict);
