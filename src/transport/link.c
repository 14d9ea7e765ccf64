#include "transport/link.h"

#include "base/descriptor.h"

#include <stdlib.h>

/* The head of a link's segment. Index 0 is the dialler's: its flag, and the ring that it writes. */
struct link_head {
  struct ring_counts counts[2];
  struct {
    _Alignas(2 * CACHE_LINE) atomic_uint flag;
  } asleep[2];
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

static c10d_status map_rings(struct link *link, const struct mesh *mesh, int fd, int side) {
  TRY(segment_map(fd, segment_bytes(mesh), &link->segment));
  struct link_head *head = (struct link_head *)link->segment.memory;
  size_t capacity = ring_capacity(mesh);
  char *rings = link->segment.memory + HEAD_BYTES;
  link->out = ring_end(&head->counts[side], rings + side * capacity, capacity, true);
  link->in = ring_end(&head->counts[!side], rings + !side * capacity, capacity, false);
  link->own_asleep = &head->asleep[side].flag;
  link->peer_asleep = &head->asleep[!side].flag;
  return C10D_OK;
}

/* Returns the rings' descriptor, or -1: without shared memory the socket carries the bytes. */
static int offer_rings(struct link *link, const struct mesh *mesh) {
  int fd;
  if (segment_create(segment_bytes(mesh), &fd) != C10D_OK ||
      segment_reserve(fd, 0, segment_bytes(mesh)) != C10D_OK ||
      map_rings(link, mesh, fd, 0) != C10D_OK)
    descriptor_close(&fd);
  return fd;
}

static c10d_status hand_over(struct link *link, c10d_status status, struct link **out) {
  if (status == C10D_OK)
    *out = link;
  else
    link_close(link);
  return status;
}

c10d_status link_dial(const struct mesh *mesh, int peer, enum purpose purpose, struct wait *wait,
                      struct link **out) {
  struct link *link = calloc(1, sizeof *link);
  if (!link)
    return FAIL_MEMORY("a link");
  struct dial dial =
      dial_to(peer, purpose, mesh_is_near(mesh, peer) ? offer_rings(link, mesh) : -1);
  c10d_status status = mesh_dial(mesh, &dial, wait);
  descriptor_close(&dial.passed);
  link->fd = dial.fd;
  return hand_over(link, status, out);
}

c10d_status link_accept(const struct mesh *mesh, struct arrival arrival, struct link **out) {
  struct link *link = calloc(1, sizeof *link);
  if (!link) {
    arrival_close(&arrival);
    return FAIL_MEMORY("a link");
  }
  link->fd = arrival.fd;
  c10d_status status = arrival.peer_passed ? map_rings(link, mesh, arrival.passed, 1) : C10D_OK;
  descriptor_close(&arrival.passed);
  return hand_over(link, status, out);
}

void link_flush(const struct link *link, int64_t deadline) {
  while (socket_has_unsent(link->fd) && clock_now() < deadline) {
    char unwanted[4 * KIB]; /* the peer may be waiting in the same way */
    if (socket_read(link->fd, &(struct iovec){unwanted, sizeof unwanted}, 1) <= 0)
      clock_nap(MILLISECOND);
  }
}

void link_close(struct link *link) {
  if (!link)
    return;
  descriptor_close(&link->fd);
  segment_unmap(&link->segment);
  free(link);
}

static int remaining_pieces(const struct frame *frame, struct iovec pieces[2]) {
  if (frame->moved >= frame->header_bytes) {
    size_t done = frame->moved - frame->header_bytes;
    pieces[0] = (struct iovec){(char *)frame->payload + done, frame->payload_bytes - done};
    return 1;
  }
  pieces[0] =
      (struct iovec){(char *)frame->header + frame->moved, frame->header_bytes - frame->moved};
  pieces[1] = (struct iovec){frame->payload, frame->payload_bytes};
  return 2;
}

/* The peer sets its flag and then looks at the counts; this side moves a count and then looks at
 * the flag. With both in sequential order, one of the two sees the other. */
static void wake_peer(struct link *link, struct ring *ring) {
  atomic_store(ring->own_count, ring->position);
  if (atomic_load(link->peer_asleep) && atomic_exchange(link->peer_asleep, 0))
    socket_write(link->fd, &(struct iovec){"!", 1}, 1);
}

static ssize_t move(struct link *link, struct frame *frame, bool writing) {
  struct iovec pieces[2];
  int count = remaining_pieces(frame, pieces);
  ssize_t moved;
  if (!link->segment.memory) {
    moved = (writing ? socket_write : socket_read)(link->fd, pieces, count);
  } else {
    struct ring *ring = writing ? &link->out : &link->in;
    moved = writing && link->peer_gone ? 0 : (ssize_t)ring_move(ring, pieces, count);
    if (moved > 0)
      wake_peer(link, ring);
    else if (link->peer_gone)
      moved = SOCKET_CLOSED;
  }
  if (moved > 0)
    frame->moved += (size_t)moved;
  return moved;
}

ssize_t link_write(struct link *link, struct frame *frame) {
  return move(link, frame, true);
}

ssize_t link_read(struct link *link, struct frame *frame) {
  return move(link, frame, false);
}

bool link_prepare_sleep(struct link *link, short events, struct pollfd *entry) {
  *entry = (struct pollfd){link->fd, (short)(link->segment.memory ? POLLIN : events), 0};
  if (!link->segment.memory)
    return true;
  atomic_store(link->own_asleep, 1);
  return !(events & POLLIN && ring_available(&link->in)) &&
         !(events & POLLOUT && ring_available(&link->out));
}

void link_finish_sleep(struct link *link, const struct pollfd *entry) {
  if (!link->segment.memory)
    return;
  char rings[64];
  atomic_store(link->own_asleep, 0);
  if (entry->revents &&
      socket_read(link->fd, &(struct iovec){rings, sizeof rings}, 1) == SOCKET_CLOSED)
    link->peer_gone = true;
}
