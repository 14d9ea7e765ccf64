/* The backends for CUDA tensors, for the code that knows no CUDA. */
#pragma once

#include "collectives/backend.h"

#include <c10d/group.h>

/* A group's c10d_bind_options, checked and copied. There is no padding, so ranks compare its bytes.
 * Zero leaves a choice to NCCL. */
struct gpu_settings {
  int32_t min_ctas, max_ctas, cluster_size, cta_policy, nvls_ctas, traffic_class;
  int32_t symmetric, unordered;
  char net_name[64];
};

/* `options` may be NULL. */
c10d_status gpu_settings_from(const c10d_bind_options *options, struct gpu_settings *out);

/* What a split leaves a new group's backend, in place of joining the other ranks anew. */
struct gpu_inheritance {
  void *handle; /* NULL if there is nothing, or once it has been taken */
  void (*discard)(void *handle);
  bool needs_stand_in;
};

/* NULL in a CPU-only build. */
const struct backend_type *nccl_backend_type(void);
const struct backend_type *staged_backend_type(void);

/* Loads NCCL, and gives its version in words. */
c10d_status nccl_describe(char *text, size_t capacity);
