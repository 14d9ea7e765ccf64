#include "process_group/health/diagnosis.h"

#include "base/rank_list.h"
#include "base/text.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

/* How long to wait for ranks that are about to make the disputed call. They decide the majority. */
enum { STRAGGLER_MS = 300 };

struct witness {
  enum progress outcome; /* answered, silent or gone */
  struct record asked, latest, latest_message;
  uint64_t replayed_collectives;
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
  witness->latest_message = answer->latest_message;
  witness->replayed_collectives = answer->replayed_collectives;
  health_hear(census->health, answer);
}

static bool census_open(struct census *census, struct health *health) {
  int size = health->mesh->size;
  *census = (struct census){health, calloc((size_t)size, sizeof *census->witnesses), size};
  return census->witnesses != NULL;
}

static void census_take(struct census *census, uint64_t sequence) {
  const struct health *health = census->health;
  struct notice question = {.kind = NOTICE_QUESTION, .sequence = sequence};
  survey(health->mesh, &question, note_answer, census);
  service_lock();
  struct notice own = health_answer(health, health->mesh->rank, &question);
  service_unlock();
  note_answer(census, health->mesh->rank, PROGRESS_DONE, &own);
}

static bool is_behind(const struct witness *witness, uint64_t sequence) {
  return witness->outcome == PROGRESS_DONE && witness->latest.signature.sequence < sequence;
}

static bool ask(struct health *health, int peer, const struct notice *question, int64_t deadline,
                struct notice *answer) {
  if (peer == health->mesh->rank) {
    service_lock();
    *answer = health_answer(health, peer, question);
    service_unlock();
    return true;
  }
  struct probe probe;
  enum progress progress;
  probe_start(&probe, peer);
  while ((progress = probe_step(health->mesh, &probe, question)) == PROGRESS_PENDING &&
         clock_now() < deadline)
    poll((struct pollfd[]){probe_poll_entry(&probe)}, 1, 10);
  probe_close(&probe);
  if (progress != PROGRESS_DONE)
    return false;
  *answer = probe.answer;
  health_hear(health, answer);
  return true;
}

/* The ranks first differed in the latest call before which their histories still agree. */
static uint64_t find_first_dispute(struct health *health, uint64_t sequence, int suspect) {
  int64_t deadline = deadline_in(200);
  for (uint64_t call = sequence; call > 0 && suspect != NO_RANK; call--) {
    struct signature mine = recorder_find(&health->recorder, call).signature;
    struct notice question = {.kind = NOTICE_QUESTION, .sequence = call}, answer;
    if (mine.sequence == 0 || !ask(health, suspect, &question, deadline, &answer))
      break;
    if (answer.asked.signature.sequence != 0 && answer.asked.signature.history == mine.history)
      return call;
  }
  return sequence;
}

/* The suspect has just been heard from, so if it is silent its host is only busy. It gets longer.
 */
