#include "rendezvous/rendezvous.h"

#include "base/descriptor.h"
#include "base/log.h"
#include "base/rank_list.h"
#include "rendezvous/store/store.h"
#include "transport/wait.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

/* Our own store asks for the secret; a launcher's knows of none. */
static c10d_status open_store(struct rendezvous *self) {
  const struct launch *launch = &self->launch;
  c10d_store *store = self->options->store, *opened = NULL;
  if (!store)
    TRY(store_open(&launch->place, launch->path, false, &(struct secret){0},
                   self->settings->timeout_ms, &opened));
  c10d_status status = c10d_store_prefixed(store ? store : opened, "c10d", &self->store);
  c10d_store_close(opened);
  return status;
}

/* A job that is known to be on one host is out of reach of others. */
static c10d_status choose_reach(struct rendezvous *self, bool is_private, union address known) {
  const char *interfaces =
      self->options->interface ? self->options->interface : self->settings->interface;
  if (self->launch.size == 1 || is_private || self->launch.on_one_host) {
    self->reach = reach_at(address_is_loopback(&known) ? known : address_loopback());
    return self->launch.size > 1 && *interfaces
               ? reach_discover(interfaces, NULL, &(struct reach){0})
               : C10D_OK;
  }
  return reach_discover(interfaces, &known, &self->reach);
}

c10d_status rendezvous_open(struct rendezvous *self, const c10d_group_options *options,
                            const struct settings *settings) {
  int64_t timeout_ms = settings->timeout_ms;
  *self = (struct rendezvous){.options = options,
                              .settings = settings,
                              .deadline = deadline_in(timeout_ms),
                              .warn_at = deadline_in(warning_delay_ms(timeout_ms)),
                              .fd = -1};
  const struct launch *launch = &self->launch;
  TRY(launch_discover(options, settings, &self->launch));
  if (launch->way == WAY_MEETING) {
    TRY(launch->rank == 0 ? place_listen(&launch->place, "rank 0", &self->fd)
                          : place_connect(&launch->place, "rank 0", timeout_ms, &self->fd));
    return choose_reach(self, place_is_private(&launch->place), address_of_socket(self->fd));
  }
  if (launch->way == WAY_STORE) {
    TRY(open_store(self));
    return choose_reach(self, self->store->channel->is_private, self->store->channel->interface);
  }
  return choose_reach(self, false, address_loopback());
}

void rendezvous_close(struct rendezvous *self) {
  descriptor_close(&self->fd);
  c10d_store_close(self->store);
  free(self->cards);
}

static c10d_status check_seal(const struct rendezvous *self, const struct card *card, int rank,
                              int size) {
  if (card_is_sealed(card, &self->settings->secret, rank, size))
    return C10D_OK;
  return FAIL(C10D_E_RENDEZVOUS, "%s and rank %d do not have the same secret (C10D_SECRET)",
              card_name(card, rank).text, self->launch.rank);
}

c10d_status rendezvous_admit(struct rendezvous *self, const struct introduction *introduction) {
  int rank = introduction->rank, size = self->launch.size, own = self->launch.rank;
  const struct card *card = &introduction->card;
  if (introduction->magic != MEETING_MAGIC)
    return FAIL(C10D_E_RENDEZVOUS, "what came in place of a rank's card is not from c10d");
  if (introduction->wire_version != WIRE_VERSION)
    return FAIL(
        C10D_E_RENDEZVOUS,
        "rank %d has wire version %d, but rank %d has %d; use one release of c10d everywhere", rank,
        introduction->wire_version, own, WIRE_VERSION);
  TRY(check_seal(self, card, rank, introduction->size));
  if (introduction->size != size || rank < 0 || rank >= size || card->pid == 0)
    return FAIL(C10D_E_RENDEZVOUS, "%s expects a group of %d, but rank %d expects one of %d",
                card_name(card, rank).text, introduction->size, own, size);
  if (self->cards[rank].pid != 0 && self->cards[rank].nonce != card->nonce)
    return FAIL(C10D_E_RENDEZVOUS, "a rank came twice: %s and %s; do two jobs meet in one place?",
                card_name(&self->cards[rank], rank).text, card_name(card, rank).text);
  self->cards[rank] = *card;
  return C10D_OK;
}

