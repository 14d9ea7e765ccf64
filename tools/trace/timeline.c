#include "trace/trace.h"

#include "json.h"
#include "progress.h"

#include <inttypes.h>
#include <string.h>

/* In the viewer each group is a process, and each rank a thread. */
struct timeline {
  struct json json;
  int64_t origin;
  int group;                 /* counted from 1 */
  const struct trace *trace; /* being written */
};

/* A thread's id is unique in the file. */
static int rank_track(const struct timeline *timeline) {
  return timeline->group % 2000 << 20 | timeline->trace->rank;
}

static void begin_event(struct timeline *timeline, const char *phase, const char *name, int track) {
  json_begin_object(&timeline->json, NULL);
  json_string(&timeline->json, "ph", phase);
  json_string(&timeline->json, "name", name);
  json_integer(&timeline->json, "pid", timeline->group);
  json_integer(&timeline->json, "tid", track);
}

static void write_name(struct timeline *timeline, const char *kind, int track, const char *name) {
  begin_event(timeline, "M", kind, track);
  json_begin_object(&timeline->json, "args");
  json_string(&timeline->json, "name", name);
  json_end_object(&timeline->json);
  json_end_object(&timeline->json);
}

static void write_arguments(struct json *json, int rank, const struct entry *entry) {
  static const char *const keys[2][FIELDS] = {
      {"call", "count", "dtype", "op", "root", "device", "layout"},
      {"call", "count", "dtype", "op", "peer", "device", "tag"}};
  json_begin_object(json, "args");
  json_integer(json, "rank", rank);
  json_integer(json, "number", (int64_t)entry->number);
  json_string(json, "outcome", entry->outcome);
  for (int field = FIELD_COUNT; field < FIELDS; field++) {
    const char *norm_name = norm_field_name(entry, field);
    json_string(json, norm_name ? norm_name : keys[entry->is_message][field], entry->fields[field]);
  }
  json_end_object(json);
}

static int64_t length_of(const struct entry *entry) {
  return entry->ended > entry->started ? entry->ended - entry->started : 0;
}

static void write_event(struct timeline *timeline, const struct entry *entry, const char *phase,
                        int64_t time) {
  struct json *json = &timeline->json;
  begin_event(timeline, phase, entry->fields[FIELD_COLLECTIVE], rank_track(timeline));
  json_number(json, "ts", (double)(time - timeline->origin) / 1000);
  if (entry->is_message) {
    char id[64];
    snprintf(id, sizeof id, "%d.%d.%" PRIu64, timeline->group, timeline->trace->rank,
             entry->number);
    json_string(json, "cat", "message");
    json_string(json, "id", id);
  } else {
    json_number(json, "dur", (double)length_of(entry) / 1000);
  }
  write_arguments(json, timeline->trace->rank, entry);
  json_end_object(json);
}

/* Messages overlap without nesting, which only asynchronous events may. */
static void write_entry(struct timeline *timeline, const struct entry *entry) {
  write_event(timeline, entry, entry->is_message ? "b" : "X", entry->started);
  if (entry->is_message)
    write_event(timeline, entry, "e", entry->started + length_of(entry));
}

static void write_trace(struct timeline *timeline, const struct trace *trace) {
  char name[160];
  if (!timeline->trace || strcmp(trace->group, timeline->trace->group) != 0) {
    timeline->group++;
    snprintf(name, sizeof name, "group %s", trace->group);
    write_name(timeline, "process_name", 0, name);
  }
  timeline->trace = trace;
  snprintf(name, sizeof name, "rank %d (pid %d on %s)", trace->rank, trace->pid, trace->host);
  write_name(timeline, "thread_name", rank_track(timeline), name);
  for (size_t i = 0; i < trace->entry_count; i++)
    write_entry(timeline, &trace->entries[i]);
}

static int64_t earliest_time(const struct trace *traces, size_t count) {
  int64_t earliest = INT64_MAX;
  for (const struct trace *trace = traces; trace < traces + count; trace++)
    for (size_t i = 0; i < trace->entry_count; i++)
      earliest = trace->entries[i].started < earliest ? trace->entries[i].started : earliest;
  return earliest;
}

void timeline_write(FILE *file, const struct trace *traces, size_t count) {
  struct timeline timeline = {.json = {.file = file}, .origin = earliest_time(traces, count)};
  json_begin_object(&timeline.json, NULL);
  json_begin_array(&timeline.json, "traceEvents");
  progress_stage("writing the timeline");
  for (size_t i = 0; i < count; i++) {
    progress_show((double)i / (double)count);
    write_trace(&timeline, &traces[i]);
  }
  json_end_array(&timeline.json);
  json_end_object(&timeline.json);
}
