/* c10d_group_grow: the running ranks connect a new group with the newcomers, and then agree in the
 * old one whether that worked. So a newcomer cannot harm the old group. */
#include "base/log.h"
#include "process_group/draft.h"
#include "process_group/health/agreement.h"
#include "process_group/procedure.h"
#include "process_group/seating.h"
#include "rendezvous/admission.h"
#include "rendezvous/wait_list.h"

#include <stdlib.h>

/* After a failed attempt, the newcomers that were not at fault need this long to apply again. */
enum { REAPPLY_MS = 300, PROMPT_ATTEMPTS = 3 };

struct report {
  int32_t newcomers; /* -1 if this rank cannot listen */
  int32_t is_late;
};

struct growth {
  const struct venue *venue;
  struct venue given;
  c10d_grow_options options;
  int *count;
  c10d_group **out;
  struct report all[];
};

/* The call's timeout is for each step, as it may wait for newcomers between them. */
static void restart_timeout(const struct request *request) {
  request->call.wait->started = 0;
}

static c10d_status share_reports(struct request *request, struct report own, struct report *total) {
  struct growth *growth = request->arguments;
  restart_timeout(request);
  TRY(request_allgather_even(request, growth->all, &own, sizeof own));
  *total = (struct report){0};
  for (const struct report *each = growth->all; each < growth->all + request->group->mesh.size;
       each++) {
    total->is_late |= each->is_late;
    total->newcomers =
        each->newcomers < 0 || total->newcomers < 0 ? -1 : total->newcomers + each->newcomers;
  }
  return C10D_OK;
}

static c10d_status count_waiting(struct request *request, int64_t deadline, struct report *total) {
  const struct growth *growth = request->arguments;
  c10d_group *group = request->group;
  struct saved_error error;
  error_save(&error,
             wait_list_open(&group->wait_list, growth->venue, &group->mesh, &group->settings));
  int own = error.status == C10D_OK ? wait_list_length(group->wait_list) : -1;
  TRY(share_reports(request, (struct report){own, clock_now() >= deadline}, total));
  return total->newcomers >= 0 ? C10D_OK : request_agree(request, error_restore(&error));
}

/* ---- One attempt. ---- */

struct attempt {
  struct draft draft;
  int size, taken;
  struct newcomer newcomers[MOST_WAITING]; /* that applied at this rank */
};

/* The lowest ranks' newcomers come first. The others apply again, to whichever group is next. */
static void take_newcomers(const struct request *request, struct attempt *attempt) {
  const struct growth *growth = request->arguments;
  c10d_group *group = request->group;
  int room = growth->options.count ? growth->options.count : MAX_GROUP_SIZE - group->mesh.size;
  for (int rank = 0; rank < group->mesh.rank; rank++)
    room -= growth->all[rank].newcomers;
  int own = growth->all[group->mesh.rank].newcomers;
  attempt->taken = wait_list_take(group->wait_list, own < room ? own : room, attempt->newcomers);
  wait_list_close(&group->wait_list);
}

static c10d_status gather_newcomers(struct request *request, const struct attempt *attempt,
                                    struct card *out) {
  const struct growth *growth = request->arguments;
  size_t ranks = (size_t)request->group->mesh.size, *starts = calloc(ranks + 1, sizeof *starts);
  struct card own[MOST_WAITING];
  if (!starts)
    return FAIL_MEMORY("the ranks' cards");
  for (int i = 0; i < attempt->taken; i++)
    own[i] = attempt->newcomers[i].card;
  for (size_t rank = 0; rank < ranks; rank++)
    starts[rank + 1] = starts[rank] + (size_t)growth->all[rank].newcomers * sizeof *own;
  struct partition parts = {starts, min_size(sizeof own, starts[ranks]), starts[ranks]};
  c10d_status status = request_allgather(request, out, own, parts);
  free(starts);
  return status;
}

static c10d_status share_cards(struct request *request, struct attempt *attempt) {
  const struct growth *growth = request->arguments;
  const c10d_group *group = request->group;
  struct draft *draft = &attempt->draft;
  struct reach reach;
  struct report total;
  TRY(share_reports(request, (struct report){attempt->taken, 0}, &total));
  attempt->size = group->mesh.size + total.newcomers;
  TRY(venue_reach(growth->venue, &group->mesh, &group->settings, &reach));
  TRY(draft_reserve(draft, attempt->size));
  TRY(draft_open_at(draft, group, &reach));
  TRY(request_allgather_even(request, draft->cards, &draft->child->mesh.own, sizeof *draft->cards));
  TRY(gather_newcomers(request, attempt, draft->cards + group->mesh.size));
  seat_newcomers(draft->cards, group->mesh.size, attempt->size, growth->options.restore_ranks);
  for (int rank = 0; rank < attempt->size; rank++) {
    draft->members[rank] = draft->cards[rank].parent_rank;
    card_seal(&draft->cards[rank], &group->settings.secret, rank, attempt->size);
  }
  return C10D_OK;
}

