#include "dtensor/shape.h"

#include "base/numbers.h"
#include "base/text.h"

static bool fits_in_memory(const c10d_shape *shape) {
  size_t count = 1; /* leaving out zeros, so that no product of some of the sizes overflows */
  for (size_t dim = 0; dim < shape->ndim; dim++)
    if (__builtin_mul_overflow(count, max_size(shape->sizes[dim], 1), &count))
      return false;
  return count <= TENSOR_MAX_COUNT;
}

c10d_status shape_check(const c10d_shape *shape) {
  if (shape->ndim > C10D_MAX_DIMS)
    return FAIL(C10D_E_ARGUMENT, "the shape has %zu dimensions, but C10D_MAX_DIMS is %d",
                shape->ndim, C10D_MAX_DIMS);
  if (!fits_in_memory(shape))
    return FAIL(C10D_E_ARGUMENT, "the shape %s is more than any memory holds",
                shape_name(shape).text);
  return C10D_OK;
}

size_t shape_count(const c10d_shape *shape) {
  size_t count = 1;
  for (size_t dim = 0; dim < shape->ndim; dim++)
    count *= shape->sizes[dim];
  return count;
}

size_t c10d_shape_count(c10d_shape shape) {
  return shape.ndim <= C10D_MAX_DIMS && fits_in_memory(&shape) ? shape_count(&shape) : 0;
}

bool shape_equal(const c10d_shape *a, const c10d_shape *b) {
  return a->ndim == b->ndim && memcmp(a->sizes, b->sizes, a->ndim * sizeof *a->sizes) == 0;
}

struct shape_name shape_name(const c10d_shape *shape) {
  struct shape_name name = {"["};
  for (size_t dim = 0; dim < shape->ndim; dim++)
    text_append(name.text, sizeof name.text, "%s%zu", dim ? ", " : "", shape->sizes[dim]);
  text_append(name.text, sizeof name.text, "]");
  return name;
}
