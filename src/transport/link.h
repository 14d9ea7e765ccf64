/* A two-way stream of bytes between two ranks. Near ranks get a pair of rings in shared memory, and
 * their socket only wakes a sleeper and shows when the peer is gone. Others use the socket itself.
 */
#pragma once

#include "transport/mesh.h"
#include "transport/ring.h"
#include "transport/segment.h"

#include <poll.h>

struct link {
  int fd;
  struct segment segment; /* none on a plain socket */
  struct ring out, in;
  atomic_uint *own_asleep, *peer_asleep;
  bool peer_gone;
};

c10d_status link_dial(const struct mesh *mesh, int peer, enum purpose purpose, struct wait *wait,
                      struct link **out);

/* Takes over the arrival's descriptors, even if it fails. */
c10d_status link_accept(const struct mesh *mesh, struct arrival arrival, struct link **out);

/* Waits, until the deadline at most, for the peer's host to have all that was written. */
void link_flush(const struct link *link, int64_t deadline);
void link_close(struct link *link); /* NULL is allowed */

/* A header and its payload on their way through a link. */
struct frame {
  void *header, *payload;
  size_t header_bytes, payload_bytes;
  size_t moved;
};

static inline bool frame_done(const struct frame *frame) {
  return frame->moved == frame->header_bytes + frame->payload_bytes;
}

/* These move what they can of an unfinished frame without waiting, and return the bytes moved or
 * SOCKET_CLOSED. */
ssize_t link_write(struct link *link, struct frame *frame);
ssize_t link_read(struct link *link, struct frame *frame);

/* To sleep until the link is readable (POLLIN) or writable (POLLOUT): prepare, poll on `entry`
 * unless that returned false, and finish in either case. */
bool link_prepare_sleep(struct link *link, short events, struct pollfd *entry);
void link_finish_sleep(struct link *link, const struct pollfd *entry);
