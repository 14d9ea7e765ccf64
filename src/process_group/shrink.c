/* c10d_group_shrink: a new group of a failed one's survivors. */
#include "process_group/draft.h"
#include "process_group/health/agreement.h"
#include "rendezvous/wait_list.h"

#include <stdlib.h>

static c10d_status draft_survivors(c10d_group *failed, struct draft *draft, int *size) {
  TRY(draft_open(draft, failed, failed->mesh.size));
  struct agreement agreement = {.members = draft->members, .cards = draft->cards};
  c10d_group *child = draft->child;
  TRY(agree_on_survivors(&failed->health, &child->mesh.own, group_closing_time(failed),
                         &agreement));
  *size = agreement.size;
  tie_card_to_view(&child->mesh.own, agreement.view);
  for (int rank = 0; rank < agreement.size; rank++)
    tie_card_to_view(&draft->cards[rank], agreement.view);
  if (agreement.leaves_some_out)
    group_keep_answering(failed);
  return C10D_OK;
}

static c10d_status shrink(c10d_group *failed, int attempts, c10d_group **out);

/* The child lost a rank while it was connecting. Other ranks may have got it in working order, and
 * will shrink it when they find out; so this rank must shrink it too, and not start again. */
static c10d_status shrink_again(c10d_group *failed, c10d_group *child, int attempts,
                                c10d_group **out) {
  TRY(group_close_if_failed(child, check_not_outvoted(&failed->health, child->mesh.size)));
  announce_decision(&failed->health, child->mesh.size);
  c10d_status status = shrink(child, attempts, out);
  if (child->holders > 1) { /* the rank at fault may be stopped in the first agreement */
    for (int rank = 0; rank < child->mesh.size; rank++)
      failed->health.absentees[child->parent_ranks[rank]] |= child->health.absentees[rank];
    group_keep_answering(failed);
  }
  if (!*out)
    return group_close_if_failed(child, status);
  for (int rank = 0; rank < c10d_group_size(*out); rank++)
    (*out)->parent_ranks[rank] = c10d_group_parent_rank(child, (*out)->parent_ranks[rank]);
  group_close(child);
  return C10D_OK;
}

static c10d_status shrink(c10d_group *failed, int attempts, c10d_group **out) {
  struct draft draft = {.succeeds = true};
  int size = 0;
  c10d_status status = draft_survivors(failed, &draft, &size);
  if (status != C10D_OK) {
    withdraw_from_agreement(&failed->health);
    return draft_discard(&draft, status);
  }
  status = draft_connect(&draft, failed, size);
  if ((status == C10D_E_PEER || status == C10D_E_TIMEOUT) && attempts > 1)
    return shrink_again(failed, draft.child, attempts - 1, out);
  TRY(group_close_if_failed(draft.child, status));
  *out = draft.child;
  return C10D_OK;
}

c10d_status c10d_group_shrink(c10d_group *failed, c10d_group **survivors) {
  enum { MOST_ATTEMPTS = 32 };
  if (!survivors)
    return FAIL(C10D_E_ARGUMENT, "%s: `survivors` is NULL", __func__);
  *survivors = NULL;
  if (!group_is_ours(failed))
    return group_admit(failed, __func__);
  if (failed->was_shrunk)
    return FAIL(C10D_E_ARGUMENT, "%s: a group can be shrunk only once", __func__);
  failed->was_shrunk = true;
  wait_list_close(&failed->wait_list);
  health_await_failure(&failed->health); /* this rank may have heard of it through another group */
  c10d_group_abort(failed);
  return error_within(__func__, shrink(failed, MOST_ATTEMPTS, survivors));
}
