/* The entry points of the fatbin that gpu_launch.c embeds. The simulator's host_kernels.c has the
 * same ones for the host. */
#include "kernels/gpu_fold.h"
#include "kernels/gpu_indexed.h"
#include "kernels/gpu_list.h"
#include "kernels/gpu_rows.h"
#include "kernels/gpu_signals.h"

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

#define DEFINE_GRID_ENTRY_POINT(K, type)                                                           \
  extern "C" __global__ void K(const __grid_constant__ type arguments) {                           \
    K##_thread(&arguments, size_t{blockIdx.x} * blockDim.x + threadIdx.x,                          \
               size_t{gridDim.x} * blockDim.x);                                                    \
  }
#define SCALE_ENTRY_POINT(DTYPE, WAY, ...) DEFINE_GRID_ENTRY_POINT(scale_##DTYPE##_##WAY, gpu_batch)
#define MEASURE_ENTRY_POINT(DTYPE, KIND, ...)                                                      \
  DEFINE_GRID_ENTRY_POINT(measure_##DTYPE##_##KIND, gpu_batch)
SCALE_KERNELS(SCALE_ENTRY_POINT)
NORM_KERNELS(MEASURE_ENTRY_POINT)
DEFINE_GRID_ENTRY_POINT(write_rows, gpu_rows_arguments)
DEFINE_GRID_ENTRY_POINT(pair_up, pairing)

extern "C" __global__ void total_slots(const gpu_norm_arguments arguments) {
  total_slots_thread(&arguments, threadIdx.x);
}

extern "C" __global__ void finish_norm(const gpu_norm_arguments arguments) {
  finish_norm_thread(&arguments);
}

extern "C" __global__ void await_word(const gpu_await_arguments arguments) {
  await_word_thread(&arguments);
}

extern "C" __global__ void report_replay(const gpu_replay_arguments arguments) {
  report_replay_thread(&arguments);
}
