#include "process_group/diagnosis.h"

#include "base/rank_list.h"
#include "base/text.h"

#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>

/* How long to wait for ranks that are about to make the disputed call. They decide the majority. */
enum { STRAGGLER_MS = 300 };

struct witness {
  enum progress outcome; /* answered, silent or gone */
  struct record asked, latest;
};

struct census {
  struct health *health;
  struct witness *witnesses; /* one a rank */
  int size;
};

static void note_answer(void *context, int peer, enum progress outcome,
                        const struct notice *answer) {
  struct census *census = context;
  struct witness *witness = &census->witnesses[peer];
  witness->outcome = outcome;
  if (outcome != PROGRESS_DONE)
    return;
  witness->asked = answer->asked;
  witness->latest = answer->latest;
  health_hear(census->health, answer);
}

static bool census_open(struct census *census, struct health *health) {
  int size = health->mesh->size;
  *census = (struct census){health, calloc((size_t)size, sizeof *census->witnesses), size};
  return census->witnesses != NULL;
}

static void census_take(struct census *census, uint64_t sequence) {
  const struct health *health = census->health;
  survey(health->mesh, &(struct notice){.kind = NOTICE_QUESTION, .sequence = sequence}, note_answer,
         census);
  census->witnesses[health->mesh->rank] =
      (struct witness){PROGRESS_DONE, recorder_find(&health->recorder, sequence),
                       recorder_latest(&health->recorder)};
}

static bool is_behind(const struct witness *witness, uint64_t sequence) {
  return witness->outcome == PROGRESS_DONE && witness->latest.signature.sequence < sequence;
}

static bool ask(const struct mesh *mesh, int peer, uint64_t sequence, int64_t deadline,
                struct signature *out) {
  struct notice question = {.kind = NOTICE_QUESTION, .sequence = sequence};
  struct probe probe;
  enum progress progress;
  probe_start(&probe, peer);
  while ((progress = probe_step(mesh, &probe, &question)) == PROGRESS_PENDING &&
         clock_now() < deadline)
    poll(&(struct pollfd){probe.dial.fd, probe.sent ? POLLIN : POLLOUT, 0}, 1, 10);
  probe_close(&probe);
  if (progress == PROGRESS_DONE)
    *out = probe.answer.asked.signature;
  return progress == PROGRESS_DONE;
}

/* The ranks first differed in the latest call before which their histories still agree. */
static uint64_t find_first_dispute(const struct health *health, uint64_t sequence, int suspect) {
  int64_t deadline = deadline_in(200);
  for (uint64_t call = sequence; call > 0 && suspect != NO_RANK; call--) {
    struct signature mine = recorder_find(&health->recorder, call).signature, theirs;
    if (mine.sequence == 0 || !ask(health->mesh, suspect, call, deadline, &theirs))
      break;
    if (theirs.sequence != 0 && theirs.history == mine.history)
      return call;
  }
  return sequence;
}

static void await_stragglers(struct census *census, uint64_t sequence) {
  int64_t deadline = deadline_in(STRAGGLER_MS);
  for (;;) {
    census_take(census, sequence);
    int rank = 0;
    while (rank < census->size && !is_behind(&census->witnesses[rank], sequence))
      rank++;
    if (rank == census->size || clock_now() >= deadline || health_has_failed(census->health))
      return;
    clock_nap(30 * MILLISECOND);
  }
}

static const struct signature *call_of(const struct census *census, int rank) {
  return &census->witnesses[rank].asked.signature;
}

static int count_alike(const struct census *census, int model) {
  int count = 0;
  for (int rank = 0; rank < census->size; rank++)
    count += signature_equal(call_of(census, rank), call_of(census, model));
  return count;
}

/* The lowest rank of those that made the most common call, and how many did. */
static int find_majority(const struct census *census, int *count) {
  int best = 0;
  *count = 0;
  for (int rank = 0; rank < census->size && *count < census->size - rank; rank++) {
    int alike = call_of(census, rank)->sequence ? count_alike(census, rank) : 0;
    if (alike > *count) {
      best = rank;
      *count = alike;
    }
  }
  return best;
}

