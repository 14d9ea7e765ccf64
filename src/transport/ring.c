#include "transport/ring.h"

#include "transport/copy.h"

/* Progress is published this often, so that the reader copies out while the writer copies in. */
#define STRIDE (32 * KIB)

struct ring ring_end(struct ring_counts *counts, char *bytes, size_t capacity, bool writer) {
  return (struct ring){.own_count = writer ? &counts->written : &counts->read,
                       .peer_count = writer ? &counts->read : &counts->written,
                       .bytes = bytes,
                       .capacity = capacity,
                       .writer = writer};
}

size_t ring_available(struct ring *ring) {
  if (ring->position == ring->limit) {
    uint64_t peer = atomic_load(ring->peer_count) + (ring->writer ? ring->capacity : 0);
    ring->limit = ring->position + min_size(peer - ring->position, ring->capacity);
  }
  return ring->limit - ring->position;
}

static void publish(struct ring *ring) {
  atomic_store_explicit(ring->own_count, ring->position, memory_order_release);
}

static size_t move_piece(struct ring *ring, char *data, size_t bytes) {
  size_t moved = 0;
  while (moved < bytes && ring_available(ring) > 0) {
    size_t offset = ring->position & (ring->capacity - 1);
    size_t to_stride = min_size(STRIDE - offset % STRIDE, ring->capacity - offset);
    size_t length = min_size(min_size(bytes - moved, ring->limit - ring->position), to_stride);
    if (ring->writer)
      copy_across_cores(ring->bytes + offset, data + moved, length);
    else
      copy_and_consume(data + moved, ring->bytes + offset, length);
    moved += length;
    ring->position += length;
    if (length == to_stride)
      publish(ring);
  }
  return moved;
}

size_t ring_move(struct ring *ring, const struct iovec *pieces, int count) {
  size_t total = 0;
  for (int i = 0; i < count; i++) {
    size_t moved = move_piece(ring, pieces[i].iov_base, pieces[i].iov_len);
    total += moved;
    if (moved < pieces[i].iov_len)
      break;
  }
  if (total > 0)
    publish(ring);
  return total;
}
