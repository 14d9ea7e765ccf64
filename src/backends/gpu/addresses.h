/* Asks the driver where a call's tensors really are. NCCL does not, and a kernel that meets a wrong
 * address ruins the process's whole CUDA context. */
#pragma once

#include "backends/gpu/gpu_backend.h"

/* C10D_E_ARGUMENT unless `data` is managed memory or lies on the backend's GPU. `role` is what the
 * message calls it. */
c10d_status gpu_check_address(const struct gpu_backend *backend, const void *data,
                              const char *role);

/* The same for all that this rank uses in a collective. */
c10d_status gpu_check_addresses(const struct gpu_backend *backend, const struct call *call);
