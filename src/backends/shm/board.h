/* The shared memory of a group on one host, and the steps in which its ranks use it.
 *
 * Each rank owns a few cells, and step s uses cell s % CELLS of each. In a step a rank writes its
 * cell, raises the cell's flag and waits for everyone else's. A rank may read what was written for
 * step s until it arrives at step s + CELLS - 1, so several chunks can be in flight, and no call
 * needs a closing step. Every step carries the call's signature in the flag's cache line. */
#pragma once

#include "backends/shm/share.h"
#include "collectives/call.h"
#include "transport/copy.h"

enum { CELLS = 4 };

/* A cell's head, whose cache line only its rank writes. The payload follows. */
struct cell {
  atomic_uint step;     /* the flag: the last step for which this cell was written, modulo 2^32 */
  atomic_int sleeps_on; /* 1 + the rank on whose flag this one is asleep in that step, or 0 */
  struct signature signature;
  union wide_factor factor;
};

struct board {
  struct segment segment;
  int rank, size;
  size_t capacity;    /* payload bytes in a cell */
  size_t cell_stride; /* bytes */
  uint64_t step;      /* the one that this rank is preparing */
};

/* Collective. If any rank cannot make or map its part, that rank gives the reason in *trouble; the
 * status is for failures of the group. Call board_close afterwards either way. */
c10d_status board_open(struct board *board, struct mesh *mesh, struct wait *wait,
                       struct saved_error *trouble);
void board_close(struct board *board);

static inline struct cell *board_cell(const struct board *board, int rank, uint64_t step) {
  return (struct cell *)(board->segment.memory +
                         ((size_t)rank * CELLS + step % CELLS) * board->cell_stride);
}

enum { LARGE_PAYLOAD_OFFSET = 2 * CACHE_LINE };

/* Where in a cell a payload of `bytes` goes. One that cannot arrive with the flag keeps clear of
 * the line that the other ranks are polling, and of its prefetched neighbour. */
static inline size_t payload_offset(size_t bytes) {
  return bytes <= CACHE_LINE - sizeof(struct cell) ? sizeof(struct cell) : LARGE_PAYLOAD_OFFSET;
}

static inline char *board_bytes(const struct board *board, int rank, uint64_t step, size_t offset) {
  return (char *)board_cell(board, rank, step) + offset;
}

/* Where two ranks send each other a piece, they trade places each time that the cells come round.
 * Each then writes the lines that it last read, which halves the time where cores share no cache.
 */
static inline bool board_trades_places(uint64_t step, size_t offset) {
  return offset == LARGE_PAYLOAD_OFFSET && step / CELLS % 2;
}

/* How many elements go in each of a cell's `slots`, to move up to `longest` through it. A short
 * tensor is cut finer, down to `least` bytes a step, so that its copies in and out overlap too. */
static inline size_t board_piece(const struct board *board, const struct call *call, size_t longest,
                                 size_t slots, size_t least) {
  size_t bytes = longest * call_out_size(call);
  if (bytes * slots <= min_size(least, board->capacity))
    return max_size(1, longest);
  size_t piece = min_size(max_size(bytes / 8, least / slots), board->capacity / slots);
  return max_size(max_size(piece / CACHE_LINE, 1) * CACHE_LINE / call_out_size(call), 1);
}

/* The two halves of a step. Work that needs no other rank can go between them. */
void board_arrive(struct board *board, const struct call *call);
c10d_status board_wait(struct board *board, const struct call *call);

/* board_wait, for a step before which the ranks read each other's own tensors. A rank whose wait
 * fails returns its tensors to its caller, so it lowers its flag, and the step fails for any rank
 * that may have read them too late. */
c10d_status board_wait_or_withdraw(struct board *board, const struct call *call);

static inline c10d_status board_step(struct board *board, const struct call *call) {
  board_arrive(board, call);
  return board_wait(board, call);
}
