#include "ranks/dtensor/value.h"

#include <math.h>

size_t count_of(const c10d_shape *shape) {
  size_t count = 1;
  for (size_t dim = 0; dim < shape->ndim; dim++)
    count *= shape->sizes[dim];
  return count;
}

/* The rank that torch.chunk gives an element to. */
static int owner_of(const c10d_shape *shape, int dim, size_t index, int ranks) {
  for (int later = (int)shape->ndim - 1; later > dim; later--)
    index /= shape->sizes[later];
  size_t length = shape->sizes[dim], chunk = (length + (size_t)ranks - 1) / (size_t)ranks;
  return (int)(index % length / chunk);
}

static bool holds(const struct rank *self, const c10d_dtensor *tensor, size_t index) {
  return tensor->placement.kind != C10D_PLACEMENT_SHARD ||
         owner_of(&tensor->shape, tensor->placement.dim, index, self->size) == self->rank;
}

static double seed_value(size_t index, int salt) {
  return 1 + (double)((index * 5 + (size_t)salt) % 3);
}

c10d_dtensor make_dtensor(const struct rank *self, c10d_shape shape, c10d_dtype dtype,
                          c10d_placement placement, int salt) {
  c10d_dtensor tensor;
  char data[MOST * 16];
  size_t size = c10d_dtype_size(dtype), used = 0;
  EXPECT_OK(c10d_dtensor_alloc(self->group, shape, dtype, self->device, placement, &tensor));
  bool partial = placement.kind == C10D_PLACEMENT_PARTIAL;
  for (size_t i = 0; i < count_of(&shape); i++) {
    double value = partial ? seed_value(i, salt + self->rank) * self->size : (double)i + salt + 1;
    if (holds(self, &tensor, i))
      model_encode(dtype, value, data + used++ * size);
  }
  EXPECT(used == tensor.local.count);
  EXPECT_OK(c10d_tensor_copy(tensor.local, c10d_tensor_wrap(data, used, dtype, C10D_CPU)));
  return tensor;
}

/* NaN where another rank holds the element. */
static void read_value(const struct rank *self, const c10d_dtensor *tensor, double *values) {
  char data[MOST * 16];
  c10d_dtype dtype = tensor->local.dtype;
  c10d_tensor copy = c10d_tensor_wrap(data, tensor->local.count, dtype, C10D_CPU);
  read_tensor(self, tensor->local, data);
  if (tensor->placement.kind == C10D_PLACEMENT_PARTIAL) {
    c10d_reduce_op op;
    EXPECT_OK(c10d_reduce_op_copy(tensor->placement.op, NULL, &op));
    EXPECT_OK(c10d_allreduce(self->group, copy, copy, op, NULL));
  }
  for (size_t i = 0, used = 0; i < count_of(&tensor->shape); i++)
    values[i] =
        holds(self, tensor, i) ? model_decode(dtype, data + used++ * c10d_dtype_size(dtype)) : NAN;
}

void whole_value(const struct rank *self, const c10d_dtensor *tensor, int salt, double *values) {
  if (tensor->placement.kind == C10D_PLACEMENT_PARTIAL)
    read_value(self, tensor, values);
  else
    for (size_t i = 0; i < count_of(&tensor->shape); i++)
      values[i] = (double)i + salt + 1;
}

void expect_value(const struct rank *self, const c10d_dtensor *tensor, const double *expected,
                  const char *what) {
  double values[MOST] = {0};
  read_value(self, tensor, values);
  for (size_t i = 0; i < count_of(&tensor->shape); i++)
    EXPECT_THAT(!holds(self, tensor, i) || values[i] == expected[i],
                "%s: element %zu is %g, not %g", what, i, values[i], expected[i]);
}

c10d_reduce_op own_premul(const struct rank *self, int shift) {
  return C10D_PREMUL_SUM(1 << (self->rank + shift) % 3);
}
