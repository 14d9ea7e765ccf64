/* The listening half of mesh.h. */
#include "transport/mesh.h"

#include "base/descriptor.h"

#include <sys/resource.h>

/* A connection, until it has greeted and been claimed. */
struct incoming {
  struct connection connection;
  struct greeting greeting;
  size_t got;
  int passed;
};

static struct mesh *mesh_of(const struct incoming *incoming) {
  return CONTAINER_OF(incoming->connection.listener, struct mesh, listener);
}

void arrival_close(struct arrival *arrival) {
  descriptor_close(&arrival->fd);
  descriptor_close(&arrival->passed);
}

/* Frees it, and leaves its descriptors to the caller. */
static struct arrival take_incoming(struct incoming *incoming) {
  struct connection *connection = &incoming->connection;
  if (connection->is_trusted)
    mesh_of(incoming)->parked_count[incoming->greeting.purpose]--;
  else
    service_unwatch(&connection->watch);
  struct arrival arrival = {incoming->greeting.rank, connection->watch.fd, incoming->passed,
                            incoming->greeting.passes, incoming->greeting.purpose};
  connection_free(connection);
  return arrival;
}

static void drop(struct connection *connection) {
  struct arrival arrival = take_incoming((struct incoming *)connection);
  arrival_close(&arrival);
}

static bool is_member(struct mesh *mesh, const struct greeting *greeting) {
  return greeting->rank != mesh->rank && greeting->purpose < PURPOSE_LIMIT &&
         greeting_is_genuine(greeting, &mesh->own, &mesh->secret, mesh->stamps, mesh->size);
}

/* A hail for another rank, who has this address on another host, gets a wrong answer at once. */
static void answer_hail(struct incoming *incoming) {
  const struct mesh *mesh = mesh_of(incoming);
  unsigned char answer[SEAL_BYTES] = {0};
  union address address = address_of_socket(incoming->connection.watch.fd);
  if (incoming->greeting.listener == mesh->own.nonce)
    countersign(&mesh->own, &mesh->secret, incoming->greeting.stamp, &address, answer);
  incoming->got = 0;
  if (socket_write_all(incoming->connection.watch.fd, answer, sizeof answer, 0) != PROGRESS_DONE)
    drop(&incoming->connection);
}

static void park(struct incoming *incoming) {
  struct mesh *mesh = mesh_of(incoming);
  service_unwatch(&incoming->connection.watch);
  connection_trust(&incoming->connection);
  mesh->parked_count[incoming->greeting.purpose]++;
  doorbell_ring(incoming->greeting.purpose == PURPOSE_MESSAGES ? mesh->message_doorbell
                                                               : mesh->doorbell);
}

static void take_member(struct incoming *incoming) {
  struct mesh *mesh = mesh_of(incoming);
  c10d_status status = greeting_start_cipher(incoming->connection.watch.fd, &incoming->greeting,
                                             &mesh->secret, SIDE_LISTENER);
  if (status != C10D_OK) {
    drop(&incoming->connection);
    mesh->handlers.on_failure(mesh->handlers.context, status);
  } else if (incoming->greeting.purpose == PURPOSE_NOTICE) {
    mesh->handlers.on_notice(mesh->handlers.context, take_incoming(incoming));
  } else {
    park(incoming);
  }
}

static void read_greeting(struct watch *watch) {
  struct incoming *incoming = (struct incoming *)watch;
  struct mesh *mesh = mesh_of(incoming);
  struct greeting *greeting = &incoming->greeting;
  ssize_t moved = socket_read_passing(watch->fd, (char *)greeting + incoming->got,
                                      sizeof *greeting - incoming->got, &incoming->passed);
  if (moved != SOCKET_CLOSED && (incoming->got += (size_t)moved) < sizeof *greeting)
    return;
  if (moved != SOCKET_CLOSED && greeting->purpose == PURPOSE_HAIL)
    answer_hail(incoming);
  else if (moved == SOCKET_CLOSED || !is_member(mesh, greeting))
    drop(&incoming->connection);
  else
    take_member(incoming);
}

