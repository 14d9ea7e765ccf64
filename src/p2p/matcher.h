/* Finds the receive for a message, and the message for a receive, in a time that does not depend on
 * how many of either there are. */
#pragma once

#include "p2p/message.h"

enum packet_kind {
  PACKET_EAGER,           /* a small message, with its data */
  PACKET_REQUEST_TO_SEND, /* a message without its data */
  PACKET_CLEAR_TO_SEND,   /* the receiver wants that data */
  PACKET_DATA,            /* these come in the order in which they were cleared */
  PACKET_CREDIT,          /* only returns credit */
};

struct packet {
  uint64_t tag, count;
  uint64_t rendezvous;
  uint32_t credit; /* that the packet's sender has freed */
  uint16_t kind, dtype;
};

/* A message that no receive has asked for yet. It comes from malloc. */
struct unexpected {
  struct list_node nodes[2]; /* under its tag, and under ANY_TAG */
  int from;
  struct packet packet;
  struct message *own_send; /* of a rendezvous of this rank with itself */
  char data[];
};

/* A hash table of queues, by peer and tag. A zeroed one is empty. */
struct matcher {
  struct queue **buckets;
  size_t bucket_count, queue_count;
  struct queue *spare; /* so that a steady flow allocates nothing */
  size_t spare_count;
  uint64_t posts;   /* ever */
  size_t wildcards; /* posted now */
};

/* Frees its unexpected messages too. */
void matcher_free(struct matcher *self);

c10d_status matcher_post(struct matcher *self, struct message *message, uint64_t tag);
void matcher_withdraw(struct matcher *self, struct message *message);

/* The oldest that wants this, or NULL. */
struct message *matcher_find_posted(const struct matcher *self, int from, uint64_t tag);

c10d_status matcher_keep(struct matcher *self, struct unexpected *unexpected);
void matcher_remove(struct matcher *self, struct unexpected *unexpected);

/* A sender's oldest, or NULL. Where any will do they take turns, and its removal ends a turn. */
struct unexpected *matcher_find_unexpected(const struct matcher *self, int from, uint64_t tag);
