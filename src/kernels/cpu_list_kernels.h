/* What cpu_list_kernels.c, compiled once for each instruction set, gives to list.c. */
#pragma once

#include "kernels/list.h"

/* Only as many as there have been tiles hold a value. */
struct slots {
  size_t tiles;
  struct squares squares[NORM_SLOTS];
};

/* Each takes all the list's tensors of one dtype, so that a small tensor costs no call. */
typedef void scale_function(const struct tensor_list *list, c10d_dtype dtype,
                            const struct reduction *reduction);
typedef void measure_function(const struct tensor_list *list, struct slots *slots);

struct cpu_list_kernels {
  scale_function *scale[DTYPE_LIMIT][SCALE_WAYS];
  measure_function *measure[DTYPE_LIMIT][NORM_KIND_LIMIT];
  struct squares (*total)(c10d_norm_kind kind, const struct slots *slots);
  struct norm_result (*finish)(const struct norm_task *task, struct squares total);
};

extern const struct cpu_list_kernels cpu_list_kernels_BASELINE, cpu_list_kernels_AVX2,
    cpu_list_kernels_AVX512, cpu_list_kernels_NEON;
