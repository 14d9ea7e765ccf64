/* The entry points of the fatbin that gpu_launch.c embeds. The simulator's host_kernels.c has the
 * same ones for the host. */
#include "kernels/gpu_fold.h"

/* Without __grid_constant__, taking the arguments' address would copy them to each thread. */
#define DEFINE_ENTRY_POINT(DTYPE, KIND, ...)                                                       \
  extern "C" __global__ void fold_##DTYPE##_##KIND(                                                \
      const __grid_constant__ gpu_fold_arguments arguments) {                                      \
    fold_##DTYPE##_##KIND##_thread(&arguments, size_t{blockIdx.x} * blockDim.x + threadIdx.x,      \
                                   size_t{gridDim.x} * blockDim.x);                                \
  }
FOLD_KERNELS(DEFINE_ENTRY_POINT)

extern "C" __global__ void load_factor(const gpu_load_factor_arguments arguments) {
  load_factor_thread(&arguments);
}
