#include "transport/listener.h"

#include "base/descriptor.h"
#include "transport/socket.h"

#include <errno.h>
#include <stdlib.h>

static bool drop_oldest(struct listener *listener, const struct list *list) {
  struct connection *oldest = connection_of(list->first);
  if (oldest)
    listener->drop(oldest);
  return oldest != NULL;
}

c10d_status listener_accept(struct listener *listener, int fd, struct connection **out) {
  *out = NULL;
  int accepted = socket_accept(fd);
  if (accepted < 0) {
    bool exhausted = errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == ENOBUFS;
    return exhausted && !drop_oldest(listener, &listener->strangers)
               ? FAIL_ERRNO("cannot accept a connection")
               : C10D_OK;
  }
  if (!(*out = calloc(1, listener->connection_bytes))) {
    descriptor_close(&accepted);
    return FAIL_MEMORY("a connection");
  }
  if (listener->stranger_count >= listener->most_strangers)
    drop_oldest(listener, &listener->strangers);
  **out = (struct connection){.watch.fd = accepted, .listener = listener};
  list_append(&listener->strangers, &(*out)->node);
  listener->stranger_count++;
  return C10D_OK;
}

void listener_drop_all(struct listener *listener) {
  while (drop_oldest(listener, &listener->strangers) || drop_oldest(listener, &listener->trusted))
    continue;
}

static void unlist(struct connection *connection) {
  struct listener *listener = connection->listener;
  list_remove(connection->is_trusted ? &listener->trusted : &listener->strangers,
              &connection->node);
  listener->stranger_count -= !connection->is_trusted;
}

void connection_trust(struct connection *connection) {
  unlist(connection);
  connection->is_trusted = true;
  list_append(&connection->listener->trusted, &connection->node);
}

void connection_free(struct connection *connection) {
  unlist(connection);
  free(connection);
}
