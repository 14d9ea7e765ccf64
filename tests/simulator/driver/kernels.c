/* Modules and launches. A kernel runs as the host build of the code that the fatbin holds, one
 * thread after another. It works on device addresses, and each access must be aligned and lie in a
 * buffer that the arguments describe. */
#include "driver.h"
#include "host_kernels.h"

#include <stdlib.h>
#include <string.h>

#define FATBIN_MAGIC 0xba55ed50
#define MAX_THREADS_PER_BLOCK 1024
#define MAX_FUNCTIONS 128

/* A module serves one device. Its first function is load_factor, and the folds follow. */
struct CUfunc_st {
  char unused;
};
static struct CUmod_st { struct CUfunc_st functions[MAX_FUNCTIONS]; } modules[MAX_DEVICES];

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
  int device = 0;
  RETURN_IF_FAILED(enter_context(__func__, &device));
  RETURN_IF_FAILED(check_unsafe_call());
  if ((uintptr_t)image % 8 != 0 || *(const uint32_t *)image != FATBIN_MAGIC)
    return CUDA_ERROR_INVALID_IMAGE;
  *module = &modules[device];
  return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
  RETURN_IF_FAILED(enter_driver(__func__));
  *function = strcmp(name, GPU_LOAD_FACTOR_NAME) == 0 ? module->functions : NULL;
  for (int i = 0; host_folds[i].name && i + 1 < MAX_FUNCTIONS; i++)
    if (strcmp(name, host_folds[i].name) == 0)
      *function = &module->functions[i + 1];
  return *function ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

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

/* ---- Launches ---- */

struct launch {
  int device;
  size_t threads;
  const struct host_fold *kernel; /* NULL for load_factor */
  union {
    struct gpu_fold_arguments fold;
    struct gpu_load_factor_arguments load_factor;
  };
};

static void run_fold(const struct launch *launch) {
  const struct host_fold *kernel = launch->kernel;
  const struct gpu_fold_arguments *fold = &launch->fold;
  declare(fold->out, fold->count, fold->group_size ? kernel->raw_size : kernel->wide_size, true);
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

static void run_launch(void *data) {
  const struct launch *launch = data;
  running = (struct running){.name = launch->kernel ? launch->kernel->name : GPU_LOAD_FACTOR_NAME,
                             .device = launch->device};
  if (launch->kernel) {
    run_fold(launch);
  } else {
    declare(launch->load_factor.to, 1, sizeof *launch->load_factor.to, false);
    declare_factor(&launch->load_factor.factor);
    host_load_factor(&launch->load_factor);
  }
  free(running.buffers);
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream handle, void **parameters, void **extra) {
  CUstream stream = NULL;
  RETURN_IF_FAILED(enter_stream(__func__, handle, &stream));
  struct launch launch = {.device = stream_device(stream), .threads = (size_t)grid_x * block_x};
  size_t index = (uintptr_t)function - (uintptr_t)modules[launch.device].functions;
  if (index >= MAX_FUNCTIONS)
    return CUDA_ERROR_INVALID_HANDLE;
  if (grid_x == 0 || block_x == 0 || block_x > MAX_THREADS_PER_BLOCK)
    return CUDA_ERROR_INVALID_VALUE;
  if (grid_y != 1 || grid_z != 1 || block_y != 1 || block_z != 1 || shared_bytes || extra)
    simulator_violation("only one-dimensional launches without shared memory are simulated");
  launch.kernel = index > 0 ? &host_folds[index - 1] : NULL;
  if (launch.kernel)
    launch.fold = *(const struct gpu_fold_arguments *)parameters[0];
  else
    launch.load_factor = *(const struct gpu_load_factor_arguments *)parameters[0];
  (void)simulator_inject("launch");
  return submit_copy_of(stream, run_launch, &launch, sizeof launch);
}
