/* A link whose bytes are UCX's messages. A short frame is copied into one message. Of
 * a long one only the header is, and announces the payload, which UCX then moves from where it lies
 * to where it is wanted. The socket shows when the peer is gone, and carries one byte if the peer
 * abandons a send. */
#include "transport/link.h"

#include "transport/iovec.h"
#include "transport/ucx/worker.h"

#include <stdlib.h>

enum { SHORT_BYTES = 8 * KIB };

/* A receiver's UCX keeps whatever comes early. So after a window of bytes a sender sends an empty
 * message, and it may be only one window past a message of that kind that has not been read. */
enum { WINDOW = MIB, MESSAGE_COST = 256 };

#define PAYLOAD_TAG (UINT64_C(1) << 32)

/* UCX often fails because the peer has. Then its notice, which tells more, gets this long. */
#define GRACE SECOND

struct short_message {
  uint64_t bytes : 16, announced : 48;
  char data[SHORT_BYTES];
};

/* One message under way. */
struct operation {
  ucs_status_ptr_t request; /* NULL once it has ended */
  size_t bytes;             /* 0 once those have been reported */
};

struct ucx_link {
  struct link link;
  struct ucx *ucx;
  int peer;
  enum purpose purpose;
  ucp_tag_t own_tag, peers_tag;
  bool peer_gone;
  ucs_status_t failure;
  int64_t failed_at;

  struct operation send, marker, receive, payload;
  size_t unmarked;
  bool awaits_short; /* `receive` has been started, and `in` not yet looked at */
  size_t unread;     /* at the end of its data */
  struct short_message out, in;
};

static void note_status(struct ucx_link *self, ucs_status_t status) {
  if (status == UCS_OK || self->failure != UCS_OK)
    return;
  self->failure = status;
  self->failed_at = clock_now();
}

static void start(struct ucx_link *self, struct operation *operation, ucs_status_ptr_t request,
                  size_t bytes) {
  *operation = (struct operation){UCS_PTR_IS_PTR(request) ? request : NULL, bytes};
  if (UCS_PTR_IS_ERR(request))
    note_status(self, UCS_PTR_STATUS(request));
}

/* Whether it has ended, and the link is sound. */
static bool has_ended(struct ucx_link *self, struct operation *operation) {
  if (operation->request) {
    ucs_status_t status = ucp.ucp_request_check_status(operation->request);
    if (status == UCS_INPROGRESS)
      return false;
    ucp.ucp_request_free(operation->request);
    operation->request = NULL;
    note_status(self, status);
  }
  return self->failure == UCS_OK;
}

static void hear_socket(struct ucx_link *self) {
  ssize_t moved = socket_read(self->link.fd, &(struct iovec){&(char){0}, 1}, 1);
  if (moved > 0)
    note_status(self, UCS_ERR_CANCELED);
  self->peer_gone |= moved == SOCKET_CLOSED;
}

/* ---- Writing. ---- */

static bool has_room(struct ucx_link *self) {
  return self->unmarked < WINDOW || self->out.announced || has_ended(self, &self->marker);
}

static const ucp_request_param_t plain;

/* The pieces are a frame's header and payload, or else the payload that was announced. */
static void start_send(struct ucx_link *self, const struct iovec *pieces, int count) {
  enum { PREFIX = offsetof(struct short_message, data) };
  static const char empty[PREFIX];
  ucp_ep_h endpoint;
  note_status(self, worker_endpoint(self->ucx, self->peer, &endpoint));
  if (self->failure != UCS_OK)
    return;
  struct iovec message = pieces[0];
  size_t bytes = message.iov_len;
  ucp_tag_t tag = self->own_tag;
  if (self->out.announced) {
    tag |= PAYLOAD_TAG;
    self->out.announced = 0;
  } else {
    if (self->unmarked >= WINDOW) {
      start(self, &self->marker,
            ucp.ucp_tag_send_sync_nbx(endpoint, empty, PREFIX, self->own_tag, &plain), 0);
      self->unmarked = 0;
    }
    bool is_long = iovec_bytes(pieces, count) > SHORT_BYTES;
    self->out.bytes = bytes =
        iovec_gather(self->out.data, SHORT_BYTES, pieces, is_long ? 1 : count);
    self->out.announced = is_long ? pieces[1].iov_len : 0;
    message = (struct iovec){&self->out, PREFIX + bytes};
  }
  start(self, &self->send,
        ucp.ucp_tag_send_nbx(endpoint, message.iov_base, message.iov_len, tag, &plain), bytes);
  self->unmarked += MESSAGE_COST + (bytes < RENDEZVOUS_BYTES ? bytes : 0);
}