static c10d_status admit(struct mesh *mesh, int fd) {
  struct connection *connection;
  struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(RLIMIT_NOFILE, &limit);
  mesh->listener.most_strangers = min_size(64 + 2 * (size_t)mesh->size, limit.rlim_cur / 4);
  TRY(listener_accept(&mesh->listener, fd, &connection));
  if (!connection)
    return C10D_OK;
  ((struct incoming *)connection)->passed = -1;
  connection->watch.on_readable = read_greeting;
  c10d_status status = service_watch(&connection->watch);
  if (status != C10D_OK)
    drop(connection);
  return status;
}

static void accept_incoming(struct watch *watch) {
  struct mesh *mesh = ((struct port *)watch)->mesh;
  c10d_status status = admit(mesh, watch->fd);
  if (status != C10D_OK) {
    mesh->is_deaf = true;
    service_close(watch); /* frees a descriptor with which to tell the others */
    mesh->handlers.on_failure(mesh->handlers.context, status);
  }
}

static c10d_status listen_at(struct mesh *mesh, struct port *port, union address address,
                             union address *out) {
  *port = (struct port){{socket_listen(&address), accept_incoming}, mesh};
  if (port->watch.fd < 0)
    return FAIL_ERRNO("cannot listen on %s", address_text(&address).text);
  *out = address_of_socket(port->watch.fd);
  return out->family != AF_UNSPEC ? C10D_OK : FAIL_ERRNO("cannot find where this rank listens");
}

c10d_status mesh_listen(struct mesh *mesh, const struct reach *reach) {
  mesh->reach = *reach;
  mesh->listener = (struct listener){.connection_bytes = sizeof(struct incoming), .drop = drop};
  TRY(service_acquire());
  mesh->serviced = true;
  union address bound;
  TRY(listen_at(mesh, &mesh->tcp, reach->listen, &bound));
  for (int i = 0; i < MOST_ADDRESSES && reach->offered[i].family != AF_UNSPEC; i++) {
    mesh->own.tcp[i] = reach->offered[i];
    mesh->own.tcp[i].ipv4.sin_port = bound.ipv4.sin_port;
  }
  if (mesh->own.transport != TRANSPORT_AUTO)
    return C10D_OK;
  uint64_t name;
  TRY(random_bytes(&name, sizeof name));
  return listen_at(mesh, &mesh->local, address_local(name), &mesh->own.local);
}

c10d_status mesh_start_accepting(struct mesh *mesh, struct mesh_handlers handlers) {
  if (!mesh->serviced)
    return C10D_OK;
  service_lock();
  mesh->handlers = handlers;
  c10d_status status = service_watch(&mesh->tcp.watch);
  if (status == C10D_OK && mesh->local.watch.fd >= 0)
    status = service_watch(&mesh->local.watch);
  service_unlock();
  return status;
}

void mesh_stop_accepting(struct mesh *mesh) {
  if (!mesh->serviced)
    return;
  service_lock();
  service_close(&mesh->tcp.watch);
  service_close(&mesh->local.watch);
  listener_drop_all(&mesh->listener);
  service_unlock();
}

bool mesh_claim(struct mesh *mesh, int peer, enum purpose purpose, struct arrival *out) {
  if (mesh->parked_count[purpose] == 0)
    return false;
  struct incoming *oldest = NULL;
  service_lock();
  for (struct list_node *node = mesh->listener.trusted.first; node && !oldest; node = node->next) {
    struct incoming *parked = (struct incoming *)connection_of(node);
    if (parked->greeting.purpose == purpose && (peer == NO_RANK || parked->greeting.rank == peer))
      oldest = parked;
  }
  if (oldest)
    *out = take_incoming(oldest);
  service_unlock();
  return oldest != NULL;
}

c10d_status mesh_await(struct mesh *mesh, int peer, enum purpose purpose, struct wait *wait,
                       struct arrival *out) {
  while (!mesh_claim(mesh, peer, purpose, out)) {
    TRY(wait_check(wait, peer));
    socket_wait(mesh->doorbell, POLLIN, deadline_in(wait_nap_ms(wait)));
    doorbell_silence(mesh->doorbell);
  }
  return C10D_OK;
}
