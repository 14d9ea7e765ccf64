/* How the survivors of a failed group agree on who they are.
 *
 * There is no leader to lose. Each rank shows a vote, which its service thread gives to whoever
 * asks, and keeps asking for the others'. It first waits for the ranks that may still join. Then it
 * shows a view: the ranks that have. From there on its view only loses members, and always holds
 * more than half of the ranks that are not known to be dead. A view that all its members show is
 * decided.
 *
 * A rank that has moved on to a smaller view goes back to one that another rank has decided. If it
 * cannot hear that rank, it is in a majority that the other can never have, so at most one of the
 * two groups works. */
#pragma once

#include "process_group/health/health.h"

struct agreement {
  uint64_t view; /* a hash of the members */
  int size;
  int *members;         /* in rank order; room for all of the failed group's ranks */
  struct card *cards;   /* the members' */
  bool leaves_some_out; /* ranks that are not known to be dead */
};

/* `own` is this rank's card for the new group. A rank that gets an error is in no new group. */
c10d_status agree_on_survivors(struct health *health, const struct card *own, int64_t timeout_ms,
                               struct agreement *out);

/* A rank has one card for all the views that it shows. A connection made for another view than the
 * decided one must not get in. Its hail must still be answered, or the rank would pass for dead. */
static inline void tie_card_to_view(struct card *card, uint64_t view) {
  card->key[0] ^= view;
}

/* For a rank whose new group, of `size`, did not connect. If it was stopped just as it decided, the
 * others may have gone on to a smaller view. */
c10d_status check_not_outvoted(struct health *health, int size);

/* Leaves the decision where a stopped rank finds it, even if the others have ended by then. */
void announce_decision(const struct health *health, int size);

/* So that the others do not wait for a rank that will not take part. */
void withdraw_from_agreement(struct health *health);