static size_t try_write(struct ucx_link *self, const struct iovec *pieces, int count) {
  if (self->send.bytes == 0 && !self->peer_gone && has_room(self))
    start_send(self, pieces, count);
  size_t moved = has_ended(self, &self->send) ? self->send.bytes : 0;
  self->send.bytes -= moved;
  return moved;
}

/* ---- Reading. ---- */

static ucs_status_ptr_t start_receive(struct ucx_link *self, void *to, size_t room,
                                      ucp_tag_t kind) {
  return ucp.ucp_tag_recv_nbx(self->ucx->worker, to, room, self->peers_tag | kind, UINT64_MAX,
                              &plain);
}

/* Whether one has come that is not empty, and has not been read to its end. */
static bool has_short_message(struct ucx_link *self) {
  while (self->unread == 0) {
    if (!self->awaits_short)
      start(self, &self->receive, start_receive(self, &self->in, sizeof self->in, 0), 0);
    if ((self->awaits_short = !has_ended(self, &self->receive)))
      return false;
    self->unread = self->in.bytes = min_size(self->in.bytes, SHORT_BYTES);
  }
  return true;
}

static bool payload_is_next(const struct ucx_link *self) {
  return !self->awaits_short && self->unread == 0 && self->in.announced > 0;
}

static void expect_payload(struct ucx_link *self, const struct iovec *piece) {
  if (self->payload.bytes > 0)
    return;
  if (piece->iov_len >= RENDEZVOUS_BYTES) /* else UCX would fetch it by one that cannot be closed */
    worker_endpoint(self->ucx, self->peer, &(ucp_ep_h){NULL});
  start(self, &self->payload, start_receive(self, piece->iov_base, piece->iov_len, PAYLOAD_TAG),
        piece->iov_len);
}

static size_t read_payload(struct ucx_link *self, const struct iovec *piece) {
  expect_payload(self, piece);
  if (!has_ended(self, &self->payload))
    return 0;
  size_t bytes = min_size(self->in.announced, piece->iov_len);
  if (bytes >= RENDEZVOUS_BYTES)
    hear_socket(self); /* it came from the peer's tensor, which a failed call has given back */
  self->payload.bytes = self->in.announced = 0;
  return self->failure == UCS_OK ? bytes : 0;
}

/* An eager payload that finds its receive waiting is spared a copy. */
static size_t try_read(struct ucx_link *self, const struct iovec *pieces, int count) {
  if (payload_is_next(self))
    return read_payload(self, pieces);
  if (count > 1 && iovec_bytes(pieces, count) > SHORT_BYTES && pieces[1].iov_len < RENDEZVOUS_BYTES)
    expect_payload(self, &pieces[1]);
  if (!has_short_message(self))
    return 0;
  size_t moved =
      iovec_scatter(pieces, count, self->in.data + self->in.bytes - self->unread, self->unread);
  self->unread -= moved;
  return moved;
}

/* ---- The link's type. ---- */

typedef size_t attempt(struct ucx_link *self, const struct iovec *pieces, int count);