static void await_stragglers(struct census *census, uint64_t sequence, int suspect) {
  int64_t deadline = deadline_in(STRAGGLER_MS), last_chance = deadline_in(5 * STRAGGLER_MS);
  for (;;) {
    census_take(census, sequence);
    if (suspect != NO_RANK && census->witnesses[suspect].asked.signature.sequence == 0 &&
        census->witnesses[suspect].outcome == PROGRESS_PENDING && clock_now() < last_chance &&
        !health_has_failed(census->health))
      continue;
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

static void describe_entries(struct difference *difference, bool is_list, uint64_t index,
                             const uint64_t entries[2]) {
  snprintf(difference->field, sizeof difference->field,
           is_list ? "tensor %" PRIu64 " of the list" : "counts[%" PRIu64 "]", index);
  for (int side = 0; side < 2; side++)
    snprintf(difference->values[side], sizeof difference->values[side], "%" PRIu64 "%s%s",
             is_list ? entries[side] / DTYPE_LIMIT : entries[side], is_list ? " " : "",
             is_list ? c10d_dtype_name(entries[side] % DTYPE_LIMIT) : "");
}

/* Replaces two hashes with the first entries that differ, if both ranks still have their lists. */
static void compare_layouts(const struct census *census, const int ranks[2],
                            struct difference *difference) {
  const struct signature *call = call_of(census, ranks[0]);
  struct notice question = {.kind = NOTICE_QUESTION, .sequence = call->sequence}, answers[2];
  const struct layout_page *a = &answers[0].layout, *b = &answers[1].layout;
  for (int64_t deadline = deadline_in(600); clock_now() < deadline;) {
    if (!ask(census->health, ranks[0], &question, deadline, &answers[0]) ||
        !ask(census->health, ranks[1], &question, deadline, &answers[1]))
      return;
    size_t length = min_size(min_size(a->length, b->length), LENGTH(a->entries)), i = 0;
    while (i < length && a->entries[i] == b->entries[i])
      i++;
    if (i < length) {
      describe_entries(difference, collective_has(call->collective, ON_LIST),
                       question.layout.start + i, (uint64_t[]){a->entries[i], b->entries[i]});
      return;
    }
    if (length == 0 &&
        (question.layout.start > 0 || census->witnesses[ranks[0]].asked.outcome != STILL_RUNNING ||
         census->witnesses[ranks[1]].asked.outcome != STILL_RUNNING))
      return;
    if (length == 0)
      clock_nap(5 * MILLISECOND); /* one of them has not stalled yet */
    question.layout.start += length;
  }
}

static bool differ_in_layout(const struct signature *a, const struct signature *b) {
  bool same_length = !collective_has(a->collective, ON_LIST) || a->count == b->count;
  return a->collective == b->collective && a->dtype == b->dtype && a->layout != b->layout &&
         same_length && a->op_kind != C10D_OP_USER;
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
  if (differ_in_layout(odd, usual))
    compare_layouts(census, (int[]){minority.first[0], majority}, &difference);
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
  await_stragglers(&census, find_first_dispute(health, sequence, suspect), suspect);
  report_minority(&census);
  free(census.witnesses);
  /* A rank that has finished its own diagnosis no longer shows its call, and may have left. Its
   * message is then better than this one, and is waiting in a socket. */
  service_lock();
  service_catch_up();
  service_unlock();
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
    if (witness->outcome == PROGRESS_PENDING)
      text_append(text, capacity, "%s", mesh_addresses_tried(census->health->mesh, rank).text);
    return;
  }
  text_append(text, capacity, "has not %s, and ", numbered ? "arrived" : "done its part");
  const struct signature *message = &witness->latest_message.signature;
  if (message->sequence != 0 && witness->latest_message.outcome == STILL_RUNNING)
    text_append(text, capacity, "has %s %s pending, and ",
                message->collective == COLLECTIVE_EXCHANGE ? "an" : "a",
                collective_name(message->collective));
  if (last->sequence == 0)
    text_append(text, capacity, "has made no collective call");
  else
    text_append(text, capacity, "%s call %" PRIu64 " (%s)",
                witness->latest.outcome == STILL_RUNNING ? "is still in" : "last finished",
                last->sequence, collective_name(last->collective));
}

static void describe_absentees(struct delay_report *report, const struct census *census,
                               uint64_t sequence, int awaited) {
  enum { IN_DETAIL = 5 };
  struct rank_list rest = {0};
  int described = 0;
  for (int rank = 0; rank < census->size; rank++) {
    const struct witness *witness = &census->witnesses[rank];
    if (witness->outcome == PROGRESS_DONE && !is_behind(witness, sequence) &&
        (sequence != 0 || rank != awaited))
      continue;
    if (witness->outcome == PROGRESS_CLOSED && sequence == 0 && awaited != NO_RANK &&
        rank != awaited)
      continue; /* it may have finished, and has no part in this wait */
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

static void describe_late_replays(struct delay_report *report, const struct census *census) {
  uint64_t least = UINT64_MAX, most = 0;
  struct rank_list late = {0};
  for (const struct witness *witness = census->witnesses;
       witness < census->witnesses + census->size; witness++) {
    if (witness->outcome != PROGRESS_DONE)
      continue;
    least = min_size(least, witness->replayed_collectives);
    most = max_size(most, witness->replayed_collectives);
  }
  for (int rank = 0; rank < census->size && least < most; rank++)
    if (census->witnesses[rank].outcome == PROGRESS_DONE &&
        census->witnesses[rank].replayed_collectives == least)
      rank_list_add(&late, rank);
  if (late.count > 0)
    text_append(report->text, sizeof report->text,
                "%s%s %s late, having reached %" PRIu64
                " collectives in replays, where another has reached %" PRIu64,
                report->text[0] ? "; " : "",
                late.count == 1
                    ? card_name(&census->health->mesh->cards[late.first[0]], late.first[0]).text
                    : rank_list_text(&late),
                late.count == 1 ? "is" : "are", least, most);
}

struct delay_report diagnose_replay(struct health *health, int awaited) {
  struct delay_report report = {""};
  struct census census;
  if (awaited != NO_RANK)
    return diagnose_delay(health, 0, awaited);
  if (census_open(&census, health)) {
    census_take(&census, 0);
    describe_absentees(&report, &census, 0, NO_RANK);
    describe_late_replays(&report, &census);
    if (!report.text[0])
      text_append(report.text, sizeof report.text, "all ranks' GPUs have reached it");
    free(census.witnesses);
  }
  return report;
}
