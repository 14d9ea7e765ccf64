#include "process_group/health/agreement.h"

#include "base/rank_list.h"

#include <stdlib.h>

/* A rank that answers is waited for until the timeout, as it may be in a long computation. One that
 * does not is stopped or cut off, and gets less. */
enum { LEAST_WAIT_MS = 1000, MOST_SILENCE_MS = 10000 };

struct voter {
  struct vote vote; /* the last that it showed */
  int64_t heard_at;
  bool gone, dead;
  int views; /* how many of this rank's views it has been in */
};

struct ballot {
  struct health *health;
  int rank, size;
  int64_t started, wait_ms;
  struct voter *voters;
  uint64_t *views; /* this rank's, oldest first */
  int view_count;
  uint64_t decided; /* by some rank, or 0 */
};

static void note_vote(void *context, int peer, enum progress outcome, const struct notice *answer) {
  struct ballot *ballot = context;
  struct voter *voter = &ballot->voters[peer];
  voter->gone |= outcome == PROGRESS_CLOSED;
  if (outcome != PROGRESS_DONE)
    return;
  voter->vote = answer->vote;
  voter->heard_at = clock_now();
  if (answer->vote.stage == STAGE_DECIDED)
    ballot->decided = answer->vote.view;
}

static int64_t silence_ms(const struct ballot *ballot) {
  return ballot->wait_ms < MOST_SILENCE_MS ? ballot->wait_ms : MOST_SILENCE_MS;
}

static void take_poll(struct ballot *ballot) {
  struct notice question = {.kind = NOTICE_QUESTION, .vote.stage = STAGE_JOINED};
  question.vote.is_impatient =
      clock_now() >= deadline_after(ballot->started, (silence_ms(ballot) - LEAST_WAIT_MS) / 2);
  service_lock();
  health_fail_descendants(ballot->health);
  question.error = health_answer(ballot->health, ballot->rank, &question).error;
  service_unlock();
  survey(ballot->health->mesh, &question, note_vote, ballot);
  service_lock();
  if (ballot->size > 1)
    service_catch_up(); /* a rank that was stopped has its notices waiting */
  /* A rank that kept asking in vain until it was impatient, and is gone now, may well have gone on
   * without this one. A rank that is killed while this one answers leaves one such question. */
  for (int rank = 0; rank < ballot->size; rank++)
    ballot->voters[rank].dead = ballot->voters[rank].gone && ballot->health->unanswered[rank] < 2;
  if (ballot->health->heard_decision)
    ballot->decided = ballot->health->heard_decision;
  service_unlock();
  ballot->voters[ballot->rank].heard_at = clock_now();
}

static bool is_lost_cause(const struct ballot *ballot, const struct voter *voter) {
  return voter->gone || voter->vote.stage == STAGE_WITHDRAWN ||
         ballot->voters[ballot->rank].heard_at >=
             deadline_after(voter->heard_at, silence_ms(ballot));
}

static bool is_in_view(const struct ballot *ballot, int rank) {
  return ballot->voters[rank].views == ballot->view_count;
}

/* Whether it would be in this rank's next view. */
static bool is_candidate(const struct ballot *ballot, int rank) {
  const struct voter *voter = &ballot->voters[rank];
  return is_in_view(ballot, rank) && voter->vote.stage != STAGE_ABSENT &&
         !is_lost_cause(ballot, voter);
}

struct tally {
  uint64_t view; /* of the candidates */
  int candidates, not_dead, not_gone, awaited;
};

static struct tally count_votes(const struct ballot *ballot) {
  struct tally tally = {0};
  for (int rank = 0; rank < ballot->size; rank++) {
    const struct voter *voter = &ballot->voters[rank];
    tally.not_dead += !voter->dead;
    tally.not_gone += !voter->gone;
    tally.awaited += voter->vote.stage == STAGE_ABSENT && !is_lost_cause(ballot, voter);
    if (is_candidate(ballot, rank)) {
      tally.candidates++;
      tally.view = hash_add(tally.view, (uint64_t)rank) | 1;
    }
  }
  return tally;
}

static void show(struct ballot *ballot, enum stage stage, uint64_t view) {
  struct vote *own = &ballot->voters[ballot->rank].vote;
  own->stage = stage;
  own->view = view;
  own->includes_you = true;
  service_lock();
  ballot->health->vote = *own;
  for (int rank = 0; rank < ballot->size; rank++)
    ballot->health->in_view[rank] = is_in_view(ballot, rank);
  service_unlock();
}

static void show_next_view(struct ballot *ballot, uint64_t view) {
  for (int rank = 0; rank < ballot->size; rank++)
    ballot->voters[rank].views += is_candidate(ballot, rank);
  ballot->views[ballot->view_count++] = view;
  show(ballot, STAGE_PROPOSING, view);
}

/* How many ranks of this rank's view show this one. */
static int count_showing(const struct ballot *ballot, uint64_t view) {
  int count = 0;
  for (int rank = 0; rank < ballot->size; rank++)
    count += is_in_view(ballot, rank) && ballot->voters[rank].vote.stage == STAGE_PROPOSING &&
             ballot->voters[rank].vote.view == view;
  return count;
}

static c10d_status left_out(const struct health *health) {
  return FAIL(C10D_E_PEER,
              "rank %d was left out: the others went on while it was late, stopped or cut off",
              health->mesh->rank);
}

