/* A strided copy or fill: `count` rows of `bytes` each. */
#pragma once

#include <stddef.h>

struct rows {
  char *to;
  const char *from;
  size_t to_stride, from_stride; /* bytes between the starts of two rows */
  size_t bytes, count;
};

/* Whole elements, to be repeated. */
struct pattern {
  char bytes[16];
};
