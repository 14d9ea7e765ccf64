#include "backends/shm/shm.h"

#include "base/log.h"

#include <stdlib.h>

static c10d_status shm_barrier(struct backend *backend, const struct call *call) {
  return board_step(&((struct shm *)backend)->board, call);
}

static void destroy(struct backend *backend, bool failed, struct wait *wait) {
  struct shm *self = (struct shm *)backend;
  board_close(&self->board);
  regions_close(&self->regions);
  free(self->factors);
  free(self->tensors);
  gloo_tcp_release(&self->links, failed, wait);
  free(self);
}

const struct backend_type shm_type = {
    .name = "shm",
    .primitives = &gloo_tcp_primitives,
    .native =
        {
            [COLLECTIVE_BARRIER] = shm_barrier,
            [COLLECTIVE_ALLREDUCE] = shm_allreduce,
            [COLLECTIVE_REDUCE] = shm_allreduce,
            [COLLECTIVE_REDUCE_SCATTER] = shm_reduce_scatter,
            [COLLECTIVE_SCAN] = shm_scan,
            [COLLECTIVE_EXSCAN] = shm_scan,
            [COLLECTIVE_BROADCAST] = shm_broadcast,
            [COLLECTIVE_ALLGATHER] = shm_allgather,
            [COLLECTIVE_GATHER] = shm_gather,
            [COLLECTIVE_SCATTER] = shm_scatter,
            [COLLECTIVE_ALLTOALL] = shm_alltoall,
        },
    .destroy = destroy,
};

/* The same struct with its native entries unused, for when the board cannot be had. */
static const struct backend_type boardless_type = {
    .name = "gloo_tcp", .primitives = &gloo_tcp_primitives, .destroy = destroy};

bool shm_suits(const struct mesh *mesh) {
  for (int peer = 0; peer < mesh->size; peer++)
    if (!mesh_is_near(mesh, peer))
      return false;
  return mesh->size > 1;
}

/* Sets *first to the lowest rank that is in trouble, or to NO_RANK. */
static c10d_status find_trouble(struct backend *backend, struct wait *wait, bool own, int *first) {
  char *all = malloc((size_t)backend->size), mine = (char)own;
  if (!all)
    return FAIL_MEMORY("a backend");
  c10d_status status = backend_share(backend, wait, all, &mine, 1);
  const char *found = status == C10D_OK ? memchr(all, true, (size_t)backend->size) : NULL;
  *first = found ? (int)(found - all) : NO_RANK;
  free(all);
  return status;
}

c10d_status shm_create(struct mesh *mesh, const struct settings *settings, struct wait *wait,
                       struct backend **out) {
  struct shm *self = calloc(1, sizeof *self);
  if (!self)
    return FAIL_MEMORY("a backend");
  *out = &self->links.backend;
  TRY(gloo_tcp_init(&self->links, &boardless_type, mesh, settings));
  self->factors = calloc((size_t)mesh->size, sizeof *self->factors);
  self->tensors = calloc((size_t)mesh->size, sizeof *self->tensors);
  if (!self->factors || !self->tensors)
    return FAIL_MEMORY("a backend");

  struct saved_error trouble;
  int troubled;
  TRY(board_open(&self->board, mesh, wait, &trouble));
  TRY(find_trouble(*out, wait, trouble.status != C10D_OK, &troubled));
  if (troubled == NO_RANK) {
    backend_set_type(*out, &shm_type);
    return C10D_OK;
  }
  board_close(&self->board);
  if (troubled == mesh->rank)
    log_warning("the group uses sockets and is slower, as rank %d has no shared memory: %s",
                troubled, trouble.message);
  return C10D_OK;
}
