#include "p2p/channel.h"

#include <stdlib.h>

/* A peer that has left may have sent what is wanted just before, on a link not yet accepted. */
#define GRACE (100 * MILLISECOND)

static size_t full_credit(const struct mesh *mesh) {
  return max_size(4 * KIB, min_size(16 * MIB / (size_t)mesh->size, 256 * KIB));
}

size_t endpoint_eager_limit(const struct mesh *mesh) {
  return full_credit(mesh) / 4;
}

c10d_status endpoint_create(struct mesh *mesh, delivery_callback *on_delivery,
                            struct endpoint **out) {
  size_t size = (size_t)mesh->size;
  struct endpoint *self = malloc(sizeof *self);
  if (!self)
    return FAIL_MEMORY("sends and receives");
  *self = (struct endpoint){mesh, on_delivery, full_credit(mesh),
                            .channels = calloc(size, sizeof *self->channels)};
  if (!self->channels || poller_open(&self->poller, 2 * size, mesh->message_doorbell) != C10D_OK) {
    endpoint_destroy(self, 0);
    return FAIL_MEMORY("sends and receives");
  }
  for (size_t peer = 0; peer < size; peer++)
    self->channels[peer].credit = self->full_credit;
  *out = self;
  return C10D_OK;
}

static bool has_unsent(const struct endpoint *self) {
  for (int peer = 0; peer < self->mesh->size; peer++)
    if (self->channels[peer].out && socket_has_unsent(self->channels[peer].out->fd))
      return true;
  return false;
}

/* Incoming links close first: a peer may be waiting, as this rank is about to, for its last bytes
 * to be taken. */
static void close_links(struct endpoint *self, int64_t deadline) {
  for (int peer = 0; peer < self->mesh->size; peer++) {
    struct channel *channel = &self->channels[peer];
    link_close(channel->in);
    free(channel->in_unexpected);
    if (channel->dialled)
      link_close(link_end_dial(channel->dialled, &channel->dial));
  }
  while (has_unsent(self) && !self->mesh->has_failed && clock_now() < deadline) {
    for (struct arrival arrival; mesh_claim(self->mesh, NO_RANK, PURPOSE_MESSAGES, &arrival);)
      arrival_close(&arrival);
    clock_nap(MILLISECOND);
  }
  for (int peer = 0; peer < self->mesh->size; peer++)
    link_close(self->channels[peer].out);
}

void endpoint_destroy(struct endpoint *self, int64_t deadline) {
  if (!self)
    return;
  if (self->channels)
    close_links(self, deadline);
  matcher_free(&self->matcher);
  poller_close(&self->poller);
  free(self->channels);
  free(self);
}

void endpoint_abandon(struct endpoint *self) {
  for (int peer = 0; self && peer < self->mesh->size; peer++) {
    link_abandon(self->channels[peer].out);
    link_abandon(self->channels[peer].in);
  }
}

/* ---- Posting. ---- */

static c10d_status post_receive(struct endpoint *self, struct message *receive) {
  struct unexpected *found = matcher_find_unexpected(&self->matcher, receive->peer, receive->tag);
  if (!found) {
    self->unmatched++;
    return matcher_post(&self->matcher, receive, receive->tag);
  }
  /* Senders whose messages are still in their links must get their places in the turns. */
  if (receive->peer == NO_RANK)
    TRY(endpoint_progress(self, &(bool){false}));
  struct channel *channel = &self->channels[found->from];
  TRY(protocol_take(self, receive, found));
  return wire_write(self, channel, &(bool){false});
}

static c10d_status send_to_self(struct endpoint *self, struct message *send) {
  struct packet packet;
  struct unexpected *unexpected;
  protocol_announce(self, send, &packet);
  TRY(protocol_make_unexpected(send->peer, &packet, &unexpected));
  if (packet.kind == PACKET_REQUEST_TO_SEND) {
    unexpected->own_send = send;
  } else {
    copy_bytes(unexpected->data, send->tensor.data, packet_bytes(&packet));
    deliver(self, send);
  }
  return protocol_file(self, unexpected);
}

c10d_status endpoint_post(struct endpoint *self, struct message *message) {
  count_message(self, message, 1);
  if (!message->sending)
    return post_receive(self, message);
  if (message->peer == self->mesh->rank)
    return send_to_self(self, message);
  struct channel *channel = &self->channels[message->peer];
  list_append(&channel->to_announce, &message->node);
  /* Otherwise the incoming link is read first, as it may bring credit. */
  return can_be_eager(self, channel, tensor_bytes(&message->tensor))
             ? wire_write(self, channel, &(bool){false})
             : C10D_OK;
}

void endpoint_withdraw(struct endpoint *self, struct message *receive) {
  matcher_withdraw(&self->matcher, receive);
  self->unmatched--;
  count_message(self, receive, -1);
}

/* ---- Questions. ---- */

bool endpoint_is_only_listening(const struct endpoint *self) {
  return self->messages == self->unmatched;
}

int endpoint_find_departed(const struct endpoint *self) {
  for (int peer = 0; peer < self->mesh->size; peer++) {
    const struct channel *channel = &self->channels[peer];
    bool drained = !channel->in || channel->in_ended;
    if (channel->messages > channel->optional && channel->gone_at != 0 && drained &&
        clock_now() > channel->gone_at + GRACE)
      return peer;
  }
  return NO_RANK;
}

int endpoint_find_blocked(const struct endpoint *self, int wanted) {
  int end = wanted == NO_RANK ? self->mesh->size : wanted + 1;
  for (int peer = wanted == NO_RANK ? 0 : wanted; peer < end; peer++)
    if (self->channels[peer].rendezvous_in == MOST_RENDEZVOUS)
      return peer;
  return NO_RANK;
}
