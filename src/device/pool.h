/* Temporary GPU memory, in stream order: it costs no wait, and a graph can capture it. The pool is
 * c10d's own, as CUDA's default one gives its memory back at every synchronization, and its
 * settings are the program's. The GPU must be entered. */
#pragma once

#include "device/driver.h"

/* cuMemFreeAsync returns it. */
c10d_status gpu_pool_allocate(int gpu, size_t bytes, CUstream stream, CUdeviceptr *out);

/* Gives the memory that is not in use back to the driver. */
void gpu_pool_trim(int gpu);
