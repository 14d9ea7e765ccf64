/* CUDA tensors, through NCCL. */
#pragma once

#include "backends/gpu/gpu_backend.h"
#include "backends/nccl/communicator.h"

struct nccl_backend {
  struct gpu_backend gpu;
  struct communicator communicator;
};

static inline struct nccl_backend *nccl_backend_of(struct backend *backend) {
  return CONTAINER_OF(gpu_backend_of(backend), struct nccl_backend, gpu);
}

static inline struct communicator *communicator_of(struct backend *backend) {
  return &nccl_backend_of(backend)->communicator;
}

/* joining.c */
c10d_status nccl_inspect(struct gpu_profile *own);
c10d_status nccl_check_serves(const struct gpu_profile *ranks, int size);
c10d_status nccl_join(struct gpu_backend *backend, const struct gpu_hosts *hosts,
                      struct gpu_inheritance *inheritance);
c10d_status nccl_split(struct gpu_backend *backend, struct wait *wait, int color, int key,
                       struct gpu_inheritance *out);

/* reductions.c */
collective_function nccl_reduce_one, nccl_reduce_many;

/* moves.c */
collective_function nccl_broadcast, nccl_allgather, nccl_gather, nccl_scatter, nccl_alltoall;
collective_function nccl_allgather_many;
c10d_status nccl_transfer(struct backend *backend, const struct call *call,
                          const struct transfer *transfers, size_t count);
