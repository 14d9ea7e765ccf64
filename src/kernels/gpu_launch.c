#include "kernels/gpu_launch.h"

#include "base/numbers.h"
#include "kernels/gpu_scale.h"

#include <pthread.h>

enum { THREADS_PER_BLOCK = 256, MAX_BLOCKS = 2048 };

__asm__(".pushsection .rodata\n"
        ".balign 64\n"
        "gpu_fatbin:\n"
        ".incbin \"" GPU_FATBIN_PATH "\"\n"
        ".popsection");
extern const char gpu_fatbin[] __attribute__((visibility("hidden")));

/* Never unloaded: that would wait for the GPU, on which another group may be stuck. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static CUmodule modules[MAX_GPUS];

c10d_status gpu_kernels_load(int index, struct gpu_kernels *out) {
  c10d_status status = C10D_OK;
  pthread_mutex_lock(&lock);
  CUmodule module = modules[index];
  if (!module)
    status = CUDA(cuModuleLoadData, &module, gpu_fatbin);
  if (status == C10D_OK)
    modules[index] = module;
  pthread_mutex_unlock(&lock);
  TRY(error_within("loading c10d's GPU kernels", status));
  return CUDA(cuModuleGetFunction, &out->scale, module, SCALE_KERNEL_NAME);
}

c10d_status gpu_scale(const struct gpu_kernels *kernels, const struct reduction *reduction,
                      void *out, const void *in, size_t count, CUstream stream) {
  struct scale_arguments arguments = {.out = out,
                                      .in = in,
                                      .count = count,
                                      .kernel_dtype = reduction->kernel_dtype,
                                      .factor_dtype = reduction->device_factor_dtype,
                                      .device_factor = reduction->device_factor,
                                      .factor_bits = reduction->factor.as_integer};
  void *parameters[] = {&arguments};
  unsigned blocks = (unsigned)min_size(divide_up(count, THREADS_PER_BLOCK), MAX_BLOCKS);
  return CUDA(cuLaunchKernel, kernels->scale, blocks, 1, 1, THREADS_PER_BLOCK, 1, 1, 0, stream,
              parameters, NULL);
}
