#include "trace/trace.h"

#include <inttypes.h>
#include <string.h>

/* How many bytes the character at `text` has, or 0 if it is not valid UTF-8. */
static int character_length(const unsigned char *text) {
  static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
  int length = *text < 0x80 ? 1 : *text < 0xc0 ? 0 : *text < 0xe0 ? 2 : *text < 0xf0 ? 3 : 4;
  uint32_t code = length == 1 ? *text : *text & (0xffU >> length);
  for (int i = 1; i < length; i++) {
    if ((text[i] & 0xc0) != 0x80)
      return 0;
    code = code << 6 | (text[i] & 0x3f);
  }
  return code >= least[length] && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff) ? length : 0;
}

/* Control characters were replaced when the file was read. */
static void write_string(FILE *file, const char *text) {
  fputc('"', file);
  for (int length; *text; text += length ? length : 1) {
    length = character_length((const unsigned char *)text);
    if (*text == '"' || *text == '\\')
      fputc('\\', file);
    fwrite(length ? text : "?", 1, length ? (size_t)length : 1, file);
  }
  fputc('"', file);
}

/* In the viewer each group is a process, and each rank a thread. A thread's id is unique in the
 * file. */
static int track_of(int group, const struct trace *trace) {
  return group % 2000 << 20 | trace->rank;
}

static void write_name(FILE *file, const char *kind, int group, int track, const char *name) {
  fprintf(file,
          "{\"ph\":\"M\",\"name\":\"%s_name\",\"pid\":%d,\"tid\":%d,\"args\":{\"name\":", kind,
          group, track);
  write_string(file, name);
  fputs("}}", file);
}

static void write_event(FILE *file, const struct entry *entry, const char *phase, int group,
                        const struct trace *trace, int64_t time) {
  static const char *const keys[2][FIELDS] = {
      {"call", "count", "dtype", "op", "root", "device", "layout"},
      {"call", "count", "dtype", "op", "peer", "device", "tag"}};
  fprintf(file, ",\n{%s,\"pid\":%d,\"tid\":%d,\"ts\":%.3f,\"name\":", phase, group,
          track_of(group, trace), (double)time / 1000);
  write_string(file, entry->fields[FIELD_COLLECTIVE]);
  fprintf(file, ",\"args\":{\"rank\":%d,\"number\":%" PRIu64 ",\"outcome\":", trace->rank,
          entry->number);
  write_string(file, entry->outcome);
  for (int field = FIELD_COUNT; field < FIELDS; field++) {
    const char *norm_name = norm_field_name(entry, field);
    fprintf(file, ",\"%s\":", norm_name ? norm_name : keys[entry->is_message][field]);
    write_string(file, entry->fields[field]);
  }
  fputs("}}", file);
}

/* Messages overlap without nesting, which only asynchronous events may. */
static void write_entry(FILE *file, const struct entry *entry, int group, const struct trace *trace,
                        int64_t origin) {
  int64_t start = entry->started - origin;
  int64_t length = entry->ended > entry->started ? entry->ended - entry->started : 0;
  char phase[120];
  if (!entry->is_message) {
    snprintf(phase, sizeof phase, "\"ph\":\"X\",\"dur\":%.3f", (double)length / 1000);
    write_event(file, entry, phase, group, trace, start);
    return;
  }
  for (int end = 0; end < 2; end++) {
    snprintf(phase, sizeof phase, "\"ph\":\"%c\",\"cat\":\"message\",\"id\":\"%d.%d.%" PRIu64 "\"",
             end ? 'e' : 'b', group, trace->rank, entry->number);
    write_event(file, entry, phase, group, trace, start + end * length);
  }
}

static int64_t earliest_time(const struct trace *traces, size_t count) {
  int64_t earliest = INT64_MAX;
  for (const struct trace *trace = traces; trace < traces + count; trace++)
    for (size_t i = 0; i < trace->entry_count; i++)
      earliest = trace->entries[i].started < earliest ? trace->entries[i].started : earliest;
  return earliest;
}

void timeline_write(FILE *file, const struct trace *traces, size_t count) {
  int64_t origin = earliest_time(traces, count);
  int group = 0;
  char name[160];
  fputs("{\"traceEvents\":[\n", file);
  for (const struct trace *trace = traces; trace < traces + count; trace++) {
    if (trace == traces || strcmp(trace->group, trace[-1].group) != 0) {
      snprintf(name, sizeof name, "group %s", trace->group);
      fputs(group++ ? ",\n" : "", file);
      write_name(file, "process", group, 0, name);
    }
    snprintf(name, sizeof name, "rank %d (pid %d on %s)", trace->rank, trace->pid, trace->host);
    fputs(",\n", file);
    write_name(file, "thread", group, track_of(group, trace), name);
    for (size_t i = 0; i < trace->entry_count; i++)
      write_entry(file, &trace->entries[i], group, trace, origin);
  }
  fputs("\n]}\n", file);
}
