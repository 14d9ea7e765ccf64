/* Reductions through the board.
 *
 * Whole: every rank writes its tensor to its cell and folds all cells. One step, but each rank
 * reads size times the tensor.
 *
 * Sliced: each rank owns one part of the tensor, and a piece of every part goes through three
 * stages in successive steps: the ranks stage it in their cells, its owner folds it, and the others
 * copy the result out. Each rank reads and writes about twice the tensor, at any group size. */
#include "backends/shm/shm.h"
#include "collectives/algorithm.h"
#include "collectives/composite.h"

/* Folds what each rank put at `offset` in its payload for `step`. This rank's is at `own`. */
static void fold_cells(struct shm *self, const struct call *call, uint64_t step, size_t offset,
                       const void *own, void *out, void *twin, size_t count) {
  struct backend *backend = &self->links.backend;
  bool scaled = reduction_is_scaled(&call->reduction);
  for (int rank = 0; rank < backend->size; rank++) {
    const struct cell *cell = board_cell(&self->board, rank, step);
    backend->sources[rank] = (struct fold_source){(const char *)cell + offset, 1, false};
    if (scaled)
      self->factors[rank] = cell->factor;
  }
  backend->sources[backend->rank].data = own;
  fold_on_cpu_twice(
      self->links.kernels, &call->reduction,
      &(struct fold){out, true, backend->sources, backend->size, self->factors, count}, twin);
}

static c10d_status reduce_whole(struct shm *self, const struct call *call) {
  struct board *board = &self->board;
  size_t total = call->signature.count, start = 0;
  do {
    size_t count = total - start;
    if (count * call->element_size > board->capacity)
      count = board->capacity / call->element_size;
    uint64_t step = board->step;
    size_t bytes = count * call->element_size, offset = payload_offset(bytes);
    copy_bytes(board_bytes(board, board->rank, step, offset), call_in(call, start), bytes);
    TRY(board_step(board, call));
    if (call_gives_result_to(call, board->rank))
      fold_cells(self, call, step, offset, call_in(call, start), call_out(call, start),
                 call_out(call, start), count);
    start += count;
  } while (start < total);
  return C10D_OK;
}

struct slicing {
  struct shm *self;
  const struct call *call;
  struct partition parts;
  size_t piece;  /* elements */
  size_t stride; /* bytes between two parts' pieces in a cell */
  uint64_t first_step;
};

static struct range piece_of(const struct slicing *state, int owner, size_t round) {
  return range_piece(partition_part(&state->parts, owner), round * state->piece, state->piece);
}

static size_t offset_of(const struct slicing *state, int owner) {
  return LARGE_PAYLOAD_OFFSET + (size_t)owner * state->stride;
}

/* Where `rank` stages its elements of `owner`'s piece. */
static char *place_of(const struct slicing *state, int rank, int owner, size_t round) {
  return board_bytes(&state->self->board, rank, state->first_step + round, offset_of(state, owner));
}

/* A result overwrites a source that its owner has just read: the lines are already in its cache,
 * and go back to the rank that will write them next. */
static char *result_of(const struct slicing *state, int owner, size_t round) {
  return place_of(state, rank_after(owner, 1, state->self->board.size), owner, round);
}

static void stage_pieces(const struct slicing *state, size_t round) {
  const struct board *board = &state->self->board;
  for (int owner = 0; owner < board->size; owner++) {
    struct range piece = piece_of(state, owner, round);
    if (owner != board->rank)
      copy_across_cores(place_of(state, board->rank, owner, round),
                        call_in(state->call, piece.start), call_bytes(state->call, piece));
  }
}

static bool others_need_result(const struct call *call, int rank) {
  return call->signature.collective == COLLECTIVE_ALLREDUCE ||
         (call->signature.collective == COLLECTIVE_REDUCE && rank != call->signature.root);
}

static void fold_own_piece(const struct slicing *state, size_t round) {
  const struct call *call = state->call;
  int rank = state->self->board.rank;
  struct range piece = piece_of(state, rank, round);
  char *shared = result_of(state, rank, round), *out = shared;
  call_keeps_slice(call, rank, piece.start, &out);
  fold_cells(state->self, call, state->first_step + round, offset_of(state, rank),
             call_in(call, piece.start), out, others_need_result(call, rank) ? shared : out,
             piece.count);
}

static void collect_results(const struct slicing *state, size_t round) {
  const struct board *board = &state->self->board;
  if (!call_gives_result_to(state->call, board->rank))
    return;
  for (int owner = 0; owner < board->size; owner++) {
    struct range piece = piece_of(state, owner, round);
    if (owner != board->rank)
      copy_across_cores(call_out(state->call, piece.start), result_of(state, owner, round),
                        call_bytes(state->call, piece));
  }
}

static c10d_status reduce_sliced(struct shm *self, const struct call *call) {
  struct board *board = &self->board;
  struct slicing state = {self, call, call_slices(call, board->size), .first_step = board->step};
  state.piece = board_piece(board, call, state.parts.longest, (size_t)board->size);
  state.stride = round_up(state.piece * call->element_size, CACHE_LINE);
  size_t rounds = max_size(1, divide_up(state.parts.longest, state.piece));
  for (size_t round = 0; round <= rounds; round++) {
    if (round < rounds)
      stage_pieces(&state, round);
    if (round >= 1)
      fold_own_piece(&state, round - 1);
    if (round == rounds && call->signature.collective == COLLECTIVE_REDUCE_SCATTER)
      return C10D_OK; /* nobody waits for the results */
    board_arrive(board, call);
    if (round >= 2)
      collect_results(&state, round - 2);
    TRY(board_wait(board, call));
  }
  collect_results(&state, rounds - 1);
  return C10D_OK;
}

static c10d_status reduce_in_slices(struct shm *self, const struct call *call) {
  struct partition slices = call_slices(call, self->board.size);
  bool found = false;
  if (shm_may_go_directly(self, slices.longest * call->element_size))
    TRY(shm_find_tensors(self, call, &found));
  return found ? shm_reduce_directly(self, call) : reduce_sliced(self, call);
}

c10d_status shm_allreduce(struct backend *backend, const struct call *call) {
  switch (algorithm_for_reduction(backend, call, true)) {
  case ALGORITHM_SHM_WHOLE: return reduce_whole((struct shm *)backend, call);
  case ALGORITHM_SHM_SLICED: return reduce_in_slices((struct shm *)backend, call);
  default: return composite_allreduce(backend, call);
  }
}

c10d_status shm_reduce_scatter(struct backend *backend, const struct call *call) {
  enum algorithm forced = backend->forced_algorithm;
  if (forced == ALGORITHM_DOUBLING || forced == ALGORITHM_SLICED)
    return composite_reduce_scatter(backend, call);
  return reduce_in_slices((struct shm *)backend, call);
}
