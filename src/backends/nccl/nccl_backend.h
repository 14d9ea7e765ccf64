/* CUDA tensors, through NCCL. */
#pragma once

#include "collectives/backend.h"

/* Collective: the ranks agree through `host`, the group's CPU backend. Where one rank cannot use
 * its GPU or NCCL, all fail alike, and the group stays usable for CPU tensors. */
c10d_status nccl_backend_create(struct backend *host, struct patience *patience, int device_index,
                                struct backend **out);
