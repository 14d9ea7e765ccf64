/* What endpoint.c (matching) and wire.c (links) share. */
#pragma once

#include "p2p/endpoint.h"
#include "transport/poller.h"

enum packet_kind {
  PACKET_EAGER,  /* a small message, with its data */
  PACKET_OFFER,  /* a message without its data */
  PACKET_ACCEPT, /* the receiver wants an offer's data */
  PACKET_DATA,   /* that data; these come in the order of the accepts */
  PACKET_CREDIT, /* only returns allowance */
};

struct packet {
  uint64_t tag, count;
  uint64_t offer;
  uint32_t credit; /* allowance that the packet's sender has freed */
  uint16_t kind, dtype;
};

enum {
  BUCKETS = 256,
  MOST_OFFERS = 65536,    /* from one rank, unanswered */
  MESSAGE_OVERHEAD = 128, /* what a stored message costs beside its data */
};

/* A message that no receive has asked for yet. */
struct unexpected {
  struct list_node node;
  int from;
  struct packet packet;
  struct message *own_send; /* the send, if this rank made the offer to itself */
  char data[];
};

/* All that goes on with one peer. */
struct channel {
  struct link *out, *in;
  size_t messages; /* pending ones that name this peer */
  int64_t gone_at; /* when a link to it ended, or 0 */
  bool out_ended, in_ended;

  /* Messages, by what each is waiting for. */
  struct list to_announce, to_accept, to_transmit, awaiting_data;

  size_t allowance;     /* what this rank may still send unasked */
  size_t stored, freed; /* of the peer's allowance: in use here, and not yet returned */
  size_t offers_out, offers_in;

  bool writing;
  struct packet written;
  struct frame out_frame;
  struct message *out_message; /* delivered when the frame is */

  struct packet read;
  struct frame in_frame;
  struct message *in_message; /* where the frame's payload goes: a receive, or else a unexpected */
  struct unexpected *in_unexpected;
};

struct endpoint {
  struct mesh *mesh;
  delivery_callback *on_delivery;
  size_t full_allowance;
  uint64_t offers_made;
  int first_heard; /* moves past each rank that a receive from any serves, so none starves */
  size_t messages, unmatched, from_anyone; /* pending messages, and receives among them */
  struct channel *channels;                /* one a rank */
  struct poller poller;
  struct list receives[BUCKETS], unexpected[BUCKETS]; /* by tag, oldest first */
  struct list offered[BUCKETS];                       /* sends, by offer */
};

static inline struct message *message_of(struct list_node *node) {
  return node ? CONTAINER_OF(node, struct message, node) : NULL;
}

/* What a message takes of its sender's allowance. */
static inline size_t message_cost(size_t bytes) {
  return bytes + MESSAGE_OVERHEAD;
}

/* The packet that announces a send: a message if the allowance has room, which it then takes. */
struct packet endpoint_announce(struct endpoint *endpoint, struct message *send);

/* Takes the oldest receive that wants this packet, if there is one. */
c10d_status endpoint_match(struct endpoint *endpoint, int from, const struct packet *packet,
                           struct message **out);

/* For a receive that has been matched with an offer. */
void endpoint_accept(struct channel *channel, struct message *receive, uint64_t offer);

c10d_status endpoint_make_unexpected(int from, const struct packet *packet,
                                     struct unexpected **out);

/* Gives a whole message or an offer to a receive, or keeps it for one. Takes over the unexpected.
 */
c10d_status endpoint_file_unexpected(struct endpoint *endpoint, struct unexpected *unexpected);

void endpoint_deliver(struct endpoint *endpoint, struct message *message);
