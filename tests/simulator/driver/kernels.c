/* Modules and launches. A kernel runs as the host build of the code that the fatbin holds, one
 * thread after another. It works on device addresses, and each access must be aligned and lie in a
 * buffer that the arguments describe. */
#include "driver.h"
#include "host_kernels.h"

#include "base/float_mode.h"
#include "kernels/gpu_signals.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define FATBIN_MAGIC 0xba55ed50
#define MAX_THREADS_PER_BLOCK 1024
#define MAX_FUNCTIONS 256

/* ---- The buffers of the kernel that this thread is running. The first is the output. ---- */

struct buffer {
  const char *address;
  size_t bytes;
  char *backing;
};

static _Thread_local struct running {
  const char *name;
  int device;
  struct buffer *buffers;
  size_t count, latest;
  int64_t paused_us;
} running;

static void declare(const void *address, size_t count, size_t element_size, bool may_be_output) {
  size_t bytes = count * element_size;
  const struct buffer *out = running.buffers;
  if (running.count > 0 && simulator_overlap(address, bytes, out->address, out->bytes) &&
      !(may_be_output && address == out->address && bytes == out->bytes))
    simulator_violation("%s: the output overlaps %p, which it reads", running.name, address);
  running.buffers = simulator_grow(running.buffers, running.count, sizeof(struct buffer));
  running.buffers[running.count++] = (struct buffer){
      address, bytes, simulator_resolve(address, bytes, running.device, running.name)};
}

static void declare_factor(const struct gpu_factor *factor) {
  if (factor->address)
    declare(factor->address, 1, host_factor_size(factor->dtype), false);
}

/* Kernels go through their buffers in turn, so the search starts at the latest. */
void *simulated_access(const void *address, size_t bytes) {
  struct running *kernel = &running;
  if ((uintptr_t)address & (bytes - 1))
    simulator_violation("%s: %zu bytes at %p are misaligned", kernel->name, bytes, address);
  for (size_t tried = 0; tried < kernel->count; tried++) {
    const struct buffer *each = &kernel->buffers[kernel->latest];
    size_t offset = (uintptr_t)address - (uintptr_t)each->address;
    if (offset < each->bytes && bytes <= each->bytes - offset)
      return each->backing + offset;
    if (++kernel->latest == kernel->count)
      kernel->latest = 0;
  }
  simulator_violation("%s: %zu bytes at %p are outside its buffers", kernel->name, bytes, address);
}

/* The host writes with a plain store, so there is nothing to sleep on. */
void simulated_pause(void) {
  int64_t nap_us = 50 + (running.paused_us < 8000 ? running.paused_us / 4 : 2000);
  running.paused_us += nap_us;
  sleep_us(nap_us);
}

/* ---- Launches ---- */

struct launch;

struct kernel {
  const char *name;
  void (*run)(const struct launch *launch);
  size_t argument_bytes;
  const void *host; /* its entry in a table of host_kernels.h, if it has one */
};

struct launch {
  int device;
  size_t threads;
  const struct kernel *kernel;
  union {
    struct gpu_fold_arguments fold;
    struct gpu_load_factor_arguments load_factor;
    struct gpu_rows_arguments rows;
    struct pairing pairing;
    struct gpu_await_arguments await;
    struct gpu_replay_arguments replay;
    struct gpu_batch batch;
    struct gpu_norm_arguments norm;
  };
};

static void run_fold(const struct launch *launch) {
  const struct host_fold *kernel = launch->kernel->host;
  const struct gpu_fold_arguments *fold = &launch->fold;
  declare(fold->out, fold->count,
          fold->group_size && !fold->stays_wide ? kernel->raw_size : kernel->wide_size, true);
  int sources = 0;
  for (const struct gpu_run *run = fold->runs; sources < fold->source_count; run++) {
    for (int i = 0; i < run->count; i++, sources++) {
      if (kernel->scaled && fold->factors && !run->partial)
        declare(fold->factors + sources, 1, sizeof *fold->factors, false);
      declare((const void *)(run->first + (uintptr_t)i * run->stride), fold->count,
              run->partial ? kernel->wide_size : kernel->raw_size, true);
    }
  }
  declare_factor(&fold->own_factor);
  for (size_t thread = 0; thread < launch->threads; thread++)
    kernel->run_thread(fold, thread, launch->threads);
}

