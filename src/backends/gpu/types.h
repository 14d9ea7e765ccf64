/* The backends for CUDA tensors, for the code that knows no CUDA. */
#pragma once

#include "collectives/backend.h"

/* NULL in a CPU-only build. */
const struct backend_type *nccl_backend_type(void);
const struct backend_type *staged_backend_type(void);

/* Loads NCCL, and gives its version in words. */
c10d_status nccl_describe(char *text, size_t capacity);
