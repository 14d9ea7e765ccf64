/* Sends and receives of CPU tensors, on links of their own. One thread at a time drives this, and
 * no function but endpoint_sleep waits.
 *
 * A rank writes all that it has to say to a peer on the link that it dialled. A small message is
 * eager: it goes at once, while the peer's credit lasts. Any other is a rendezvous: its header
 * goes, and its data when the peer has a receive for it. So a receiver's memory is bounded, and no
 * message waits behind another tag's. */
#pragma once

#include "p2p/message.h"
#include "transport/mesh.h"

#include <c10d/send_recv.h>

/* The headers that a rank holds from one sender. Further sends wait at the sender, in order. */
enum { MOST_RENDEZVOUS = 1 << 18 };

struct endpoint;

typedef void delivery_callback(struct message *message);

c10d_status endpoint_create(struct mesh *mesh, delivery_callback *on_delivery,
                            struct endpoint **out);

/* Peers first get what was sent to them, until the deadline. Pending messages are forgotten. */
void endpoint_destroy(struct endpoint *self, int64_t deadline);

/* When the group fails: the pending messages' tensors are not touched again. NULL is allowed. */
void endpoint_abandon(struct endpoint *self);

/* After any failure of these two, only the two above may follow. */
c10d_status endpoint_post(struct endpoint *self, struct message *message);
c10d_status endpoint_progress(struct endpoint *endpoint, bool *progressed);

/* The short way for a small message, where nothing else is under way with its peer. Each gives
 * false if it did nothing, and the message must then be posted. The second may spin for it. */
bool endpoint_try_send(struct endpoint *self, const c10d_transfer *send);
bool endpoint_try_receive(struct endpoint *self, const c10d_transfer *receive, unsigned most_spins,
                          unsigned *spins);

/* Sleeps until there may be progress, or the mesh's message doorbell rings. */
void endpoint_sleep(struct endpoint *endpoint, int most_ms);

static inline bool message_is_unmatched(const struct message *message) {
  return !message->sending && message->queue;
}

/* For a message that is unmatched. */
void endpoint_withdraw(struct endpoint *self, struct message *receive);

/* Whether all pending messages are unmatched. */
bool endpoint_is_only_listening(const struct endpoint *self);

/* The most bytes that an eager message has in this group. */
size_t endpoint_eager_limit(const struct mesh *mesh);

/* A rank that pending messages wait for, but that has left, or NO_RANK. */
int endpoint_find_departed(const struct endpoint *self);

/* The wanted rank, or for NO_RANK any, if it can send nothing more before this rank has received
 * some of its MOST_RENDEZVOUS. Otherwise NO_RANK. */
int endpoint_find_blocked(const struct endpoint *self, int wanted);
