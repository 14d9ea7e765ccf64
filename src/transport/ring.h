/* One direction of a link in shared memory: a stream of bytes with one writer and one reader.
 *
 * It travels in records of whole cache lines. A record's first word gives its lengths, and is zero
 * until it is written. The reader polls that word, so a few bytes cross in one line. */
#pragma once

#include "base/numbers.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <sys/uio.h>

/* One rank's end. The memory starts as zeros. */
struct ring {
  _Atomic uint64_t *freed; /* shared: how far the reader has read */
  char *bytes;
  size_t capacity;   /* a power of two */
  uint64_t position; /* of the next record */
  uint64_t known;    /* the value of `freed` that this end last read or wrote */

  /* The reader's: what is left of the record before `position`. */
  char *next;
  size_t left, long_bytes;
};

/* These move what they can, and return how much. */
size_t ring_write(struct ring *ring, const struct iovec *pieces, int count);
size_t ring_read(struct ring *ring, const struct iovec *pieces, int count);

bool ring_is_writable(struct ring *ring);
bool ring_is_readable(const struct ring *ring);

/* The same stream, a whole record at a time: link_type says what these do. */
enum { RECORD_HEADER = 32 };
bool ring_write_record(struct ring *ring, const void *header, const void *data, size_t bytes);
const void *ring_peek(const struct ring *ring, size_t *bytes);
void ring_read_record(struct ring *ring, void *data, size_t bytes);