static c10d_status check_wanted(const struct ballot *ballot) {
  for (int rank = 0; rank < ballot->size; rank++) {
    const struct vote *vote = &ballot->voters[rank].vote;
    if (is_candidate(ballot, rank) && vote->stage == STAGE_PROPOSING && !vote->includes_you)
      return left_out(ballot->health);
  }
  return C10D_OK;
}

static c10d_status report_no_majority(const struct ballot *ballot, struct tally tally) {
  struct rank_list missing = {0};
  for (int rank = 0; rank < ballot->size; rank++)
    if (!ballot->voters[rank].dead && !is_candidate(ballot, rank))
      rank_list_add(&missing, rank);
  return FAIL(
      C10D_E_TIMEOUT,
      "only %d of the %d ranks that may be alive took part, and more than half must; missing: %s",
      tally.candidates, tally.not_dead, rank_list_text(&missing));
}

/* Acts on the latest poll. Sets `decided` if that is the outcome. */
static c10d_status deliberate(struct ballot *ballot) {
  struct tally tally = count_votes(ballot);
  int64_t waited_ms = (clock_now() - ballot->started) / MILLISECOND;
  bool is_late = waited_ms >= ballot->wait_ms, has_view = ballot->view_count > 0;
  TRY(check_wanted(ballot));
  if (2 * tally.candidates <= tally.not_dead)
    return is_late || 2 * tally.not_gone <= tally.not_dead ? report_no_majority(ballot, tally)
                                                           : C10D_OK;
  if (!has_view && tally.awaited > 0 && !is_late && count_showing(ballot, tally.view) == 0)
    return C10D_OK;
  if (!has_view || tally.view != ballot->views[ballot->view_count - 1])
    show_next_view(ballot, tally.view);
  if (count_showing(ballot, tally.view) == tally.candidates)
    ballot->decided = tally.view;
  else if (waited_ms / 4 >= ballot->wait_ms) /* a member may start one wait late, and need two */
    return FAIL(C10D_E_TIMEOUT, "the survivors cannot agree: some reach ranks that others do not");
  return C10D_OK;
}

void withdraw_from_agreement(struct health *health) {
  service_lock();
  health->vote.stage = STAGE_WITHDRAWN;
  service_unlock();
}

void announce_decision(const struct health *health, int size) {
  struct notice decision = {
      .kind = NOTICE_DECISION, .vote = health->vote, .view_size = (uint64_t)size};
  survey(health->mesh, &decision, NULL, NULL);
}

c10d_status check_not_outvoted(struct health *health, int size) {
  service_lock();
  service_catch_up();
  bool is_outvoted = health->heard_decision && health->heard_size < (uint64_t)size;
  service_unlock();
  return is_outvoted ? left_out(health) : C10D_OK;
}

static c10d_status accept_decision(struct ballot *ballot, struct agreement *out) {
  int index = 0;
  while (index < ballot->view_count && ballot->views[index] != ballot->decided)
    index++;
  if (index == ballot->view_count)
    return left_out(ballot->health);
  out->view = ballot->decided;
  for (int rank = 0; rank < ballot->size; rank++) {
    const struct voter *voter = &ballot->voters[rank];
    if (voter->views > index) {
      out->members[out->size] = rank;
      out->cards[out->size++] = voter->vote.card;
    } else {
      out->leaves_some_out |= ballot->health->absentees[rank] = !voter->dead;
    }
  }
  show(ballot, STAGE_DECIDED, out->view);
  if (out->leaves_some_out)
    announce_decision(ballot->health, out->size);
  return C10D_OK;
}

static c10d_status vote(struct ballot *ballot, const struct card *own, struct agreement *out) {
  for (int rank = 0; rank < ballot->size; rank++)
    ballot->voters[rank].heard_at = ballot->started;
  ballot->voters[ballot->rank].vote.card = *own;
  show(ballot, STAGE_JOINED, 0);
  for (int64_t pause = MILLISECOND;; pause = longer_pause(pause)) {
    take_poll(ballot);
    if (ballot->health->mesh->is_deaf)
      return FAIL(C10D_E_PEER,
                  "rank %d was left out: it has stopped listening, and passes for dead",
                  ballot->rank);
    if (!ballot->decided)
      TRY(deliberate(ballot));
    if (ballot->decided)
      return accept_decision(ballot, out);
    clock_nap(pause);
  }
}

c10d_status agree_on_survivors(struct health *health, const struct card *own, int64_t timeout_ms,
                               struct agreement *out) {
  size_t size = (size_t)health->mesh->size;
  struct ballot ballot = {.health = health,
                          .rank = health->mesh->rank,
                          .size = health->mesh->size,
                          .started = clock_now(),
                          .wait_ms = timeout_ms < LEAST_WAIT_MS ? LEAST_WAIT_MS : timeout_ms,
                          .voters = calloc(size, sizeof *ballot.voters),
                          .views = calloc(size, sizeof *ballot.views)};
  bool *in_view = calloc(size, sizeof *in_view);
  service_lock();
  health->in_view = in_view;
  service_unlock();
  c10d_status status = ballot.voters && ballot.views && in_view && health_expect_absentees(health)
                           ? vote(&ballot, own, out)
                           : FAIL_MEMORY("the survivors");
  free(ballot.voters);
  free(ballot.views);
  return status;
}
