/* Reductions of large tensors. Each rank owns one part of the tensor. Round by round it receives a
 * piece of that part from everyone, raw, and folds the pieces in rank order. Where others need the
 * result, it travels in the next round's batch.
 *
 * Cost: each rank sends (size - 1) / size of the tensor, and as much again for an allreduce.
 * Scratch is one piece a rank, whatever the count. */
#include "collectives/composite.h"

struct slicing {
  struct batch batch;
  struct partition parts;
  size_t piece;  /* elements */
  size_t stride; /* bytes between two ranks' pieces in `incoming` */
  char *incoming;
  union wide_factor *factors;
};

static struct range piece_of(const struct slicing *state, int rank, size_t round) {
  return partition_piece(&state->parts, rank, state->piece, round);
}

static void add_raw_pieces(struct slicing *state, int to, int from, size_t round) {
  const struct call *call = state->batch.call;
  struct range theirs = piece_of(state, to, round);
  struct range own = piece_of(state, state->batch.backend->rank, round);
  /* The first round's messages go even if they are empty, as they carry the signature. */
  if (theirs.count || round == 0)
    batch_send(&state->batch, to, call_in(call, theirs.start), call_bytes(call, theirs));
  if (own.count || round == 0)
    batch_receive(&state->batch, from, state->incoming + (size_t)from * state->stride,
                  call_bytes(call, own));
}

/* A rank that does not keep its result has it in its own, unused, place in `incoming`. */
static char *result_place(const struct slicing *state, struct range own) {
  int rank = state->batch.backend->rank;
  char *place = state->incoming + (size_t)rank * state->stride;
  call_keeps_slice(state->batch.call, rank, own.start, &place);
  return place;
}

static void add_results(struct slicing *state, int to, int from, size_t round) {
  const struct call *call = state->batch.call;
  int rank = state->batch.backend->rank;
  struct range own = piece_of(state, rank, round), theirs = piece_of(state, from, round);
  if (own.count && call_gives_result_to(call, to))
    batch_send(&state->batch, to, result_place(state, own), call_out_bytes(call, own));
  if (theirs.count && call_gives_result_to(call, rank))
    batch_receive(&state->batch, from, call_out(call, theirs.start), call_out_bytes(call, theirs));
}

static c10d_status fold_own_piece(struct slicing *state, size_t round) {
  struct backend *backend = state->batch.backend;
  const struct call *call = state->batch.call;
  struct range own = piece_of(state, backend->rank, round);
  if (own.count == 0)
    return C10D_OK;
  for (int rank = 0; rank < backend->size; rank++)
    backend->sources[rank] =
        (struct fold_source){state->incoming + (size_t)rank * state->stride, 1, false};
  backend->sources[backend->rank].data = call_in(call, own.start);
  struct fold fold = {result_place(state, own), true,     backend->sources, backend->size,
                      state->factors,           own.count};
  return backend->primitives.fold(backend, call, &fold);
}

static c10d_status prepare(struct slicing *state) {
  struct backend *backend = state->batch.backend;
  const struct call *call = state->batch.call;
  size_t size = (size_t)backend->size;
  state->piece = piece_length(backend, call, state->parts.longest);
  state->stride = round_up(state->piece * call_out_size(call), CACHE_LINE);
  TRY(backend->primitives.scratch(backend, call, SCRATCH_ALGORITHM,
                                  size * (state->stride + sizeof *state->factors),
                                  &state->incoming));
  state->factors = (union wide_factor *)(state->incoming + size * state->stride);
  return spread_factors(backend, call, state->factors);
}

c10d_status reduce_by_slices(struct backend *backend, const struct call *call) {
  int rank = backend->rank, size = backend->size;
  struct slicing state = {.batch = {backend, call, 0}, .parts = call_slices(call, size)};
  TRY(prepare(&state));
  size_t rounds = rounds_for(state.parts.longest, state.piece);
  for (size_t round = 0; round <= rounds; round++) {
    /* Each rank starts with a different peer, so that no link is everyone's first. */
    for (int distance = 1; distance < size; distance++) {
      int to = rank_after(rank, distance, size), from = rank_after(rank, -distance, size);
      if (round > 0)
        add_results(&state, to, from, round - 1);
      add_raw_pieces(&state, to, from, round);
    }
    TRY(batch_run(&state.batch));
    TRY(fold_own_piece(&state, round));
  }
  return C10D_OK;
}
