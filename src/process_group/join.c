#include "process_group/join.h"

#include "rendezvous/visit.h"

#include <stdlib.h>

/* Each costs the job a wait, so one that the ranks cannot reach must not try for ever. */
enum { MOST_FAILED_OFFERS = 10 };

struct join {
  struct visit visit;
  int job_rank, job_local_rank;
  int failed_offers;
};

static c10d_status await_confirmation(const struct visit *visit, const c10d_group *group) {
  int64_t deadline = deadline_in(visit->settings->timeout_ms);
  for (;;) {
    size_t got = 0;
    bool is_over = health_has_failed(&group->health) || clock_now() >= deadline;
    enum progress progress = socket_read_all(visit->fd, &(char){0}, 1, &got, deadline_in(50));
    if (progress == PROGRESS_DONE)
      return C10D_OK;
    if (progress == PROGRESS_CLOSED || is_over)
      return FAIL(C10D_E_PEER, "not all of the job's ranks could connect");
  }
}

/* Takes over the cards. */
static c10d_status take_offer(const struct visit *visit, c10d_group *group,
                              const struct offer *offer, struct card *cards) {
  if (!(group->parent_ranks = calloc((size_t)offer->size, sizeof *group->parent_ranks))) {
    free(cards);
    return FAIL_MEMORY("the ranks' cards");
  }
  for (int rank = 0; rank < offer->size; rank++)
    group->parent_ranks[rank] = cards[rank].parent_rank;
  group->job->venue = *visit->venue;
  group->mesh.own.job_rank = cards[offer->rank].job_rank;
  group->mesh.own.job_local_rank = cards[offer->rank].job_local_rank;
  TRY(group_connect(group, NULL, offer->rank, offer->size, cards,
                    admission_time_ms(visit->settings->timeout_ms, offer->size)));
  return await_confirmation(visit, group);
}

/* Leaves *out NULL if it must try again. Each attempt has a new card. */
static c10d_status attempt(struct join *join, c10d_group **out) {
  struct reach reach;
  struct offer offer;
  struct card *cards;
  c10d_group *group;
  TRY(visit_connect(&join->visit, &reach));
  TRY(group_open(join->visit.settings, NULL, &reach, &group));
  group->mesh.own.job_rank = join->job_rank;
  group->mesh.own.job_local_rank = join->job_local_rank;
  TRY(group_close_if_failed(group, visit_apply(&join->visit, &group->mesh.own, &offer, &cards)));
  if (!cards) {
    group_close(group);
    clock_nap(10 * MILLISECOND); /* the list may be full */
    return C10D_OK;
  }
  c10d_status status = group_close_if_failed(group, take_offer(&join->visit, group, &offer, cards));
  if (status == C10D_OK)
    *out = group;
  bool may_retry = status == C10D_E_PEER || status == C10D_E_TIMEOUT;
  return may_retry && ++join->failed_offers < MOST_FAILED_OFFERS ? C10D_OK : status;
}

c10d_status join_job(const c10d_group_options *options, const struct settings *settings,
                     c10d_group **out) {
  struct venue venue;
  struct join join = {0};
  TRY(launch_discover_job(options, settings, &venue, &join.job_rank, &join.job_local_rank));
  c10d_status status = visit_open(&join.visit, &venue, settings);
  while (status == C10D_OK && !*out)
    status = attempt(&join, out);
  visit_close(&join.visit);
  return status;
}
