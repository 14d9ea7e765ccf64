/* Scans by recursive doubling. In step k, a rank of the upper of two neighbouring blocks of 2^k
 * ranks gets the lower block's total, and puts it before its own prefix. That is the tree's own
 * order.
 *
 * Cost: log2(size) steps, each moving the tensor. */
#include "collectives/composite.h"

enum { PREFIX, TOTAL, INCOMING, BUFFERS };

struct scan {
  struct batch batch;
  size_t count;
  char *buffers[BUFFERS];
  struct fold_source prefix; /* of the ranks so far, and at first of none in an exscan */
  struct fold_source total;  /* of this rank's block */
};

static size_t bytes_of(const struct scan *state, struct fold_source source) {
  const struct reduction *reduction = &state->batch.call->reduction;
  return state->count * (source.partial ? reduction->partial_size : reduction->raw_size);
}

static c10d_status fold_into(const struct scan *state, char *out, bool final,
                             struct fold_source left, struct fold_source right) {
  struct backend *backend = state->batch.backend;
  struct fold fold = {out,  final,       (struct fold_source[]){left, right}, right.ranks ? 2 : 1,
                      NULL, state->count};
  return backend->primitives.fold(backend, state->batch.call, &fold);
}

static c10d_status merge_blocks(struct scan *state, int block, char *out) {
  int rank = state->batch.backend->rank, size = state->batch.backend->size, partner = rank ^ block;
  bool is_upper = rank > partner, is_last = is_upper && rank < 2 * block;
  bool needs_total = (rank & ~(2 * block - 1)) + 2 * block < size;
  struct fold_source own = state->total, theirs = {state->buffers[INCOMING], block, own.partial};
  bool is_result = is_last && !needs_total && state->prefix.ranks == 0 && !theirs.partial &&
                   reduction_keeps_one(&state->batch.call->reduction);
  if (partner < size && (!is_upper || needs_total))
    batch_send(&state->batch, partner, own.data, bytes_of(state, own));
  if (is_upper || needs_total)
    batch_receive(&state->batch, partner, is_result ? out : state->buffers[INCOMING],
                  bytes_of(state, theirs));
  TRY(batch_run(&state->batch));
  if (needs_total)
    TRY(fold_into(state, state->buffers[TOTAL], false, is_upper ? theirs : own,
                  is_upper ? own : theirs));
  state->total = (struct fold_source){state->buffers[TOTAL], 2 * block, true};
  if (!is_upper || is_result)
    return C10D_OK;
  TRY(fold_into(state, is_last ? out : state->buffers[PREFIX], is_last, theirs, state->prefix));
  state->prefix = (struct fold_source){state->buffers[PREFIX], block + state->prefix.ranks, true};
  return C10D_OK;
}

static c10d_status scan_chunk(struct scan *state, char *out, const char *in) {
  const struct call *call = state->batch.call;
  bool is_inclusive = call->signature.collective == COLLECTIVE_SCAN;
  struct fold_source own = {in, 1, false}, none = {0};
  state->total = own;
  state->prefix = is_inclusive ? own : none;
  if (reduction_is_scaled(&call->reduction)) { /* scaled here, so that no factor has to travel */
    TRY(fold_into(state, state->buffers[TOTAL], false, own, none));
    state->total = (struct fold_source){state->buffers[TOTAL], 1, true};
  }
  for (int block = 1; block < state->batch.backend->size; block *= 2)
    TRY(merge_blocks(state, block, out));
  return is_inclusive && state->batch.backend->rank == 0 ? fold_into(state, out, true, own, none)
                                                         : C10D_OK;
}

c10d_status composite_scan(struct backend *backend, const struct call *call) {
  struct range whole = {0, call->signature.count};
  size_t partial_size = call->reduction.partial_size;
  size_t chunk = max_size(1, min_size(whole.count, DOUBLING_CHUNK_BYTES / partial_size));
  size_t stride = round_up(chunk * partial_size, CACHE_LINE);
  char *scratch;
  TRY(backend->primitives.scratch(backend, call, SCRATCH_ALGORITHM, BUFFERS * stride, &scratch));
  for (size_t round = 0; round < rounds_for(whole.count, chunk); round++) {
    struct range piece = range_piece(whole, round * chunk, chunk);
    struct scan state = {{backend, call, 0},
                         piece.count,
                         .buffers = {scratch, scratch + stride, scratch + 2 * stride}};
    TRY(scan_chunk(&state, call_out(call, piece.start), call_in(call, piece.start)));
  }
  return C10D_OK;
}

c10d_status composite_exscan(struct backend *backend, const struct call *call) {
  return composite_scan(backend, call); /* which goes by the signature */
}
