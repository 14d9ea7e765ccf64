#include "transport/mesh.h"

#include "base/descriptor.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

/* The first bytes of every connection. */
struct greeting {
  uint64_t key[2]; /* from the listener's card */
  int32_t rank;
  uint16_t purpose, passes;
};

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

static bool is_member(const struct mesh *mesh, const struct greeting *greeting) {
  uint64_t wrong = (greeting->key[0] ^ mesh->own.key[0]) | (greeting->key[1] ^ mesh->own.key[1]);
  return !wrong && greeting->rank >= 0 && greeting->rank < mesh->size &&
         greeting->rank != mesh->rank && greeting->purpose < PURPOSE_LIMIT;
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
  if (moved == SOCKET_CLOSED || !is_member(mesh, greeting))
    drop_visitor(visitor);
  else if (greeting->purpose == PURPOSE_NOTICE)
    mesh->handlers.on_notice(mesh->handlers.context, take_visitor(visitor));
  else
    park(visitor);
}

/* Silent strangers must not use up the descriptors. Ranks greet at once, so the oldest goes. */
static void limit_greeters(struct mesh *mesh) {
  if (mesh->greeting_count < 64 + 2 * mesh->size)
    return;
  struct visitor *oldest = NULL;
  for (struct visitor *visitor = mesh->visitors; visitor; visitor = visitor->next)
    oldest = visitor->parked ? oldest : visitor;
  if (oldest)
    drop_visitor(oldest);
}

static c10d_status admit_visitor(struct mesh *mesh, int listener) {
  int fd = socket_accept(listener);
  if (fd < 0) {
    bool exhausted = errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == ENOBUFS;
    return exhausted ? FAIL_ERRNO("cannot accept a connection") : C10D_OK;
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

static c10d_status listen_at(struct listener *listener, union address address, union address *out) {
  listener->watch.fd = socket_listen(&address);
  if (listener->watch.fd < 0)
    return FAIL_ERRNO("cannot listen on %s", address_text(&address).text);
  *out = address_of_socket(listener->watch.fd);
  return C10D_OK;
}

c10d_status mesh_open(struct mesh *mesh, const union address *interface, enum transport transport) {
  struct listener closed = {{-1, accept_visitor}, mesh};
  *mesh = (struct mesh){.doorbell = -1, .mail_doorbell = -1, .tcp = closed, .local = closed};
  TRY(card_describe_process(&mesh->own));
  TRY(doorbell_open(&mesh->doorbell));
  TRY(doorbell_open(&mesh->mail_doorbell));
  mesh->own.transport = (uint8_t)transport;
  if (!interface)
    return C10D_OK;
  TRY(service_acquire());
  mesh->serviced = true;
  TRY(listen_at(&mesh->tcp, address_without_port(*interface), &mesh->own.tcp));
  if (transport == TRANSPORT_TCP)
    return C10D_OK;
  uint64_t name;
  TRY(random_bytes(&name, sizeof name));
  return listen_at(&mesh->local, address_local(name), &mesh->own.local);
}

void mesh_set_cards(struct mesh *mesh, int rank, int size, struct card *cards) {
  mesh->rank = rank;
  mesh->size = size;
  mesh->cards = cards;
  for (int peer = 0; peer < size; peer++) {
    bool same_host = cards[peer].host == mesh->own.host;
    mesh->local_rank += same_host && peer < rank;
    mesh->local_size += same_host;
  }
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

void mesh_close(struct mesh *mesh) {
  mesh_stop_accepting(mesh);
  if (mesh->serviced)
    service_release();
  descriptor_close(&mesh->doorbell);
  descriptor_close(&mesh->mail_doorbell);
  free(mesh->cards);
}

bool mesh_is_near(const struct mesh *mesh, int peer) {
  const struct card *card = &mesh->cards[peer];
  return card->host == mesh->own.host && card->local.family == AF_UNIX &&
         mesh->own.local.family == AF_UNIX;
}

/* Only a refusal shows that the peer is gone. With no route to it, it is merely silent. */
static c10d_status judge_dial_error(const union address *address, int peer,
                                    enum progress *progress) {
  switch (errno) {
  case ECONNREFUSED:
  case ECONNRESET:
  case EPIPE: *progress = PROGRESS_CLOSED; return C10D_OK;
  case EAGAIN: /* its backlog is full */
  case ETIMEDOUT:
  case EHOSTUNREACH:
  case ENETUNREACH: return C10D_OK;
  default: return FAIL_ERRNO("cannot connect to rank %d at %s", peer, address_text(address).text);
  }
}

c10d_status mesh_dial_step(const struct mesh *mesh, struct dial *dial, enum progress *progress) {
  const struct card *card = &mesh->cards[dial->peer];
  const union address *address = mesh_is_near(mesh, dial->peer) ? &card->local : &card->tcp;
  *progress = PROGRESS_PENDING;
  if (dial->fd < 0 && (dial->fd = socket_connect(address)) < 0)
    return judge_dial_error(address, dial->peer, progress);

  struct greeting greeting = {
      {card->key[0], card->key[1]}, mesh->rank, (uint16_t)dial->purpose, dial->passed >= 0};
  /* An empty socket takes these few bytes whole, or not at all. */
  ssize_t moved = socket_write_passing(dial->fd, &greeting, sizeof greeting, dial->passed);
  if (moved > 0)
    *progress = PROGRESS_DONE;
  if (moved != SOCKET_CLOSED)
    return C10D_OK;
  descriptor_close(&dial->fd);
  return judge_dial_error(address, dial->peer, progress);
}

static c10d_status dial_until_done(const struct mesh *mesh, struct dial *dial,
                                   struct patience *patience) {
  for (;;) {
    enum progress progress;
    TRY(mesh_dial_step(mesh, dial, &progress));
    if (progress != PROGRESS_PENDING)
      return progress == PROGRESS_DONE ? C10D_OK : patience_lost(patience, dial->peer);
    TRY(patience_check(patience, dial->peer));
    poll(&(struct pollfd){dial->fd, POLLOUT, 0}, 1, patience_nap_ms(patience));
  }
}

c10d_status mesh_dial(const struct mesh *mesh, struct dial *dial, struct patience *patience) {
  c10d_status status = dial_until_done(mesh, dial, patience);
  if (status != C10D_OK)
    descriptor_close(&dial->fd);
  return status;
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

c10d_status mesh_await(struct mesh *mesh, int peer, enum purpose purpose, struct patience *patience,
                       struct arrival *out) {
  while (!mesh_claim(mesh, peer, purpose, out)) {
    TRY(patience_check(patience, peer));
    socket_wait(mesh->doorbell, POLLIN, deadline_in(patience_nap_ms(patience)));
    doorbell_silence(mesh->doorbell);
  }
  return C10D_OK;
}
