#include "rendezvous/wait_list.h"

#include "base/descriptor.h"
#include "rendezvous/admission.h"
#include "rendezvous/store/store.h"

#include <stdlib.h>

struct wait_list {
  struct watch watch;
  struct listener listener; /* it trusts those whose applications are good */
  atomic_int length;
  bool is_private;
  const struct mesh *mesh;
  struct venue venue;
};

struct applicant {
  struct connection connection;
  struct application application;
  struct challenge challenge;
  size_t got;
};

static struct wait_list *list_of(const struct connection *connection) {
  return CONTAINER_OF(connection->listener, struct wait_list, listener);
}

static void drop(struct connection *connection) {
  list_of(connection)->length -= connection->is_trusted;
  service_close(&connection->watch);
  connection_free(connection);
}

static c10d_status check_application(const struct wait_list *list, const struct applicant *from) {
  const struct introduction *introduction = &from->application.introduction;
  if (introduction->magic != ADMISSION_MAGIC ||
      !application_is_genuine(&from->application, &from->challenge, &list->mesh->secret))
    return FAIL(C10D_E_RENDEZVOUS, "the job refused this process: " ANOTHER_SECRET);
  const char *setting = cards_differing_setting(&introduction->card, &list->mesh->own);
  if (setting)
    return FAIL(C10D_E_RENDEZVOUS, "%s differs between this process and the job", setting);
  if (list->is_private && introduction->card.host != list->mesh->own.host)
    return FAIL(C10D_E_RENDEZVOUS, "the job's ranks listen only on their host's loopback");
  return C10D_OK;
}

/* One that is on the list speaks again only by leaving. */
static void hear_applicant(struct watch *watch) {
  struct applicant *applicant = (struct applicant *)watch;
  struct wait_list *list = list_of(&applicant->connection);
  enum progress progress = applicant->connection.is_trusted
                               ? PROGRESS_CLOSED
                               : socket_read_more(watch->fd, &applicant->application,
                                                  sizeof applicant->application, &applicant->got);
  if (progress == PROGRESS_PENDING)
    return;
  struct offer refusal = {0};
  if (progress == PROGRESS_DONE || cipher_has_failed(watch->fd))
    error_save(&refusal.verdict, check_application(list, applicant));
  if (refusal.verdict.status != C10D_OK)
    socket_write_all(watch->fd, &refusal, sizeof refusal, 0);
  if (progress != PROGRESS_DONE || refusal.verdict.status != C10D_OK ||
      list->length == MOST_WAITING) {
    drop(&applicant->connection);
    return;
  }
  connection_trust(&applicant->connection);
  list->length++;
}

static void accept_applicant(struct watch *watch) {
  struct wait_list *list = (struct wait_list *)watch;
  struct connection *connection;
  if (listener_accept(&list->listener, watch->fd, &connection) != C10D_OK)
    service_close(watch); /* until the job next asks */
  if (!connection)
    return;
  int fd = connection->watch.fd;
  struct invitation invitation = {ADMISSION_MAGIC, WIRE_VERSION, .is_private = list->is_private};
  const struct secret *secret = &list->mesh->secret;
  connection->watch.on_readable = hear_applicant;
  if (!socket_peer_is_trusted(fd) || challenge_make(secret, &invitation.challenge) != C10D_OK ||
      challenge_send(fd, secret, &invitation.challenge, &invitation, sizeof invitation) !=
          C10D_OK ||
      service_watch(&connection->watch) != C10D_OK)
    drop(connection);
  else
    ((struct applicant *)connection)->challenge = invitation.challenge;
}

c10d_status venue_reach(const struct venue *venue, const struct mesh *mesh,
                        const struct settings *settings, struct reach *out) {
  *out = mesh->serviced ? mesh->reach : reach_at(address_loopback());
  bool stays_private = !venue->path[0] && place_is_private(&venue->place);
  return stays_private || !address_is_loopback(&out->listen)
             ? C10D_OK
             : reach_discover(settings->interface, NULL, out);
}

