/* Which box of a tensor each rank of a mesh has. */
#pragma once

#include "dtensor/box.h"
#include "dtensor/mesh.h"

/* The ranks `along` a mesh dimension share out what the cuts before it left them of `dim`. */
struct cut {
  int along, dim;
  const size_t *sizes; /* or NULL, as torch.chunk does it */
};

/* Placements cut in the order of the mesh's dimensions. A step between two may have another. */
struct layout {
  int count;
  struct cut cuts[C10D_MAX_MESH_DIMS];
};

struct layout layout_of(const c10d_mesh *mesh, const c10d_placement *placements);

struct box layout_box(const struct layout *layout, const c10d_mesh *mesh, const c10d_shape *shape,
                      int rank);

/* A bit for each mesh dimension along which ranks must exchange elements to go from one layout to
 * the other. With none, each rank's new box lies within its old one. */
unsigned layout_exchanges(const struct layout *to, const struct layout *from,
                          const c10d_mesh *mesh);
