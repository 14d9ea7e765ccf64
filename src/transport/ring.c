#include "transport/ring.h"

#include "transport/copy.h"

/* The reader copies one record out while the writer copies the next in. */
#define LONGEST_RECORD (16 * KIB)

/* The first line has the word and the short bytes. The long ones start on the next. */
enum { WORD = sizeof(uint64_t), SHORT_BYTES = CACHE_LINE - WORD };
enum { LONG_SHIFT = 8, IS_WRITTEN = 0x80, SHORT_MASK = IS_WRITTEN - 1 };

/* The next record is probably like the last. Up to this much of it is fetched ahead of time. */
#define PREFETCHED (2 * KIB)

/* With less room than this the ring counts as full. */
enum { LEAST_ROOM = 2 * CACHE_LINE };

static char *line_at(const struct ring *ring, uint64_t position) {
  return ring->bytes + (position & (ring->capacity - 1));
}

static _Atomic uint64_t *word_at(const struct ring *ring, uint64_t position) {
  return (_Atomic uint64_t *)line_at(ring, position);
}

/* A record does not wrap. */
static size_t lines_to_end(const struct ring *ring) {
  return ring->capacity - (ring->position & (ring->capacity - 1));
}

/* ---- Writing. ---- */

static size_t room_as_known(const struct ring *ring) {
  size_t used =
      min_size(ring->position - ring->known, ring->capacity) + CACHE_LINE; /* the next word */
  return used < ring->capacity ? (ring->capacity - used) / CACHE_LINE * CACHE_LINE : 0;
}

static size_t room_for(struct ring *ring, size_t wanted) {
  if (room_as_known(ring) < wanted)
    ring->known = atomic_load(ring->freed);
  return room_as_known(ring);
}

bool ring_is_writable(struct ring *ring) {
  return room_for(ring, LEAST_ROOM) >= LEAST_ROOM;
}

static void publish(struct ring *ring, size_t short_bytes, size_t long_bytes) {
  uint64_t start = ring->position;
  ring->position += CACHE_LINE + round_up(long_bytes, CACHE_LINE);
  atomic_store_explicit(word_at(ring, ring->position), 0, memory_order_relaxed);
  atomic_store_explicit(word_at(ring, start), long_bytes << LONG_SHIFT | IS_WRITTEN | short_bytes,
                        memory_order_release);
}

static inline bool fits_first_line(size_t bytes) {
  return bytes <= SHORT_BYTES;
}

bool ring_write_record(struct ring *ring, const void *header, const void *data, size_t bytes) {
  bool is_short = fits_first_line(RECORD_HEADER + bytes);
  size_t length = CACHE_LINE + (is_short ? 0 : round_up(bytes, CACHE_LINE));
  if (bytes > LONGEST_RECORD || length > lines_to_end(ring) || room_for(ring, length) < length)
    return false;
  char *line = line_at(ring, ring->position);
  copy_across_cores(line + (is_short ? WORD + RECORD_HEADER : CACHE_LINE), data, bytes);
  memcpy(line + WORD, header, RECORD_HEADER);
  publish(ring, RECORD_HEADER + (is_short ? bytes : 0), is_short ? 0 : bytes);
  size_t ahead = min_size(min_size(length, PREFETCHED), room_as_known(ring));
  for (size_t offset = CACHE_LINE; offset <= ahead; offset += CACHE_LINE)
    prefetch_for_writing(line_at(ring, ring->position + offset));
  return true;
}

size_t ring_write(struct ring *ring, const struct iovec *pieces, int count) {
  const struct iovec *piece = pieces, *end = pieces + count;
  size_t total = 0, done = 0; /* the latter of this piece */
  while (piece < end && ring_is_writable(ring)) {
    char *line = line_at(ring, ring->position);
    size_t short_bytes = 0, long_bytes = 0;
    const struct iovec *first = piece;
    for (; piece < end && done == 0 && fits_first_line(short_bytes + piece->iov_len); piece++)
      short_bytes += piece->iov_len;
    if (piece < end) {
      size_t wanted = min_size(piece->iov_len - done, LONGEST_RECORD) + CACHE_LINE;
      long_bytes =
          min_size(min_size(wanted, room_for(ring, wanted)), lines_to_end(ring)) - CACHE_LINE;
      copy_across_cores(line + CACHE_LINE, (char *)piece->iov_base + done, long_bytes);
      done += long_bytes;
    }
    /* Last, as the reader's polling takes this line away again. */
    for (line += WORD; first < piece; line += first++->iov_len)
      copy_bytes(line, first->iov_base, first->iov_len);
    publish(ring, short_bytes, long_bytes);
    total += short_bytes + long_bytes;
    if (piece < end && done == piece->iov_len)
      piece++, done = 0;
  }
  return total;
}

