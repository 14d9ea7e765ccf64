/* Making a group out of some of another's ranks. It is a group like any other, with connections of
 * its own; the parent only carries the cards. */
#pragma once

#include "process_group/group.h"

/* A child on its way. Rank r of the child is rank members[r] of the parent, and has cards[r]. */
struct draft {
  c10d_group *child;
  int *members;
  struct card *cards;
  bool succeeds;      /* it will take the parent's place, and so is no subgroup of it */
  int64_t timeout_ms; /* for connecting; 0 is the group's */
};

/* Opens the child, and makes room for `most` members. */
c10d_status draft_open(struct draft *draft, const c10d_group *parent, int most);

/* The two halves of that. */
c10d_status draft_open_at(struct draft *draft, const c10d_group *parent, const struct reach *reach);
c10d_status draft_reserve(struct draft *draft, int most);

/* Frees a draft that will not be connected, even a half-open one. Returns `status`. */
c10d_status draft_discard(struct draft *draft, c10d_status status);

/* This rank's place among the first `size` members, or `size` if it has none. */
int draft_own_rank(const struct draft *draft, const c10d_group *parent, int size);

/* The child takes over both lists. It is the caller's to close, even if this fails. */
c10d_status draft_connect(struct draft *draft, c10d_group *parent, int size);

/* Connects the child and sets *out, or else frees everything. `status` is what came of sharing the
 * cards. A draft without a child leaves *out alone. */
c10d_status draft_finish(struct draft *draft, c10d_group *parent, int size, c10d_status status,
                         c10d_group **out);
