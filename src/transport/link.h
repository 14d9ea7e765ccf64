/* A two-way stream of bytes between two ranks. Its kind is chosen for each peer. */
#pragma once

#include "base/hints.h"
#include "transport/mesh.h"
#include "transport/ring.h"

struct link;

struct link_type {
  /* These move what they can without waiting, and return the bytes moved or SOCKET_CLOSED. Bytes
   * that were not moved may be in use until a later call, which must offer them again. */
  ssize_t (*write)(struct link *link, const struct iovec *pieces, int count);
  ssize_t (*read)(struct link *link, const struct iovec *pieces, int count);

  /* For the poller. The first turns POLLIN and POLLOUT into the socket's events that show them, and
   * returns false if one holds already. These three may be NULL. */
  bool (*prepare_sleep)(struct link *link, short *events);
  void (*finish_sleep)(struct link *link);
  void (*release)(struct link *link);

  /* For a kind that can move a header of RECORD_HEADER bytes and its data as one, and else NULL. A
   * write is whole, or gives false. A peek gives the next header, or NULL if nothing has come, and
   * the length of its data, or SIZE_MAX if the next bytes are no such pair. A read follows a peek.
   */
  bool (*write_whole)(struct link *link, const void *header, const void *data, size_t bytes);
  const void *(*peek)(struct link *link, size_t *bytes);
  void (*read_whole)(struct link *link, void *data, size_t bytes);

  /* For the functions of these names below. Either may be NULL. */
  c10d_status (*check)(const struct link *link);
  void (*abandon)(struct link *link);
};

/* Each kind's struct starts with this. */
struct link {
  const struct link_type *type;
  int fd;
  bool has_woken; /* its socket ended the poller's last sleep */
};

/* The kinds. The caller gives each link its socket. */
c10d_status link_socket_create(struct link **out);

/* For near ranks. The dialler's makes the memory, whose descriptor the other's takes. */
c10d_status link_shm_create(const struct mesh *mesh, bool is_dialler, int *fd, struct link **out);

/* For a mesh that has UCX. */
c10d_status link_ucx_create(const struct mesh *mesh, int peer, enum purpose purpose, enum side side,
                            struct link **out);

c10d_status link_dial(const struct mesh *mesh, int peer, enum purpose purpose, struct wait *wait,
                      struct link **out);

/* The same in steps, with mesh_dial_step in between. The second gives the link its socket, if any.
 */
c10d_status link_start_dial(const struct mesh *mesh, struct dial *dial, struct link **out);
struct link *link_end_dial(struct link *link, struct dial *dial);

/* Takes over the arrival's descriptors, even if it fails. */
c10d_status link_accept(const struct mesh *mesh, struct arrival arrival, struct link **out);

/* Waits, until the deadline or a failure at most, for the peer's host to have all that was written.
 */
void link_flush(const struct link *link, const struct mesh *mesh, int64_t deadline);

/* After SOCKET_CLOSED: an error, unless it is only that the peer has closed it. */
c10d_status link_check(const struct link *link, int peer);

/* When the group fails: the link touches no bytes that it was offered. NULL is allowed. */
static inline void link_abandon(struct link *link) {
  if (link && link->type->abandon)
    link->type->abandon(link);
}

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

ALWAYS_INLINE ssize_t link_move(struct link *link, struct frame *frame, bool writing) {
  size_t of_header = min_size(frame->moved, frame->header_bytes), done = frame->moved - of_header;
  struct iovec pieces[] = {
      {(char *)frame->header + of_header, frame->header_bytes - of_header},
      {done ? (char *)frame->payload + done : frame->payload, frame->payload_bytes - done}};
  bool skips = pieces[0].iov_len == 0;
  ssize_t moved = (writing ? link->type->write : link->type->read)(link, pieces + skips, 2 - skips);
  frame->moved += moved > 0 ? (size_t)moved : 0;
  return moved;
}

/* These move what they can of an unfinished frame, as the link's type does. */
static inline ssize_t link_write(struct link *link, struct frame *frame) {
  return link_move(link, frame, true);
}

static inline ssize_t link_read(struct link *link, struct frame *frame) {
  return link_move(link, frame, false);
}