static void report_minority(const struct census *census) {
  int majority_count, majority = find_majority(census, &majority_count);
  const struct signature *usual = call_of(census, majority), *odd = NULL;
  struct rank_list minority = {0}, others = {0};
  for (int rank = 0; rank < census->size; rank++) {
    const struct signature *call = call_of(census, rank);
    if (call->sequence == 0 || signature_equal(call, usual))
      continue;
    odd = odd ? odd : call;
    rank_list_add(signature_equal(call, odd) ? &minority : &others, rank);
  }
  if (!odd)
    return;
  struct difference difference = signature_difference(odd, usual);
  const struct signature *named = usual->collective == COLLECTIVE_REFUSED ? odd : usual;
  char rest[300] = "";
  if (majority_count > 1)
    text_append(rest, sizeof rest, " and %d more", majority_count - 1);
  if (others.count > 0)
    text_append(rest, sizeof rest, "; it differs in other ways on %s", rank_list_text(&others));
  error_set("ranks differ in call %" PRIu64 " (%s): %s is %s on %s, but %s on rank %d%s",
            usual->sequence, collective_name(named->collective), difference.field,
            difference.values[0], rank_list_text(&minority), difference.values[1], majority, rest);
}

void diagnose_mismatch(struct health *health, uint64_t sequence, int suspect) {
  struct census census;
  if (!census_open(&census, health))
    return;
  await_stragglers(&census, find_first_dispute(health, sequence, suspect));
  report_minority(&census);
  free(census.witnesses);
}

static void describe_rank(struct delay_report *report, const struct census *census, int rank,
                          bool numbered) {
  const struct witness *witness = &census->witnesses[rank];
  const struct signature *last = &witness->latest.signature;
  char *text = report->text;
  size_t capacity = sizeof report->text;
  text_append(text, capacity, "%s%s ", text[0] ? "; " : "",
              card_name(&census->health->mesh->cards[rank], rank).text);
  if (witness->outcome != PROGRESS_DONE) {
    text_append(text, capacity, "%s",
                witness->outcome == PROGRESS_CLOSED ? "has left the group"
                                                    : "does not answer: it is stopped or cut off");
    return;
  }
  text_append(text, capacity, "has not %s, and ", numbered ? "arrived" : "done its part");
  if (last->sequence == 0)
    text_append(text, capacity, "has made no collective call");
  else
    text_append(text, capacity, "%s call %" PRIu64 " (%s)",
                witness->latest.outcome == STILL_RUNNING ? "is still in" : "last finished",
                last->sequence, collective_name(last->collective));
}

static void describe_absentees(struct delay_report *report, const struct census *census,
                               uint64_t sequence, int awaited) {
  enum { IN_DETAIL = 3 };
  struct rank_list rest = {0};
  int described = 0;
  for (int rank = 0; rank < census->size; rank++) {
    const struct witness *witness = &census->witnesses[rank];
    if (witness->outcome == PROGRESS_DONE && !is_behind(witness, sequence) &&
        (sequence != 0 || rank != awaited))
      continue;
    if (described++ < IN_DETAIL)
      describe_rank(report, census, rank, sequence != 0);
    else
      rank_list_add(&rest, rank);
  }
  if (rest.count > 0)
    text_append(report->text, sizeof report->text, "; also missing: %s", rank_list_text(&rest));
}

struct delay_report diagnose_delay(struct health *health, uint64_t sequence, int awaited) {
  struct delay_report report = {""};
  struct census census;
  if (census_open(&census, health)) {
    census_take(&census, sequence);
    describe_absentees(&report, &census, sequence, awaited);
    if (!report.text[0])
      text_append(report.text, sizeof report.text, "all ranks %s",
                  sequence ? "have arrived" : "are alive");
    else
      awaited = NO_RANK;
    free(census.witnesses);
  }
  if (awaited != NO_RANK)
    text_append(report.text, sizeof report.text, "%srank %d is waiting for rank %d",
                report.text[0] ? ", and " : "", health->mesh->rank, awaited);
  return report;
}
