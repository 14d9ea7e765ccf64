#include "backends/shm/board.h"

#include "base/descriptor.h"
#include "base/thread.h"

#define PAGE (4 * KIB)

/* Enough for a piece from each rank, while a rank's cells stay within its L2 cache's reach. */
static size_t cell_capacity(int size) {
  size_t wanted = min_size(64 * KIB * (size_t)size, 256 * KIB);
  return max_size(wanted, CACHE_LINE * (size_t)size);
}

static c10d_status hand_out(struct mesh *mesh, int fd, struct patience *patience) {
  for (int peer = 1; peer < mesh->size; peer++) {
    struct dial dial = dial_to(peer, PURPOSE_SEGMENT, fd);
    TRY(mesh_dial(mesh, &dial, patience));
    descriptor_close(&dial.fd);
  }
  return C10D_OK;
}

/* Rank 0 makes the segment. Every rank ends with its descriptor, or with -1 and maybe a reason. */
static c10d_status share_segment(struct mesh *mesh, size_t bytes, struct patience *patience,
                                 struct saved_error *trouble, int *fd) {
  if (mesh->rank == 0) {
    error_save(trouble, segment_create(bytes, fd));
    return hand_out(mesh, *fd, patience);
  }
  struct arrival arrival;
  TRY(mesh_await(mesh, 0, PURPOSE_SEGMENT, patience, &arrival));
  descriptor_close(&arrival.fd);
  *fd = arrival.passed;
  return C10D_OK;
}

static c10d_status map_own_part(struct board *board, int fd, size_t bytes) {
  size_t own_bytes = CELLS * board->cell_stride;
  TRY(segment_map(fd, bytes, &board->segment));
  board->sleepers = (atomic_uint *)board->segment.memory;
  board->cells = board->segment.memory + PAGE;
  if (board->rank == 0)
    TRY(segment_reserve(fd, 0, PAGE));
  return segment_reserve(fd, PAGE + (size_t)board->rank * own_bytes, own_bytes);
}

c10d_status board_open(struct board *board, struct mesh *mesh, struct patience *patience,
                       struct saved_error *trouble) {
  size_t capacity = cell_capacity(mesh->size);
  *board = (struct board){.rank = mesh->rank,
                          .size = mesh->size,
                          .capacity = capacity,
                          .cell_stride = round_up(capacity + LARGE_PAYLOAD_OFFSET, PAGE),
                          .step = 1};
  size_t bytes = PAGE + (size_t)mesh->size * CELLS * board->cell_stride;
  int fd = -1;
  trouble->status = C10D_OK;
  c10d_status status = share_segment(mesh, bytes, patience, trouble, &fd);
  if (status == C10D_OK && trouble->status == C10D_OK)
    error_save(trouble, map_own_part(board, fd, bytes));
  descriptor_close(&fd);
  return status;
}

void board_close(struct board *board) {
  segment_unmap(&board->segment);
}

void board_arrive(struct board *board, const struct call *call) {
  struct cell *cell = board_cell(board, board->rank, board->step);
  cell->signature = call->signature;
  cell->factor = call->reduction.factor;
  atomic_store_explicit(&cell->step, board->step, memory_order_release);
}

static bool has_arrived(const struct board *board, const struct cell *cell) {
  return atomic_load(&cell->step) == board->step;
}

static c10d_status wait_for(struct board *board, int rank, struct patience *patience) {
  const struct cell *cell = board_cell(board, rank, board->step);
  struct backoff backoff = {0};
  while (!has_arrived(board, cell)) {
    if (backoff_pause(&backoff, patience))
      continue;
    TRY(patience_check(patience, rank));
    atomic_store(board->sleepers, 1);
    if (!has_arrived(board, cell))
      futex_wait(board->sleepers, 1, deadline_in(patience_nap_ms(patience)));
  }
  return C10D_OK;
}

/* A sleeper needs waking only when all have arrived, and the last to arrive sees that. It looks for
 * sleepers after its own wait, by when its flag has left the store buffer and the fence is cheap.
 */
static void wake_sleepers(struct board *board) {
  full_fence();
  if (atomic_load_explicit(board->sleepers, memory_order_relaxed) &&
      atomic_exchange(board->sleepers, 0))
    futex_wake_all(board->sleepers);
}

c10d_status board_wait(struct board *board, const struct call *call) {
  for (int rank = 0; rank < board->size; rank++) {
    if (rank == board->rank)
      continue;
    const struct cell *cell = board_cell(board, rank, board->step);
    if (!has_arrived(board, cell))
      TRY(wait_for(board, rank, call->patience));
    if (!signature_equal(&cell->signature, &call->signature)) {
      call->patience->awaited = rank;
      return signature_mismatch(&call->signature, board->rank, &cell->signature, rank);
    }
  }
  wake_sleepers(board);
  board->step++;
  return C10D_OK;
}
