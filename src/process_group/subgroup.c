#include "process_group/subgroup.h"

#include "process_group/gpu/gpu.h"
#include "process_group/procedure.h"

#include <stdlib.h>

int c10d_group_parent_rank(const c10d_group *group, int rank) {
  if (!group || rank < 0 || rank >= group->mesh.size)
    return -1;
  return group->parent_ranks ? group->parent_ranks[rank] : rank;
}

c10d_status draft_open(struct draft *draft, const c10d_group *parent, int most) {
  draft->members = calloc((size_t)most, sizeof *draft->members);
  draft->cards = calloc((size_t)most, sizeof *draft->cards);
  if (!draft->members || !draft->cards)
    return FAIL_MEMORY("the ranks' cards");
  TRY(group_open(&parent->settings, parent->reproducible,
                 parent->mesh.size > 1 ? &parent->mesh.reach : NULL, &draft->child));
  draft->child->mesh.own.job_rank = parent->mesh.own.job_rank;
  return C10D_OK;
}

c10d_status draft_discard(struct draft *draft, c10d_status status) {
  free(draft->members);
  free(draft->cards);
  return draft->child ? group_close_if_failed(draft->child, status) : status;
}

c10d_status draft_connect(struct draft *draft, const c10d_group *parent, int size) {
  int rank = 0;
  while (draft->members[rank] != parent->mesh.rank)
    rank++;
  draft->child->parent_ranks = draft->members;
  return group_connect(draft->child, parent, rank, size, draft->cards);
}

/* `status` is what came of exchanging the cards. */
static c10d_status draft_finish(struct draft *draft, const c10d_group *parent, int size,
                                c10d_status status, c10d_group **out) {
  if (status != C10D_OK || !draft->child)
    return draft_discard(draft, status);
  status = draft_connect(draft, parent, size);
  /* The parent knows better who is at fault: a member may have given up on account of a non-member.
   */
  if (status == C10D_E_PEER)
    health_await_failure(&parent->health);
  if (status != C10D_OK && health_has_failed(&parent->health))
    status = health_check(&parent->health);
  TRY(group_close_if_failed(draft->child, status));
  *out = draft->child;
  return C10D_OK;
}

/* ---- Split. ---- */

struct split_entry {
  int32_t color, key, rank, unused;
  struct card card;
};

struct split {
  c10d_group **out;
  struct split_entry own, all[];
};

static int compare_entries(const void *left, const void *right) {
  const struct split_entry *a = left, *b = right;
  return a->key != b->key ? (a->key > b->key) - (a->key < b->key) : a->rank - b->rank;
}

static int choose_members(struct split *split, int ranks, struct draft *draft) {
  int size = 0;
  for (int rank = 0; rank < ranks; rank++)
    split->all[rank].rank = rank;
  qsort(split->all, (size_t)ranks, sizeof *split->all, compare_entries);
  for (const struct split_entry *entry = split->all; entry < split->all + ranks; entry++) {
    if (entry->color == split->own.color) {
      draft->members[size] = entry->rank;
      draft->cards[size++] = entry->card;
    }
  }
  return size;
}

static c10d_status finish_bound_split(struct request *request, struct draft *draft, int size) {
  const struct split *split = request->arguments;
  const c10d_group *parent = request->group;
  int new_rank = 0;
  while (new_rank < size && draft->members[new_rank] != parent->mesh.rank)
    new_rank++;
  struct gpu_offshoot *offshoot = NULL;
  c10d_status status = gpu_split_begin(request, split->own.color, new_rank, &offshoot);
  request->spares_group = status == C10D_OK;
  c10d_group *child = NULL;
  status = draft_finish(draft, parent, size, status, &child);
  if (split->own.color < 0)
    return status;
  status = gpu_split_end(parent, child, offshoot, status);
  if (status == C10D_OK)
    *split->out = child;
  return child ? group_close_if_failed(child, status) : status;
}

