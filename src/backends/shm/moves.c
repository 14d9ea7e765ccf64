/* Collectives that only move data, through the board. In each round the senders copy a piece into
 * their cells, and in the next the receivers copy it out while the senders go on. */
#include "backends/shm/shm.h"
#include "collectives/composite.h"

enum { EVERYONE = -1 };

struct move {
  struct board *board;
  const struct call *call;
  int sender, receiver; /* a rank, or EVERYONE */
  bool personal;        /* each receiver gets a part of its own, so a cell holds one piece a rank */
  size_t longest;       /* elements that one rank gets from another, at most */

  size_t piece, stride, offset; /* a piece's elements, and its room and first place in a cell */
  uint64_t first_step;
};

static bool is_among(int rank, int who) {
  return who == EVERYONE || who == rank;
}

/* What `from` sends to `to`: where it is in the one's input, and in the other's output. */
struct route {
  size_t in, out, count;
};

static struct route route_of(const struct move *move, int from, int to, size_t round) {
  const struct partition *parts = &move->call->parts;
  struct route route = {0, 0, move->longest};
  if (move->personal) {
    struct range part = partition_part(parts, to);
    route = (struct route){part.start, 0, part.count};
  }
  if (move->sender == EVERYONE) {
    struct range part = partition_part(parts, from);
    route.out = part.start;
    route.count = part.count;
  }
  struct range piece =
      range_piece((struct range){0, route.count}, round * move->piece, move->piece);
  return (struct route){route.in + piece.start, route.out + piece.start, piece.count};
}

static bool is_mutual(const struct move *move) {
  return move->sender == EVERYONE && move->receiver == EVERYONE;
}

static bool has_one_reader(const struct move *move) {
  return move->personal || move->receiver != EVERYONE || move->board->size == 2;
}

static char *place_of(const struct move *move, int from, int to, size_t round) {
  uint64_t step = move->first_step + round;
  if (is_mutual(move) && has_one_reader(move) && board_trades_places(step, move->offset)) {
    int sender = from;
    from = move->personal ? to : !from;
    to = sender;
  }
  size_t slot = move->personal ? (size_t)(to - (to > from)) : 0;
  return board_bytes(move->board, from, step, move->offset + slot * move->stride);
}

static void copy_in(const struct move *move, int to, size_t round) {
  int rank = move->board->rank;
  struct route route = route_of(move, rank, to, round);
  copy_across_cores(place_of(move, rank, to, round), call_in(move->call, route.in),
                    route.count * move->call->element_size);
}

/* `consumes`: this rank is the only reader of `from`, which nobody needs afterwards. */
static void copy_out(const struct move *move, struct route route, const void *from, bool consumes) {
  const struct call *call = move->call;
  char *out = call_out(call, route.out);
  size_t bytes = route.count * call->element_size;
  size_t output_count = move->sender == EVERYONE ? call->parts.total : move->longest;
  if (output_count * call->element_size >= UNCACHED_BYTES &&
      copy_past_cache(out, from, bytes, is_mutual(move)))
    return;
  if (consumes)
    copy_and_consume(out, (void *)from, bytes);
  else
    copy_across_cores(out, from, bytes);
}

static void send_round(const struct move *move, size_t round) {
  int rank = move->board->rank;
  if (!is_among(rank, move->sender) || move->receiver == rank)
    return;
  if (!move->personal)
    copy_in(move, rank, round);
  for (int to = 0; to < move->board->size && move->personal; to++)
    if (to != rank)
      copy_in(move, to, round);
}

/* Done while the peers read, and while the piece is still in the cache. */
static void keep_own_piece(const struct move *move, size_t round) {
  int rank = move->board->rank;
  if (!is_among(rank, move->sender) || !is_among(rank, move->receiver))
    return;
  struct route route = route_of(move, rank, rank, round);
  copy_out(move, route, call_in(move->call, route.in), false);
}

static void receive_round(const struct move *move, size_t round) {
  int rank = move->board->rank;
  for (int from = 0; from < move->board->size && is_among(rank, move->receiver); from++) {
    if (from == rank || !is_among(from, move->sender))
      continue;
    copy_out(move, route_of(move, from, rank, round), place_of(move, from, rank, round),
             has_one_reader(move) && !is_mutual(move));
  }
}

/* Each receiver reads the senders' own tensors, starting with a different one. */
static c10d_status move_directly(const struct shm *self, struct move move) {
  int rank = move.board->rank, size = move.board->size;
  move.piece = move.longest;
  for (int distance = 1; distance < size && is_among(rank, move.receiver); distance++) {
    int from = rank_after(rank, distance, size);
    struct route route = route_of(&move, from, rank, 0);
    if (is_among(from, move.sender) && route.count > 0)
      copy_out(&move, route, self->tensors[from].in + route.in * move.call->element_size, false);
  }
  board_arrive(move.board, move.call);
  keep_own_piece(&move, 0);
  return board_wait_or_withdraw(move.board, move.call);
}

static c10d_status move_through_cells(struct move move) {
  struct board *board = move.board;
  const struct call *call = move.call;
  size_t slots = move.personal ? (size_t)board->size - 1 : 1;
  move.first_step = board->step;
  move.piece =
      board_piece(board, call, move.longest, slots, is_mutual(&move) ? 16 * KIB : 4 * KIB * slots);
  move.stride = move.piece * call->element_size;
  move.offset = payload_offset(slots * move.stride);
  size_t rounds = rounds_for(move.longest, move.piece);
  for (size_t round = 0; round < rounds; round++) {
    send_round(&move, round);
    board_arrive(board, call);
    keep_own_piece(&move, round);
    if (round > 0)
      receive_round(&move, round - 1);
    TRY(board_wait(board, call));
  }
  receive_round(&move, rounds - 1);
  return C10D_OK;
}

static c10d_status run_move(struct backend *backend, const struct call *call, struct move move) {
  struct shm *self = (struct shm *)backend;
  bool found;
  move.board = &self->board;
  move.call = call;
  TRY(shm_find_large_tensors(self, call, move.longest * call->element_size, 1, &found));
  return found ? move_directly(self, move) : move_through_cells(move);
}

/* Each entry gets a copy of the code above, in which its kind of move is a constant. */
#define ENTRY __attribute__((flatten)) c10d_status

#define MOVE(from, to, is_personal, count)                                                         \
  (struct move) {                                                                                  \
    .sender = (from), .receiver = (to), .personal = (is_personal), .longest = (count)              \
  }

ENTRY shm_broadcast(struct backend *backend, const struct call *call) {
  return run_move(backend, call,
                  MOVE(call->signature.root, EVERYONE, false, call->signature.count));
}

ENTRY shm_allgather(struct backend *backend, const struct call *call) {
  return run_move(backend, call, MOVE(EVERYONE, EVERYONE, false, call->parts.longest));
}

ENTRY shm_gather(struct backend *backend, const struct call *call) {
  return run_move(backend, call, MOVE(EVERYONE, call->signature.root, false, call->parts.longest));
}

ENTRY shm_scatter(struct backend *backend, const struct call *call) {
  return run_move(backend, call, MOVE(call->signature.root, EVERYONE, true, call->parts.longest));
}

ENTRY shm_alltoall(struct backend *backend, const struct call *call) {
  return run_move(backend, call, MOVE(EVERYONE, EVERYONE, true, call->parts.longest));
}
