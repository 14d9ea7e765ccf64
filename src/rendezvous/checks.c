/* What every way of getting the cards checks. */
#include "base/clock.h"
#include "base/log.h"
#include "base/rank_list.h"
#include "rendezvous/rendezvous.h"

#include <dlfcn.h>
#include <string.h>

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

/* Whoever carried the cards is not trusted. */
c10d_status rendezvous_check_cards(const struct rendezvous *self) {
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
