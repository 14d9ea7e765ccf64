/* Loads and launches the GPU kernels. Both need the GPU entered. */
#pragma once

#include "device/driver.h"
#include "reduce_op/reduction.h"

struct gpu_kernels {
  CUfunction scale;
};

/* The first call for a GPU may wait for it, so this belongs in set-up. */
c10d_status gpu_kernels_load(int index, struct gpu_kernels *out);

/* Enqueues out = factor * in, with the CPU's bits, for a PREMUL_SUM on one of NCCL's types.
 * `count` is not zero. */
c10d_status gpu_scale(const struct gpu_kernels *kernels, const struct reduction *reduction,
                      void *out, const void *in, size_t count, CUstream stream);
