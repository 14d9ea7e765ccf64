/* Work on a checked list of tensors, and how the CPU does it. */
#pragma once

#include "kernels/list_element.h"
#include "reduce_op/reduction.h"

struct tensor_list {
  const c10d_tensor *tensors;
  size_t count;
  uint32_t dtypes; /* a bit for each that it has */
  c10d_device device;
};

#define FOR_EACH_DTYPE_OF(list, dtype)                                                             \
  for (c10d_dtype dtype = C10D_BOOL; (list)->dtypes >> (dtype); (dtype)++)                         \
    if ((list)->dtypes >> (dtype)&1)

struct scaling {
  enum scale_way way;
  struct reduction by_dtype[DTYPE_LIMIT]; /* a PREMUL_SUM, for each dtype of the list */
};

/* Checks that the factor suits every tensor, and reads a CPU factor. */
c10d_status scaling_lower(const struct tensor_list *list, enum scale_way way, c10d_factor factor,
                          struct scaling *out);

/* A norm, and perhaps clipping by it. */
struct norm_task {
  struct tensor_list list;
  c10d_tensor norm;
  c10d_norm_kind kind;
  bool clips;
  double max_norm;
  /* NULL, or the list again with a count of 0 for each tensor that another rank measures. */
  const c10d_tensor *measured;
};

static inline struct tensor_list measured_list(const struct norm_task *task) {
  struct tensor_list list = task->list;
  list.tensors = task->measured ? task->measured : list.tensors;
  return list;
}

/* The kernels for one instruction set. */
struct cpu_list_kernels;

/* Those that C10D_ISA asked for when the process first called this. */
c10d_status cpu_list_kernels_choose(const struct cpu_list_kernels **out);

void scale_on_cpu(const struct cpu_list_kernels *kernels, const struct tensor_list *list,
                  const struct scaling *scaling);

/* A task's two halves, between which ranks may join their totals. */
struct squares measure_on_cpu(const struct cpu_list_kernels *kernels, const struct norm_task *task);
c10d_status finish_on_cpu(const struct cpu_list_kernels *kernels, const struct norm_task *task,
                          struct squares total);