c10d_status rendezvous_check_time(struct rendezvous *self, const char *where) {
  int64_t now = clock_now();
  struct rank_list missing = {0};
  if (now < self->deadline && now < self->warn_at)
    return C10D_OK;
  for (int rank = 0; rank < self->launch.size; rank++)
    if (self->cards[rank].pid == 0)
      rank_list_add(&missing, rank);
  if (now >= self->deadline)
    return FAIL(C10D_E_TIMEOUT, "set-up timed out: %s never came to %s",
                missing.count ? rank_list_text(&missing) : "rank 0's answer", where);
  log_warning("rank %d is still waiting at %s for %s", self->launch.rank, where,
              missing.count ? rank_list_text(&missing) : "rank 0");
  self->warn_at = NEVER;
  return C10D_OK;
}

c10d_status verdict_restore(struct saved_error *verdict) {
  verdict->message[sizeof verdict->message - 1] = '\0';
  if ((unsigned)verdict->status > C10D_E_ABORTED)
    verdict->status = C10D_E_RENDEZVOUS;
  return error_restore(verdict);
}

static bool ask_mpi(const char *question) {
  int (*function)(int *), answer = 0;
  *(void **)&function = dlsym(RTLD_DEFAULT, question);
  return function && function(&answer) == 0 && answer;
}

c10d_status check_mpi_is_first(const char *channel, bool *started) {
  *started = ask_mpi("MPI_Initialized") && !ask_mpi("MPI_Finalized");
  if (*started || !dlsym(RTLD_DEFAULT, "MPI_Initialized"))
    return C10D_OK;
  return FAIL(C10D_E_RENDEZVOUS,
              "this program links MPI, which would not start once c10d had used %s to find other "
              "hosts: create the group between MPI_Init and MPI_Finalize, or set MASTER_ADDR and "
              "MASTER_PORT",
              channel);
}

static c10d_status get_cards_by_callback(struct rendezvous *self) {
  const c10d_group_options *options = self->options;
  struct introduction *all = calloc((size_t)self->launch.size, sizeof *all);
  if (!all)
    return FAIL_MEMORY("the ranks' cards");
  c10d_status status =
      options->allgather(all, &self->own, sizeof self->own, options->allgather_context);
  if (status != C10D_OK)
    error_set("the allgather callback failed with %s", c10d_status_name(status));
  for (int rank = 0; rank < self->launch.size && status == C10D_OK; rank++)
    status = rendezvous_admit(self, &all[rank]);
  free(all);
  return status;
}

/* Whoever carried the cards is not trusted. */
static c10d_status check_cards(const struct rendezvous *self) {
  int own = self->launch.rank;
  if (memcmp(self->cards[own].key, self->own.card.key, sizeof self->own.card.key) != 0)
    return FAIL(C10D_E_RENDEZVOUS, "a rank came twice: %s and %s",
                card_name(&self->cards[own], own).text, card_name(&self->own.card, own).text);
  for (int rank = 0; rank < self->launch.size; rank++) {
    if (self->cards[rank].pid == 0)
      return FAIL(C10D_E_RENDEZVOUS, "rank %d's card is missing", rank);
    TRY(check_seal(self, &self->cards[rank], rank, self->launch.size));
  }
  return C10D_OK;
}

c10d_status rendezvous_get_cards(struct rendezvous *self, struct card *own, struct card **cards) {
  static c10d_status (*const ways[])(struct rendezvous *) = {[WAY_MEETING] = get_cards_at_meeting,
                                                             [WAY_STORE] = get_cards_through_store,
                                                             [WAY_CALLBACK] = get_cards_by_callback,
                                                             [WAY_PMIX] = get_cards_through_pmix,
                                                             [WAY_PMI] = get_cards_through_pmi};
  const struct launch *launch = &self->launch;
  card_seal(own, &self->settings->secret, launch->rank, launch->size);
  self->own =
      (struct introduction){MEETING_MAGIC, WIRE_VERSION, launch->rank, launch->size, 0, *own};
  if (!(self->cards = calloc((size_t)launch->size, sizeof *self->cards)))
    return FAIL_MEMORY("the ranks' cards");
  self->cards[launch->rank] = *own;
  if (launch->way != WAY_ALONE)
    TRY(ways[launch->way](self));
  TRY(check_cards(self));
  *cards = self->cards;
  self->cards = NULL;
  return C10D_OK;
}
