#include "rendezvous/store/server.h"

#include "base/descriptor.h"
#include "base/list.h"
#include "base/log.h"
#include "rendezvous/store/session.h"
#include "transport/service.h"

#include <errno.h>
#include <stdlib.h>

/* Connections that have not yet shown that they belong. Beyond this, the oldest is dropped. */
enum { MOST_STRANGERS = 256 };

struct server {
  struct watch listener;
  struct secret secret;
  struct table table;
  struct list clients; /* oldest first */
};

struct client {
  struct watch watch;
  struct list_node node;
  struct server *server;
  struct session session;
  bool is_writing;
};

static struct client *client_of(struct list_node *node) {
  return CONTAINER_OF(node, struct client, node);
}

static void drop(struct client *client) {
  list_remove(&client->server->clients, &client->node);
  service_close(&client->watch);
  session_free(&client->session);
  free(client);
}

/* While answers are waiting to be written, nothing more is read. */
static bool respond(struct client *client) {
  struct server *server = client->server;
  struct buffer *output = &client->session.output;
  ssize_t moved;
  do {
    if (!session_advance(&client->session, &server->table, &server->secret))
      return false;
    moved = output->size
                ? socket_write(client->watch.fd, &(struct iovec){output->bytes, output->size}, 1)
                : 0;
    if (moved == SOCKET_CLOSED)
      return false;
    buffer_drop_front(output, (size_t)moved);
  } while (moved > 0);
  if (client->is_writing != (output->size > 0))
    service_await_writable(&client->watch, client->is_writing = output->size > 0);
  return true;
}

static bool receive(struct client *client) {
  struct buffer *input = &client->session.input;
  size_t most = session_is_admitted(&client->session, &client->server->secret)
                    ? max_size(4 * KIB, input->size)
                    : 64;
  char *room = buffer_room(input, most);
  ssize_t moved =
      room ? socket_read(client->watch.fd, &(struct iovec){room, most}, 1) : SOCKET_CLOSED;
  input->size += moved > 0 ? (size_t)moved : 0;
  return moved != SOCKET_CLOSED;
}

static void serve_client(struct watch *watch) {
  struct client *client = (struct client *)watch;
  struct server *server = client->server;
  uint64_t changes = server->table.changes;
  if ((!client->is_writing && !receive(client)) || !respond(client))
    drop(client);
  for (struct list_node *node = server->clients.first, *next;
       node && changes != server->table.changes; node = next) {
    next = node->next;
    if (client_of(node)->session.wait.size > 0 && !respond(client_of(node)))
      drop(client_of(node));
  }
}

/* Drops the oldest stranger if there are more than `allowed`. */
static bool limit_strangers(struct server *server, int allowed) {
  struct client *oldest = NULL;
  int strangers = 0;
  for (struct list_node *node = server->clients.last; node; node = node->previous) {
    if (!session_is_admitted(&client_of(node)->session, &server->secret)) {
      oldest = client_of(node);
      strangers++;
    }
  }
  if (oldest && strangers > allowed)
    drop(oldest);
  return strangers > allowed;
}

static void accept_client(struct watch *watch) {
  struct server *server = (struct server *)watch;
  int fd = socket_accept(watch->fd);
  if (fd < 0 && (errno == EMFILE || errno == ENFILE) && !limit_strangers(server, 0)) {
    log_warning(
        "the store has run out of descriptors, and takes no more clients; raise `ulimit -n`");
    service_close(watch);
  }
  struct client *client = fd >= 0 ? calloc(1, sizeof *client) : NULL;
  if (!client) {
    descriptor_close(&fd);
    return;
  }
  limit_strangers(server, MOST_STRANGERS);
  client->watch = (struct watch){fd, serve_client};
  client->server = server;
  list_append(&server->clients, &client->node);
  if (service_watch(&client->watch) != C10D_OK)
    drop(client);
}

void server_stop(struct server *server) {
  if (!server)
    return;
  service_lock();
  service_close(&server->listener);
  for (struct list_node *node = server->clients.first, *next; node; node = next) {
    next = node->next;
    drop(client_of(node));
  }
  service_unlock();
  service_release();
  table_free(&server->table);
  free(server);
}

c10d_status server_start(struct place *place, const struct secret *secret, struct server **out) {
  TRY(service_acquire());
  struct server *server = *out = calloc(1, sizeof *server);
  if (!server) {
    service_release();
    return FAIL_MEMORY("a store");
  }
  server->listener = (struct watch){-1, accept_client};
  server->secret = *secret;
  TRY(place_listen(place, "the store", &server->listener.fd));
  place->port = ntohs(address_of_socket(server->listener.fd).ipv4.sin_port);
  service_lock();
  c10d_status status = service_watch(&server->listener);
  service_unlock();
  return status;
}
