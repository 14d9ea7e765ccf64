/* c10d_group_split: an allgather gives every rank all colors, keys and cards. */
#include "process_group/draft.h"
#include "process_group/gpu/gpu.h"
#include "process_group/procedure.h"

#include <stdlib.h>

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
  c10d_group *parent = request->group;
  int new_rank = draft_own_rank(draft, parent, size);
  struct gpu_inheritance inheritance = {0};
  c10d_status status = gpu_split_begin(request, split->own.color, new_rank, &inheritance);
  request->spares_group = status == C10D_OK;
  c10d_group *child = NULL;
  status = draft_finish(draft, parent, size, status, &child);
  if (split->own.color < 0)
    return status;
  status = gpu_split_end(parent, child, &inheritance, status);
  if (status == C10D_OK)
    *split->out = child;
  return child ? group_close_if_failed(child, status) : status;
}

static c10d_status perform_split(struct request *request) {
  struct split *split = request->arguments;
  c10d_group *parent = request->group;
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

c10d_status c10d_group_split_by_host(c10d_group *group, c10d_group **within, c10d_group **across) {
  if (within)
    *within = NULL;
  if (across)
    *across = NULL;
  TRY(group_admit(group, __func__));
  if (!within)
    return refuse_before_request(group, NULL, __func__, FAIL(C10D_E_ARGUMENT, "`within` is NULL"));
  const struct mesh *mesh = &group->mesh;
  int first = 0;
  while (mesh->cards[first].host != mesh->own.host)
    first++;
  struct saved_error outcome;
  error_save(&outcome, c10d_group_split(group, first, 0, within));
  if (across) { /* even after a failure, which other hosts' ranks may not have met */
    c10d_status status = c10d_group_split(group, mesh->local_rank, first, across);
    if (outcome.status == C10D_OK)
      error_save(&outcome, status);
  }
  if (outcome.status != C10D_OK) {
    c10d_group_destroy(*within);
    *within = NULL;
    c10d_group_destroy(across ? *across : NULL);
    *(across ? across : within) = NULL;
  }
  return error_within(__func__, error_restore(&outcome));
}
