/* One send, receive or probe. */
#pragma once

#include "base/list.h"
#include "transport/wait.h"

#include <c10d/tensor.h>

/* A receive's tag that stands for all of the program's, which end at INT_MAX. The tags just above
 * it are the endpoint's own. */
#define ANY_TAG (UINT64_C(1) << 62)

/* The caller keeps it until it is delivered or withdrawn. A match gives a receive the peer, tag,
 * count and dtype of what was sent. */
struct message {
  c10d_tensor tensor;
  int peer; /* NO_RANK receives from any */
  bool sending;
  bool takes_less;  /* than its count */
  bool only_looks;  /* a probe, which leaves what it matches for a receive */
  bool is_optional; /* it is no failure if its peer leaves */
  uint64_t tag;
  void *owner; /* for the caller */

  struct list_node node;
  struct queue *queue; /* while it is posted in the matcher */
  uint64_t order;      /* among those */
  uint64_t rendezvous; /* its number, where it is one */
};

static inline struct message *message_of(struct list_node *node) {
  return node ? CONTAINER_OF(node, struct message, node) : NULL;
}
