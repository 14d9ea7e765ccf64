/* Each collective, written once on a backend's primitives. These name no transport and no dtype. */
#pragma once

#include "collectives/backend.h"

#define DECLARE_COMPOSITE(NAME, name, traits) collective_function composite_##name;
COLLECTIVES(DECLARE_COMPOSITE)
#undef DECLARE_COMPOSITE

/* ---- What the composites share. ---- */

/* A batch of transfers being built, in the backend's workspace. */
struct batch {
  struct backend *backend;
  const struct call *call;
  size_t count;
};

static inline struct transfer *batch_add(struct batch *batch, bool sending, int peer,
                                         const void *data, size_t bytes) {
  struct transfer *transfer = &batch->backend->transfers[batch->count++];
  *transfer = (struct transfer){(void *)data, bytes, peer, sending, 0};
  return transfer;
}

static inline struct transfer *batch_send(struct batch *batch, int peer, const void *data,
                                          size_t bytes) {
  return batch_add(batch, true, peer, data, bytes);
}

static inline struct transfer *batch_receive(struct batch *batch, int peer, void *data,
                                             size_t bytes) {
  return batch_add(batch, false, peer, data, bytes);
}

/* Completes the batch, and leaves it empty for the next. */
static inline c10d_status batch_run(struct batch *batch) {
  struct backend *backend = batch->backend;
  size_t count = batch->count;
  batch->count = 0;
  return count ? backend->primitives.transfer(backend, batch->call, backend->transfers, count)
               : C10D_OK;
}

/* Ranks stand in a circle; this is the one `distance` after `rank`, or before it if negative. */
static inline int rank_after(int rank, int distance, int size) {
  return (rank + distance + size) % size;
}

/* How many elements two ranks exchange in a round, such that a piece from every rank fits in
 * bounded scratch. It is less only where `longest` fits in one round. */
static inline size_t piece_length(const struct backend *backend, const struct call *call,
                                  size_t longest) {
  return max_size(1, min_size(longest, backend->piece_bytes / call_out_size(call)));
}

/* Fills in the other ranks' parts of `data`, given this rank's. */
c10d_status spread_parts(struct backend *backend, const struct call *call, char *data,
                         const struct partition *parts, size_t element_size);

/* The two halves of an alltoall. Out of place, the second uses only the transfer primitive. */
c10d_status alltoall_keep_own_part(struct backend *backend, const struct call *call);
c10d_status alltoall_swap_parts(struct backend *backend, const struct call *call);

/* For PREMUL_SUM, fills in every rank's factor. */
c10d_status spread_factors(struct backend *backend, const struct call *call,
                           union wide_factor *factors);

c10d_status reduce_by_host(struct backend *backend, const struct call *call);
c10d_status reduce_by_doubling(struct backend *backend, const struct call *call);
c10d_status reduce_by_halving(struct backend *backend, const struct call *call);
c10d_status reduce_by_slices(struct backend *backend, const struct call *call);

struct squares;

/* Joins all ranks' totals in place, within `call`. They are in the backend's memory. */
c10d_status join_ranks_totals(struct backend *backend, const struct call *call,
                              struct squares *total);
