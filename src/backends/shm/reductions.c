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

/* Lists what each rank put at `offset` in its cell for `step`. This rank's is at `own`. */
static struct fold fold_of_cells(struct shm *self, const struct call *call, uint64_t step,
                                 size_t offset, const void *own) {
  struct backend *backend = &self->links.backend;
  bool scaled = reduction_is_scaled(&call->reduction);
  for (int rank = 0; rank < backend->size; rank++) {
    const struct cell *cell = board_cell(&self->board, rank, step);
    backend->sources[rank] = (struct fold_source){(const char *)cell + offset, 1, false};
    if (scaled)
      self->factors[rank] = cell->factor;
  }
  backend->sources[backend->rank].data = own;
  return (struct fold){NULL, true, backend->sources, backend->size, self->factors, 0};
}

/* All ranks show `shown` of their inputs, and this one folds `kept` of that into `out`. */
static c10d_status reduce_in_one_step(struct shm *self, const struct call *call, struct range shown,
                                      struct range kept, char *out) {
  struct board *board = &self->board;
  uint64_t step = board->step;
  size_t bytes = call_bytes(call, shown), offset = payload_offset(bytes);
  bool trades = board->size == 2 && call->signature.collective == COLLECTIVE_ALLREDUCE &&
                board_trades_places(step, offset);
  copy_across_cores(board_bytes(board, board->rank ^ trades, step, offset),
                    call_in(call, shown.start), bytes);
  TRY(board_step(board, call));
  offset += (kept.start - shown.start) * call->element_size;
  struct fold fold = fold_of_cells(self, call, step, offset, call_in(call, kept.start));
  if (trades)
    self->links.backend.sources[!board->rank].data = board_bytes(board, board->rank, step, offset);
  fold.out = out;
  fold.count = kept.count;
  return fold_on_cpu(self->links.kernels, &call->reduction, &fold);
}

static c10d_status reduce_whole(struct shm *self, const struct call *call) {
  struct range rest = {0, call->signature.count};
  bool keeps = call_gives_result_to(call, self->board.rank);
  do {
    struct range shown = rest;
    if (call_bytes(call, shown) > self->board.capacity)
      shown.count = self->board.capacity / call->element_size;
    struct range kept = {shown.start, keeps ? shown.count : 0};
    TRY(reduce_in_one_step(self, call, shown, kept, keeps ? call_out(call, shown.start) : NULL));
    rest = (struct range){rest.start + shown.count, rest.count - shown.count};
  } while (rest.count > 0);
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
  return partition_piece(&state->parts, owner, state->piece, round);
}

static size_t offset_of(const struct slicing *state, int owner) {
  return LARGE_PAYLOAD_OFFSET + (size_t)owner * state->stride;
}

/* Where `rank` stages its elements of `owner`'s piece. */
static char *place_of(const struct slicing *state, int rank, int owner, size_t round) {
  return board_bytes(&state->self->board, rank, state->first_step + round, offset_of(state, owner));
}

/* A result overwrites a source that its owner has just read: the lines are already in its cache,
 * and go back to the rank that will write them next. That pays even where nobody needs the result.
 * A wide one would run over elements that are yet to be read, and takes the owner's unused place.
 */
