#include "kernels/gpu_launch.h"

#include "base/fork.h"
#include "base/numbers.h"
#include "kernels/gpu_list_arguments.h"

#include <pthread.h>
#include <stdatomic.h>

/* Several times the blocks that run at once, so that the last to finish leave little idle. */
enum { BLOCKS_PER_MULTIPROCESSOR = 32 };

__asm__(".pushsection .rodata\n"
        ".balign 64\n"
        "gpu_fatbin:\n"
        ".incbin \"" GPU_FATBIN_PATH "\"\n"
        ".popsection");
extern const char gpu_fatbin[] __attribute__((visibility("hidden")));

/* Never unloaded: that would wait for the GPU, on which another group may be stuck. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
UNLOCKED_IN_CHILD(lock)
static struct loaded_kernels {
  CUmodule module;
  struct gpu_kernels kernels;
  uint64_t module_context;
  _Atomic uint64_t complete_context; /* 1 + the id of the context in which they were all found */
} loaded[MAX_GPUS];

/* All of them now: the driver loads a kernel when it is looked up, which may wait for the GPU. */
static c10d_status find_functions(CUmodule module, struct gpu_kernels *out) {
#define FOLD_NAME(DTYPE, KIND, ...)                                                                \
  {&out->folds[C10D_##DTYPE][OP_INDEX_##KIND], GPU_FOLD_NAME(DTYPE, KIND)},
#define SCALE_NAME(DTYPE, WAY, ...)                                                                \
  {&out->scale[C10D_##DTYPE][SCALE_##WAY], GPU_SCALE_NAME(DTYPE, WAY)},
#define MEASURE_NAME(DTYPE, KIND, ...)                                                             \
  {&out->measure[C10D_##DTYPE][C10D_NORM_##KIND], GPU_MEASURE_NAME(DTYPE, KIND)},
  const struct {
    CUfunction *function;
    const char *name;
  } wanted[] = {{&out->load_factor, GPU_LOAD_FACTOR_NAME},
                {&out->write_rows, GPU_WRITE_ROWS_NAME},
                {&out->pair_up, GPU_PAIR_UP_NAME},
                {&out->await_word, GPU_AWAIT_WORD_NAME},
                {&out->report_replay, GPU_REPORT_REPLAY_NAME},
                {&out->total_slots, GPU_TOTAL_SLOTS_NAME},
                {&out->finish_norm, GPU_FINISH_NORM_NAME},
                FOLD_KERNELS(FOLD_NAME) SCALE_KERNELS(SCALE_NAME) NORM_KERNELS(MEASURE_NAME)};
  for (size_t i = 0; i < LENGTH(wanted); i++)
    TRY(CUDA(cuModuleGetFunction, wanted[i].function, module, wanted[i].name));
  return C10D_OK;
}

static c10d_status find_max_blocks(unsigned *out) {
  CUdevice device = 0;
  int count = 0;
  TRY(CUDA(cuCtxGetDevice, &device));
  TRY(CUDA(cuDeviceGetAttribute, &count, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device));
  *out = (unsigned)count * BLOCKS_PER_MULTIPROCESSOR;
  return C10D_OK;
}

static c10d_status load(struct loaded_kernels *self, uint64_t context) {
  if (!self->module || self->module_context != context) {
    CUmodule module = NULL;
    TRY(error_within("loading c10d's GPU kernels", CUDA(cuModuleLoadData, &module, gpu_fatbin)));
    self->module = module;
    self->module_context = context;
  }
  TRY(find_max_blocks(&self->kernels.max_blocks));
  TRY(find_functions(self->module, &self->kernels));
  self->complete_context = context + 1;
  return C10D_OK;
}

/* Each GPU's kernels are written once for each life of its context, under the lock. */
c10d_status gpu_kernels_load(int index, struct gpu_kernels *out) {
  struct loaded_kernels *self = &loaded[index];
  c10d_status status = C10D_OK;
  uint64_t context = gpu_context_of(index).id;
  if (self->complete_context != context + 1) {
    pthread_mutex_lock(&lock);
    status = self->complete_context == context + 1 ? C10D_OK : load(self, context);
    pthread_mutex_unlock(&lock);
  }
  if (status == C10D_OK)
    *out = self->kernels;
  return status;
}

static c10d_status prepare(int gpu, CUstream stream, struct gpu_kernels *kernels) {
  uint64_t capture;
  TRY(stream_capture_id(stream, &capture));
  if (!capture)
    TRY(stream_check_context(stream, gpu_context_of(gpu).handle));
  return gpu_kernels_load(gpu, kernels);
}

c10d_status gpu_local_check(int gpu, gpu_local_enqueuer *enqueue, const void *context,
                            CUstream stream) {
  struct gpu_kernels kernels;
  TRY(gpu_enter(gpu));
  CUstreamCaptureMode mode = capture_mode_relax();
  c10d_status status = prepare(gpu, stream, &kernels);
  if (status == C10D_OK)
    status = enqueue(&kernels, context, stream);
  capture_mode_restore(mode);
  gpu_leave();
  return status;
}

c10d_status gpu_local_call(int gpu, gpu_local_enqueuer *enqueue, const void *context,
                           CUstream stream) {
  TRY(gpu_check_no_batch(gpu));
  return gpu_local_check(gpu, enqueue, context, stream);
}

c10d_status gpu_launch(CUfunction kernel, size_t blocks, unsigned threads, const void *arguments,
                       CUstream stream) {
  return CUDA(cuLaunchKernel, kernel, (unsigned)blocks, 1, 1, threads, 1, 1, 0, stream,
              (void *[]){(void *)arguments}, NULL);
}

/* A run's second source sets its stride. */
static bool extend_run(struct gpu_run *run, const struct fold_source *source) {
  uintptr_t distance = (uintptr_t)source->data - run->first;
  if (source->ranks != run->ranks || source->partial != run->partial)
    return false;
  if (run->count == 1)
    run->stride = distance;
  else if (distance != run->stride * (uintptr_t)run->count)
    return false;
  run->count++;
  return true;
}

static c10d_status list_sources(const struct fold *fold, struct gpu_fold_arguments *arguments) {
  int runs = 0;
  int64_t ranks = 0;
  for (int i = 0; i < fold->source_count; i++) {
    const struct fold_source *source = &fold->sources[i];
    ranks += source->ranks;
    if (runs > 0 && extend_run(&arguments->runs[runs - 1], source))
      continue;
    if (runs == GPU_MAX_RUNS)
      return FAIL(C10D_E_UNSUPPORTED, "a fold on the GPU takes at most %d runs of sources", runs);
    arguments->runs[runs++] =
        (struct gpu_run){(uintptr_t)source->data, 0, 1, source->ranks, source->partial};
  }
  if (ranks > 1 << GPU_MAX_DEPTH)
    return FAIL(C10D_E_UNSUPPORTED, "a fold on the GPU takes at most 2^%d ranks", GPU_MAX_DEPTH);
  arguments->source_count = fold->source_count;
  arguments->group_size = fold->final ? (int)ranks : 0;
  return C10D_OK;
}

c10d_status gpu_fold(const struct gpu_kernels *kernels, const struct reduction *reduction,
                     const struct fold *fold, CUstream stream) {
  if (fold->count == 0)
    return C10D_OK;
  struct gpu_fold_arguments arguments = {.out = fold->out,
                                         .count = fold->count * reduction->lanes,
                                         .stays_wide = fold->final && reduction->out_shift,
                                         .factors = (const uint64_t *)fold->factors};
  if (!fold->factors)
    arguments.own_factor = gpu_factor_of(reduction);
  TRY(list_sources(fold, &arguments));
  size_t lanes = GPU_PACK_LANES((size_t)reduction->raw_size / reduction->lanes,
                                (size_t)reduction->partial_size / reduction->lanes);
  size_t blocks = divide_up(arguments.count, lanes * THREADS_PER_BLOCK);
  return gpu_launch(kernels->folds[reduction->kernel_dtype][reduction->kernel_kind],
                    min_size(blocks, kernels->max_blocks), THREADS_PER_BLOCK, &arguments, stream);
}

c10d_status gpu_load_factor(const struct gpu_kernels *kernels, const struct reduction *reduction,
                            union wide_factor *device_to, CUstream stream) {
  struct gpu_load_factor_arguments arguments = {(uint64_t *)device_to, gpu_factor_of(reduction)};
  return gpu_launch(kernels->load_factor, 1, 1, &arguments, stream);
}

c10d_status gpu_write_rows(const struct gpu_kernels *kernels,
                           const struct gpu_rows_arguments *arguments, CUstream stream) {
  size_t chunks = divide_up(arguments->rows.bytes, sizeof arguments->pattern);
  size_t blocks = divide_up(chunks * arguments->rows.count, THREADS_PER_BLOCK);
  return gpu_launch(kernels->write_rows, min_size(blocks, kernels->max_blocks), THREADS_PER_BLOCK,
                    arguments, stream);
}
