/* Shapes. */
#pragma once

#include "tensor/tensor.h"

#include <c10d/dtensor.h>

c10d_status shape_check(const c10d_shape *shape);

/* The rest take valid shapes only. */
size_t shape_count(const c10d_shape *shape);
bool shape_equal(const c10d_shape *a, const c10d_shape *b);

/* "[3, 4]", by value so that it can stand in an argument list. */
struct shape_name {
  char text[C10D_MAX_DIMS * 20 + 4];
};
struct shape_name shape_name(const c10d_shape *shape);
