/* What the GPU kernels are called, and what each takes. */
#pragma once

#include "kernels/rows.h"

#include <c10d/tensor.h>
#include <stdbool.h>

#define GPU_FOLD_NAME(DTYPE, KIND) "fold_" #DTYPE "_" #KIND
#define GPU_LOAD_FACTOR_NAME "load_factor"
#define GPU_WRITE_ROWS_NAME "write_rows"
#define GPU_PAIR_UP_NAME "pair_up"
#define GPU_AWAIT_WORD_NAME "await_word"
#define GPU_REPORT_REPLAY_NAME "report_replay"

/* This rank's PREMUL_SUM factor. Factors travel as the bits of a union wide_factor. */
struct gpu_factor {
  uint64_t bits;       /* unless there is an address */
  const void *address; /* of one element of `dtype` */
  c10d_dtype dtype;
  c10d_dtype kernel_dtype;
};

struct gpu_load_factor_arguments {
  uint64_t *to;
  struct gpu_factor factor;
};

struct gpu_rows_arguments {
  struct rows rows;
  uint64_t pattern[2]; /* to fill them with, if `from` is NULL */
};

struct gpu_await_arguments {
  const uint32_t *word; /* in pinned memory; it counts modulo 2^32 */
  uint32_t least;
};

/* How far the replays of a group's graphs have come. */
struct replay_progress {
  uint64_t begun, ended; /* replays */
  uint64_t collectives;  /* that they have reached */

  /* Of the call that they reached last. */
  uint64_t sequence; /* 0 for sends and receives, */
  int64_t peer;      /* whose first peer this is */
  int64_t timeout_ms;
};

struct gpu_replay_arguments {
  struct replay_progress *progress; /* in pinned memory */
  struct replay_progress step;      /* its counts are added; with a timeout, its call is stored */
};

/* Sources of one kind, equally spaced. A launch's arguments could not list every rank. */
struct gpu_run {
  uintptr_t first, stride; /* the stride is modulo 2^64 */
  int count;
  int ranks; /* in each source */
  bool partial;
};

enum {
  GPU_MAX_RUNS = 32,
  /* Of the tree, so a fold takes up to 2^24 ranks. It keeps a thread's stack below the 1 KiB that a
   * context reserves; a launch that needs more waits for the GPU. */
  GPU_MAX_DEPTH = 24,
};

struct gpu_fold_arguments {
  char *out;
  size_t count;    /* of the kernel's elements */
  int group_size;  /* 0 for a partial result */
  bool stays_wide; /* a final one is not narrowed */
  int source_count;
  const uint64_t *factors; /* one a source, or NULL for `own_factor` */
  struct gpu_factor own_factor;
  struct gpu_run runs[GPU_MAX_RUNS];
};

/* A thread folds a pack of elements at a time: 16 raw bytes, or fewer if they would widen to more
 * than 32. */
#define GPU_PACK_LANES(raw_size, wide_size)                                                        \
  ((wide_size) > 2 * (raw_size) ? 32 / (wide_size) : 16 / (raw_size))
