#include "rendezvous/visit.h"

#include "base/descriptor.h"
#include "base/log.h"
#include "rendezvous/store/store.h"
#include "transport/mesh.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { INVITATION_MS = 1000, LOOK_MS = 250 };

c10d_status visit_open(struct visit *visit, const struct venue *venue,
                       const struct settings *settings) {
  *visit = (struct visit){venue, settings, deadline_in(settings->timeout_ms),
                          deadline_in(warning_delay_ms(settings->timeout_ms)), .fd = -1};
  return venue->path[0] ? store_open(NULL, venue->path, false, &(struct secret){0},
                                     settings->timeout_ms, &visit->store)
                        : C10D_OK;
}

void visit_close(struct visit *visit) {
  descriptor_close(&visit->fd);
  c10d_store_close(visit->store);
}

static c10d_status check_time(struct visit *visit, const char *state) {
  const struct place *place = &visit->venue->place;
  char where[300] = "the job's socket";
  if (visit->store)
    snprintf(where, sizeof where, "%.299s", visit->venue->path);
  else if (place->host[0])
    snprintf(where, sizeof where, "%s:%d", place->host, place->port);
  if (clock_now() >= visit->deadline)
    return FAIL(C10D_E_TIMEOUT, "this process was not admitted within %" PRId64 " ms: %s at %s",
                visit->settings->timeout_ms, state, where);
  if (clock_now() >= visit->warn_at) {
    log_warning("this process is still waiting to be admitted: %s at %s", state, where);
    visit->warn_at = NEVER;
  }
  return C10D_OK;
}

static c10d_status read_published(const struct visit *visit, union address out[MOST_ADDRESSES]) {
  struct buffer value = {0};
  bool is_there = false;
  memset(out, 0, sizeof visit->published);
  if (visit->store)
    TRY(c10d_store_check(visit->store, &(const char *){ADMISSION_KEY}, 1, &is_there));
  if (is_there)
    TRY(store_get(visit->store, ADMISSION_KEY, &value));
  if (value.size == sizeof visit->published)
    memcpy(out, value.bytes, value.size);
  buffer_free(&value);
  return C10D_OK;
}

/* Takes over the descriptor, which may be -1. */
static bool is_invited(struct visit *visit, int fd) {
  size_t got = 0;
  descriptor_close(&visit->fd);
  visit->fd = fd;
  return fd >= 0 && socket_peer_is_trusted(fd) &&
         socket_read_all(fd, &visit->invitation, sizeof visit->invitation, &got,
                         deadline_in(INVITATION_MS)) == PROGRESS_DONE &&
         visit->invitation.magic == ADMISSION_MAGIC;
}

static bool try_to_connect(struct visit *visit) {
  if (!visit->store)
    return is_invited(visit, place_try_connect(&visit->venue->place, visit->deadline));
  for (const union address *each = visit->published; each < visit->published + MOST_ADDRESSES;
       each++)
    if ((each->family == AF_INET || each->family == AF_INET6) &&
        is_invited(visit, address_try_connect(each, visit->deadline)))
      return true;
  return false;
}

c10d_status visit_connect(struct visit *visit, struct reach *reach) {
  for (int64_t pause = MILLISECOND;; pause = longer_pause(pause)) {
    TRY(check_time(visit, "no job has asked for newcomers"));
    TRY(read_published(visit, visit->published));
    if (try_to_connect(visit))
      break;
    clock_nap(pause);
  }
  if (visit->invitation.wire_version != WIRE_VERSION)
    return FAIL(C10D_E_RENDEZVOUS,
                "the job has wire version %d, but this process has %d; use one release of c10d "
                "everywhere",
                visit->invitation.wire_version, WIRE_VERSION);
  union address known = address_of_socket(visit->fd);
  *reach = reach_at(address_is_loopback(&known) ? known : address_loopback());
  return visit->invitation.is_private ? C10D_OK
                                      : reach_discover(visit->settings->interface, &known, reach);
}

/* The rank that it waits at may have been cut off, and another have taken its place in the file. */
static c10d_status await_offer(struct visit *visit, struct offer *offer, bool *has_come) {
  union address published[MOST_ADDRESSES];
  size_t got = 0;
  do {
    TRY(check_time(visit, "the job has not called c10d_group_grow, though it listens"));
    int64_t soon = deadline_in(LOOK_MS);
    enum progress progress = socket_read_all(visit->fd, offer, sizeof *offer, &got,
                                             soon < visit->deadline ? soon : visit->deadline);
    *has_come = progress == PROGRESS_DONE;
    if (cipher_has_failed(visit->fd))
      return FAIL(C10D_E_RENDEZVOUS, "the job's answer " NOT_GENUINE ", or " ANOTHER_SECRET);
    if (progress != PROGRESS_PENDING)
      return *has_come ? verdict_restore(&offer->verdict) : C10D_OK;
    TRY(read_published(visit, published));
  } while (memcmp((char *)published, (char *)visit->published, sizeof published) == 0);
  return C10D_OK;
}

static bool are_genuine(const struct visit *visit, const struct card *own,
                        const struct offer *offer, const struct card *cards) {
  for (int rank = 0; rank < offer->size; rank++)
    if (!card_is_sealed(&cards[rank], &visit->settings->secret, rank, offer->size))
      return false;
  return memcmp(cards[offer->rank].key, own->key, sizeof own->key) == 0;
}

c10d_status visit_apply(struct visit *visit, const struct card *own, struct offer *offer,
                        struct card **cards) {
  struct application application = {{ADMISSION_MAGIC, WIRE_VERSION, .card = *own},
                                    .challenge = visit->invitation.challenge};
  bool has_come;
  size_t got = 0;
  *cards = NULL;
  TRY(application_send(visit->fd, application, &visit->settings->secret, visit->deadline));
  TRY(await_offer(visit, offer, &has_come));
  if (!has_come)
    return C10D_OK;
  if (offer->rank < 0 || offer->rank >= offer->size || offer->size > MAX_GROUP_SIZE)
    return FAIL(C10D_E_RENDEZVOUS, "what answered is not a c10d job");
  struct card *all = calloc((size_t)offer->size, sizeof *all);
  if (!all)
    return FAIL_MEMORY("the ranks' cards");
  has_come = socket_read_all(visit->fd, all, (size_t)offer->size * sizeof *all, &got,
                             visit->deadline) == PROGRESS_DONE;
  if (has_come && are_genuine(visit, own, offer, all)) {
    *cards = all;
    return C10D_OK;
  }
  free(all);
  return has_come ? FAIL(C10D_E_RENDEZVOUS, "the job has another secret (C10D_SECRET)") : C10D_OK;
}
