/* The memory that a GPU backend has allocated or registered for the program. */
#pragma once

#include "backends/gpu/gpu_backend.h"

/* With `data`, registers the program's memory. With NULL, allocates and registers some. */
c10d_status gpu_block_add(struct gpu_backend *backend, void *data, size_t bytes,
                          struct gpu_block **out);

/* The block that starts there, or NULL. */
struct gpu_block *gpu_block_find(const struct gpu_backend *backend, const void *data,
                                 bool is_allocated);

/* Collective. */
c10d_status gpu_block_open_window(struct gpu_backend *backend, struct wait *wait,
                                  struct gpu_block *block);

/* No call may be using it. Freeing an allocated one waits for the GPU. */
c10d_status gpu_block_remove(struct gpu_backend *backend, struct gpu_block *block);

/* A hash of where those of the call's tensors lie in windows that other ranks reach by their own
 * offsets. All ranks' must be equal. It is 0 if none is in a window. */
uint32_t gpu_window_offsets(const struct gpu_backend *backend, const struct call *call);
