#include "host_kernels.h"

#include "kernels/gpu_fold.h"

#define HOST_FOLD(DTYPE, KIND, format, ...)                                                        \
  {GPU_FOLD_NAME(DTYPE, KIND), fold_##DTYPE##_##KIND##_thread, sizeof(format##_raw),               \
   sizeof(format##_wide), fold_##DTYPE##_##KIND##_SCALED},
const struct host_fold host_folds[] = {FOLD_KERNELS(HOST_FOLD){0}};

void host_load_factor(const struct gpu_load_factor_arguments *arguments) {
  load_factor_thread(arguments);
}

size_t host_factor_size(c10d_dtype dtype) {
#define FACTOR_SIZE(DTYPE, format) [C10D_##DTYPE] = sizeof(format##_raw),
  static const size_t sizes[] = {FLOAT_FACTOR_FORMATS(FACTOR_SIZE)
                                     INTEGER_FACTOR_FORMATS(FACTOR_SIZE)};
  return sizes[dtype];
}
