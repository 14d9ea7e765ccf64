/* A fold combines the elements of consecutive ranks in the one fixed order:
 *
 *   R(lo, 1) = load(x[lo])
 *   R(lo, n) = R(lo, p) op R(lo + p, n - p)     p = the largest power of two below n */
#pragma once

#include "base/settings.h"
#include "reduce_op/reduction.h"

/* A rank's raw elements, or a whole subtree's partial result. Paired ranks are of one kind. */
struct fold_source {
  const void *data;
  int ranks;
  bool partial;
};

struct fold {
  void *out;  /* may be one of the sources, if their elements have the same size */
  bool final; /* the sources are the whole group: write finished elements, not a partial result */
  const struct fold_source *sources; /* in rank order; a whole subtree */
  int source_count;
  const union wide_factor *factors; /* PREMUL_SUM: one a source, or NULL for this rank's */
  size_t count;                     /* elements */
};

/* The kernels for one instruction set. */
struct cpu_kernels;

/* C10D_E_UNSUPPORTED if the machine lacks `isa`. ISA_AUTO gives the best that it has. */
c10d_status cpu_kernels_choose(enum isa isa, const struct cpu_kernels **out);
enum isa cpu_kernels_isa(const struct cpu_kernels *kernels);

/* The first has no user's op and no wide result, and the second has one of those. */
void fold_with_kernel(const struct cpu_kernels *kernels, const struct reduction *reduction,
                      const struct fold *fold, void *second_out);
c10d_status fold_unusually(const struct cpu_kernels *kernels, const struct reduction *reduction,
                           const struct fold *fold, void *second_out);

/* A final result of several raw sources goes to `second_out` too, which may be `out` or a source.
 * Written in the same pass, it costs about a third less than a copy afterwards. Only a user's
 * function can fail. */
static inline c10d_status fold_on_cpu_twice(const struct cpu_kernels *kernels,
                                            const struct reduction *reduction,
                                            const struct fold *fold, void *second_out) {
  if (UNLIKELY(reduction_is_users(reduction) || reduction->out_shift))
    return fold_unusually(kernels, reduction, fold, second_out);
  fold_with_kernel(kernels, reduction, fold, second_out);
  return C10D_OK;
}

static inline c10d_status fold_on_cpu(const struct cpu_kernels *kernels,
                                      const struct reduction *reduction, const struct fold *fold) {
  return fold_on_cpu_twice(kernels, reduction, fold, fold->out);
}

static inline int fold_ranks(const struct fold *fold) {
  int ranks = 0;
  for (int i = 0; i < fold->source_count; i++)
    ranks += fold->sources[i].ranks;
  return ranks;
}
