/* CPU tensors on one host: gloo_tcp's primitives, with native entries that work straight in shared
 * memory. */
#pragma once

#include "backends/gloo_tcp/gloo_tcp.h"
#include "backends/shm/board.h"
#include "backends/shm/regions.h"

struct shm {
  struct gloo_tcp links;
  struct board board;
  struct regions regions;
  union wide_factor *factors; /* one a rank */
  struct tensors_of_rank {
    char *in, *out;
  } * tensors; /* one a rank, from shm_find_tensors */
};

extern const struct backend_type shm_type;

/* Where c10d_group_alloc can get memory that the other ranks reach, or NULL. */
static inline struct regions *shm_regions(struct backend *backend) {
  return backend->type == &shm_type ? &((struct shm *)backend)->regions : NULL;
}

/* Whether all ranks are near each other. They all get the same answer. */
bool shm_suits(const struct mesh *mesh);

/* Collective. If a rank cannot get shared memory, all get a gloo_tcp backend, with a warning. Once
 * *out is set the caller must destroy it, even if this fails. */
c10d_status shm_create(struct mesh *mesh, const struct settings *settings, struct wait *wait,
                       struct backend **out);

collective_function shm_allreduce, shm_reduce_scatter; /* the first serves reduce too */
collective_function shm_scan;                          /* and exscan */
collective_function shm_broadcast, shm_allgather, shm_gather, shm_scatter, shm_alltoall;

/* ---- Without a copy. ---- */

/* Takes a step, and fills in `tensors` if all that the call needs of them are in regions. */
c10d_status shm_find_tensors(struct shm *self, const struct call *call, bool *found);

/* The same, where it is worth that step: a rank reads one of `parts` of `bytes` from another. All
 * ranks find the same. */
static inline c10d_status shm_find_large_tensors(struct shm *self, const struct call *call,
                                                 size_t bytes, int parts, bool *found) {
  *found = false;
  if (!self->regions.were_asked_for || bytes / (size_t)parts <= 2 * KIB)
    return C10D_OK;
  return shm_find_tensors(self, call, found);
}

/* The rest of a reduction whose tensors were found. */
c10d_status shm_reduce_directly(struct shm *self, const struct call *call);