/* Whoever stopped the worker is failing the group, which will end this wait too. */
ALWAYS_INLINE ssize_t move(struct link *link, attempt *try, const struct iovec *pieces, int count) {
  struct ucx_link *self = (struct ucx_link *)link;
  size_t moved = 0;
  worker_enter(self->ucx);
  bool was_gone = self->peer_gone;
  if (self->ucx->worker && !(moved = try(self, pieces, count)))
    while (!moved && worker_progress(self->ucx))
      moved = try(self, pieces, count);
  worker_leave(self->ucx);
  bool has_failed = self->failure != UCS_OK && clock_now() > self->failed_at + GRACE;
  return moved == 0 && (was_gone || has_failed) ? SOCKET_CLOSED : (ssize_t)moved;
}

static ssize_t write_link(struct link *link, const struct iovec *pieces, int count) {
  return move(link, try_write, pieces, count);
}

static ssize_t read_link(struct link *link, const struct iovec *pieces, int count) {
  return move(link, try_read, pieces, count);
}

static bool is_ready(struct ucx_link *self, short events) {
  if (events & POLLOUT && has_ended(self, &self->send) && (self->send.bytes || has_room(self)))
    return true;
  return events & POLLIN &&
         (payload_is_next(self) ? has_ended(self, &self->payload) : has_short_message(self));
}

static bool prepare_sleep(struct link *link, short *events) {
  struct ucx_link *self = (struct ucx_link *)link;
  worker_enter(self->ucx);
  bool may_sleep = !self->ucx->worker || !is_ready(self, *events);
  if (may_sleep)
    worker_set_asleep(self->ucx, self->purpose, true);
  worker_leave(self->ucx);
  *events = POLLIN;
  return may_sleep;
}

static void finish_sleep(struct link *link) {
  struct ucx_link *self = (struct ucx_link *)link;
  worker_enter(self->ucx);
  worker_set_asleep(self->ucx, self->purpose, false);
  worker_leave(self->ucx);
  if (link->has_woken)
    hear_socket(self);
}

static c10d_status check(const struct link *link) {
  const struct ucx_link *self = (const struct ucx_link *)link;
  return self->peer_gone ? C10D_OK
                         : FAIL(C10D_E_SYSTEM, "UCX failed between this rank and rank %d: %s",
                                self->peer, ucp.ucs_status_string(self->failure));
}

static void abandon(struct link *link) {
  struct ucx_link *self = (struct ucx_link *)link;
  if (self->send.request && link->fd >= 0)
    socket_write(link->fd, &(struct iovec){"!", 1}, 1);
  worker_enter(self->ucx);
  if (self->ucx->worker && (self->send.request || self->payload.request))
    worker_stop(self->ucx);
  worker_leave(self->ucx);
}

static void release(struct link *link) {
  struct ucx_link *self = (struct ucx_link *)link;
  abandon(link);
  worker_enter(self->ucx);
  if (self->ucx->worker && self->receive.request) {
    ucp.ucp_request_cancel(self->ucx->worker, self->receive.request);
    has_ended(self, &self->receive);
  }
  if (self->ucx->worker && self->receive.request) /* it has begun to arrive */
    worker_stop(self->ucx);
  if (self->ucx->worker && self->marker.request)
    ucp.ucp_request_free(self->marker.request);
  worker_leave(self->ucx);
}

static ucp_tag_t tag_of(int sender, enum purpose purpose, bool is_dialler) {
  return (2 * (ucp_tag_t)purpose + is_dialler) * MAX_GROUP_SIZE + (ucp_tag_t)sender;
}

c10d_status link_ucx_create(const struct mesh *mesh, int peer, enum purpose purpose, enum side side,
                            struct link **out) {
  static const struct link_type type = {write_link, read_link,      prepare_sleep,     finish_sleep,
                                        release,    .check = check, .abandon = abandon};
  struct ucx_link *self = malloc(sizeof *self);
  if (!self)
    return FAIL_MEMORY("a link");
  *self = (struct ucx_link){{&type, -1, false},
                            mesh->ucx,
                            peer,
                            purpose,
                            tag_of(mesh->rank, purpose, side == SIDE_DIALLER),
                            .peers_tag = tag_of(peer, purpose, side != SIDE_DIALLER)};
  *out = &self->link;
  return C10D_OK;
}
