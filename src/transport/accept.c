/* The listening half of mesh.h. A connection is a visitor until it has greeted and been claimed. */
#include "transport/mesh.h"

#include "base/descriptor.h"
#include "base/numbers.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/resource.h>

struct visitor {
  struct watch watch;
  struct mesh *mesh;
  struct visitor *next;
  struct greeting greeting;
  size_t got;
  int passed;
  bool parked;
};

void arrival_close(struct arrival *arrival) {
  descriptor_close(&arrival->fd);
  descriptor_close(&arrival->passed);
}

/* Unlinks and frees the visitor, and leaves its descriptors to the caller. */
static struct arrival take_visitor(struct visitor *visitor) {
  struct mesh *mesh = visitor->mesh;
  struct visitor **place = &mesh->visitors;
  while (*place != visitor)
    place = &(*place)->next;
  *place = visitor->next;
  if (visitor->parked) {
    mesh->parked_count[visitor->greeting.purpose]--;
  } else {
    mesh->greeting_count--;
    service_unwatch(&visitor->watch);
  }
  struct arrival arrival = {visitor->greeting.rank, visitor->watch.fd, visitor->passed,
                            visitor->greeting.passes};
  free(visitor);
  return arrival;
}

static void drop_visitor(struct visitor *visitor) {
  struct arrival arrival = take_visitor(visitor);
  arrival_close(&arrival);
}

static bool is_member(struct mesh *mesh, const struct greeting *greeting) {
  return greeting->rank != mesh->rank && greeting->purpose < PURPOSE_LIMIT &&
         greeting_is_genuine(greeting, &mesh->own, &mesh->secret, mesh->stamps, mesh->size);
}

/* A hail for another rank, who has this address on another host, gets a wrong answer at once. */
static void answer_hail(struct visitor *visitor) {
  const struct mesh *mesh = visitor->mesh;
  unsigned char answer[SEAL_BYTES] = {0};
  union address address = address_of_socket(visitor->watch.fd);
  if (visitor->greeting.listener == mesh->own.nonce)
    countersign(&mesh->own, &mesh->secret, visitor->greeting.stamp, &address, answer);
  visitor->got = 0;
  if (socket_write_all(visitor->watch.fd, answer, sizeof answer, 0) != PROGRESS_DONE)
    drop_visitor(visitor);
}

static void park(struct visitor *visitor) {
  struct mesh *mesh = visitor->mesh;
  service_unwatch(&visitor->watch);
  visitor->parked = true;
  mesh->greeting_count--;
  mesh->parked_count[visitor->greeting.purpose]++;
  doorbell_ring(visitor->greeting.purpose == PURPOSE_MAIL ? mesh->mail_doorbell : mesh->doorbell);
}

static void read_greeting(struct watch *watch) {
  struct visitor *visitor = (struct visitor *)watch;
  struct mesh *mesh = visitor->mesh;
  struct greeting *greeting = &visitor->greeting;
  ssize_t moved = socket_read_passing(watch->fd, (char *)greeting + visitor->got,
                                      sizeof *greeting - visitor->got, &visitor->passed);
  if (moved != SOCKET_CLOSED && (visitor->got += (size_t)moved) < sizeof *greeting)
    return;
  if (moved != SOCKET_CLOSED && greeting->purpose == PURPOSE_HAIL)
    answer_hail(visitor);
  else if (moved == SOCKET_CLOSED || !is_member(mesh, greeting))
    drop_visitor(visitor);
  else if (greeting->purpose == PURPOSE_NOTICE)
    mesh->handlers.on_notice(mesh->handlers.context, take_visitor(visitor));
  else
    park(visitor);
}

static bool drop_oldest_greeter(struct mesh *mesh) {
  struct visitor *oldest = NULL;
  for (struct visitor *visitor = mesh->visitors; visitor; visitor = visitor->next)
    oldest = visitor->parked ? oldest : visitor;
  if (oldest)
    drop_visitor(oldest);
  return oldest != NULL;
}

/* Silent strangers must not use up the descriptors. Ranks greet at once, so the oldest goes. */
static void limit_greeters(struct mesh *mesh) {
  struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(RLIMIT_NOFILE, &limit);
  if ((size_t)mesh->greeting_count >= min_size(64 + 2 * (size_t)mesh->size, limit.rlim_cur / 4))
    drop_oldest_greeter(mesh);
}

static c10d_status admit_visitor(struct mesh *mesh, int listener) {
  int fd = socket_accept(listener);
  if (fd < 0) {
    bool exhausted = errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == ENOBUFS;
    return exhausted && !drop_oldest_greeter(mesh) ? FAIL_ERRNO("cannot accept a connection")
                                                   : C10D_OK;
  }
  struct visitor *visitor = malloc(sizeof *visitor);
  if (!visitor) {
    descriptor_close(&fd);
    return FAIL_MEMORY("a connection");
  }
  limit_greeters(mesh);
  *visitor = (struct visitor){{fd, read_greeting}, mesh, mesh->visitors, .passed = -1};
  mesh->visitors = visitor;
  mesh->greeting_count++;
  c10d_status status = service_watch(&visitor->watch);
  if (status != C10D_OK)
    drop_visitor(visitor);
  return status;
}

static void accept_visitor(struct watch *watch) {
  struct mesh *mesh = ((struct listener *)watch)->mesh;
  c10d_status status = admit_visitor(mesh, watch->fd);
  if (status != C10D_OK) {
    mesh->is_deaf = true;
    service_close(watch); /* frees a descriptor with which to tell the others */
    mesh->handlers.on_failure(mesh->handlers.context, status);
  }
}

static c10d_status listen_at(struct mesh *mesh, struct listener *listener, union address address,
                             union address *out) {
  *listener = (struct listener){{socket_listen(&address), accept_visitor}, mesh};
  if (listener->watch.fd < 0)
    return FAIL_ERRNO("cannot listen on %s", address_text(&address).text);
  *out = address_of_socket(listener->watch.fd);
  return out->family != AF_UNSPEC ? C10D_OK : FAIL_ERRNO("cannot find where this rank listens");
}

c10d_status mesh_listen(struct mesh *mesh, const struct reach *reach) {
  mesh->reach = *reach;
  TRY(service_acquire());
  mesh->serviced = true;
  union address bound;
  TRY(listen_at(mesh, &mesh->tcp, reach->listen, &bound));
  for (int i = 0; i < MOST_ADDRESSES && reach->offered[i].family != AF_UNSPEC; i++) {
    mesh->own.tcp[i] = reach->offered[i];
    mesh->own.tcp[i].ipv4.sin_port = bound.ipv4.sin_port;
  }
  if (mesh->own.transport == TRANSPORT_TCP)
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
  while (mesh->visitors)
    drop_visitor(mesh->visitors);
  service_unlock();
}

bool mesh_claim(struct mesh *mesh, int peer, enum purpose purpose, struct arrival *out) {
  if (mesh->parked_count[purpose] == 0)
    return false;
  struct visitor *oldest = NULL;
  service_lock();
  for (struct visitor *visitor = mesh->visitors; visitor; visitor = visitor->next)
    if (visitor->parked && visitor->greeting.purpose == purpose &&
        (peer == NO_RANK || visitor->greeting.rank == peer))
      oldest = visitor;
  if (oldest)
    *out = take_visitor(oldest);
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
