/* Enqueues what list.h's functions for the CPU compute. All calls need the GPU entered. */
#pragma once

#include "kernels/gpu_launch.h"
#include "kernels/gpu_list_arguments.h"
#include "kernels/list.h"

c10d_status scale_on_gpu(const struct gpu_kernels *kernels, const struct tensor_list *list,
                         const struct scaling *scaling, CUstream stream);

/* A task's two halves, between which ranks may join the totals in their scratch. */
c10d_status measure_on_gpu(const struct gpu_kernels *kernels, const struct norm_task *task,
                           struct gpu_norm_scratch *scratch, CUstream stream);
c10d_status finish_on_gpu(const struct gpu_kernels *kernels, const struct norm_task *task,
                          struct gpu_norm_scratch *scratch, CUstream stream);