static c10d_status perform_split(struct request *request) {
  struct split *split = request->arguments;
  const c10d_group *parent = request->group;
  int ranks = parent->mesh.size, size = 0;
  struct draft draft = {0};
  c10d_status status = split->own.color < 0 ? C10D_OK : draft_open(&draft, parent, ranks);
  if (draft.child)
    split->own.card = draft.child->mesh.own;
  if (status == C10D_OK)
    status = request_allgather_even(request, split->all, &split->own, sizeof split->own);
  if (status == C10D_OK && draft.child)
    size = choose_members(split, ranks, &draft);
  if (status == C10D_OK && parent->gpu_queue)
    return finish_bound_split(request, &draft, size);
  request->spares_group = status == C10D_OK; /* from here on, only the child can fail */
  return draft_finish(&draft, parent, size, status, split->out);
}

static c10d_status describe_split(struct request *request, int color, int key, c10d_group **out) {
  if (!out)
    return FAIL(C10D_E_ARGUMENT, "`out` is NULL");
  size_t ranks = (size_t)request->group->mesh.size;
  TRY(request_space(request, sizeof(struct split) + ranks * sizeof(struct split_entry)));
  *(struct split *)request->arguments = (struct split){out, {.color = color, .key = key}};
  request->call = (struct call){.signature.collective = COLLECTIVE_SPLIT};
  request->perform = perform_split;
  return C10D_OK;
}

c10d_status c10d_group_split(c10d_group *group, int color, int key, c10d_group **out) {
  struct request request;
  if (out)
    *out = NULL;
  TRY(request_start(&request, group, NULL, __func__));
  return submit(&request, describe_split(&request, color, key, out));
}

/* ---- From a list. The members send their cards to the first, which sends back all of them. ----
 */

static c10d_status check_list(const c10d_group *parent, const int *ranks, size_t n,
                              bool *is_member) {
  if (!ranks || n < 1 || n > (size_t)parent->mesh.size)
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

static c10d_status mail_cards(c10d_group *parent, uint64_t tag, int peer, bool sending,
                              struct card *cards, int count) {
  struct letter letter = {
      .tensor = {cards, (size_t)count * sizeof *cards, C10D_UINT8, C10D_CPU},
      .peer = peer,
      .sending = sending,
      .tag = tag,
  };
  struct errand errand = {.letters = &letter, .count = 1, .timeout_ms = group_timeout(parent, 0)};
  return courier_run(&parent->courier, &errand);
}

static c10d_status exchange_cards(c10d_group *parent, struct draft *draft, int count) {
  const int *members = draft->members;
  struct card *own = &draft->child->mesh.own;
  uint64_t tag = 0; /* each list has its own, above all of the users' */
  for (int i = 0; i < count; i++)
    tag = hash_add(tag, (uint64_t)members[i]) | UINT64_C(1) << 63;
  if (members[0] != parent->mesh.rank) {
    TRY(mail_cards(parent, tag, members[0], true, own, 1));
    return mail_cards(parent, tag, members[0], false, draft->cards, count);
  }
  draft->cards[0] = *own;
  for (int i = 1; i < count; i++)
    TRY(mail_cards(parent, tag, members[i], false, &draft->cards[i], 1));
  for (int i = 1; i < count; i++)
    TRY(mail_cards(parent, tag, members[i], true, draft->cards, count));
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
    status = exchange_cards(parent, &draft, count);
  } else {
    health_fail(&parent->health, status); /* the other members are waiting for this one's card */
  }
  return draft_finish(&draft, parent, count, status, out);
}

c10d_status c10d_group_from_ranks(c10d_group *parent, const int *ranks, size_t n,
                                  c10d_group **out) {
  if (!out)
    return FAIL(C10D_E_ARGUMENT, "%s: `out` is NULL", __func__);
  *out = NULL;
  TRY(group_admit(parent, __func__));
  return error_within(__func__, make_from_ranks(parent, ranks, n, out));
}