static char *result_of(const struct slicing *state, int owner, size_t round) {
  int distance = state->call->reduction.out_shift ? 0 : 1;
  return place_of(state, rank_after(owner, distance, state->self->board.size), owner, round);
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

static c10d_status fold_own_piece(const struct slicing *state, size_t round) {
  const struct call *call = state->call;
  int rank = state->self->board.rank;
  struct range piece = piece_of(state, rank, round);
  char *shared = result_of(state, rank, round), *out = shared;
  call_keeps_slice(call, rank, piece.start, &out);
  struct fold fold = fold_of_cells(state->self, call, state->first_step + round,
                                   offset_of(state, rank), call_in(call, piece.start));
  fold.out = out;
  fold.count = piece.count;
  return fold_on_cpu_twice(state->self->links.kernels, &call->reduction, &fold, shared);
}

static void collect_results(const struct slicing *state, size_t round) {
  const struct board *board = &state->self->board;
  if (!call_gives_result_to(state->call, board->rank))
    return;
  for (int owner = 0; owner < board->size; owner++) {
    struct range piece = piece_of(state, owner, round);
    if (owner != board->rank)
      copy_across_cores(call_out(state->call, piece.start), result_of(state, owner, round),
                        call_out_bytes(state->call, piece));
  }
}

static c10d_status reduce_sliced(struct shm *self, const struct call *call) {
  struct board *board = &self->board;
  struct slicing state = {self, call, call_slices(call, board->size), .first_step = board->step};
  state.piece = board_piece(board, call, state.parts.longest, (size_t)board->size, 16 * KIB);
  state.stride = round_up(state.piece * call_out_size(call), CACHE_LINE);
  size_t rounds = rounds_for(state.parts.longest, state.piece);
  for (size_t round = 0; round <= rounds; round++) {
    if (round < rounds)
      stage_pieces(&state, round);
    if (round >= 1)
      TRY(fold_own_piece(&state, round - 1));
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

/* A cell has a line for each, but a user's record may be longer. */
static bool has_room_for_each_rank(const struct shm *self, const struct call *call) {
  return call->element_size <= CACHE_LINE ||
         round_up(call->element_size, CACHE_LINE) * (size_t)self->board.size <=
             self->board.capacity;
}

typedef c10d_status reducer(struct shm *self, const struct call *call);

static inline c10d_status reduce_directly_or(reducer *with_copies, struct backend *backend,
                                             const struct call *call, size_t count) {
  struct shm *self = (struct shm *)backend;
  bool found = false;
  if (UNLIKELY(!has_room_for_each_rank(self, call)))
    return (collective_has(call->signature.collective, SPLITS)
                ? composite_reduce_scatter
                : composite_allreduce)(backend, call);
  if (!call->reduction.out_shift)
    TRY(shm_find_large_tensors(self, call, count * call->element_size, backend->size, &found));
  return (found ? shm_reduce_directly : with_copies)(self, call);
}

c10d_status shm_allreduce(struct backend *backend, const struct call *call) {
  size_t count = call->signature.count;
  switch (algorithm_for_reduction(backend, call, true)) {
  case ALGORITHM_SHM_WHOLE: return reduce_directly_or(reduce_whole, backend, call, count);
  case ALGORITHM_SHM_SLICED: return reduce_directly_or(reduce_sliced, backend, call, count);
  default: return composite_allreduce(backend, call);
  }
}

c10d_status shm_reduce_scatter(struct backend *backend, const struct call *call) {
  enum algorithm forced = backend->forced_algorithm;
  if (forced == ALGORITHM_DOUBLING || forced == ALGORITHM_SLICED || forced == ALGORITHM_HALVING)
    return composite_reduce_scatter(backend, call);
  struct range all = {0, call->parts.total};
  if (forced != ALGORITHM_SHM_SLICED && call_bytes(call, all) <= CACHE_LINE)
    return reduce_in_one_step((struct shm *)backend, call, all,
                              partition_part(&call->parts, backend->rank), call->out);
  return reduce_directly_or(reduce_sliced, backend, call, all.count);
}

/* As "whole", but each rank folds only the cells before its own, and that too unless it is an
 * exscan.
 */
c10d_status shm_scan(struct backend *backend, const struct call *call) {
  struct shm *self = (struct shm *)backend;
  struct board *board = &self->board;
  struct range whole = {0, call->signature.count};
  if ((board->size > 4 && algorithm_for_reduction(backend, call, true) != ALGORITHM_SHM_WHOLE) ||
      !has_room_for_each_rank(self, call))
    return composite_scan(backend, call);
  size_t chunk = board_piece(board, call, whole.count, 1, 16 * KIB);
  for (size_t round = 0; round < rounds_for(whole.count, chunk); round++) {
    struct range piece = range_piece(whole, round * chunk, chunk);
    size_t bytes = call_bytes(call, piece), offset = payload_offset(bytes);
    uint64_t step = board->step;
    if (board->rank + 1 < board->size)
      copy_across_cores(board_bytes(board, board->rank, step, offset), call_in(call, piece.start),
                        bytes);
    TRY(board_step(board, call));
    struct fold fold = fold_of_cells(self, call, step, offset, call_in(call, piece.start));
    fold.source_count = board->rank + (call->signature.collective == COLLECTIVE_SCAN);
    fold.out = call_out(call, piece.start);
    fold.count = fold.source_count ? piece.count : 0;
    TRY(fold_on_cpu(self->links.kernels, &call->reduction, &fold));
  }
  return C10D_OK;
}
