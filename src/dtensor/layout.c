#include "dtensor/layout.h"

#include "dtensor/placement.h"

struct layout layout_of(const c10d_mesh *mesh, const c10d_placement *placements) {
  struct layout layout = {0};
  for (int along = 0; along < mesh->ndim; along++)
    if (is_sharded(&placements[along]) && mesh->sizes[along] > 1)
      layout.cuts[layout.count++] =
          (struct cut){along, placements[along].dim, placement_sizes(&placements[along]).sizes};
  return layout;
}

static struct range share_of(const struct cut *cut, size_t length, int ranks, int coordinate) {
  if (!cut->sizes)
    return partition_part(&(struct partition){NULL, divide_up(length, (size_t)ranks), length},
                          coordinate);
  struct range share = {0, cut->sizes[coordinate]};
  for (int before = 0; before < coordinate; before++)
    share.start += cut->sizes[before];
  return share;
}

struct box layout_box(const struct layout *layout, const c10d_mesh *mesh, const c10d_shape *shape,
                      int rank) {
  struct box box = box_of_shape(shape);
  for (const struct cut *cut = layout->cuts; cut < layout->cuts + layout->count; cut++) {
    struct range *range = &box.ranges[cut->dim];
    struct range share = share_of(cut, range->count, mesh->sizes[cut->along],
                                  mesh_coordinate(mesh, rank, cut->along));
    *range = (struct range){range->start + share.start, share.count};
  }
  return box;
}

static const struct cut *next_cut(const struct layout *layout, int dim, int *at) {
  while (*at < layout->count && layout->cuts[*at].dim != dim)
    ++*at;
  return *at < layout->count ? &layout->cuts[(*at)++] : NULL;
}

/* Of each dimension's cuts, the first may be shared. The rest of the old ones must be undone. */
unsigned layout_exchanges(const struct layout *to, const struct layout *from,
                          const c10d_mesh *mesh) {
  unsigned exchanges = 0;
  for (int dim = 0; dim < C10D_MAX_DIMS; dim++) {
    bool is_shared = true;
    int at_old = 0, at_new = 0;
    for (const struct cut *old; (old = next_cut(from, dim, &at_old));) {
      const struct cut *new = next_cut(to, dim, &at_new);
      is_shared = is_shared &&
                  new &&new->along == old->along &&sizes_are_equal(new->sizes, old->sizes,
                                                                   (size_t)mesh->sizes[old->along]);
      exchanges |= (unsigned)!is_shared << old->along;
    }
  }
  return exchanges;
}
