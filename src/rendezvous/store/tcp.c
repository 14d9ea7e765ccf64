/* The client of a TCP store, ours or PyTorch's. */
#include "base/clock.h"
#include "base/descriptor.h"
#include "rendezvous/store/server.h"
#include "transport/cipher.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct tcp_channel {
  struct channel channel;
  int fd; /* -1 after any trouble, as answers could no longer be told apart */
  struct server *server;
};

static c10d_status check_progress(struct tcp_channel *self, enum progress progress) {
  if (progress == PROGRESS_DONE)
    return C10D_OK;
  bool was_altered = cipher_has_failed(self->fd);
  descriptor_close(&self->fd);
  if (was_altered)
    return FAIL(C10D_E_FORMAT, "the answer of the store on port %d " NOT_GENUINE,
                self->channel.port);
  if (progress == PROGRESS_PENDING)
    return FAIL(C10D_E_TIMEOUT, "the store on port %d does not answer", self->channel.port);
  return FAIL(
      C10D_E_PEER,
      "the store on port %d has closed the connection: it has ended, has another secret, is of an "
      "older release, or refused a request",
      self->channel.port);
}

static c10d_status send_bytes(struct tcp_channel *self, const void *bytes, size_t size) {
  return check_progress(
      self, self->fd < 0
                ? PROGRESS_CLOSED
                : socket_write_all(self->fd, bytes, size, deadline_in(self->channel.timeout_ms)));
}

static c10d_status read_bytes(struct tcp_channel *self, void *bytes, size_t size) {
  size_t got = 0;
  return size == 0 ? C10D_OK
                   : check_progress(self, socket_read_all(self->fd, bytes, size, &got,
                                                          deadline_in(self->channel.timeout_ms)));
}

/* A request with no answer is followed by a ping, so that it has taken effect when this returns. */
static c10d_status confirm(struct tcp_channel *self) {
  char ping[] = {VERB_PING, 'c', '1', '0', 'd'}, echo[4];
  TRY(send_bytes(self, ping, sizeof ping));
  TRY(read_bytes(self, echo, sizeof echo));
  if (memcmp(echo, ping + 1, sizeof echo) == 0)
    return C10D_OK;
  descriptor_close(&self->fd);
  return FAIL(C10D_E_FORMAT, "what listens on port %d is not a store", self->channel.port);
}

static c10d_status ask(struct channel *channel, struct span request, enum reply_shape shape,
                       struct buffer *reply) {
  struct tcp_channel *self = (struct tcp_channel *)channel;
  uint64_t size = shape == REPLY_BYTE ? 1 : sizeof size;
  TRY(send_bytes(self, request.start, request.length));
  if (shape == REPLY_NONE)
    return confirm(self);
  if (shape == REPLY_STRING)
    TRY(read_bytes(self, &size, sizeof size));
  char *room = size <= MOST_VALUE_BYTES ? buffer_room(reply, size) : NULL;
  if (!room) {
    descriptor_close(&self->fd);
    return reply->failed ? FAIL_MEMORY("a value")
                         : FAIL(C10D_E_FORMAT, "the store sent a value beyond 8 MiB");
  }
  reply->size = size;
  return read_bytes(self, room, size);
}

/* The server has no timeouts. A cancelled wait is answered 1, after a 0 if the keys came meanwhile.
 */
static c10d_status await_keys(struct channel *channel, struct span request, int64_t deadline,
                              bool *present) {
  struct tcp_channel *self = (struct tcp_channel *)channel;
  char answer = 0;
  TRY(send_bytes(self, request.start, request.length));
  bool cancelled = !socket_wait(self->fd, POLLIN, deadline);
  if (cancelled)
    TRY(send_bytes(self, &(char){VERB_CANCEL_WAIT}, 1));
  TRY(read_bytes(self, &answer, 1));
  *present = answer == 0;
  return cancelled && *present ? read_bytes(self, &answer, 1) : C10D_OK;
}

static void close_channel(struct channel *channel) {
  struct tcp_channel *self = (struct tcp_channel *)channel;
  descriptor_close(&self->fd);
  server_stop(self->server);
  free(self);
}

static c10d_status exchange_proofs(struct tcp_channel *self, const struct secret *secret) {
  struct terms terms = {.encrypts = secret->encrypts};
  struct {
    unsigned char verb;
    struct unlock unlock;
  } request = {.verb = VERB_UNLOCK};
  struct proof proof;
  TRY(send_bytes(self, &(unsigned char){VERB_CHALLENGE}, 1));
  TRY(read_bytes(self, terms.servers_challenge, CHALLENGE_BYTES));
  TRY(random_bytes(terms.clients_challenge, CHALLENGE_BYTES));
  memcpy(request.unlock.challenge, terms.clients_challenge, CHALLENGE_BYTES);
  request.unlock.proof = prove(&terms, secret, SEAL_STORE_CLIENT);
  TRY(send_bytes(self, &request, sizeof request));
  TRY(read_bytes(self, &proof, sizeof proof));
  terms.encrypts |= proof.encrypts;
  if (!seals_equal(prove(&terms, secret, SEAL_STORE_SERVER).seal, proof.seal))
    return FAIL(C10D_E_PEER, "what listens on port %d does not have the secret",
                self->channel.port);
  return terms.encrypts ? cipher_start(self->fd, secret, SIDE_DIALLER, &terms, sizeof terms)
                        : C10D_OK;
}

static c10d_status introduce(struct tcp_channel *self, const struct secret *secret) {
  unsigned char validate[5] = {VERB_VALIDATE};
  memcpy(validate + 1, &(uint32_t){STORE_MAGIC}, sizeof(uint32_t));
  TRY(send_bytes(self, validate, sizeof validate)); /* PyTorch needs these in one piece */
  if (secret->is_set)
    TRY(exchange_proofs(self, secret));
  return confirm(self);
}

static c10d_status connect_channel(struct tcp_channel *self, struct place place, bool serve,
                                   const struct secret *secret) {
  self->channel.is_private = place_is_private(&place);
  if (serve)
    TRY(server_start(&place, secret, &self->server));
  if (serve && !self->channel.is_private)
    snprintf(place.host, sizeof place.host, "localhost");
  self->channel.port = place.port;
  TRY(place_connect(&place, "the store", self->channel.timeout_ms, &self->fd));
  self->channel.interface = address_of_socket(self->fd);
  return introduce(self, secret);
}

c10d_status tcp_channel_open(const struct place *place, bool serve, const struct secret *secret,
                             int64_t timeout_ms, struct channel **out) {
  struct tcp_channel *self = malloc(sizeof *self);
  if (!self)
    return FAIL_MEMORY("a store");
  *self =
      (struct tcp_channel){{ask, await_keys, close_channel, .timeout_ms = timeout_ms}, -1, NULL};
  c10d_status status = connect_channel(self, *place, serve, secret);
  if (status == C10D_OK)
    *out = &self->channel;
  else
    close_channel(&self->channel);
  return status;
}
