#include "rendezvous/store/server.h"

#include "base/log.h"
#include "rendezvous/store/session.h"
#include "transport/cipher.h"
#include "transport/listener.h"

#include <stdlib.h>

enum { MOST_STRANGERS = 256 };

struct server {
  struct watch watch;
  struct listener listener;
  struct secret secret;
  struct table table;
};

struct client {
  struct connection connection;
  struct server *server;
  struct session session;
  bool is_writing, is_encrypted;
};

static void drop(struct connection *connection) {
  service_close(&connection->watch);
  session_free(&((struct client *)connection)->session);
  connection_free(connection);
}

/* While answers are waiting to be written, nothing more is read. */
static bool respond(struct client *client) {
  struct server *server = client->server;
  struct buffer *output = &client->session.output;
  ssize_t moved;
  do {
    if (!session_advance(&client->session, &server->table, &server->secret))
      return false;
    moved = output->size ? socket_write(client->connection.watch.fd,
                                        &(struct iovec){output->bytes, output->size}, 1)
                         : 0;
    if (moved == SOCKET_CLOSED)
      return false;
    buffer_drop_front(output, (size_t)moved);
  } while (moved > 0);
  if (client->is_writing != (output->size > 0))
    service_await_writable(&client->connection.watch, client->is_writing = output->size > 0);
  return true;
}

/* Once the server's proof is out. */
static bool encrypt_if_agreed(struct client *client) {
  const struct session *session = &client->session;
  if (client->is_encrypted || client->is_writing || !session->unlocked || !session->terms.encrypts)
    return true;
  client->is_encrypted = true;
  return cipher_start(client->connection.watch.fd, &client->server->secret, SIDE_LISTENER,
                      &session->terms, sizeof session->terms) == C10D_OK;
}

static bool receive(struct client *client) {
  struct buffer *input = &client->session.input;
  size_t most = session_is_admitted(&client->session, &client->server->secret)
                    ? max_size(4 * KIB, input->size)
                    : 64;
  char *room = buffer_room(input, most);
  ssize_t moved = room ? socket_read(client->connection.watch.fd, &(struct iovec){room, most}, 1)
                       : SOCKET_CLOSED;
  input->size += moved > 0 ? (size_t)moved : 0;
  return moved != SOCKET_CLOSED;
}

static void serve_client(struct watch *watch) {
  struct client *client = (struct client *)watch;
  struct server *server = client->server;
  uint64_t changes = server->table.changes;
  if ((!client->is_writing && !receive(client)) || !respond(client) || !encrypt_if_agreed(client))
    drop(&client->connection);
  else if (!client->connection.is_trusted && session_is_admitted(&client->session, &server->secret))
    connection_trust(&client->connection);
  for (struct list_node *node = server->listener.trusted.first, *next;
       node && changes != server->table.changes; node = next) {
    struct client *other = (struct client *)connection_of(node);
    next = node->next;
    if (other->session.wait.size > 0 && !respond(other))
      drop(&other->connection);
  }
}

static void accept_client(struct watch *watch) {
  struct server *server = (struct server *)watch;
  struct connection *connection;
  if (listener_accept(&server->listener, watch->fd, &connection) != C10D_OK) {
    log_warning("the store has run out of descriptors or memory, and takes no more clients; raise "
                "`ulimit -n`");
    service_close(watch);
  }
  if (!connection)
    return;
  connection->watch.on_readable = serve_client;
  ((struct client *)connection)->server = server;
  if (service_watch(&connection->watch) != C10D_OK)
    drop(connection);
}

void server_stop(struct server *server) {
  if (!server)
    return;
  service_lock();
  service_close(&server->watch);
  listener_drop_all(&server->listener);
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
  server->watch = (struct watch){-1, accept_client};
  server->listener = (struct listener){MOST_STRANGERS, sizeof(struct client), .drop = drop};
  server->secret = *secret;
  TRY(place_listen(place, "the store", &server->watch.fd));
  place->port = ntohs(address_of_socket(server->watch.fd).ipv4.sin_port);
  service_lock();
  c10d_status status = service_watch(&server->watch);
  service_unlock();
  return status;
}
