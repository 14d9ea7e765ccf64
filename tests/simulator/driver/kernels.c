/* Modules and launches. A kernel runs as the host build of the code that the fatbin holds, one
 * thread after another. */
#include "driver.h"

#include "kernels/gpu_scale.h"

#include <stdlib.h>

#define FATBIN_MAGIC 0xba55ed50
#define MAX_THREADS_PER_BLOCK 1024

/* A handle serves one device, and is told from the others by its address alone. */
static struct CUmod_st { char unused; } modules[MAX_DEVICES];

static struct CUfunc_st { char unused; } scale_functions[MAX_DEVICES];

struct launch {
  int device;
  size_t threads;
  struct scale_arguments arguments;
};

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
  int device = 0;
  RETURN_IF_FAILED(enter_context(__func__, &device));
  if ((uintptr_t)image % 8 != 0 || *(const uint32_t *)image != FATBIN_MAGIC)
    return CUDA_ERROR_INVALID_IMAGE;
  *module = &modules[device];
  return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
  RETURN_IF_FAILED(enter_driver(__func__));
  if (strcmp(name, SCALE_KERNEL_NAME) != 0)
    return CUDA_ERROR_NOT_FOUND;
  *function = &scale_functions[module - modules];
  return CUDA_SUCCESS;
}

static void *resolve(const struct launch *launch, const void *address, size_t count,
                     c10d_dtype dtype) {
#define ELEMENT_SIZE(DTYPE, format) [C10D_##DTYPE] = sizeof(format##_raw),
  static const size_t sizes[] = {FLOAT_FORMATS(ELEMENT_SIZE) UNSIGNED_FORMATS(ELEMENT_SIZE)
                                     SIGNED_FORMATS(ELEMENT_SIZE)};
  if ((uintptr_t)address % sizes[dtype] != 0)
    simulator_violation("%s: %p is not aligned to its elements", SCALE_KERNEL_NAME, address);
  return simulator_resolve(address, count * sizes[dtype], launch->device, SCALE_KERNEL_NAME);
}

static void run_scale(void *data) {
  struct launch copy = *(const struct launch *)data;
  struct launch *launch = &copy;
  struct scale_arguments *arguments = &launch->arguments;
  arguments->out = resolve(launch, arguments->out, arguments->count, arguments->kernel_dtype);
  arguments->in = resolve(launch, arguments->in, arguments->count, arguments->kernel_dtype);
  if (arguments->device_factor)
    arguments->device_factor =
        resolve(launch, arguments->device_factor, 1, arguments->factor_dtype);
  for (size_t thread = 0; thread < launch->threads; thread++)
    scale_thread(arguments, thread, launch->threads);
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream handle, void **parameters, void **extra) {
  CUstream stream = NULL;
  RETURN_IF_FAILED(enter_stream(__func__, handle, &stream));
  if (function != &scale_functions[stream_device(stream)])
    return CUDA_ERROR_INVALID_HANDLE;
  if (grid_x == 0 || block_x == 0 || block_x > MAX_THREADS_PER_BLOCK)
    return CUDA_ERROR_INVALID_VALUE;
  if (grid_y != 1 || grid_z != 1 || block_y != 1 || block_z != 1 || shared_bytes || extra)
    simulator_violation("only one-dimensional launches without shared memory are simulated");
  struct launch launch = {stream_device(stream), (size_t)grid_x * block_x,
                          *(const struct scale_arguments *)parameters[0]};
  (void)simulator_inject("launch");
  return submit_copy_of(stream, run_scale, &launch, sizeof launch);
}
