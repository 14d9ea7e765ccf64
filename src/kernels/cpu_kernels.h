/* What cpu_kernels.c, compiled once for each instruction set, gives to fold.c. */
#pragma once

#include "kernels/fold.h"

/* A raw source is never on the left of a partial one. It is one rank, and the tree's left side is
 * never the smaller. One partial source is only ever finished. */
enum pass_inputs { ONE_RAW, ONE_PARTIAL, RAW_RAW, PARTIAL_RAW, PARTIAL_PARTIAL };

/* One pass over one or two sources. A raw source is one rank, so a pass that finishes raw sources
 * alone is for a group of that many. */
struct pass {
  void *out;
  const void *left, *right;
  union wide_factor left_factor, right_factor;
  size_t count; /* kernel elements */
  enum pass_inputs inputs;
  int group_size;   /* to finish the result with, or 0 to leave it partial */
  void *second_out; /* a second output where two raw sources finish; `out` for any other pair */
};

typedef void pass_function(const struct pass *pass);

struct cpu_kernels {
  enum isa isa;
  pass_function *passes[DTYPE_LIMIT][OP_KIND_LIMIT];
};

extern const struct cpu_kernels cpu_kernels_BASELINE, cpu_kernels_AVX2, cpu_kernels_AVX512,
    cpu_kernels_NEON;
