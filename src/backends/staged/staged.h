/* CUDA tensors without NCCL. The composites fold on the GPU as ever, and their messages pass
 * through pinned memory and between the ranks' hosts. */
#pragma once

#include "backends/gpu/gpu_backend.h"

/* Completes transfers of host memory, as the transfer primitive does. It runs on the backend's own
 * thread, and fails only by failing the group. */
struct carrier {
  c10d_status (*carry)(void *context, const struct transfer *transfers, size_t count,
                       int64_t timeout_ms);
  void *context;
};

/* Once *out is set the caller must destroy it, even if this fails. */
c10d_status staged_backend_create(int gpu, const struct gpu_facts *facts, struct carrier carrier,
                                  struct gpu_backend **out);
