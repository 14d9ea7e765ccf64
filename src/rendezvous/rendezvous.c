#include "rendezvous/rendezvous.h"

#include "base/descriptor.h"
#include "rendezvous/store/store.h"
#include "transport/wait.h"

#include <stdlib.h>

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
  const char *interfaces = self->settings->interface;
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
  TRY(rendezvous_check_cards(self));
  *cards = self->cards;
  self->cards = NULL;
  return C10D_OK;
}
