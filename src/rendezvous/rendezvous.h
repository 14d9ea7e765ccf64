/* Getting every rank's card to every rank, by whichever way the launcher offers. */
#pragma once

#include "base/settings.h"
#include "rendezvous/launcher.h"
#include "transport/handshake.h"
#include "transport/reach.h"

#define MEETING_MAGIC UINT64_C(0x7465656d64303163)

/* What a rank says of itself. The first three members keep their places in every wire version. */
struct introduction {
  uint64_t magic;
  int32_t wire_version, rank, size, unused;
  struct card card;
};

struct rendezvous {
  struct launch launch;
  const c10d_group_options *options;
  const struct settings *settings;
  int64_t deadline, warn_at;
  struct reach reach; /* for this rank's card */
  struct introduction own;
  struct card *cards; /* one a rank, which has a pid once that rank has come */

  int fd;            /* WAY_MEETING: rank 0's listener, or the connection to it */
  c10d_store *store; /* WAY_STORE */
};

/* Finds the way, and sets `reach`. Call rendezvous_close afterwards, even if this fails. */
c10d_status rendezvous_open(struct rendezvous *self, const c10d_group_options *options,
                            const struct settings *settings);

/* Seals `own`, and gives all ranks' cards, which the caller frees. */
c10d_status rendezvous_get_cards(struct rendezvous *self, struct card *own, struct card **cards);
void rendezvous_close(struct rendezvous *self);

/* ---- For the ways, each of which fills in `cards`. ---- */

/* Checks an introduction, and files its card. */
c10d_status rendezvous_admit(struct rendezvous *self, const struct introduction *introduction);

c10d_status rendezvous_check_cards(const struct rendezvous *self);

/* Names the ranks that have no card yet: in C10D_E_TIMEOUT past the deadline, and once in a warning
 * before it. `where` follows "never came". */
c10d_status rendezvous_check_time(struct rendezvous *self, const char *where);

/* Reads rank 0's verdict, which is not trusted. */
c10d_status verdict_restore(struct saved_error *verdict);

/* PMI and PMIx are shared with MPI, whose start fails if they have been used before it. Sets
 * *started to whether the program's MPI is running, and fails if it has one that is not. */
c10d_status check_mpi_is_first(const char *channel, bool *started);

c10d_status get_cards_at_meeting(struct rendezvous *self);
c10d_status get_cards_through_store(struct rendezvous *self);
c10d_status get_cards_through_pmix(struct rendezvous *self);
c10d_status get_cards_through_pmi(struct rendezvous *self);
