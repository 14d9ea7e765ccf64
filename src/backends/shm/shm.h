/* CPU tensors on one host: gloo_tcp's primitives, with native entries that work straight in shared
 * memory. */
#pragma once

#include "backends/gloo_tcp/gloo_tcp.h"
#include "backends/shm/board.h"

struct shm {
  struct gloo_tcp links;
  struct board board;
  union wide_factor *factors; /* one a rank */
};

extern const struct backend_type shm_type;

/* Whether all ranks are near each other. They all get the same answer. */
bool shm_suits(const struct mesh *mesh);

/* Collective. If a rank cannot get shared memory, all get a gloo_tcp backend, with a warning. Once
 * *out is set the caller must destroy it, even if this fails. */
c10d_status shm_create(struct mesh *mesh, const struct settings *settings,
                       struct patience *patience, struct backend **out);

collective_function shm_allreduce, shm_reduce_scatter; /* the first serves reduce too */
collective_function shm_broadcast, shm_allgather, shm_gather, shm_scatter, shm_alltoall;
