#include "backends/nccl/nccl_backend.h"

#include "backends/gpu/types.h"

#include <stdlib.h>

/* ncclCommFinalize waits for graphs that the program may never destroy. */
enum { FINALIZING_WITH_GRAPHS_MS = 5000 };

static c10d_status check(struct gpu_backend *backend) {
  return communicator_check(communicator_of(&backend->base));
}

static bool stop(struct gpu_backend *backend) {
  return communicator_abort(communicator_of(&backend->base));
}

static c10d_status free_memory(void *data) {
  return nccl_status("ncclMemFree", nccl.ncclMemFree(data));
}

static c10d_status register_block(struct communicator *communicator, struct gpu_block *block,
                                  size_t bytes) {
  TRY(communicator_enter(communicator));
  ncclResult_t result =
      nccl.ncclCommRegister(communicator->handle, block->data, bytes, &block->registration);
  communicator_leave(communicator);
  return nccl_status("ncclCommRegister", result);
}

static c10d_status allocate(struct gpu_backend *backend, size_t bytes, struct gpu_block *block) {
  if (backend->facts.nccl_version < NCCL_WITH_MEMORY)
    return gpu_allocate_plainly(backend, bytes, block);
  /* NCCL has no code for a lack of memory, which is by far the likeliest cause. */
  if (nccl_status("ncclMemAlloc", nccl.ncclMemAlloc(&block->data, bytes)) != C10D_OK)
    return C10D_E_MEMORY;
  block->free = free_memory;
  c10d_status status = register_block(communicator_of(&backend->base), block, bytes);
  if (status != C10D_OK)
    nccl.ncclMemFree(block->data);
  return status;
}

/* An abort drops the registrations itself. */
static void deregister(struct gpu_backend *backend, struct gpu_block *block) {
  struct communicator *communicator = communicator_of(&backend->base);
  if (!block->registration || communicator_enter(communicator) != C10D_OK)
    return;
  nccl.ncclCommDeregister(communicator->handle, block->registration);
  communicator_leave(communicator);
}

static void dismantle(struct gpu_backend *backend) {
  communicator_free(communicator_of(&backend->base));
}

static void finalize(struct gpu_backend *self, struct patience *patience) {
  for (struct list_node *node = self->blocks.first; node; node = node->next)
    deregister(self, CONTAINER_OF(node, struct gpu_block, node));
  if (self->timeline.capture && patience->timeout_ms > FINALIZING_WITH_GRAPHS_MS)
    patience->timeout_ms = FINALIZING_WITH_GRAPHS_MS;
  communicator_finalize(communicator_of(&self->base), patience);
}

static void destroy(struct backend *backend, bool failed, struct patience *patience) {
  if (!failed)
    finalize(gpu_backend_of(backend), patience);
  gpu_backend_dismantle(gpu_backend_of(backend));
}

static const struct gpu_backend_type nccl_type = {
    .base = {.name = "nccl",
             .primitives = GPU_PRIMITIVES(nccl_transfer),
             .native = {[COLLECTIVE_ALLREDUCE] = nccl_reduce_one,
                        [COLLECTIVE_REDUCE] = nccl_reduce_one,
                        [COLLECTIVE_REDUCE_SCATTER] = nccl_reduce_one,
                        [COLLECTIVE_ALLREDUCE_MANY] = nccl_reduce_many,
                        [COLLECTIVE_REDUCE_SCATTER_MANY] = nccl_reduce_many,
                        [COLLECTIVE_ALLGATHER_MANY] = nccl_allgather_many,
                        [COLLECTIVE_BROADCAST] = nccl_broadcast,
                        [COLLECTIVE_ALLGATHER] = nccl_allgather,
                        [COLLECTIVE_GATHER] = nccl_gather,
                        [COLLECTIVE_SCATTER] = nccl_scatter,
                        [COLLECTIVE_ALLTOALL] = nccl_alltoall,
                        [COLLECTIVE_ALLTOALL_UNEVEN] = nccl_alltoall},
             .destroy = destroy},
    .can_be_captured = true,
    .check = check,
    .stop = stop,
    .allocate = allocate,
    .deregister = deregister,
    .dismantle = dismantle,
};

const struct backend_type *nccl_backend_type(void) {
  return &nccl_type.base;
}

c10d_status nccl_backend_create(int gpu, const struct gpu_facts *facts, struct gpu_backend **out) {
  struct nccl_backend *self = calloc(1, sizeof *self);
  if (!self)
    return FAIL_MEMORY("the NCCL backend");
  *out = &self->gpu;
  communicator_init(&self->communicator, gpu);
  return gpu_backend_init(&self->gpu, &nccl_type, gpu, facts);
}