static c10d_status connect_with_newcomers(c10d_group *group, struct attempt *attempt) {
  struct draft *draft = &attempt->draft;
  draft->timeout_ms = admission_time_ms(group->settings.timeout_ms, attempt->size);
  int64_t deadline = deadline_in(draft->timeout_ms / 2);
  for (int i = 0; i < attempt->taken; i++)
    for (int rank = 0; rank < attempt->size; rank++)
      if (draft->cards[rank].nonce == attempt->newcomers[i].card.nonce)
        newcomer_offer(&attempt->newcomers[i], rank, attempt->size, draft->cards, deadline);
  return draft_connect(draft, group, attempt->size);
}

struct inquiry {
  c10d_group *old, *grown;
  bool some_undecided, some_silent;
};

static void note_set_up(void *context, int peer, enum progress outcome,
                        const struct notice *answer) {
  struct inquiry *inquiry = context;
  int old_rank = inquiry->grown->parent_ranks[peer];
  bool has_answered = outcome == PROGRESS_DONE, is_silent = outcome == PROGRESS_PENDING;
  if (old_rank < 0)
    return;
  if (has_answered && answer->set_up == SET_UP_DONE)
    health_set_up(&inquiry->grown->health,
                  SET_UP_DONE); /* as that rank may die before all ask it */
  inquiry->some_undecided |= has_answered && answer->set_up == SET_UP_RUNNING;
  inquiry->some_silent |= is_silent;
  inquiry->grown->health.absentees[peer] = inquiry->old->health.absentees[old_rank] = is_silent;
}

/* The old group has failed, perhaps after other ranks have left this call with the grown one. All
 * must shrink the same of the two: the grown one if any rank has connected it, as all then have its
 * cards. A silent rank may choose the other, and so that goes on answering. */
static bool goes_on_in_grown(c10d_group *old, c10d_group *grown) {
  struct inquiry inquiry = {old, grown, false, false};
  bool can_ask = health_expect_absentees(&old->health) && health_expect_absentees(&grown->health);
  int64_t deadline = deadline_in(3000);
  for (int decided_polls = 0; can_ask && decided_polls < 2 && clock_now() < deadline;) {
    inquiry.some_undecided = inquiry.some_silent = false;
    survey(&grown->mesh, &(struct notice){.kind = NOTICE_QUESTION}, note_set_up, &inquiry);
    decided_polls += !inquiry.some_undecided;
    clock_nap(MILLISECOND);
  }
  c10d_group *other = grown->health.set_up == SET_UP_DONE ? old : grown;
  if (inquiry.some_silent) {
    withdraw_from_agreement(&other->health);
    group_keep_answering(other);
  }
  return other == old;
}

static c10d_status connect_and_agree(struct request *request, struct attempt *attempt) {
  const struct growth *growth = request->arguments;
  c10d_group *old = request->group, *grown = attempt->draft.child;
  struct saved_error own;
  struct report failures;
  error_save(&own, connect_with_newcomers(old, attempt));
  c10d_status status = share_reports(request, (struct report){own.status != C10D_OK, 0}, &failures);
  if (status != C10D_OK) {
    health_fail(&grown->health, supervision_end(&old->supervision, status));
    group_supervise(old, &old->supervision, 0);
    if (!goes_on_in_grown(old, grown))
      return group_close_if_failed(grown, health_check(&old->health));
  } else if (failures.newcomers > 0) {
    if (own.status != C10D_OK && old->mesh.rank == 0)
      log_warning("newcomers were not admitted: %s", own.message);
    c10d_group_abort(grown);
    group_close(grown);
    return C10D_OK;
  }
  for (int i = 0; i < attempt->taken && status == C10D_OK; i++)
    newcomer_confirm(&attempt->newcomers[i]);
  service_lock();
  relative_bequeath(&old->health.relative, &grown->health.relative);
  service_unlock();
  *growth->out = grown;
  return C10D_OK;
}

