/* Alltoall: each part goes straight to its rank, a piece in each round. In place, the pieces arrive
 * in scratch and replace the ones just sent. The rounds are the same either way, as ranks may
 * differ in that.
 *
 * Cost: one step a piece, and each byte is sent once. */
#include "collectives/composite.h"

struct alltoall {
  struct batch batch;
  size_t piece;  /* elements */
  char *scratch; /* NULL unless in place */
};

static struct range piece_of(const struct alltoall *state, struct range part, size_t round) {
  return range_piece(part, round * state->piece, state->piece);
}

static char *landing_place(const struct alltoall *state, int from, struct range piece) {
  const struct call *call = state->batch.call;
  return state->scratch ? state->scratch + (size_t)from * state->piece * call->element_size
                        : call_out(call, piece.start);
}

/* The first round's messages go even if they are empty, so that both ends compare their counts. */
static void add_pieces(struct alltoall *state, int to, int from, size_t round) {
  const struct call *call = state->batch.call;
  struct range outgoing = partition_part(&call->sent_parts, to);
  struct range incoming = partition_part(&call->parts, from);
  struct range sent = piece_of(state, outgoing, round), received = piece_of(state, incoming, round);
  if (sent.count || round == 0)
    batch_send(&state->batch, to, call_in(call, sent.start), call_bytes(call, sent))->pair_count =
        outgoing.count;
  if (received.count || round == 0)
    batch_receive(&state->batch, from, landing_place(state, from, received),
                  call_bytes(call, received))
        ->pair_count = incoming.count;
}

static c10d_status run_round(struct alltoall *state, size_t round) {
  struct backend *backend = state->batch.backend;
  const struct call *call = state->batch.call;
  int rank = backend->rank, size = backend->size;
  for (int distance = 1; distance < size; distance++)
    add_pieces(state, rank_after(rank, distance, size), rank_after(rank, -distance, size), round);
  TRY(batch_run(&state->batch));
  for (int from = 0; from < size && state->scratch; from++) {
    struct range piece = piece_of(state, partition_part(&call->parts, from), round);
    if (from != rank)
      TRY(backend->primitives.copy(backend, call, call_out(call, piece.start),
                                   landing_place(state, from, piece), call_bytes(call, piece)));
  }
  return C10D_OK;
}

c10d_status alltoall_swap_parts(struct backend *backend, const struct call *call) {
  size_t longest = max_size(call->parts.longest, call->sent_parts.longest);
  struct alltoall state = {{backend, call, 0}, piece_length(backend, call, longest), NULL};
  if (call->out == call->in)
    TRY(backend->primitives.scratch(backend, call, SCRATCH_ALGORITHM,
                                    (size_t)backend->size * state.piece * call->element_size,
                                    &state.scratch));
  size_t rounds = rounds_for(longest, state.piece);
  for (size_t round = 0; round < rounds; round++)
    TRY(run_round(&state, round));
  return C10D_OK;
}

c10d_status alltoall_keep_own_part(struct backend *backend, const struct call *call) {
  struct range own = partition_part(&call->parts, backend->rank);
  return backend->primitives.copy(
      backend, call, call_out(call, own.start),
      call_in(call, partition_part(&call->sent_parts, backend->rank).start), call_bytes(call, own));
}

c10d_status composite_alltoall(struct backend *backend, const struct call *call) {
  TRY(alltoall_keep_own_part(backend, call));
  return alltoall_swap_parts(backend, call);
}

c10d_status composite_alltoall_uneven(struct backend *backend, const struct call *call) {
  return composite_alltoall(backend, call);
}
