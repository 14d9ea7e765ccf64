#include "backends/shm/board.h"

#include "base/thread.h"

/* Enough for a piece from each rank, while a rank's cells stay within its L2 cache's reach. */
static size_t cell_capacity(int size) {
  size_t wanted = min_size(64 * KIB * (size_t)size, 256 * KIB);
  return max_size(wanted, CACHE_LINE * (size_t)size);
}

c10d_status board_open(struct board *board, struct mesh *mesh, struct wait *wait,
                       struct saved_error *trouble) {
  size_t capacity = cell_capacity(mesh->size);
  *board = (struct board){.rank = mesh->rank,
                          .size = mesh->size,
                          .capacity = capacity,
                          .cell_stride = round_up(capacity + LARGE_PAYLOAD_OFFSET, PAGE),
                          .step = 1};
  return segment_share(mesh, wait, CELLS * board->cell_stride, trouble, &board->segment);
}

void board_close(struct board *board) {
  segment_unmap(&board->segment);
}

void board_arrive(struct board *board, const struct call *call) {
  struct cell *cell = board_cell(board, board->rank, board->step);
  cell->signature = call->signature;
  cell->factor = call->reduction.factor;
  atomic_store_explicit(&cell->step, (unsigned)board->step, memory_order_release);
}

static bool has_arrived(const struct board *board, const struct cell *cell) {
  return atomic_load(&cell->step) == (unsigned)board->step;
}

/* A sleeper says so and then looks at the flag. A waker raises its flag and then looks for
 * sleepers. With a full fence in each, one of the two sees the other. */
static bool sleep_on(struct board *board, int rank, const struct wait *wait) {
  struct cell *own = board_cell(board, board->rank, board->step);
  struct cell *awaited = board_cell(board, rank, board->step);
  atomic_store_explicit(&own->sleeps_on, 1 + rank, memory_order_relaxed);
  full_fence();
  unsigned seen = atomic_load(&awaited->step);
  bool sleeps = seen != (unsigned)board->step;
  if (sleeps)
    futex_wait(&awaited->step, seen, deadline_in(wait_nap_ms(wait)));
  atomic_store_explicit(&own->sleeps_on, 0, memory_order_relaxed);
  return sleeps;
}

static c10d_status wait_for(struct board *board, int rank, struct wait *wait, bool *slept) {
  const struct cell *cell = board_cell(board, rank, board->step);
  struct backoff backoff = {0};
  while (!has_arrived(board, cell)) {
    if (backoff_pause(&backoff, wait))
      continue;
    TRY(wait_check(wait, rank));
    *slept |= sleep_on(board, rank, wait);
  }
  return C10D_OK;
}

/* Sleepers need waking only when all have arrived, and the last to arrive never sleeps. It looks
 * for them after its own wait, by when its flag has left the store buffer and the fence is cheap.
 */
static void wake_sleepers(struct board *board) {
  int woken = NO_RANK;
  full_fence();
  for (int rank = 0; rank < board->size; rank++) {
    if (rank == board->rank)
      continue; /* its line has gone to the readers */
    const struct cell *cell = board_cell(board, rank, board->step);
    int awaited = atomic_load_explicit(&cell->sleeps_on, memory_order_relaxed) - 1;
    if (awaited < 0 || awaited >= board->size || awaited == woken)
      continue;
    futex_wake_all(&board_cell(board, awaited, board->step)->step);
    woken = awaited;
  }
}

ALWAYS_INLINE c10d_status wait_for_all(struct board *board, const struct call *call, bool *slept) {
  for (int rank = 0; rank < board->size; rank++) {
    if (rank == board->rank)
      continue;
    const struct cell *cell = board_cell(board, rank, board->step);
    if (!has_arrived(board, cell))
      TRY(wait_for(board, rank, call->wait, slept));
    if (!signature_equal(&cell->signature, &call->signature)) {
      call->wait->awaited = rank;
      return signature_mismatch(&call->signature, board->rank, &cell->signature, rank);
    }
  }
  return C10D_OK;
}

ALWAYS_INLINE void leave_step(struct board *board, bool slept) {
  if (!slept)
    wake_sleepers(board);
  board->step++;
  prefetch_for_writing(board_cell(board, board->rank, board->step)); /* its readers have the line */
}

c10d_status board_wait(struct board *board, const struct call *call) {
  bool slept = false;
  TRY(wait_for_all(board, call, &slept));
  leave_step(board, slept);
  return C10D_OK;
}

/* Every rank's reads come before the second look at the flags, and a flag is lowered before its
 * rank's tensors change. So if any read was too late, that look waits for the group's failure. */
c10d_status board_wait_or_withdraw(struct board *board, const struct call *call) {
  bool slept = false;
  c10d_status status = wait_for_all(board, call, &slept);
  full_fence();
  if (status == C10D_OK)
    status = wait_for_all(board, call, &slept);
  if (status == C10D_OK) {
    leave_step(board, slept);
  } else {
    atomic_store(&board_cell(board, board->rank, board->step)->step, (unsigned)board->step - CELLS);
    full_fence();
  }
  return status;
}