/* ---- Reading. The lengths are not trusted. ---- */

bool ring_is_readable(const struct ring *ring) {
  return ring->left + ring->long_bytes > 0 || atomic_load(word_at(ring, ring->position)) != 0;
}

/* Finds the next bytes, if there are any. */
static bool advance(struct ring *ring) {
  if (ring->long_bytes > 0) {
    ring->left = ring->long_bytes;
    ring->next = line_at(ring, ring->position - round_up(ring->left, CACHE_LINE));
    ring->long_bytes = 0;
    return true;
  }
  uint64_t word = atomic_load_explicit(word_at(ring, ring->position), memory_order_acquire);
  if (word == 0)
    return false;
  ring->next = line_at(ring, ring->position) + WORD;
  ring->left = min_size(word & SHORT_MASK, SHORT_BYTES);
  ring->long_bytes = min_size(word >> LONG_SHIFT, lines_to_end(ring) - CACHE_LINE);
  ring->position += CACHE_LINE + round_up(ring->long_bytes, CACHE_LINE);
  return true;
}

/* In steps of an eighth, so that small messages leave that line alone. */
static void free_records(struct ring *ring) {
  if (ring->left + ring->long_bytes == 0 && ring->position - ring->known >= ring->capacity / 8)
    atomic_store_explicit(ring->freed, ring->known = ring->position, memory_order_release);
}

const void *ring_peek(const struct ring *ring, size_t *bytes) {
  uint64_t word = atomic_load_explicit(word_at(ring, ring->position), memory_order_acquire);
  size_t short_bytes = word & SHORT_MASK, long_bytes = word >> LONG_SHIFT;
  if (word == 0 && ring->left + ring->long_bytes == 0)
    return NULL;
  bool is_plain =
      long_bytes ? short_bytes == RECORD_HEADER && long_bytes <= lines_to_end(ring) - CACHE_LINE
                 : short_bytes >= RECORD_HEADER && fits_first_line(short_bytes);
  *bytes = is_plain && ring->left + ring->long_bytes == 0 ? short_bytes - RECORD_HEADER + long_bytes
                                                          : SIZE_MAX;
  return line_at(ring, ring->position) + WORD;
}

void ring_read_record(struct ring *ring, void *data, size_t bytes) {
  char *line = line_at(ring, ring->position);
  uint64_t word = atomic_load_explicit(word_at(ring, ring->position), memory_order_relaxed);
  bool is_short = word >> LONG_SHIFT == 0;
  size_t offset = is_short ? WORD + RECORD_HEADER : CACHE_LINE;
  copy_and_consume(data, line + offset, min_size(bytes, lines_to_end(ring) - offset));
  ring->position += CACHE_LINE + (is_short ? 0 : round_up(bytes, CACHE_LINE));
  free_records(ring);
}

size_t ring_read(struct ring *ring, const struct iovec *pieces, int count) {
  size_t total = 0;
  uint64_t limit = ring->position + ring->capacity;
  for (const struct iovec *piece = pieces; piece < pieces + count; piece++) {
    for (size_t done = 0; done < piece->iov_len;) {
      if (ring->left == 0 && (ring->position > limit || !advance(ring)))
        return total;
      size_t length = min_size(ring->left, piece->iov_len - done);
      copy_and_consume((char *)piece->iov_base + done, ring->next, length);
      ring->next += length;
      ring->left -= length;
      done += length;
      total += length;
      free_records(ring);
    }
  }
  return total;
}
