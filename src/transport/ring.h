/* One direction of a link in shared memory: a stream of bytes with one writer and one reader. */
#pragma once

#include "base/numbers.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <sys/uio.h>

/* In shared memory, before the bytes. Each count has one writer and its own cache line. */
struct ring_counts {
  _Alignas(2 * CACHE_LINE) _Atomic uint64_t written;
  _Alignas(2 * CACHE_LINE) _Atomic uint64_t read;
};

/* One rank's end. */
struct ring {
  _Atomic uint64_t *own_count, *peer_count;
  char *bytes;
  size_t capacity;   /* a power of two */
  uint64_t position; /* the value of own_count */
  uint64_t limit;    /* how far it may go, by the last reading of peer_count */
  bool writer;
};

struct ring ring_end(struct ring_counts *counts, char *bytes, size_t capacity, bool writer);

/* Bytes that can be written or read now. */
size_t ring_available(struct ring *ring);

/* Writes or reads what it can, and returns how much. */
size_t ring_move(struct ring *ring, const struct iovec *pieces, int count);
