/* Sends and receives of CPU tensors, on links of their own. One thread at a time drives this, and
 * no function but mail_sleep waits for a peer's program.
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
struct letter {
  c10d_tensor tensor;
  int peer; /* NO_RANK receives from any, and is replaced by the sender */
  bool sending;
  uint64_t tag;
  void *owner; /* for the caller */

  struct list_node node;
  uint64_t offer; /* its number, once it has been offered */
};

struct mail;

typedef void delivery_callback(struct letter *letter);

c10d_status mail_create(struct mesh *mesh, delivery_callback *on_delivery, struct mail **out);

/* Peers first get what was sent to them, until the deadline. Pending letters are forgotten. */
void mail_destroy(struct mail *mail, int64_t deadline);

/* After any failure of these three, only mail_destroy may follow. */
c10d_status mail_post(struct mail *mail, struct letter *letter);
c10d_status mail_progress(struct mail *mail, struct wait *wait, bool *progressed);

/* Sleeps until there may be progress or the mail doorbell rings, for one nap at most. */
c10d_status mail_sleep(struct mail *mail, struct wait *wait);

/* Whether all pending letters are receives that no message has matched. */
bool mail_is_only_listening(const struct mail *mail);
