/* What the backends for CUDA tensors share. They fold and copy on the GPU alike, and differ in how
 * bytes get to another rank. Its GPU must be entered. One thread at a time may use one, and another
 * may call `check` and `stop` beside it. */
#pragma once

#include "backends/gpu/timeline.h"
#include "base/list.h"
#include "collectives/backend.h"
#include "kernels/gpu_launch.h"

/* What the ranks agreed when they bound their GPUs. */
struct gpu_facts {
  int rank, size;
  enum algorithm forced_algorithm;
  bool reproducible;
  int nccl_version, compute_capability; /* the lowest among the ranks */
};

/* Memory of c10d_group_alloc. */
struct gpu_block {
  struct list_node node;
  void *data;
  c10d_status (*free)(void *data);
  void *registration;
};

struct gpu_backend;

struct gpu_backend_type {
  struct backend_type base;
  bool can_be_captured;

  /* Reports an error that arose while calls ran. May be NULL. */
  c10d_status (*check)(struct gpu_backend *self);

  /* After the group has failed: makes all that is enqueued end soon, with undefined outputs. It
   * does not wait, and may be repeated. False while it might still put work on a stream. */
  bool (*stop)(struct gpu_backend *self);

  /* Sets the block's `data`, `free` and `registration`. */
  c10d_status (*allocate)(struct gpu_backend *self, size_t bytes, struct gpu_block *block);
  void (*deregister)(struct gpu_backend *self, struct gpu_block *block); /* may be NULL */

  /* The part of destroying that may wait for the GPU. See gpu_backend_dismantle. */
  void (*dismantle)(struct gpu_backend *self);
};

/* The first member of each backend's own struct. */
struct gpu_backend {
  struct backend base;
  const struct gpu_backend_type *type;
  struct gpu_facts facts;
  int gpu;
  struct timeline timeline;
  struct gpu_kernels kernels;
  char *scratch; /* as large as any call needs, so that it never moves under a captured graph */
  struct list blocks;
};

static inline struct gpu_backend *gpu_backend_of(struct backend *backend) {
  return CONTAINER_OF(backend, struct gpu_backend, base);
}

/* `self` is zeroed, and came from malloc. Destroy it even if this fails. */
c10d_status gpu_backend_init(struct gpu_backend *self, const struct gpu_backend_type *type, int gpu,
                             const struct gpu_facts *facts);

/* Frees everything, `self` included. Freeing GPU memory waits for all work on the GPU, and ending a
 * communicator waits for its graphs. Neither has a deadline, so a thread does both, and is left to
 * finish if it takes more than a few seconds. */
void gpu_backend_dismantle(struct gpu_backend *self);

c10d_status gpu_backend_allocate(struct gpu_backend *self, size_t bytes, void **out);
c10d_status gpu_backend_free(struct gpu_backend *self, const void *data); /* waits for the GPU */

/* A type's `allocate`, on the driver's own allocator. */
c10d_status gpu_allocate_plainly(struct gpu_backend *self, size_t bytes, struct gpu_block *block);

/* Four of the five primitives. */
c10d_status gpu_primitive_fold(struct backend *backend, const struct call *call,
                               const struct fold *fold);
c10d_status gpu_primitive_copy(struct backend *backend, const struct call *call, void *to,
                               const void *from, size_t bytes);
c10d_status gpu_primitive_load_factor(struct backend *backend, const struct call *call,
                                      union wide_factor *to);
c10d_status gpu_primitive_scratch(struct backend *backend, const struct call *call,
                                  enum scratch_use use, size_t bytes, char **out);

#define GPU_PRIMITIVES(transfer)                                                                   \
  (&(const struct primitives){transfer, gpu_primitive_fold, gpu_primitive_copy,                    \
                              gpu_primitive_load_factor, gpu_primitive_scratch})
