/* Says in words what a group's traces show. */
#include "trace/trace.h"

#include "base/clock.h"
#include "base/rank_list.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct group {
  const struct trace *traces;
  size_t count;
};

static const struct entry *last_call(const struct trace *trace) {
  const struct entry *last = NULL;
  for (size_t i = 0; i < trace->entry_count && !trace->entries[i].is_message; i++)
    last = &trace->entries[i];
  return last;
}

/* A rank's calls have consecutive numbers, unless it overwrote some while they were being saved. */
static const struct entry *find_call(const struct trace *trace, uint64_t number) {
  if (trace->entry_count == 0)
    return NULL;
  uint64_t guess = number - trace->entries[0].number;
  for (size_t i = guess < trace->entry_count ? guess + 1 : trace->entry_count; i-- > 0;)
    if (!trace->entries[i].is_message && trace->entries[i].number <= number)
      return trace->entries[i].number == number ? &trace->entries[i] : NULL;
  return NULL;
}

static void report_files(struct group group) {
  struct rank_list missing = {0}, cut = {0};
  size_t next = 0;
  for (int rank = 0; rank < group.traces[0].size; rank++) {
    if (next == group.count || group.traces[next].rank != rank)
      rank_list_add(&missing, rank);
    else if (!group.traces[next++].complete)
      rank_list_add(&cut, rank);
  }
  if (missing.count)
    printf("  No trace from %s. A rank that is killed or stopped writes none.\n",
           rank_list_text(&missing));
  if (cut.count)
    printf("  The trace of %s is cut off.\n", rank_list_text(&cut));
}

static void report_error(struct group group) {
  for (size_t i = 0; i < group.count; i++) {
    if (group.traces[i].error[0]) {
      printf("  It failed with %s\n", group.traces[i].error);
      return;
    }
  }
  printf("  No rank recorded a failure.\n");
}

static int first_different_field(const struct entry *a, const struct entry *b) {
  int field = 0;
  while (field < FIELDS && strcmp(a->fields[field], b->fields[field]) == 0)
    field++;
  return field;
}

/* The first field in which some ranks' calls with this number differ, or FIELDS. */
static int disputed_field(struct group group, const struct entry *call) {
  int first = FIELDS;
  for (size_t i = 0; i < group.count; i++) {
    const struct entry *other = find_call(&group.traces[i], call->number);
    int field = other ? first_different_field(call, other) : FIELDS;
    first = field < first ? field : first;
  }
  return first;
}

/* The call with this number of the nearest rank before `trace` that has one, or NULL. */
static const struct entry *previous_rank_call(struct group group, const struct trace *trace,
                                              uint64_t number) {
  const struct entry *call = NULL;
  while (!call && trace > group.traces)
    call = find_call(--trace, number);
  return call;
}

/* The earliest call on which ranks differ, or NULL. Where each agrees with the one before, all
 * agree, which spares comparing every pair. */
static const struct entry *first_disputed_call(struct group group) {
  const struct entry *first = NULL;
  for (const struct trace *trace = group.traces; trace < group.traces + group.count; trace++) {
    for (const struct entry *call = trace->entries; call < trace->entries + trace->entry_count;
         call++) {
      if (call->is_message || (first && call->number >= first->number))
        continue;
      const struct entry *previous = previous_rank_call(group, trace, call->number);
      if (previous && first_different_field(call, previous) < FIELDS)
        first = previous;
    }
  }
  return first;
}

static void print_sides(struct group group, uint64_t number, int field) {
  for (size_t i = 0; i < group.count; i++) {
    const struct entry *call = find_call(&group.traces[i], number);
    struct rank_list side = {0};
    for (size_t j = 0; call && j < group.count; j++) {
      const struct entry *other = find_call(&group.traces[j], number);
      if (!other || strcmp(other->fields[field], call->fields[field]) != 0)
        continue;
      if (j < i)
        break; /* this value has had its line */
      rank_list_add(&side, group.traces[j].rank);
    }
    if (call && side.count)
      printf("    %s on %s\n", call->fields[field], rank_list_text(&side));
  }
}

static bool report_dispute(struct group group) {
  static const char *const names[FIELDS] = {"collective",
                                            "count",
                                            "dtype",
                                            "op",
                                            "root",
                                            "device type",
                                            "counts, shapes or placements (a hash)"};
  const struct entry *first = first_disputed_call(group);
  int field = first ? disputed_field(group, first) : FIELDS;
  if (field >= FIELDS)
    return false;
  const char *norm_name = norm_field_name(first, field);
  printf("  The ranks diverged at call %" PRIu64 " (%s), in the %s:\n", first->number,
         first->fields[FIELD_COLLECTIVE], norm_name ? norm_name : names[field]);
  print_sides(group, first->number, field);
  return true;
}

