#include "process_group/draft.h"

#include <stdlib.h>

c10d_status draft_open(struct draft *draft, const c10d_group *parent, int most) {
  draft->members = calloc((size_t)most, sizeof *draft->members);
  draft->cards = calloc((size_t)most, sizeof *draft->cards);
  if (!draft->members || !draft->cards)
    return FAIL_MEMORY("the ranks' cards");
  struct reach within_process = reach_at(address_loopback()); /* a parent of one has no reach */
  const struct reach *reach = parent->mesh.size > 1 ? &parent->mesh.reach
                              : most > 1            ? &within_process
                                                    : NULL;
  TRY(group_open(&parent->settings, parent->reproducible, reach, &draft->child));
  draft->child->mesh.own.job_rank = parent->mesh.own.job_rank;
  return C10D_OK;
}

c10d_status draft_discard(struct draft *draft, c10d_status status) {
  free(draft->members);
  free(draft->cards);
  return draft->child ? group_close_if_failed(draft->child, status) : status;
}

int draft_own_rank(const struct draft *draft, const c10d_group *parent, int size) {
  int rank = 0;
  while (rank < size && draft->members[rank] != parent->mesh.rank)
    rank++;
  return rank;
}

c10d_status draft_connect(struct draft *draft, const c10d_group *parent, int size) {
  draft->child->parent_ranks = draft->members;
  return group_connect(draft->child, parent, draft_own_rank(draft, parent, size), size,
                       draft->cards);
}

c10d_status draft_finish(struct draft *draft, const c10d_group *parent, int size,
                         c10d_status status, c10d_group **out) {
  if (status != C10D_OK || !draft->child)
    return draft_discard(draft, status);
  status = draft_connect(draft, parent, size);
  /* The parent knows better who is at fault: a member may have given up because of a non-member. */
  if (status == C10D_E_PEER)
    health_await_failure(&parent->health);
  if (status != C10D_OK && health_has_failed(&parent->health))
    status = health_check(&parent->health);
  TRY(group_close_if_failed(draft->child, status));
  *out = draft->child;
  return C10D_OK;
}
