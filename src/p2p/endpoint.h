/* Sends and receives of CPU tensors, on links of their own. One thread at a time drives this, and
 * no function but endpoint_sleep waits for a peer's program.
 *
 * A rank writes all that it has to say to a peer on the link that it dialled. A small message goes
 * at once, while the peer's allowance for unasked-for messages lasts. Any other is only offered,
 * and goes when the peer has a receive for it. So a receiver's memory is bounded, and no message
 * waits behind another tag's. */
#pragma once

#include "base/list.h"
#include "transport/mesh.h"

#include <c10d/tensor.h>

/* One send or receive. The caller keeps it until it is delivered. */
struct message {
  c10d_tensor tensor;
  int peer; /* NO_RANK receives from any, and is replaced by the sender */
  bool sending;
  uint64_t tag;
  void *owner; /* for the caller */

  struct list_node node;
  uint64_t offer; /* its number, once it has been offered */
};

struct endpoint;

typedef void delivery_callback(struct message *message);

c10d_status endpoint_create(struct mesh *mesh, delivery_callback *on_delivery,
                            struct endpoint **out);

/* Peers first get what was sent to them, until the deadline. Pending messages are forgotten. */
void endpoint_destroy(struct endpoint *endpoint, int64_t deadline);

/* After any failure of these three, only endpoint_destroy may follow. */
c10d_status endpoint_post(struct endpoint *endpoint, struct message *message);
c10d_status endpoint_progress(struct endpoint *endpoint, struct wait *wait, bool *progressed);

/* Sleeps until there may be progress or the endpoint doorbell rings, for one nap at most. */
c10d_status endpoint_sleep(struct endpoint *endpoint, struct wait *wait);

/* Whether all pending messages are receives that no message has matched. */
bool endpoint_is_only_listening(const struct endpoint *endpoint);
