/* c10d_group_from_ranks: the members send their cards to the first, which sends back all. */
#include "process_group/draft.h"

#include <stdlib.h>

static c10d_status check_list(const c10d_group *parent, const int *ranks, size_t n,
                              bool *is_member) {
  if (!ranks && n > 0)
    return FAIL(C10D_E_ARGUMENT, "`ranks` is NULL");
  if (n < 1 || n > (size_t)parent->mesh.size)
    return FAIL(C10D_E_ARGUMENT, "the list must have from 1 to %d ranks", parent->mesh.size);
  bool *listed = calloc((size_t)parent->mesh.size, sizeof *listed);
  c10d_status status = listed ? C10D_OK : FAIL_MEMORY("the list of ranks");
  for (size_t i = 0; i < n && status == C10D_OK; i++) {
    status = group_check_rank(parent, ranks[i], "a rank in the list");
    if (status == C10D_OK && listed[ranks[i]])
      status = FAIL(C10D_E_ARGUMENT, "rank %d is in the list twice", ranks[i]);
    if (status == C10D_OK)
      listed[ranks[i]] = true;
  }
  *is_member = listed && listed[parent->mesh.rank];
  free(listed);
  return status;
}

static c10d_status move_cards(c10d_group *parent, uint64_t tag, int peer, bool sending,
                              struct card *cards, int count) {
  struct message message = {
      .tensor = {cards, (size_t)count * sizeof *cards, C10D_UINT8, C10D_CPU},
      .peer = peer,
      .sending = sending,
      .tag = tag,
  };
  return messages_run(&parent->messages, &(struct message_request){
                                             &message, 1, .timeout_ms = group_timeout(parent, 0)});
}

static c10d_status share_cards(c10d_group *parent, struct draft *draft, int count) {
  const int *members = draft->members;
  struct card *own = &draft->child->mesh.own;
  uint64_t tag = 0; /* each list has its own, above all of the users' */
  for (int i = 0; i < count; i++)
    tag = hash_add(tag, (uint64_t)members[i]) | UINT64_C(1) << 63;
  if (members[0] != parent->mesh.rank) {
    TRY(move_cards(parent, tag, members[0], true, own, 1));
    return move_cards(parent, tag, members[0], false, draft->cards, count);
  }
  draft->cards[0] = *own;
  for (int i = 1; i < count; i++)
    TRY(move_cards(parent, tag, members[i], false, &draft->cards[i], 1));
  for (int i = 1; i < count; i++)
    TRY(move_cards(parent, tag, members[i], true, draft->cards, count));
  return C10D_OK;
}

static c10d_status make_from_ranks(c10d_group *parent, const int *ranks, size_t n,
                                   c10d_group **out) {
  bool is_member;
  TRY(check_list(parent, ranks, n, &is_member));
  if (!is_member)
    return C10D_OK;
  int count = (int)n;
  struct draft draft = {0};
  c10d_status status = draft_open(&draft, parent, count);
  if (status == C10D_OK) {
    memcpy(draft.members, ranks, n * sizeof *ranks);
    status = share_cards(parent, &draft, count);
  } else {
    health_fail(&parent->health, status); /* the other members are waiting for this one's card */
  }
  return draft_finish(&draft, parent, count, status, out);
}

c10d_status c10d_group_from_ranks(c10d_group *parent, const int *ranks, size_t n,
                                  c10d_group **out) {
  if (out)
    *out = NULL;
  TRY(group_admit(parent, __func__));
  if (!out)
    return FAIL(C10D_E_ARGUMENT, "%s: `out` is NULL", __func__);
  return error_within(__func__, make_from_ranks(parent, ranks, n, out));
}
