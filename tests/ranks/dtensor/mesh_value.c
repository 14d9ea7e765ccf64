#include "ranks/dtensor/mesh_value.h"

#include "reduce_op/reduce_op.h"

#include <math.h>

enum { MOST_RANKS = 8 };

c10d_mesh *make_mesh(const struct rank *self, const char *text) {
  static const char *const names[] = {"a", "b", "c", "d"};
  c10d_mesh_dim dims[C10D_MAX_MESH_DIMS];
  size_t n = (strlen(text) + 1) / 2;
  c10d_mesh *mesh;
  for (size_t i = 0; i < n; i++)
    dims[i] = (c10d_mesh_dim){names[i], text[2 * i] - '0'};
  EXPECT(self->size <= MOST_RANKS);
  EXPECT_OK(c10d_mesh_create(self->group, dims, n, &mesh));
  return mesh;
}

static double factor_at(int coordinate) {
  return 1 << (coordinate + 1) % 3;
}

/* All but the first rank get one row, as far as there are any. */
static size_t chosen_size(size_t length, int ranks, int coordinate) {
  size_t others = min_size(length, (size_t)ranks - 1);
  return coordinate == 0 ? length - others : (size_t)coordinate <= others;
}

bool placed_alloc(const struct rank *self, const c10d_mesh *mesh, c10d_shape shape, int choices,
                  struct placed *out) {
  c10d_placement placements[C10D_MAX_MESH_DIMS];
  size_t rows = shape.sizes[0];
  for (int along = 0; along < c10d_mesh_ndim(mesh); along++, choices /= CHOICES) {
    int ranks = c10d_mesh_dim_size(mesh, along), choice = choices % CHOICES;
    for (int i = 0; i < ranks; i++)
      out->sizes[along][i] = chosen_size(rows, ranks, i);
    placements[along] =
        (c10d_placement[]){REPLICATE,
                           SHARD(0),
                           SHARD(1),
                           SHARD(-1),
                           c10d_placement_shard_sizes(0, out->sizes[along], (size_t)ranks),
                           PARTIAL(C10D_SUM),
                           PARTIAL(C10D_PREMUL_SUM(factor_at(c10d_mesh_coordinate(mesh, along)))),
                           PARTIAL(C10D_AVG),
                           PARTIAL(C10D_MAX),
                           PARTIAL(C10D_PRODUCT)}[choice];
    rows = choice == S0 ? divide_up(rows, (size_t)ranks) : rows;
  }
  return c10d_dtensor_alloc_on_mesh(mesh, shape, C10D_FLOAT64, self->device, placements,
                                    (size_t)c10d_mesh_ndim(mesh), &out->tensor) == C10D_OK;
}

static bool holds(const c10d_dtensor *tensor, size_t index) {
  const c10d_mesh *mesh = c10d_dtensor_mesh(tensor);
  for (int dim = (int)tensor->shape.ndim - 1; dim >= 0; dim--) {
    size_t length = tensor->shape.sizes[dim], at = index % length;
    index /= length;
    for (int along = 0; along < c10d_mesh_ndim(mesh); along++) {
      c10d_placement placement = c10d_dtensor_placement(tensor, along);
      bool chosen = placement.kind == C10D_PLACEMENT_SHARD_SIZES;
      if ((!chosen && placement.kind != C10D_PLACEMENT_SHARD) || placement.dim != dim)
        continue;
      int ranks = c10d_mesh_dim_size(mesh, along), owner = 0;
      size_t chunk = divide_up(length, (size_t)ranks), left = length, share;
      for (; at >= (share = chosen ? chosen_size(length, ranks, owner) : min_size(chunk, left));
           owner++) {
        at -= share;
        left -= share;
      }
      if (owner != c10d_mesh_coordinate(mesh, along))
        return false;
      length = share;
    }
  }
  return true;
}

/* Over the mesh's dimensions from `along` on. `values` has one every MOST for each rank, which is
 * NaN where that does not hold the element. */
static double combine(const c10d_dtensor *tensor, int along, const double *values, int ranks) {
  const c10d_mesh *mesh = c10d_dtensor_mesh(tensor);
  if (along == c10d_mesh_ndim(mesh))
    return *values;
  c10d_placement placement = c10d_dtensor_placement(tensor, along);
  int size = c10d_mesh_dim_size(mesh, along);
  uint32_t kind = reduce_op_inside(&placement.op)->kind;
  double result = NAN;
  for (int i = 0; i < size; i++) {
    double next =
        combine(tensor, along + 1, values + (size_t)(i * ranks / size) * MOST, ranks / size);
    if (placement.kind != C10D_PLACEMENT_PARTIAL) {
      EXPECT(isnan(result) || isnan(next) || result == next);
      result = isnan(next) ? result : next;
      continue;
    }
    next *= kind == C10D_OP_PREMUL_SUM ? factor_at(i) : kind == C10D_OP_AVG ? 1.0 / size : 1;
    result = i == 0                    ? next
             : kind == C10D_OP_MAX     ? fmax(result, next)
             : kind == C10D_OP_PRODUCT ? result * next
                                       : result + next;
  }
  return result;
}

static void gather_value(const struct rank *self, const c10d_dtensor *tensor, double *value) {
  static double all[MOST_RANKS * MOST];
  double local[MOST], *own = all + (size_t)self->rank * MOST;
  size_t used = 0;
  read_tensor(self, tensor->local, local);
  for (size_t i = 0; i < count_of(&tensor->shape); i++)
    own[i] = holds(tensor, i) ? local[used++] : NAN;
  EXPECT(used == tensor->local.count);
  EXPECT_OK(c10d_allgather(self->group,
                           c10d_tensor_wrap(all, (size_t)self->size * MOST, C10D_FLOAT64, C10D_CPU),
                           c10d_tensor_wrap(own, MOST, C10D_FLOAT64, C10D_CPU), NULL));
  for (size_t i = 0; i < count_of(&tensor->shape); i++)
    value[i] = combine(tensor, 0, all + i, self->size);
}

void placed_fill(const struct rank *self, struct placed *sample, int salt) {
  const c10d_dtensor *tensor = &sample->tensor;
  const c10d_mesh *mesh = c10d_dtensor_mesh(tensor);
  double local[MOST];
  size_t used = 0;
  for (int along = 0; along < c10d_mesh_ndim(mesh); along++)
    if (c10d_dtensor_placement(tensor, along).kind == C10D_PLACEMENT_PARTIAL)
      salt = salt * 3 + c10d_mesh_coordinate(mesh, along);
  for (size_t i = 0; i < count_of(&tensor->shape); i++)
    if (holds(tensor, i))
      local[used++] = (double)(1 + i + (i + 1) * (size_t)salt % 7);
  EXPECT_OK(c10d_tensor_copy(tensor->local, c10d_tensor_wrap(local, used, C10D_FLOAT64, C10D_CPU)));
  gather_value(self, tensor, sample->value);
}

void expect_same_value(const struct rank *self, const c10d_dtensor *tensor,
                       const struct placed *source) {
  double value[MOST] = {0};
  gather_value(self, tensor, value);
  for (size_t i = 0; i < count_of(&tensor->shape); i++)
    EXPECT_THAT(fabs(value[i] / source->value[i] - 1) < 1e-12, "element %zu is %g, not %g", i,
                value[i], source->value[i]);
}