static c10d_status listen_and_publish(struct wait_list *list, struct reach *reach,
                                      int64_t timeout_ms) {
  if ((list->watch.fd = socket_listen(&reach->listen)) < 0)
    return FAIL_ERRNO("cannot listen on %s", address_text(&reach->listen).text);
  for (int i = 0; i < MOST_ADDRESSES; i++)
    reach->offered[i].ipv4.sin_port = address_of_socket(list->watch.fd).ipv4.sin_port;
  c10d_store *store;
  TRY(store_open(NULL, list->venue.path, false, &(struct secret){0}, timeout_ms, &store));
  c10d_status status = c10d_store_set(store, ADMISSION_KEY, reach->offered, sizeof reach->offered);
  c10d_store_close(store);
  return status;
}

static c10d_status start_listening(struct wait_list *list, const struct settings *settings) {
  struct reach reach;
  TRY(venue_reach(&list->venue, list->mesh, settings, &reach));
  list->is_private = address_is_loopback(&reach.listen);
  TRY(list->venue.path[0]
          ? listen_and_publish(list, &reach, settings->timeout_ms)
          : place_listen(&list->venue.place, "listener for newcomers", &list->watch.fd));
  service_lock();
  c10d_status status = service_watch(&list->watch);
  service_unlock();
  return status;
}

static bool listens_at(const struct wait_list *list, const struct venue *venue) {
  service_lock();
  bool is_open = list->watch.fd >= 0;
  service_unlock();
  return is_open && list->venue.place.port == venue->place.port &&
         strcmp(list->venue.place.host, venue->place.host) == 0 &&
         strcmp(list->venue.path, venue->path) == 0;
}

c10d_status wait_list_open(struct wait_list **list, const struct venue *venue,
                           const struct mesh *mesh, const struct settings *settings) {
  if (*list && listens_at(*list, venue))
    return C10D_OK;
  wait_list_close(list);
  if (venue->path[0] ? mesh->rank != 0 : mesh->local_rank != 0)
    return C10D_OK;
  TRY(service_acquire());
  if (!(*list = malloc(sizeof **list))) {
    service_release();
    return FAIL_MEMORY("the list of newcomers");
  }
  **list = (struct wait_list){{-1, accept_applicant},
                              {MOST_WAITING, sizeof(struct applicant), .drop = drop},
                              .mesh = mesh,
                              .venue = *venue};
  c10d_status status = start_listening(*list, settings);
  if (status == C10D_E_RENDEZVOUS)
    error_set("%s, such as a rank that is stopped and was left out", c10d_last_error());
  if (status != C10D_OK)
    wait_list_close(list);
  return status;
}

int wait_list_length(const struct wait_list *list) {
  return list ? list->length : 0;
}

void wait_list_close(struct wait_list **list) {
  if (!*list)
    return;
  service_lock();
  service_close(&(*list)->watch);
  listener_drop_all(&(*list)->listener);
  service_unlock();
  service_release();
  free(*list);
  *list = NULL;
}

int wait_list_take(struct wait_list *list, int most, struct newcomer *out) {
  int count = 0;
  service_lock();
  for (; list && count < most && list->listener.trusted.first; count++) {
    struct connection *connection = connection_of(list->listener.trusted.first);
    out[count] = (struct newcomer){connection->watch.fd,
                                   ((struct applicant *)connection)->application.introduction.card};
    service_unwatch(&connection->watch);
    connection->watch.fd = -1;
    drop(connection);
  }
  service_unlock();
  return count;
}

void newcomer_offer(const struct newcomer *newcomer, int rank, int size, const struct card *cards,
                    int64_t deadline) {
  struct offer offer = {.rank = rank, .size = size};
  if (socket_write_all(newcomer->fd, &offer, sizeof offer, deadline) == PROGRESS_DONE)
    socket_write_all(newcomer->fd, cards, (size_t)size * sizeof *cards, deadline);
}

void newcomer_confirm(const struct newcomer *newcomer) {
  socket_write_all(newcomer->fd, "!", 1, 0);
}
