/* What the library knows of each dtype. */
#pragma once

#include <c10d/tensor.h>

enum { DTYPE_LIMIT = C10D_COMPLEX128 + 1 };

enum dtype_family { FAMILY_BOOL, FAMILY_SIGNED, FAMILY_UNSIGNED, FAMILY_FLOAT, FAMILY_COMPLEX };

struct dtype_info {
  const char *name;
  uint8_t size, alignment;
  enum dtype_family family;
};

extern const struct dtype_info dtype_table[DTYPE_LIMIT];

static inline bool dtype_valid(c10d_dtype dtype) {
  return (unsigned)dtype - 1 < DTYPE_LIMIT - 1;
}

/* The rest take valid dtypes only. */

static inline size_t dtype_size(c10d_dtype dtype) {
  return dtype_table[dtype].size;
}

static inline enum dtype_family dtype_family(c10d_dtype dtype) {
  return dtype_table[dtype].family;
}

static inline bool dtype_is_integer(c10d_dtype dtype) {
  return dtype_family(dtype) == FAMILY_SIGNED || dtype_family(dtype) == FAMILY_UNSIGNED;
}
