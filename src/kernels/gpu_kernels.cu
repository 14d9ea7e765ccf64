/* The entry points of the fatbin that gpu_launch.c embeds. tests/simulator/driver/kernels.c has the
 * same ones for the host. */
#include "kernels/gpu_scale.h"

extern "C" __global__ void scale_kernel(const scale_arguments arguments) {
  scale_thread(&arguments, size_t{blockIdx.x} * blockDim.x + threadIdx.x,
               size_t{gridDim.x} * blockDim.x);
}
