/* A sharded norm or clip on CUDA tensors, for gpu_calls.c. The GPU must be entered. */
#pragma once

#include "kernels/list.h"
#include "process_group/gpu_queue.h"

c10d_status gpu_check_norm_task(const struct norm_task *task);

/* Its context is the task. */
gpu_enqueuer gpu_enqueue_sharded;
