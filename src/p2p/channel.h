/* The inside of an endpoint: what endpoint.c, wire.c (links) and protocol.c (matches) share. */
#pragma once

#include "p2p/endpoint.h"
#include "p2p/matcher.h"
#include "tensor/tensor.h"
#include "transport/poller.h"

enum { MESSAGE_OVERHEAD = 128 }; /* what a stored message costs beside its data */

/* All that goes on with one peer. */
struct channel {
  struct link *out, *in;
  size_t messages, optional; /* pending ones that name this peer, and how many of them are */
  int64_t gone_at;           /* when a link to it ended, or 0 */
  bool out_ended, in_ended;

  /* Messages, by what each is waiting for. */
  struct list to_announce, to_clear, to_transmit, awaiting_data;

  size_t credit;        /* what this rank may still send eagerly */
  size_t stored, freed; /* of the peer's credit: in use here, and not yet returned */
  size_t rendezvous_out, rendezvous_in; /* not yet cleared */

  bool writing;
  struct packet written;
  struct frame out_frame;
  struct message *out_message; /* delivered when the frame is */

  struct packet read;
  struct frame in_frame;
  struct message *in_message; /* where the frame's payload goes: one of these two */
  struct unexpected *in_unexpected;

  struct link *dialled; /* becomes `out` */
  struct dial dial;
};

struct endpoint {
  struct mesh *mesh;
  delivery_callback *on_delivery;
  size_t full_credit;
  uint64_t rendezvous_made;
  int first_heard; /* moves past each rank that a receive from any serves, so none starves */
  size_t messages, unmatched, from_anyone; /* pending messages, and receives among them */
  struct channel *channels;                /* one a rank */
  struct matcher matcher;
  struct poller poller;
};

static inline size_t packet_bytes(const struct packet *packet) {
  return packet->count * dtype_size(packet->dtype);
}

/* What an eager message takes of its sender's credit. */
static inline size_t eager_cost(size_t bytes) {
  return bytes + MESSAGE_OVERHEAD;
}

static inline bool can_be_eager(const struct endpoint *endpoint, const struct channel *channel,
                                size_t bytes) {
  return bytes <= endpoint->full_credit / 4 && eager_cost(bytes) <= channel->credit;
}

/* Adds a message to the pending ones, or with -1 takes it from them. */
static inline void count_message(struct endpoint *endpoint, const struct message *message,
                                 int change) {
  endpoint->messages += change;
  if (message->peer == NO_RANK) {
    endpoint->from_anyone += change;
  } else {
    endpoint->channels[message->peer].messages += change;
    endpoint->channels[message->peer].optional += message->is_optional ? change : 0;
  }
}

static inline void deliver(struct endpoint *endpoint, struct message *message) {
  count_message(endpoint, message, -1);
  endpoint->on_delivery(message);
}

/* ---- protocol.c ---- */

/* The packet that announces a send. An eager one takes its credit. */
void protocol_announce(struct endpoint *endpoint, struct message *send, struct packet *out);

/* Takes the oldest receive that wants this packet, if there is one. If the message is `whole`, it
 * answers the probes that come before that; otherwise a probe leaves *out NULL. */
c10d_status protocol_match(struct endpoint *endpoint, int from, const struct packet *packet,
                           bool whole, struct message **out);

/* For a receive that has been matched with a request to send. */
void protocol_clear(struct channel *channel, struct message *receive, uint64_t rendezvous);

c10d_status protocol_make_unexpected(int from, const struct packet *packet,
                                     struct unexpected **out);

/* Gives it to a receive, or keeps it for one. Takes it over. */
c10d_status protocol_file(struct endpoint *endpoint, struct unexpected *unexpected);

/* Gives a receive, or shows a probe, a message that the matcher keeps. */
c10d_status protocol_take(struct endpoint *endpoint, struct message *receive,
                          struct unexpected *unexpected);

/* ---- wire.c ---- */

/* Writes what the channel has to say, as far as its link takes it. */
c10d_status wire_write(struct endpoint *endpoint, struct channel *channel, bool *progressed);
