/* Allreduce and reduce by recursive doubling, for tensors small enough that latency matters most.
 *
 * In step k, each aligned block of 2^k ranks swaps its partial result with the neighbouring block,
 * and both fold the two. That is the tree's own order. The group's last block may be short: then
 * only some ranks of its neighbour have a partner, and they pass the result on inside their block.
 *
 * Cost: log2(size) steps for a power of two and at most twice that otherwise, each moving the whole
 * tensor. */
#include "collectives/composite.h"

struct doubling {
  struct batch batch;
  size_t count;
  char *out, *partial, *incoming;
  struct fold_source own; /* the result of this rank's block so far */
};

static size_t bytes_of(const struct doubling *state, bool partial) {
  const struct reduction *reduction = &state->batch.call->reduction;
  return state->count * (partial ? reduction->partial_size : reduction->raw_size);
}

static size_t result_bytes(const struct doubling *state, bool final) {
  return final ? state->count * call_out_size(state->batch.call) : bytes_of(state, true);
}

static c10d_status swap_and_fold(struct doubling *state, int partner, int partner_ranks,
                                 char *result, bool final) {
  struct backend *backend = state->batch.backend;
  const struct call *call = state->batch.call;
  struct fold_source theirs = {state->incoming, partner_ranks,
                               partner_ranks > 1 || reduction_is_scaled(&call->reduction)};
  batch_send(&state->batch, partner, state->own.data, bytes_of(state, state->own.partial));
  batch_receive(&state->batch, partner, state->incoming, bytes_of(state, theirs.partial));
  TRY(batch_run(&state->batch));
  bool first = backend->rank < partner;
  struct fold_source sources[] = {first ? state->own : theirs, first ? theirs : state->own};
  return backend->primitives.fold(backend, call,
                                  &(struct fold){result, final, sources, 2, NULL, state->count});
}

/* The first `have` ranks of this rank's block hold `result`; doubles that until all do. */
static c10d_status pass_on(struct doubling *state, int block, int have, char *result, bool final) {
  int rank = state->batch.backend->rank, place = rank % block;
  for (; have < block; have *= 2) {
    if (place < have && place + have < block)
      batch_send(&state->batch, rank + have, result, result_bytes(state, final));
    else if (place >= have && place < 2 * have)
      batch_receive(&state->batch, rank - have, result, result_bytes(state, final));
    TRY(batch_run(&state->batch));
  }
  return C10D_OK;
}

static c10d_status merge_blocks(struct doubling *state, int block) {
  int rank = state->batch.backend->rank, size = state->batch.backend->size;
  int upper_start = (rank & ~(2 * block - 1)) + block;
  int upper_ranks = size - upper_start < block ? size - upper_start : block;
  if (upper_ranks <= 0)
    return C10D_OK;
  bool final = 2 * block >= size, lower = rank < upper_start;
  char *result = final ? state->out : state->partial;
  if ((rank ^ block) < size)
    TRY(swap_and_fold(state, rank ^ block, lower ? upper_ranks : block, result, final));
  if (lower)
    TRY(pass_on(state, block, upper_ranks, result, final));
  state->own = (struct fold_source){result, block + upper_ranks, true};
  return C10D_OK;
}

static c10d_status reduce_chunk(struct doubling *state, const union wide_factor *factor) {
  struct backend *backend = state->batch.backend;
  const struct call *call = state->batch.call;
  if (reduction_is_scaled(&call->reduction)) { /* scaled here, so that no factor has to travel */
    struct fold scale = {state->partial, false, &state->own, 1, factor, state->count};
    TRY(backend->primitives.fold(backend, call, &scale));
    state->own = (struct fold_source){state->partial, 1, true};
  }
  for (int block = 1; block < backend->size; block *= 2)
    TRY(merge_blocks(state, block));
  return C10D_OK;
}

c10d_status reduce_by_doubling(struct backend *backend, const struct call *call) {
  size_t total = call->signature.count, partial_size = call->reduction.partial_size;
  size_t chunk = min_size(total, DOUBLING_CHUNK_BYTES / partial_size);
  size_t buffer = round_up(chunk * partial_size, CACHE_LINE);
  char *scratch;
  TRY(backend->primitives.scratch(backend, call, SCRATCH_ALGORITHM,
                                  3 * buffer + sizeof(union wide_factor), &scratch));
  union wide_factor *factor = (union wide_factor *)(scratch + 3 * buffer);
  bool keeps_result = call_gives_result_to(call, backend->rank);
  if (reduction_is_scaled(&call->reduction))
    TRY(backend->primitives.load_factor(backend, call, factor));

  size_t start = 0;
  do { /* an empty tensor still takes one round, which compares the ranks' signatures */
    struct doubling state = {.batch = {backend, call, 0},
                             .count = min_size(chunk, total - start),
                             .out = keeps_result ? call_out(call, start) : scratch + 2 * buffer,
                             .partial = scratch,
                             .incoming = scratch + buffer,
                             .own = {call_in(call, start), 1, false}};
    TRY(reduce_chunk(&state, factor));
    start += chunk;
  } while (start < total);
  return C10D_OK;
}
