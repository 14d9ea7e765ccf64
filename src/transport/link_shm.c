/* A link between near ranks: a pair of rings in shared memory. Its socket only wakes a sleeper, and
 * shows when the peer is gone. */
#include "base/descriptor.h"
#include "base/thread.h"
#include "transport/link.h"
#include "transport/segment.h"

#include <stdlib.h>

struct shm_link {
  struct link link;
  struct segment segment;
  struct ring out, in;
  atomic_uint *own_asleep, *peer_asleep;
  bool peer_gone;
};

/* The head of a link's segment. Index 0 is the dialler's: its flag, and the ring that it writes. */
struct link_head {
  struct {
    _Alignas(2 * CACHE_LINE) _Atomic uint64_t freed;
    _Alignas(2 * CACHE_LINE) atomic_uint asleep;
  } sides[2];
};

#define HEAD_BYTES (4 * KIB)
_Static_assert(sizeof(struct link_head) <= HEAD_BYTES, "the rings come after it");

/* Smaller on a crowded host, so that a rank's rings stay within a few megabytes. */
static size_t ring_capacity(const struct mesh *mesh) {
  size_t share = power_of_two_within(4 * MIB / (size_t)mesh->local_size);
  return max_size(8 * KIB, min_size(share, 256 * KIB));
}

static size_t segment_bytes(const struct mesh *mesh) {
  return HEAD_BYTES + 2 * ring_capacity(mesh);
}

static c10d_status map_rings(struct shm_link *link, const struct mesh *mesh, int fd, int side) {
  TRY(segment_map(fd, segment_bytes(mesh), &link->segment));
  struct link_head *head = (struct link_head *)link->segment.memory;
  size_t capacity = ring_capacity(mesh);
  char *rings = link->segment.memory + HEAD_BYTES;
  link->out =
      (struct ring){&head->sides[side].freed, rings + side * capacity, .capacity = capacity};
  link->in =
      (struct ring){&head->sides[!side].freed, rings + !side * capacity, .capacity = capacity};
  link->own_asleep = &head->sides[side].asleep;
  link->peer_asleep = &head->sides[!side].asleep;
  return C10D_OK;
}

/* The peer sets its flag and then looks at the rings; this side changes a ring and then looks at
 * the flag. With a full fence in each, one of the two sees the other. */
static void wake_peer(struct shm_link *self) {
  full_fence();
  if (atomic_load(self->peer_asleep) && atomic_exchange(self->peer_asleep, 0))
    socket_write(self->link.fd, &(struct iovec){"!", 1}, 1);
}

static ssize_t write_ring(struct link *link, const struct iovec *pieces, int count) {
  struct shm_link *self = (struct shm_link *)link;
  if (self->peer_gone)
    return SOCKET_CLOSED;
  size_t moved = ring_write(&self->out, pieces, count);
  if (moved > 0)
    wake_peer(self);
  return (ssize_t)moved;
}

static ssize_t read_ring(struct link *link, const struct iovec *pieces, int count) {
  struct shm_link *self = (struct shm_link *)link;
  uint64_t freed = self->in.known;
  size_t moved = ring_read(&self->in, pieces, count);
  if (self->in.known != freed)
    wake_peer(self);
  return moved == 0 && self->peer_gone ? SOCKET_CLOSED : (ssize_t)moved;
}

static bool write_whole(struct link *link, const void *header, const void *data, size_t bytes) {
  struct shm_link *self = (struct shm_link *)link;
  if (self->peer_gone || !ring_write_record(&self->out, header, data, bytes))
    return false;
  wake_peer(self);
  return true;
}

static const void *peek(struct link *link, size_t *bytes) {
  return ring_peek(&((struct shm_link *)link)->in, bytes);
}

static void read_whole(struct link *link, void *data, size_t bytes) {
  struct shm_link *self = (struct shm_link *)link;
  uint64_t freed = self->in.known;
  ring_read_record(&self->in, data, bytes);
  if (self->in.known != freed)
    wake_peer(self);
}

static bool prepare_sleep(struct link *link, short *events) {
  struct shm_link *self = (struct shm_link *)link;
  short wanted = *events;
  *events = POLLIN;
  atomic_store(self->own_asleep, 1);
  return !(wanted & POLLIN && ring_is_readable(&self->in)) &&
         !(wanted & POLLOUT && ring_is_writable(&self->out));
}

static void finish_sleep(struct link *link) {
  struct shm_link *self = (struct shm_link *)link;
  char rings[64];
  atomic_store(self->own_asleep, 0);
  if (link->has_woken &&
      socket_read(link->fd, &(struct iovec){rings, sizeof rings}, 1) == SOCKET_CLOSED)
    self->peer_gone = true;
}

static void release(struct link *link) {
  segment_unmap(&((struct shm_link *)link)->segment);
}

c10d_status link_shm_create(const struct mesh *mesh, bool is_dialler, int *fd, struct link **out) {
  static const struct link_type type = {
      write_ring, read_ring,   prepare_sleep, finish_sleep,
      release,    write_whole, peek,          .read_whole = read_whole};
  struct shm_link link = {.link = {&type, -1, false}};
  if (is_dialler) {
    TRY(segment_create(segment_bytes(mesh), fd));
    TRY(segment_reserve(*fd, 0, segment_bytes(mesh)));
  }
  TRY(map_rings(&link, mesh, *fd, !is_dialler));
  struct shm_link *kept = malloc(sizeof *kept);
  if (!kept) {
    release(&link.link);
    return FAIL_MEMORY("a link");
  }
  *kept = link;
  *out = &kept->link;
  return C10D_OK;
}
