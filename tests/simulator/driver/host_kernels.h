/* The host build of c10d's kernels. */
#pragma once

#include "kernels/gpu_list_arguments.h"
#include "kernels/indexed.h"

struct host_fold {
  const char *name;
  void (*run_thread)(const struct gpu_fold_arguments *arguments, size_t thread, size_t threads);
  size_t raw_size, wide_size;
  bool scaled;
};

/* Ends with a zeroed entry. */
extern const struct host_fold host_folds[];

struct host_batch_kernel {
  const char *name;
  void (*run_thread)(const struct gpu_batch *batch, size_t thread, size_t threads);
  size_t element_size;
};

/* Ends with a zeroed entry. */
extern const struct host_batch_kernel host_batch_kernels[];

void host_total_slots(const struct gpu_norm_arguments *arguments, size_t thread);
void host_finish_norm(const struct gpu_norm_arguments *arguments);
void host_write_rows(const struct gpu_rows_arguments *arguments, size_t thread, size_t threads);
void host_pair_up(const struct pairing *how, size_t thread, size_t threads);
void host_await_word(const struct gpu_await_arguments *arguments);
void host_report_replay(const struct gpu_replay_arguments *arguments);
void host_load_factor(const struct gpu_load_factor_arguments *arguments);

/* Of a dtype that a factor can have. */
size_t host_factor_size(c10d_dtype dtype);
