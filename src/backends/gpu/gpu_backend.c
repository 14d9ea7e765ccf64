#include "backends/gpu/gpu_backend.h"

#include "base/log.h"
#include "base/thread.h"
#include "device/pool.h"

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

static c10d_status free_plainly(void *data) {
  return CUDA(cuMemFree, (uintptr_t)data);
}

c10d_status gpu_allocate_plainly(struct gpu_backend *self, struct gpu_block *block) {
  CUdeviceptr address = 0;
  (void)self;
  TRY(CUDA(cuMemAlloc, &address, block->bytes));
  block->data = (void *)(uintptr_t)address;
  block->free = free_plainly;
  return C10D_OK;
}

c10d_status gpu_block_free(struct gpu_block *block) {
  c10d_status status = block->free ? block->free(block->data) : C10D_OK;
  free(block);
  return status;
}

/* ---- Beginning and end. ---- */

c10d_status gpu_backend_init(struct gpu_backend *self, const struct gpu_backend_type *type, int gpu,
                             const struct gpu_facts *facts) {
  self->type = type;
  self->facts = *facts;
  self->context = gpu_context_of(gpu);
  TRY(backend_init(&self->base, &type->base,
                   &(struct backend_facts){facts->rank, facts->size, facts->forced_algorithm}));
  backend_choose_pieces(&self->base, PIECE_BYTES);
  TRY(gpu_kernels_load(gpu, &self->kernels));
  TRY(timeline_open(&self->timeline, self->context));
  TRY(replays_open(&self->replays, &self->kernels));
  CUdeviceptr scratch = 0;
  TRY(CUDA(cuMemAlloc, &scratch, scratch_start(&self->base, SCRATCH_USES)));
  self->scratch = (char *)(uintptr_t)scratch;
  return C10D_OK;
}

static void free_on_gpu(struct gpu_backend *self) {
  CUstreamCaptureMode mode = capture_mode_relax();
  self->type->dismantle(self, false);
  for (struct list_node *node; (node = list_take(&self->blocks));)
    gpu_block_free(gpu_block_of(node));
  if (self->scratch)
    free_plainly(self->scratch);
  replays_close(&self->replays);
  timeline_close(&self->timeline);
  gpu_pool_trim(self->context.gpu);
  capture_mode_restore(mode);
}

static void *free_everything(void *argument) {
  struct gpu_backend *self = argument;
  if (gpu_was_reset(&self->context)) {
    self->type->dismantle(self, true);
    for (struct list_node *node; (node = list_take(&self->blocks));)
      free(gpu_block_of(node));
  } else if (gpu_reenter(&self->context) == C10D_OK) {
    free_on_gpu(self);
    gpu_leave();
  } else {
    return NULL; /* its kernels and threads may still use any of it */
  }
  replays_release(&self->replays);
  backend_release(&self->base);
  free(self);
  return NULL;
}

void gpu_backend_dismantle(struct gpu_backend *self) {
  int gpu = self->context.gpu;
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
