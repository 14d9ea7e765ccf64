#include "kernels/gpu_list_launch.h"

#include "base/numbers.h"

enum { WARPS_PER_BLOCK = THREADS_PER_BLOCK / WARP_THREADS };
_Static_assert(NORM_SLOTS % WARPS_PER_BLOCK == 0, "a full grid has one warp for each slot");

/* A batch that is being filled, and how to launch it. */
struct batcher {
  CUfunction kernel;
  size_t max_blocks;
  CUstream stream;
  struct gpu_batch batch;
};

static c10d_status flush(struct batcher *self) {
  struct gpu_batch *batch = &self->batch;
  if (batch->tiles == 0)
    return C10D_OK;
  size_t blocks = min_size(divide_up(batch->tiles, WARPS_PER_BLOCK), self->max_blocks);
  TRY(gpu_launch(self->kernel, blocks, THREADS_PER_BLOCK, batch, self->stream));
  batch->tiles_before += batch->tiles;
  batch->tiles = batch->piece_count = 0;
  return C10D_OK;
}

/* The kernel has `lanes` elements for each of the tensor's. */
static c10d_status add_tensor(struct batcher *self, const c10d_tensor *tensor, size_t lanes) {
  struct gpu_batch *batch = &self->batch;
  size_t total = tensor->count * lanes, size = dtype_size(tensor->dtype) / lanes;
  for (size_t start = 0; start < total; start += GPU_LONGEST_PIECE) {
    size_t count = min_size(total - start, GPU_LONGEST_PIECE);
    batch->pieces[batch->piece_count++] =
        (struct gpu_piece){(char *)tensor->data + start * size, (uint32_t)count, batch->tiles};
    batch->tiles += (uint32_t)divide_up(count, TILE_ELEMENTS);
    if (batch->piece_count == GPU_BATCH_PIECES)
      TRY(flush(self));
  }
  return C10D_OK;
}

static c10d_status launch_dtype(struct batcher *self, const struct tensor_list *list,
                                c10d_dtype dtype, size_t lanes) {
  for (size_t i = 0; i < list->count; i++)
    if (list->tensors[i].dtype == dtype)
      TRY(add_tensor(self, &list->tensors[i], lanes));
  return flush(self);
}

c10d_status scale_on_gpu(const struct gpu_kernels *kernels, const struct tensor_list *list,
                         const struct scaling *scaling, CUstream stream) {
  struct batcher batcher = {.max_blocks = kernels->max_blocks, .stream = stream};
  FOR_EACH_DTYPE_OF(list, dtype) {
    const struct reduction *reduction = &scaling->by_dtype[dtype];
    batcher.kernel = kernels->scale[reduction->kernel_dtype][scaling->way];
    batcher.batch.factor = gpu_factor_of(reduction);
    TRY(launch_dtype(&batcher, list, dtype, reduction->lanes));
  }
  return C10D_OK;
}

c10d_status measure_on_gpu(const struct gpu_kernels *kernels, const struct norm_task *task,
                           struct gpu_norm_scratch *scratch, CUstream stream) {
  struct batcher batcher = {
      .max_blocks = NORM_SLOTS / WARPS_PER_BLOCK, .stream = stream, .batch.slots = scratch->slots};
  struct tensor_list list = measured_list(task);
  FOR_EACH_DTYPE_OF(&list, dtype) {
    batcher.kernel = kernels->measure[dtype][task->kind];
    TRY(launch_dtype(&batcher, &list, dtype, 1));
  }
  struct gpu_norm_arguments arguments = {.scratch = scratch,
                                         .kind = task->kind,
                                         .used_slots =
                                             (int)min_size(batcher.batch.tiles_before, NORM_SLOTS)};
  return gpu_launch(kernels->total_slots, 1, WARP_THREADS, &arguments, stream);
}

c10d_status finish_on_gpu(const struct gpu_kernels *kernels, const struct norm_task *task,
                          struct gpu_norm_scratch *scratch, CUstream stream) {
  struct gpu_norm_arguments arguments = {.scratch = scratch,
                                         .kind = task->kind,
                                         .norm = task->norm.data,
                                         .dtype = task->norm.dtype,
                                         .max_norm = task->max_norm};
  TRY(gpu_launch(kernels->finish_norm, 1, 1, &arguments, stream));
  if (!task->clips)
    return C10D_OK;
  struct scaling scaling;
  c10d_tensor coefficient = {&scratch->coefficient, 1, C10D_FLOAT64, task->list.device};
  TRY(scaling_lower(&task->list, SCALE_MUL, c10d_factor_tensor(coefficient), &scaling));
  return scale_on_gpu(kernels, &task->list, &scaling, stream);
}
