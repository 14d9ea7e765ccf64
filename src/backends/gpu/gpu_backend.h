/* What the backends for CUDA tensors share. They fold and copy on the GPU alike, and differ in how
 * bytes get to another rank. Its GPU must be entered. One thread at a time may use one, and another
 * may call `check` and `stop` beside it. */
#pragma once

#include "backends/gpu/replays.h"
#include "backends/gpu/timeline.h"
#include "backends/gpu/types.h"
#include "base/list.h"
#include "collectives/backend.h"
#include "kernels/gpu_launch.h"

/* What each rank tells the others before they choose a backend. */
struct gpu_profile {
  uint64_t gpu;         /* equal where NCCL would refuse two ranks for sharing one; */
  uint64_t card;        /* and so is this */
  int32_t nccl_version; /* 0 if it is missing */
  int32_t compute_capability;
  int32_t wanted; /* enum gpu_backend_choice */
  struct gpu_settings settings;
  char why_no_nccl[236];
};

/* What the ranks agreed when they bound their GPUs. */
struct gpu_facts {
  int rank, size;
  enum algorithm forced_algorithm;
  bool reproducible;
  int compute_capability; /* the lowest among the ranks */
  struct gpu_settings settings;
};

/* How a backend reaches the other ranks' hosts. */
struct gpu_hosts {
  /* Completes transfers of host memory, as the transfer primitive does. It may run on any thread
   * for as long as the backend lives, and fails only by failing the group. */
  c10d_status (*carry)(void *group, const struct transfer *transfers, size_t count,
                       int64_t timeout_ms);
  void *group;

  /* Collective, and only while the backend joins. The first gives all ranks the failure of any, and
   * sets *unfinished if any has. The second is from rank 0. */
  c10d_status (*agree)(void *request, c10d_status status, bool *unfinished);
  c10d_status (*broadcast)(void *request, void *data, size_t bytes);
  void *request;
  struct wait *wait;
};

/* Memory of c10d_group_alloc or c10d_group_register. */
struct gpu_block {
  struct list_node node;
  void *data;
  size_t bytes;
  c10d_status (*free)(void *data); /* NULL for the program's own memory */
  void *registration;
  void *window;  /* where the ranks' kernels reach it by its offset, or NULL */
  uint64_t name; /* of a window: the same on all ranks */
};

struct gpu_backend;

/* Those marked so may be NULL. */
struct gpu_backend_type {
  struct backend_type base;
  enum gpu_backend_choice choice;
  bool can_be_captured;

  /* Completes this rank's profile. Optional. */
  c10d_status (*inspect)(struct gpu_profile *own);

  /* C10D_E_UNSUPPORTED, with the reason, unless it can serve these ranks. Optional. */
  c10d_status (*check_serves)(const struct gpu_profile *ranks, int size);

  /* Local. Once *out is set the caller must destroy it, even if this fails. */
  c10d_status (*create)(int gpu, const struct gpu_facts *facts, const struct gpu_hosts *hosts,
                        struct gpu_backend **out);

  /* Collective, once all ranks have created theirs. Optional. */
  c10d_status (*join)(struct gpu_backend *self, const struct gpu_hosts *hosts,
                      struct gpu_inheritance *inheritance);

  /* Collective, with nothing under way. A negative color inherits nothing. Optional. */
  c10d_status (*split)(struct gpu_backend *self, struct wait *wait, int color, int key,
                       struct gpu_inheritance *out);

  /* Reports an error that arose while calls ran. It needs no GPU entered. Optional. */
  c10d_status (*check)(struct gpu_backend *self);

  /* After the group has failed: makes all that is enqueued end soon, with undefined outputs. It
   * does not wait, and may be repeated. False while it might still put work on a stream. */
  bool (*stop)(struct gpu_backend *self);

  /* Sets the block's `data` and `free`. */
  c10d_status (*allocate)(struct gpu_backend *self, struct gpu_block *block);

  /* The first is local, and sets `registration`. The second is collective, and may set `window`.
   * The third undoes both. Optional, together. */
  c10d_status (*register_block)(struct gpu_backend *self, struct gpu_block *block);
  c10d_status (*open_window)(struct gpu_backend *self, struct wait *wait, struct gpu_block *block);
  void (*deregister)(struct gpu_backend *self, struct gpu_block *block);

  /* The part of destroying that may wait for the GPU. See gpu_backend_dismantle. After a reset it
   * frees only host memory. */
  void (*dismantle)(struct gpu_backend *self, bool was_reset);
};

/* The first member of each backend's own struct. */
struct gpu_backend {
  struct backend base;
  const struct gpu_backend_type *type;
  struct gpu_facts facts;
  struct gpu_context context;
  bool needs_shared_order; /* see timeline.h */
  struct timeline timeline;
  struct replays replays;
  struct gpu_kernels kernels;
  char *scratch; /* as large as any call needs, so that it never moves under a captured graph */
  struct list blocks;
  uint64_t windows; /* ever opened */
};

static inline const struct gpu_backend_type *gpu_type_of(const struct backend_type *type) {
  return CONTAINER_OF(type, const struct gpu_backend_type, base);
}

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

static inline struct gpu_block *gpu_block_of(struct list_node *node) {
  return CONTAINER_OF(node, struct gpu_block, node);
}

/* A type's `allocate`, on the driver's own allocator. */
c10d_status gpu_allocate_plainly(struct gpu_backend *self, struct gpu_block *block);

/* Of a block that is in no list. */
c10d_status gpu_block_free(struct gpu_block *block);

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