static void run_load_factor(const struct launch *launch) {
  declare(launch->load_factor.to, 1, sizeof *launch->load_factor.to, false);
  declare_factor(&launch->load_factor.factor);
  host_load_factor(&launch->load_factor);
}

static void run_write_rows(const struct launch *launch) {
  const struct rows *rows = &launch->rows.rows;
  declare(rows->to, (rows->count - 1) * rows->to_stride + rows->bytes, 1, false);
  if (rows->from)
    declare(rows->from, (rows->count - 1) * rows->from_stride + rows->bytes, 1, false);
  for (size_t thread = 0; thread < launch->threads; thread++)
    host_write_rows(&launch->rows, thread, launch->threads);
}

static void run_pair_up(const struct launch *launch) {
  const struct pairing *how = &launch->pairing;
  declare(how->pairs, how->count, sizeof *how->pairs, false);
  declare(how->values, how->count, (size_t)how->size, false);
  declare(how->indices, how->count, sizeof *how->indices, false);
  for (size_t thread = 0; thread < launch->threads; thread++)
    host_pair_up(how, thread, launch->threads);
}

static void run_await_word(const struct launch *launch) {
  declare(launch->await.word, 1, sizeof *launch->await.word, false);
  host_await_word(&launch->await);
}

static void run_report_replay(const struct launch *launch) {
  declare(launch->replay.progress, 1, sizeof *launch->replay.progress, false);
  host_report_replay(&launch->replay);
}

/* Threads run in turn here, which would hide two warps that race for a slot. */
static void run_batch(const struct launch *launch) {
  const struct host_batch_kernel *kernel = launch->kernel->host;
  const struct gpu_batch *batch = &launch->batch;
  size_t warps = launch->threads / WARP_THREADS;
  if (launch->threads % WARP_THREADS != 0)
    simulator_violation("%s: a warp is not whole", kernel->name);
  if (batch->slots && warps != NORM_SLOTS && (warps < batch->tiles || batch->tiles > NORM_SLOTS))
    simulator_violation("%s: warps share a slot", kernel->name);
  if (batch->slots)
    declare(batch->slots, NORM_SLOTS, sizeof *batch->slots, false);
  declare_factor(&batch->factor);
  for (uint32_t i = 0; i < batch->piece_count; i++)
    declare(batch->pieces[i].data, batch->pieces[i].count, kernel->element_size, false);
  for (size_t thread = 0; thread < launch->threads; thread++)
    kernel->run_thread(batch, thread, launch->threads);
}

static void run_total_slots(const struct launch *launch) {
  if (launch->threads != WARP_THREADS)
    simulator_violation("%s needs one warp", GPU_TOTAL_SLOTS_NAME);
  declare(launch->norm.scratch, 1, sizeof *launch->norm.scratch, false);
  for (size_t thread = 0; thread < launch->threads; thread++)
    host_total_slots(&launch->norm, thread);
}

static void run_finish_norm(const struct launch *launch) {
  declare(launch->norm.norm, 1, host_factor_size(launch->norm.dtype), false);
  declare(launch->norm.scratch, 1, sizeof *launch->norm.scratch, false);
  host_finish_norm(&launch->norm);
}

/* A GPU has its own float mode, and this thread has that of the one that started it. */
static void run_launch(void *data) {
  const struct launch *launch = data;
  running = (struct running){.name = launch->kernel->name, .device = launch->device};
  uint64_t mode = float_mode_enter();
  launch->kernel->run(launch);
  float_mode_leave(mode);
  free(running.buffers);
}

/* ---- Modules. Each serves one life of one context, and has a function for each kernel. ---- */

struct CUfunc_st {
  uint64_t context_id;
};

/* Two a device, taken in turn, so that the functions from before a reset stay stale. */
static struct CUmod_st { struct CUfunc_st functions[MAX_FUNCTIONS]; } modules[MAX_DEVICES][2];
static int current_modules[MAX_DEVICES];

static pthread_once_t kernels_once = PTHREAD_ONCE_INIT;
static struct kernel kernels[MAX_FUNCTIONS];
static size_t kernel_count;

static void add_kernel(struct kernel kernel) {
  if (kernel_count == MAX_FUNCTIONS)
    simulator_violation("there are more than %d kernels", MAX_FUNCTIONS);
  kernels[kernel_count++] = kernel;
}

