/* Accepts connections that anyone may have made. Each is a stranger until its owner trusts it, and
 * silent strangers must not use up the descriptors. Members speak at once, so the oldest goes. */
#pragma once

#include "base/list.h"
#include "transport/service.h"

/* The start of the owner's own struct. */
struct connection {
  struct watch watch;
  struct list_node node;
  struct listener *listener;
  bool is_trusted;
};

struct listener {
  size_t most_strangers, connection_bytes;
  void (*drop)(struct connection *connection); /* closes it, and calls connection_free */

  struct list strangers, trusted; /* oldest first */
  size_t stranger_count;
};

static inline struct connection *connection_of(struct list_node *node) {
  return node ? CONTAINER_OF(node, struct connection, node) : NULL;
}

/* *out is zeroed beyond its start, or NULL if the socket had nobody. It fails only if descriptors
 * or memory have run out, and no stranger is left to drop. */
c10d_status listener_accept(struct listener *listener, int fd, struct connection **out);
void listener_drop_all(struct listener *listener);

void connection_trust(struct connection *connection);
void connection_free(struct connection *connection); /* its descriptor stays open */
