/* What the GPU kernels for lists are called, and what each takes. */
#pragma once

#include "kernels/gpu_arguments.h"
#include "kernels/list_element.h"

#define GPU_SCALE_NAME(DTYPE, WAY) "scale_" #DTYPE "_" #WAY
#define GPU_MEASURE_NAME(DTYPE, KIND) "measure_" #DTYPE "_" #KIND
#define GPU_TOTAL_SLOTS_NAME "total_slots"
#define GPU_FINISH_NORM_NAME "finish_norm"

enum { WARP_THREADS = 32, GPU_BATCH_PIECES = 250 };
C10D_STATIC_ASSERT((int)WARP_THREADS == (int)NORM_LANES);

/* A tensor, or some whole tiles of one that is too long for these fields. Never empty. */
struct gpu_piece {
  char *data;
  uint32_t count;      /* of the kernel's elements */
  uint32_t first_tile; /* within the batch */
};
#define GPU_LONGEST_PIECE ((size_t)1 << 30)

/* Tensors of one dtype. They travel in the launch's arguments, so a graph keeps its own copy. */
struct gpu_batch {
  struct gpu_factor factor; /* to scale by */
  struct squares *slots;    /* to measure into */
  size_t tiles_before;      /* in the list's earlier batches */
  uint32_t tiles, piece_count;
  struct gpu_piece pieces[GPU_BATCH_PIECES];
};
C10D_STATIC_ASSERT(sizeof(struct gpu_batch) <= 4096); /* the most that every GPU takes */

/* The device memory of one norm. It needs no clearing. */
struct gpu_norm_scratch {
  struct squares slots[NORM_SLOTS], total;
  double coefficient;
};

struct gpu_norm_arguments {
  struct gpu_norm_scratch *scratch;
  c10d_norm_kind kind;
  int used_slots; /* for total_slots; the rest are for finish_norm */
  void *norm;
  c10d_dtype dtype;
  double max_norm;
};