static c10d_status try_to_admit(struct request *request) {
  struct attempt attempt = {.draft.succeeds = true};
  take_newcomers(request, &attempt);
  c10d_status status = share_cards(request, &attempt);
  status = status == C10D_OK && attempt.size > request->group->mesh.size
               ? connect_and_agree(request, &attempt)
               : draft_discard(&attempt.draft, status);
  for (int i = 0; i < attempt.taken; i++)
    descriptor_close(&attempt.newcomers[i].fd);
  return status;
}

/* ---- The calls. ---- */

static c10d_status perform_grow(struct request *request) {
  const struct growth *growth = request->arguments;
  int wanted = growth->options.count ? growth->options.count : 1, attempts = 0;
  int64_t deadline = deadline_in(growth->options.wait_ms);
  for (int64_t pause = MILLISECOND;; pause = longer_pause(pause)) {
    struct report total;
    TRY(count_waiting(request, deadline, &total));
    if (total.newcomers >= wanted || (total.is_late && total.newcomers > 0)) {
      TRY(try_to_admit(request));
      if (*growth->out || (++attempts >= PROMPT_ATTEMPTS && total.is_late))
        return C10D_OK;
      if (attempts < PROMPT_ATTEMPTS && deadline < deadline_in(REAPPLY_MS))
        deadline = deadline_in(REAPPLY_MS);
    } else if (total.is_late) {
      return C10D_OK;
    }
    restart_timeout(request);
    TRY(wait_check(request->call.wait, NO_RANK));
    clock_nap(pause);
  }
}

static c10d_status perform_count(struct request *request) {
  const struct growth *growth = request->arguments;
  struct report total;
  TRY(count_waiting(request, NEVER, &total));
  *growth->count = total.newcomers;
  return C10D_OK;
}

static c10d_status describe(struct request *request, const char *url, struct growth **out) {
  const c10d_group *group = request->group;
  TRY(request_space(request, sizeof **out + (size_t)group->mesh.size * sizeof(struct report)));
  struct growth *growth = *out = request->arguments;
  growth->venue = url ? &growth->given : &group->job->venue;
  if (url)
    TRY(venue_from_url(url, &growth->given));
  if (!growth->venue->is_known)
    return FAIL(C10D_E_ARGUMENT,
                "this job's ranks met at no place that a newcomer could find; pass "
                "a URL such as \"tcp://host:port\"");
  return C10D_OK;
}

static c10d_status describe_grow(struct request *request, const c10d_grow_options *options,
                                 c10d_group **out) {
  struct growth *growth;
  if (!out)
    return FAIL(C10D_E_ARGUMENT, "`grown` is NULL");
  TRY(options_check_reserved(options->reserved, LENGTH(options->reserved)));
  if (options->count < 0 || options->count > MAX_GROUP_SIZE - request->group->mesh.size)
    return FAIL(C10D_E_ARGUMENT, "options.count is %d, but must be from 0 to %d", options->count,
                MAX_GROUP_SIZE - request->group->mesh.size);
  if (options->wait_ms < 0)
    return FAIL(C10D_E_ARGUMENT, "options.wait_ms is negative; use 0 or C10D_FOREVER");
  TRY(describe(request, options->url, &growth));
  growth->options = *options;
  growth->out = out;
  request->call = (struct call){.signature = {.count = (uint64_t)options->count,
                                              .layout = options->restore_ranks != 0,
                                              .collective = COLLECTIVE_GROW}};
  request->perform = perform_grow;
  return C10D_OK;
}

c10d_status c10d_group_grow(c10d_group *group, const c10d_grow_options *options,
                            c10d_group **grown) {
  struct request request;
  if (grown)
    *grown = NULL;
  TRY(request_start(&request, group, NULL, __func__));
  return submit(&request,
                describe_grow(&request, options ? options : &(c10d_grow_options){0}, grown));
}

static c10d_status describe_count(struct request *request, const char *url, int *count) {
  struct growth *growth;
  if (!count)
    return FAIL(C10D_E_ARGUMENT, "`count` is NULL");
  TRY(describe(request, url, &growth));
  growth->count = count;
  request->call = (struct call){.signature.collective = COLLECTIVE_COUNT_NEWCOMERS};
  request->perform = perform_count;
  return C10D_OK;
}

c10d_status c10d_group_count_newcomers(c10d_group *group, const char *url, int *count) {
  struct request request;
  if (count)
    *count = 0;
  TRY(request_start(&request, group, NULL, __func__));
  return submit(&request, describe_count(&request, url, count));
}
