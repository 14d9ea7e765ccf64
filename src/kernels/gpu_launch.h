/* Loads and launches the GPU kernels. All calls but the gpu_local_ ones need the GPU entered. */
#pragma once

#include "device/driver.h"
#include "kernels/fold.h"
#include "kernels/gpu_arguments.h"
#include "kernels/list_element.h"

enum { THREADS_PER_BLOCK = 256 };

struct gpu_kernels {
  CUfunction folds[DTYPE_LIMIT][OP_KIND_LIMIT];
  CUfunction load_factor, write_rows, pair_up, await_word, report_replay;
  CUfunction scale[DTYPE_LIMIT][SCALE_WAYS], measure[DTYPE_LIMIT][NORM_KIND_LIMIT];
  CUfunction total_slots, finish_norm;
  unsigned max_blocks;
};

/* The first call for a GPU, and the first after a reset, may wait for it, so this belongs in
 * set-up. */
c10d_status gpu_kernels_load(int index, struct gpu_kernels *out);

/* For a call of no group: enters the GPU, checks the stream, and runs `enqueue` with the kernels.
 * Loading those, or taking memory, spoils no thread's graph capture meanwhile. */
typedef c10d_status gpu_local_enqueuer(const struct gpu_kernels *kernels, const void *context,
                                       CUstream stream);
c10d_status gpu_local_call(int gpu, gpu_local_enqueuer *enqueue, const void *context,
                           CUstream stream);

/* The same for an `enqueue` that only looks, and so may come within a batch. */
c10d_status gpu_local_check(int gpu, gpu_local_enqueuer *enqueue, const void *context,
                            CUstream stream);

/* Each kernel takes one struct of arguments. */
c10d_status gpu_launch(CUfunction kernel, size_t blocks, unsigned threads, const void *arguments,
                       CUstream stream);

static inline struct gpu_factor gpu_factor_of(const struct reduction *reduction) {
  return (struct gpu_factor){reduction->factor.as_integer, reduction->device_factor,
                             reduction->device_factor_dtype, reduction->kernel_dtype};
}

/* Enqueues what fold_on_cpu computes, with the same bits. The list of sources is host memory, and
 * is read during the call; their data, `out` and `factors` are device memory. Without `factors`,
 * raw sources take the reduction's own factor. There may be any number of sources, as long as they
 * form at most 32 runs, each of equally spaced sources of one kind. */
c10d_status gpu_fold(const struct gpu_kernels *kernels, const struct reduction *reduction,
                     const struct fold *fold, CUstream stream);

/* Enqueues the writing of a PREMUL_SUM's factor, in the data's widened type. */
c10d_status gpu_load_factor(const struct gpu_kernels *kernels, const struct reduction *reduction,
                            union wide_factor *device_to, CUstream stream);

/* Enqueues a strided copy or fill of rows that are not empty. */
c10d_status gpu_write_rows(const struct gpu_kernels *kernels,
                           const struct gpu_rows_arguments *arguments, CUstream stream);
