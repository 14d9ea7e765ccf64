/* CUDA tensors, through NCCL. */
#pragma once

#include "collectives/backend.h"

/* Collective: the ranks agree through `host`, the group's CPU backend. Where one rank cannot use
 * its GPU or NCCL, all fail alike, and the group stays usable for CPU tensors. */
c10d_status nccl_backend_create(struct backend *host, struct patience *patience, int device_index,
                                struct backend **out);

/* NULL in a CPU-only build. */
const struct backend_type *nccl_backend_type(void);

/* Loads NCCL, and gives its version in words. */
c10d_status nccl_describe(char *text, size_t capacity);
