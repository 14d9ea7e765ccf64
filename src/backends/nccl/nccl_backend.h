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

/* Its communicator has yet to join, or to be given a handle. Once *out is set the caller must
 * destroy it, even if this fails. */
c10d_status nccl_backend_create(int gpu, const struct gpu_facts *facts, struct gpu_backend **out);

/* reductions.c */
collective_function nccl_reduce_one, nccl_reduce_many;

/* moves.c */
collective_function nccl_broadcast, nccl_allgather, nccl_gather, nccl_scatter, nccl_alltoall;
collective_function nccl_allgather_many;
c10d_status nccl_transfer(struct backend *backend, const struct call *call,
                          const struct transfer *transfers, size_t count);
