#include "backends/gpu/gpu_backend.h"

#include "base/log.h"
#include "base/thread.h"

#include <stdlib.h>

/* Each round of a composite costs a few launches, in which a link could move about this much. */
#define PIECE_BYTES (2 * MIB)

enum { DISMANTLING_SECONDS = 5 };

/* ---- Primitives. ---- */

c10d_status gpu_primitive_fold(struct backend *backend, const struct call *call,
                               const struct fold *fold) {
  return gpu_fold(&gpu_backend_of(backend)->kernels, &call->reduction, fold, call->stream);
}

c10d_status gpu_primitive_copy(struct backend *backend, const struct call *call, void *to,
                               const void *from, size_t bytes) {
  (void)backend;
  if (bytes == 0 || to == from)
    return C10D_OK;
  return CUDA(cuMemcpyAsync, (uintptr_t)to, (uintptr_t)from, bytes, call->stream);
}

c10d_status gpu_primitive_load_factor(struct backend *backend, const struct call *call,
                                      union wide_factor *to) {
  return gpu_load_factor(&gpu_backend_of(backend)->kernels, &call->reduction, to, call->stream);
}

static size_t scratch_start(const struct backend *backend, enum scratch_use use) {
  size_t start = 0;
  for (enum scratch_use before = 0; before < use; before++)
    start += round_up(backend_most_scratch(backend, before), 4 * KIB);
  return start;
}

c10d_status gpu_primitive_scratch(struct backend *backend, const struct call *call,
                                  enum scratch_use use, size_t bytes, char **out) {
  (void)call;
  if (bytes > backend_most_scratch(backend, use))
    return FAIL_MEMORY("scratch space on the GPU");
  *out = gpu_backend_of(backend)->scratch + scratch_start(backend, use);
  return C10D_OK;
}

/* ---- Blocks. ---- */

static struct gpu_block *block_of(struct list_node *node) {
  return CONTAINER_OF(node, struct gpu_block, node);
}

static c10d_status free_plainly(void *data) {
  return CUDA(cuMemFree, (uintptr_t)data);
}

c10d_status gpu_allocate_plainly(struct gpu_backend *self, size_t bytes, struct gpu_block *block) {
  CUdeviceptr address = 0;
  (void)self;
  TRY(CUDA(cuMemAlloc, &address, bytes));
  *block = (struct gpu_block){.data = (void *)(uintptr_t)address, .free = free_plainly};
  return C10D_OK;
}

c10d_status gpu_backend_allocate(struct gpu_backend *self, size_t bytes, void **out) {
  struct gpu_block *block = calloc(1, sizeof *block);
  c10d_status status = block ? self->type->allocate(self, bytes, block) : FAIL_MEMORY("a block");
  if (status != C10D_OK) {
    free(block);
    return status;
  }
  list_append(&self->blocks, &block->node);
  *out = block->data;
  return C10D_OK;
}

static c10d_status free_block(struct gpu_block *block) {
  c10d_status status = block->free(block->data);
  free(block);
  return status;
}

c10d_status gpu_backend_free(struct gpu_backend *self, const void *data) {
  struct list_node *node = self->blocks.first;
  while (block_of(node)->data != data)
    node = node->next;
  list_remove(&self->blocks, node);
  if (self->type->deregister)
    self->type->deregister(self, block_of(node));
  return free_block(block_of(node));
}

/* ---- Beginning and end. ---- */

c10d_status gpu_backend_init(struct gpu_backend *self, const struct gpu_backend_type *type, int gpu,
                             const struct gpu_facts *facts) {
  self->type = type;
  self->facts = *facts;
  self->gpu = gpu;
  TRY(backend_init(&self->base, &type->base,
                   &(struct backend_facts){facts->rank, facts->size, facts->forced_algorithm}));
  backend_choose_pieces(&self->base, PIECE_BYTES);
  TRY(gpu_kernels_load(gpu, &self->kernels));
  TRY(timeline_open(&self->timeline));
  CUdeviceptr scratch = 0;
  TRY(CUDA(cuMemAlloc, &scratch, scratch_start(&self->base, SCRATCH_USES)));
  self->scratch = (char *)(uintptr_t)scratch;
  return C10D_OK;
}

static void *free_everything(void *argument) {
  struct gpu_backend *self = argument;
  if (gpu_enter(self->gpu) != C10D_OK)
    return NULL;
  CUstreamCaptureMode mode = capture_mode_relax();
  self->type->dismantle(self);
  for (struct list_node *node; (node = list_take(&self->blocks));)
    free_block(block_of(node));
  if (self->scratch)
    free_plainly(self->scratch);
  timeline_close(&self->timeline);
  capture_mode_restore(mode);
  gpu_leave();
  backend_release(&self->base);
  free(self);
  return NULL;
}

void gpu_backend_dismantle(struct gpu_backend *self) {
  int gpu = self->gpu;
  pthread_t thread;
  if (thread_start(&thread, "c10d-dismantle", free_everything, self) != C10D_OK) {
    free_everything(self);
    return;
  }
  struct timespec deadline;
  clock_gettime(CLOCK_REALTIME, &deadline);
  deadline.tv_sec += DISMANTLING_SECONDS;
  if (pthread_timedjoin_np(thread, NULL, &deadline) == 0)
    return;
  pthread_detach(thread);
  log_warning("a destroyed group's memory on cuda:%d will be freed later: the GPU is busy, or a "
              "CUDA graph with one of the group's calls still exists",
              gpu);
}
