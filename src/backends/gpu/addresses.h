/* Asks the driver where a call's tensors really are. NCCL does not, and a kernel that meets a wrong
 * address ruins the process's whole CUDA context. */
#pragma once

#include "collectives/call.h"

/* gpu_check_address, for all that `rank` uses in a collective. */
c10d_status gpu_check_addresses(int gpu, int rank, int size, const struct call *call);
