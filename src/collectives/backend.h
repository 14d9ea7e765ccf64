/* A backend serves one group's tensors on one type of device. It must supply a few primitives, on
 * which every collective has a composite, and may lay native entries over those. */
#pragma once

#include "collectives/call.h"
#include "kernels/fold.h"

struct backend;

/* One message. An empty one is still sent. */
struct transfer {
  void *data;
  size_t bytes;
  int peer; /* never this rank */
  bool sending;
  size_t pair_count; /* what both ends must agree on beyond the signature, or 0 */
};

/* Two spaces, as a list's bucket goes through an algorithm. */
enum scratch_use { SCRATCH_ALGORITHM, SCRATCH_BUCKET, SCRATCH_USES };

/* Memory is the backend's device's. On a GPU each is enqueued on the call's stream. */
struct primitives {
  /* Completes all the transfers, which progress together. Those between two ranks in one direction
   * match in order. A send may block until its receive. */
  c10d_status (*transfer)(struct backend *backend, const struct call *call,
                          const struct transfer *transfers, size_t count);

  c10d_status (*fold)(struct backend *backend, const struct call *call, const struct fold *fold);

  /* The two do not overlap, unless they are the same. */
  c10d_status (*copy)(struct backend *backend, const struct call *call, void *to, const void *from,
                      size_t bytes);

  /* Writes this rank's PREMUL_SUM factor. */
  c10d_status (*load_factor)(struct backend *backend, const struct call *call,
                             union wide_factor *to);

  /* Space aligned to a cache line, good until the call ends or asks again for that use. */
  c10d_status (*scratch)(struct backend *backend, const struct call *call, enum scratch_use use,
                         size_t bytes, char **out);
};

/* A native entry declines a case by calling the composite. Every rank must reach the same choice,
 * so it may rest only on the signature and on facts agreed at set-up. */
typedef c10d_status collective_function(struct backend *backend, const struct call *call);

struct backend_type {
  const char *name;
  const struct primitives *primitives;
  collective_function *native[COLLECTIVE_LIMIT]; /* NULL where the composite serves */

  /* Frees everything. If the group has failed, it waits for no peer. */
  void (*destroy)(struct backend *backend, bool failed, struct wait *wait);
};

/* What the ranks agreed at set-up. */
struct backend_facts {
  int rank, size;
  enum algorithm forced_algorithm;
};

/* The first member of each backend's own struct. */
struct backend {
  const struct backend_type *type;
  collective_function *table[COLLECTIVE_LIMIT]; /* no entry is NULL */
  struct primitives primitives;
  int rank, size;
  enum algorithm forced_algorithm;
  size_t piece_bytes; /* the most that two ranks exchange in one round of a composite */

  /* Where hosts have several ranks: for each largest subtree on one host, its size at its first
   * rank, and a 0 after the last rank. Otherwise NULL. */
  int *block_sizes;

  /* Host memory in which algorithms build their lists, so that no call allocates. */
  struct transfer *transfers;  /* TRANSFERS_PER_RANK * size */
  struct fold_source *sources; /* size */
};

enum { TRANSFERS_PER_RANK = 4 };

/* Sets piece_bytes to `bytes`, or to less in a group so large that scratch would pass 16 times
 * that. It starts at what suits a CPU's cache. */
void backend_choose_pieces(struct backend *backend, size_t bytes);

/* Beyond this size, composites talk only to ranks at O(log size) distances, except an alltoall. */
enum { MOST_FULLY_LINKED = 32 };

static inline bool backend_bounds_links(const struct backend *backend) {
  return backend->size > MOST_FULLY_LINKED || backend->forced_algorithm == ALGORITHM_HALVING;
}

#define DOUBLING_CHUNK_BYTES (256 * KIB)
#define BUCKET_BYTES (256 * KIB) /* of a list's small tensors */

/* The most that any composite asks of the scratch primitive. */
static inline size_t backend_most_scratch(const struct backend *backend, enum scratch_use use) {
  if (use == SCRATCH_BUCKET)
    return BUCKET_BYTES;
  return max_size(3 * DOUBLING_CHUNK_BYTES + sizeof(union wide_factor),
                  (size_t)backend->size * (backend->piece_bytes + sizeof(union wide_factor)));
}

/* Builds the table: the composites, with the type's native entries laid over them. */
void backend_set_type(struct backend *backend, const struct backend_type *type);

/* Sets the type, and makes the workspace. Call backend_release afterwards, even if this fails. */
c10d_status backend_init(struct backend *backend, const struct backend_type *type,
                         const struct backend_facts *facts);
void backend_release(struct backend *backend);

/* Sets block_sizes, if it is worth it. `hosts` has an id a rank, `stride` bytes apart. */
c10d_status backend_find_blocks(struct backend *backend, const uint64_t *hosts, size_t stride);

static inline c10d_status backend_run(struct backend *backend, const struct call *call) {
  return backend->table[call->signature.collective](backend, call);
}

/* For set-up on a CPU backend: `all` gets every rank's `bytes` bytes, in rank order. */
c10d_status backend_share(struct backend *backend, struct wait *wait, void *all, const void *mine,
                          size_t bytes);
