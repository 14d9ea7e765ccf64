/* The one validation of distributed tensors, and what follows from a valid one. */
#pragma once

#include "dtensor/layout.h"
#include "dtensor/placement.h"
#include "dtensor/shape.h"

/* A c10d_dtensor, unpacked and checked. One that is on a group has a mesh of one dimension. */
struct dtensor {
  c10d_tensor local;
  c10d_shape shape;
  const c10d_mesh *mesh;
  c10d_placement placements[C10D_MAX_MESH_DIMS];
};

/* An operation's tensors: each of its arguments is one, or each is a list. */
struct operands {
  struct operand {
    const char *name;
    const c10d_dtensor *tensors;
  } arguments[2]; /* the second may have no name, and is then left out */
  bool are_lists;
  size_t length; /* of each list */
};

/* Checks them, each alone and all together, and finds their mesh. It is set even on failure if it
 * is clear which is meant, so that a refused collective can take its number; else it has no group.
 */
c10d_status operands_check(const struct operands *operands, c10d_mesh *mesh);

/* A checked operand, on the mesh that was found. */
struct dtensor dtensor_of(const c10d_dtensor *tensor, const c10d_mesh *mesh);
c10d_dtensor dtensor_packed(const struct dtensor *tensor);

/* Unpacks and settles one tensor, which may be NULL or plain. `mesh` is room for its mesh. */
c10d_status dtensor_open(const c10d_dtensor *tensor, c10d_mesh *mesh, struct dtensor *out);

/* Checks all but the local tensor's memory, and makes negative dimensions count from the first. */
c10d_status dtensor_settle(struct dtensor *tensor);

/* Whether `local` is a tensor with the elements that the placements give this rank. */
c10d_status dtensor_check_local(const struct dtensor *tensor);

/* Whether they have one shape, dtype and device. */
c10d_status dtensors_check_alike(const struct dtensor *a, const char *a_name,
                                 const struct dtensor *b, const char *b_name);

struct box dtensor_box(const struct dtensor *tensor, int rank);

static inline struct box dtensor_own_box(const struct dtensor *tensor) {
  return dtensor_box(tensor, mesh_own_rank(tensor->mesh));
}

/* "Shard(1)", or "[Shard(1), Replicate]". */
struct placements_name {
  char text[C10D_MAX_MESH_DIMS * (sizeof(struct placement_name) + 2) + 2];
};
struct placements_name placements_name(const struct dtensor *tensor);
