#include "host_kernels.h"

#include "kernels/gpu_fold.h"
#include "kernels/gpu_indexed.h"
#include "kernels/gpu_list.h"
#include "kernels/gpu_rows.h"
#include "kernels/gpu_signals.h"

#define HOST_FOLD(DTYPE, KIND, format, ...)                                                        \
  {GPU_FOLD_NAME(DTYPE, KIND), fold_##DTYPE##_##KIND##_thread, sizeof(format##_raw),               \
   sizeof(format##_wide), fold_##DTYPE##_##KIND##_SCALED},
const struct host_fold host_folds[] = {FOLD_KERNELS(HOST_FOLD){0}};

#define HOST_SCALE(DTYPE, WAY, format, ...)                                                        \
  {GPU_SCALE_NAME(DTYPE, WAY), scale_##DTYPE##_##WAY##_thread, sizeof(format##_raw)},
#define HOST_MEASURE(DTYPE, KIND, format, parts)                                                   \
  {GPU_MEASURE_NAME(DTYPE, KIND), measure_##DTYPE##_##KIND##_thread,                               \
   sizeof(format##_raw) * (parts)},
const struct host_batch_kernel host_batch_kernels[] = {SCALE_KERNELS(HOST_SCALE)
                                                           NORM_KERNELS(HOST_MEASURE){0}};

void host_total_slots(const struct gpu_norm_arguments *arguments, size_t thread) {
  total_slots_thread(arguments, thread);
}

void host_finish_norm(const struct gpu_norm_arguments *arguments) {
  finish_norm_thread(arguments);
}

void host_write_rows(const struct gpu_rows_arguments *arguments, size_t thread, size_t threads) {
  write_rows_thread(arguments, thread, threads);
}

void host_pair_up(const struct pairing *how, size_t thread, size_t threads) {
  pair_up_thread(how, thread, threads);
}

void host_await_word(const struct gpu_await_arguments *arguments) {
  await_word_thread(arguments);
}

void host_report_replay(const struct gpu_replay_arguments *arguments) {
  report_replay_thread(arguments);
}

void host_load_factor(const struct gpu_load_factor_arguments *arguments) {
  load_factor_thread(arguments);
}

size_t host_factor_size(c10d_dtype dtype) {
#define FACTOR_SIZE(DTYPE, format) [C10D_##DTYPE] = sizeof(format##_raw),
  static const size_t sizes[] = {FLOAT_FACTOR_FORMATS(FACTOR_SIZE)
                                     INTEGER_FACTOR_FORMATS(FACTOR_SIZE)};
  return sizes[dtype];
}
