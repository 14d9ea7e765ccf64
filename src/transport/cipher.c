#include "transport/cipher.h"

#include "base/descriptor.h"
#include "transport/iovec.h"
#include "transport/socket.h"

#include <sodium.h>
#include <stdlib.h>

enum {
  RECORD_BYTES = 64 * KIB,
  HEADER_BYTES = crypto_secretstream_xchacha20poly1305_HEADERBYTES,
  OVERHEAD = crypto_secretstream_xchacha20poly1305_ABYTES,
  LENGTH_BYTES = sizeof(uint32_t) + OVERHEAD,
};

struct stream {
  crypto_secretstream_xchacha20poly1305_state state;
  uint32_t length;    /* of the record under way, or 0 */
  size_t moved, size; /* of `sealed` */
  unsigned char plain[RECORD_BYTES], sealed[HEADER_BYTES + LENGTH_BYTES + RECORD_BYTES + OVERHEAD];
};

struct cipher {
  int fd;
  bool has_header, has_failed;
  bool holds_last_byte; /* of an opened record in the socket, which so stays readable */
  size_t unread;        /* at the end of that record */
  unsigned char incoming_key[SEAL_BYTES];
  struct stream out, in;
};

c10d_status cipher_start(int fd, const struct secret *secret, enum side side, const void *handshake,
                         size_t bytes) {
  if (address_of_socket(fd).family == AF_UNIX)
    return C10D_OK;
  struct cipher *self = calloc(1, sizeof *self);
  if (!self)
    return FAIL_MEMORY("an encrypted connection");
  static const enum seal_use uses[] = {SEAL_DIALLERS_KEY, SEAL_LISTENERS_KEY};
  unsigned char key[SEAL_BYTES];
  secret_seal(secret, uses[side], handshake, bytes, key);
  secret_seal(secret, uses[!side], handshake, bytes, self->incoming_key);
  crypto_secretstream_xchacha20poly1305_init_push(&self->out.state, self->out.sealed, key);
  self->out.size = HEADER_BYTES;
  self->in.size = HEADER_BYTES + LENGTH_BYTES;
  self->fd = fd;
  descriptor_attach(fd, self);
  return C10D_OK;
}

bool cipher_has_failed(int fd) {
  const struct cipher *self = descriptor_attachment(fd);
  return self && self->has_failed;
}

/* ---- Writing. ---- */

static void push(struct stream *out, const void *plain, size_t bytes) {
  crypto_secretstream_xchacha20poly1305_push(&out->state, out->sealed + out->size, NULL, plain,
                                             bytes, NULL, 0, 0);
  out->size += bytes + OVERHEAD;
}

ssize_t cipher_write(struct cipher *self, const struct iovec *pieces, int count) {
  struct stream *out = &self->out;
  if (out->length == 0) {
    out->length = (uint32_t)iovec_gather(out->plain, RECORD_BYTES, pieces, count);
    push(out, &out->length, sizeof out->length);
    push(out, out->plain, out->length);
  }
  ssize_t moved =
      socket_result(send(self->fd, out->sealed + out->moved, out->size - out->moved, MSG_NOSIGNAL));
  if (moved <= 0 || (out->moved += (size_t)moved) < out->size)
    return moved == SOCKET_CLOSED ? moved : 0;
  moved = out->length;
  out->moved = out->size = out->length = 0;
  return moved;
}

/* ---- Reading. ---- */

/* Reads up to the end of the next message, but only looks at its last byte if that is to be held.
 */
static enum progress receive(struct cipher *self) {
  struct stream *in = &self->in;
  while (in->moved < in->size) {
    size_t left = in->size - in->moved;
    bool only_looks = self->holds_last_byte && left == 1;
    ssize_t moved = socket_result(recv(self->fd, in->sealed + in->moved,
                                       only_looks ? 1 : left - self->holds_last_byte,
                                       only_looks ? MSG_PEEK : 0));
    if (moved <= 0)
      return moved == 0 ? PROGRESS_PENDING : PROGRESS_CLOSED;
    in->moved += (size_t)moved;
  }
  in->moved = 0;
  return PROGRESS_DONE;
}

static bool pull(struct stream *in, void *plain, size_t bytes) {
  return crypto_secretstream_xchacha20poly1305_pull(&in->state, plain, NULL, NULL,
                                                    in->sealed + in->size - OVERHEAD - bytes,
                                                    bytes + OVERHEAD, NULL, 0) == 0;
}

static bool open_length(struct cipher *self) {
  struct stream *in = &self->in;
  if (!self->has_header)
    crypto_secretstream_xchacha20poly1305_init_pull(&in->state, in->sealed, self->incoming_key);
  self->has_header = true;
  return pull(in, &in->length, sizeof in->length) && in->length > 0 && in->length <= RECORD_BYTES;
}

static enum progress open_record(struct cipher *self, size_t wanted) {
  struct stream *in = &self->in;
  enum progress progress = in->length ? PROGRESS_DONE : receive(self);
  if (progress != PROGRESS_DONE)
    return progress;
  if (in->length == 0 && (self->has_failed = !open_length(self)))
    return PROGRESS_CLOSED;
  in->size = in->length + OVERHEAD;
  self->holds_last_byte = wanted < in->length;
  if ((progress = receive(self)) != PROGRESS_DONE)
    return progress;
  if ((self->has_failed = !pull(in, in->plain, in->length)))
    return PROGRESS_CLOSED;
  self->unread = in->length;
  return PROGRESS_DONE;
}

static void finish_record(struct cipher *self) {
  if (self->holds_last_byte)
    recv(self->fd, &(char){0}, 1, 0);
  self->holds_last_byte = false;
  self->in.length = 0;
  self->in.size = LENGTH_BYTES;
}

ssize_t cipher_read(struct cipher *self, const struct iovec *pieces, int count) {
  enum progress progress = self->has_failed ? PROGRESS_CLOSED
                           : self->unread   ? PROGRESS_DONE
                                            : open_record(self, iovec_bytes(pieces, count));
  if (progress != PROGRESS_DONE)
    return progress == PROGRESS_PENDING ? 0 : SOCKET_CLOSED;
  size_t moved =
      iovec_scatter(pieces, count, self->in.plain + self->in.length - self->unread, self->unread);
  if ((self->unread -= moved) == 0)
    finish_record(self);
  return (ssize_t)moved;
}
