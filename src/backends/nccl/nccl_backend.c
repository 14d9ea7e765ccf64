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

static c10d_status allocate(struct gpu_backend *backend, struct gpu_block *block) {
  if (nccl.version < NCCL_WITH_MEMORY)
    return gpu_allocate_plainly(backend, block);
  /* NCCL has no code for a lack of memory, which is by far the likeliest cause. */
  if (nccl_status("ncclMemAlloc", nccl.ncclMemAlloc(&block->data, block->bytes)) != C10D_OK)
    return C10D_E_MEMORY;
  block->free = free_memory;
  return C10D_OK;
}

static c10d_status register_block(struct gpu_backend *backend, struct gpu_block *block) {
  struct communicator *communicator = communicator_of(&backend->base);
  if (nccl.version < NCCL_WITH_MEMORY)
    return C10D_OK;
  TRY(communicator_enter(communicator));
  ncclResult_t result =
      nccl.ncclCommRegister(communicator->handle, block->data, block->bytes, &block->registration);
  communicator_leave(communicator);
  return nccl_status("ncclCommRegister", result);
}

static ncclResult_t register_window(struct communicator *communicator, struct nccl_job *job) {
  enum { SYMMETRIC = 1 }; /* NCCL_WIN_COLL_SYMMETRIC */
  return nccl.ncclCommWindowRegister(communicator->handle, job->data, job->bytes, &job->window,
                                     SYMMETRIC);
}

static c10d_status open_window(struct gpu_backend *backend, struct wait *wait,
                               struct gpu_block *block) {
  if (nccl.version < NCCL_WITH_ABORTABLE_WINDOWS)
    return C10D_OK;
  struct nccl_job job = {"ncclCommWindowRegister", register_window, .data = block->data,
                         .bytes = block->bytes};
  TRY(communicator_run(communicator_of(&backend->base), wait, &job));
  block->window = job.window;
  return C10D_OK;
}

/* An abort drops the registrations itself. */
static void deregister(struct gpu_backend *backend, struct gpu_block *block) {
  struct communicator *communicator = communicator_of(&backend->base);
  if (communicator_enter(communicator) != C10D_OK)
    return;
  if (block->window)
    nccl.ncclCommWindowDeregister(communicator->handle, block->window);
  if (block->registration)
    nccl.ncclCommDeregister(communicator->handle, block->registration);
  communicator_leave(communicator);
}

static void dismantle(struct gpu_backend *backend, bool was_reset) {
  (was_reset ? communicator_join_threads : communicator_free)(communicator_of(&backend->base));
}

static void finalize(struct gpu_backend *self, struct wait *wait) {
  for (struct list_node *node = self->blocks.first; node; node = node->next)
    deregister(self, gpu_block_of(node));
  if (self->replays.capture && wait->timeout_ms > FINALIZING_WITH_GRAPHS_MS)
    wait->timeout_ms = FINALIZING_WITH_GRAPHS_MS;
  communicator_finalize(communicator_of(&self->base), wait);
}

static void destroy(struct backend *backend, bool failed, struct wait *wait) {
  if (!failed)
    finalize(gpu_backend_of(backend), wait);
  gpu_backend_dismantle(gpu_backend_of(backend));
}

/* NCCL then starts each GPU's kernels in the order of the calls, and still lets them overlap. */
static bool orders_its_own_launches(void) {
  const char *setting = getenv("NCCL_LAUNCH_ORDER_IMPLICIT");
  return nccl.version >= NCCL_WITH_IMPLICIT_ORDER && setting && strtoll(setting, NULL, 0) != 0;
}

static c10d_status create(int gpu, const struct gpu_facts *facts, const struct gpu_hosts *hosts,
                          struct gpu_backend **out) {
  struct nccl_backend *self = calloc(1, sizeof *self);
  (void)hosts;
  if (!self)
    return FAIL_MEMORY("the NCCL backend");
  *out = &self->gpu;
  communicator_init(&self->communicator, gpu_context_of(gpu));
  self->gpu.needs_shared_order =
      facts->size > 1 && !facts->settings.unordered && !orders_its_own_launches();
  return gpu_backend_init(&self->gpu, gpu_type_of(nccl_backend_type()), gpu, facts);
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
    .choice = GPU_BACKEND_NCCL,
    .can_be_captured = true,
    .inspect = nccl_inspect,
    .check_serves = nccl_check_serves,
    .create = create,
    .join = nccl_join,
    .split = nccl_split,
    .check = check,
    .stop = stop,
    .allocate = allocate,
    .register_block = register_block,
    .open_window = open_window,
    .deregister = deregister,
    .dismantle = dismantle,
};

const struct backend_type *nccl_backend_type(void) {
  return &nccl_type.base;
}
