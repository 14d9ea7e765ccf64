#include "process_group/draft.h"

#include <stdlib.h>

static bool has_a_members_port(const struct mesh *parent, const struct card *own) {
  for (const struct card *card = parent->cards; card < parent->cards + parent->size; card++)
    if (own->tcp->ipv4.sin_port && card->tcp->ipv4.sin_port == own->tcp->ipv4.sin_port &&
        card->host == own->host)
      return true;
  return false;
}

/* A child accepts nobody until it connects, so on a dead member's port it would make that one pass
 * for stopped. Holding the port meanwhile makes the system choose another. */
static c10d_status open_child(const c10d_group *parent, const struct reach *reach,
                              c10d_group **out) {
  TRY(group_open(&parent->settings, parent->job, reach, out));
  c10d_group *first = *out;
  first->mesh.own.host = parent->mesh.own.host; /* even if its interfaces have changed since */
  if (!has_a_members_port(&parent->mesh, &first->mesh.own))
    return C10D_OK;
  *out = NULL;
  c10d_status status = open_child(parent, reach, out);
  if (status == C10D_OK)
    group_close(first);
  return group_close_if_failed(first, status);
}

c10d_status draft_open_at(struct draft *draft, const c10d_group *parent,
                          const struct reach *reach) {
  TRY(open_child(parent, reach, &draft->child));
  struct card *own = &draft->child->mesh.own;
  own->job_rank = parent->mesh.own.job_rank;
  own->job_local_rank = parent->mesh.own.job_local_rank;
  own->parent_rank = parent->mesh.rank;
  draft->child->health.relative.is_subgroup =
      !draft->succeeds || parent->health.relative.is_subgroup;
  return C10D_OK;
}

c10d_status draft_reserve(struct draft *draft, int most) {
  draft->members = calloc((size_t)most, sizeof *draft->members);
  draft->cards = calloc((size_t)most, sizeof *draft->cards);
  return draft->members && draft->cards ? C10D_OK : FAIL_MEMORY("the ranks' cards");
}

c10d_status draft_open(struct draft *draft, const c10d_group *parent, int most) {
  TRY(draft_reserve(draft, most));
  struct reach within_process = reach_at(address_loopback());
  return draft_open_at(draft, parent,
                       parent->mesh.serviced ? &parent->mesh.reach
                       : most > 1            ? &within_process
                                             : NULL);
}

c10d_status draft_discard(struct draft *draft, c10d_status status) {
  free(draft->members);
  free(draft->cards);
  if (draft->child && status == C10D_OK)
    group_close(draft->child);
  return draft->child && status != C10D_OK ? group_close_if_failed(draft->child, status) : status;
}

int draft_own_rank(const struct draft *draft, const c10d_group *parent, int size) {
  int rank = 0;
  while (rank < size && draft->members[rank] != parent->mesh.rank)
    rank++;
  return rank;
}

c10d_status draft_connect(struct draft *draft, c10d_group *parent, int size) {
  draft->child->parent_ranks = draft->members;
  return group_connect(draft->child, parent, draft_own_rank(draft, parent, size), size,
                       draft->cards, draft->timeout_ms);
}

c10d_status draft_finish(struct draft *draft, c10d_group *parent, int size, c10d_status status,
                         c10d_group **out) {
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