static void list_kernels(void) {
  size_t norm_bytes = sizeof(struct gpu_norm_arguments);
  add_kernel((struct kernel){GPU_LOAD_FACTOR_NAME, run_load_factor,
                             sizeof(struct gpu_load_factor_arguments), NULL});
  add_kernel((struct kernel){GPU_WRITE_ROWS_NAME, run_write_rows, sizeof(struct gpu_rows_arguments),
                             NULL});
  add_kernel((struct kernel){GPU_PAIR_UP_NAME, run_pair_up, sizeof(struct pairing), NULL});
  add_kernel((struct kernel){GPU_AWAIT_WORD_NAME, run_await_word,
                             sizeof(struct gpu_await_arguments), NULL});
  add_kernel((struct kernel){GPU_REPORT_REPLAY_NAME, run_report_replay,
                             sizeof(struct gpu_replay_arguments), NULL});
  add_kernel((struct kernel){GPU_TOTAL_SLOTS_NAME, run_total_slots, norm_bytes, NULL});
  add_kernel((struct kernel){GPU_FINISH_NORM_NAME, run_finish_norm, norm_bytes, NULL});
  for (const struct host_fold *each = host_folds; each->name; each++)
    add_kernel((struct kernel){each->name, run_fold, sizeof(struct gpu_fold_arguments), each});
  for (const struct host_batch_kernel *each = host_batch_kernels; each->name; each++)
    add_kernel((struct kernel){each->name, run_batch, sizeof(struct gpu_batch), each});
}

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
  int device = 0;
  RETURN_IF_FAILED(enter_context(__func__, &device));
  RETURN_IF_FAILED(check_unsafe_call());
  if ((uintptr_t)image % 8 != 0 || *(const uint32_t *)image != FATBIN_MAGIC)
    return CUDA_ERROR_INVALID_IMAGE;
  pthread_once(&kernels_once, list_kernels);
  uint64_t context_id = primary_context(device)->id;
  if (modules[device][current_modules[device]].functions->context_id != context_id) {
    current_modules[device] ^= 1;
    for (size_t i = 0; i < MAX_FUNCTIONS; i++)
      modules[device][current_modules[device]].functions[i].context_id = context_id;
  }
  *module = &modules[device][current_modules[device]];
  return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
  RETURN_IF_FAILED(enter_driver(__func__));
  *function = NULL;
  for (size_t i = 0; i < kernel_count; i++)
    if (strcmp(name, kernels[i].name) == 0)
      *function = &module->functions[i];
  return *function ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult prepare_launch(int device, const CUDA_KERNEL_NODE_PARAMS *asked,
                        struct simulator_work *out) {
  struct launch launch = {.device = device, .threads = (size_t)asked->gridDimX * asked->blockDimX};
  size_t index = ((uintptr_t)asked->func - (uintptr_t)modules[device]) / sizeof *asked->func;
  if (index >= 2 * (size_t)MAX_FUNCTIONS || asked->func->context_id != primary_context(device)->id)
    return CUDA_ERROR_INVALID_HANDLE;
  if (asked->gridDimX == 0 || asked->blockDimX == 0 || asked->blockDimX > MAX_THREADS_PER_BLOCK)
    return CUDA_ERROR_INVALID_VALUE;
  if (asked->gridDimY != 1 || asked->gridDimZ != 1 || asked->blockDimY != 1 ||
      asked->blockDimZ != 1 || asked->sharedMemBytes || asked->extra)
    simulator_violation("only one-dimensional launches without shared memory are simulated");
  launch.kernel = &kernels[index % MAX_FUNCTIONS];
  memcpy(&launch.batch, asked->kernelParams[0],
         launch.kernel->argument_bytes); /* the largest member */
  (void)simulator_inject("launch");
  *out = work_with_copy_of(run_launch, &launch, sizeof launch);
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream handle, void **parameters, void **extra) {
  CUstream stream = NULL;
  struct simulator_work work;
  CUDA_KERNEL_NODE_PARAMS asked = {function, grid_x,  grid_y,       grid_z,     block_x,
                                   block_y,  block_z, shared_bytes, parameters, .extra = extra};
  RETURN_IF_FAILED(enter_stream(__func__, handle, &stream));
  RETURN_IF_FAILED(prepare_launch(stream_device(stream), &asked, &work));
  return simulator_submit(stream, work);
}