/* Returns whether there are any. */
static bool report_laggards(struct group group) {
  const struct entry *furthest = NULL;
  for (size_t i = 0; i < group.count; i++) {
    const struct entry *last = last_call(&group.traces[i]);
    if (last && (!furthest || last->number > furthest->number))
      furthest = last;
  }
  bool any = false;
  for (size_t i = 0; furthest && i < group.count; i++) {
    const struct entry *last = last_call(&group.traces[i]);
    if (!group.traces[i].complete || (last && last->number == furthest->number))
      continue;
    any = true;
    printf("  rank %d never reached call %" PRIu64 " (%s); ", group.traces[i].rank,
           furthest->number, furthest->fields[FIELD_COLLECTIVE]);
    if (last)
      printf("its last was call %" PRIu64 " (%s).\n", last->number, last->fields[FIELD_COLLECTIVE]);
    else
      printf("it made no collective call.\n");
  }
  if (furthest && !any)
    printf("  These ranks' calls agree, up to call %" PRIu64 " (%s).\n", furthest->number,
           furthest->fields[FIELD_COLLECTIVE]);
  return any;
}

static void report_unfinished_message(const struct trace *trace, const struct entry *entry) {
  const char(*fields)[WORD_CAPACITY] = entry->fields;
  bool any_rank = fields[FIELD_ROOT][0] == '-',
       any_tag = strcmp(fields[FIELD_LAYOUT], "4294967295") == 0;
  if (strcmp(fields[FIELD_COLLECTIVE], "exchange") == 0)
    printf("  rank %d did not finish an exchange of %s tensors.\n", trace->rank,
           fields[FIELD_COUNT]);
  else
    printf("  rank %d did not finish a %s of %s %s, with %s%s and %s%s.\n", trace->rank,
           fields[FIELD_COLLECTIVE], fields[FIELD_COUNT], fields[FIELD_DTYPE],
           any_rank ? "any rank" : "rank ", any_rank ? "" : fields[FIELD_ROOT],
           any_tag ? "any tag" : "tag ", any_tag ? "" : fields[FIELD_LAYOUT]);
}

/* Aborted ones come last, as the program may have cancelled them. */
static void report_unfinished_messages(const struct trace *trace) {
  enum { MOST = 3 };
  int shown = 0;
  const struct entry *end = trace->entries + trace->entry_count;
  for (int aborted = false; aborted <= true; aborted++)
    for (const struct entry *entry = trace->entries; entry < end; entry++)
      if (entry->is_message && strcmp(entry->outcome, "C10D_OK") != 0 &&
          (strcmp(entry->outcome, "C10D_E_ABORTED") == 0) == aborted && shown++ < MOST)
        report_unfinished_message(trace, entry);
}

struct lateness {
  double seconds; /* by which it came after all others */
  int calls;
};

/* False unless every rank recorded the call. */
static bool add_lateness(struct group group, uint64_t number, struct lateness *ranks) {
  int64_t latest = 0, second = 0;
  size_t last = 0;
  for (size_t i = 0; i < group.count; i++) {
    const struct entry *call = find_call(&group.traces[i], number);
    if (!call)
      return false;
    if (call->started > latest) {
      second = latest;
      latest = call->started;
      last = i;
    } else if (call->started > second) {
      second = call->started;
    }
  }
  ranks[last].seconds += (double)(latest - second) / SECOND;
  ranks[last].calls++;
  return true;
}

static void report_slowest(struct group group) {
  struct lateness *ranks = calloc(group.count, sizeof *ranks);
  const struct trace *first = group.traces;
  int calls = 0;
  for (size_t i = 0; ranks && group.count > 1 && i < first->entry_count; i++)
    calls += !first->entries[i].is_message && add_lateness(group, first->entries[i].number, ranks);
  size_t slowest = 0;
  for (size_t i = 0; calls > 0 && i < group.count; i++)
    slowest = ranks[i].seconds > ranks[slowest].seconds ? i : slowest;
  if (calls > 0)
    printf("  The slowest was rank %d (pid %d on %s): last to arrive in %d of %d calls, by %.3f ms "
           "in all.\n",
           group.traces[slowest].rank, group.traces[slowest].pid, group.traces[slowest].host,
           ranks[slowest].calls, calls, ranks[slowest].seconds * 1000);
  free(ranks);
}

void report_group(const struct trace *traces, size_t count) {
  struct group group = {traces, count};
  printf("Group %s, of %d rank%s:\n", traces->group, traces->size, traces->size == 1 ? "" : "s");
  report_error(group);
  report_files(group);
  bool has_laggards = !report_dispute(group) && report_laggards(group);
  for (size_t i = 0; i < count; i++)
    report_unfinished_messages(&traces[i]);
  if (!has_laggards) /* beside whom nobody else was slow */
    report_slowest(group);
}
