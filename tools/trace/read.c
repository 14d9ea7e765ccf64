/* Nothing in a file is trusted. */
#include "trace/trace.h"

#include "base/text.h"
#include "transport/mesh.h"

#include <stdlib.h>
#include <string.h>

enum { LINE_CAPACITY = 2048, MOST_ENTRIES = 1 << 16 };

/* Only whole lines count, and the last word. What editors add, such as blank lines, does not. */
static bool read_line(FILE *file, char line[LINE_CAPACITY]) {
  struct span text = {line, 0};
  while (text.length == 0) {
    if (!fgets(line, LINE_CAPACITY, file) ||
        (!strchr(line, '\n') && !span_is(span_of(line), "end")))
      return false;
    text = span_of(line);
    span_take_prefix(&text, "\xef\xbb\xbf");
  }
  memmove(line, text.start, text.length);
  line[text.length] = '\0';
  text_copy_printable(line, LINE_CAPACITY, line);
  return true;
}

static struct span take_word(const char **rest) {
  struct span word = {*rest, strcspn(*rest, " ")};
  *rest += word.length + ((*rest)[word.length] == ' ');
  return word;
}

static bool take_text(const char **rest, char out[WORD_CAPACITY]) {
  struct span word = take_word(rest);
  snprintf(out, WORD_CAPACITY, "%.*s", SPAN_ARGUMENTS(word));
  return word.length > 0 && word.length < WORD_CAPACITY;
}

static bool take_int(const char **rest, int most, int *out) {
  uint64_t value = 0;
  bool good = span_to_unsigned(take_word(rest), (uint64_t)most, &value);
  *out = (int)value;
  return good;
}

static bool take_time(const char **rest, int64_t *out) {
  return span_to_unsigned(take_word(rest), INT64_MAX, (uint64_t *)out);
}

const char *norm_field_name(const struct entry *entry, enum field field) {
  bool clips = strcmp(entry->fields[FIELD_COLLECTIVE], "sharded_clip") == 0;
  if (field == FIELD_COUNT && clips)
    return "max_norm";
  bool measures = clips || strcmp(entry->fields[FIELD_COLLECTIVE], "sharded_norm") == 0;
  return field == FIELD_OP && measures ? "kind of norm" : NULL;
}

/* A norm's arguments are recorded as a count and an op. This gives them as the caller did. */
static void decode_norm(struct entry *entry) {
  char *count = entry->fields[FIELD_COUNT], *op = entry->fields[FIELD_OP];
  uint64_t bits;
  if (norm_field_name(entry, FIELD_COUNT) && span_to_unsigned(span_of(count), UINT64_MAX, &bits)) {
    double max_norm;
    memcpy(&max_norm, &bits, sizeof max_norm);
    snprintf(count, WORD_CAPACITY, "%.17g", max_norm);
  }
  if (norm_field_name(entry, FIELD_OP) && strcmp(op, "SUM") == 0)
    snprintf(op, WORD_CAPACITY, "C10D_NORM_2");
  else if (norm_field_name(entry, FIELD_OP) && strcmp(op, "MAX") == 0)
    snprintf(op, WORD_CAPACITY, "C10D_NORM_MAX");
}

static bool parse_entry(const char *rest, struct entry *entry) {
  bool good = span_to_unsigned(take_word(&rest), INT64_MAX, &entry->number);
  for (int field = 0; field < FIELDS; field++)
    good = good && take_text(&rest, entry->fields[field]);
  decode_norm(entry);
  return good && take_time(&rest, &entry->started) && take_time(&rest, &entry->ended) &&
         take_text(&rest, entry->outcome);
}

static bool add_entry(struct trace *trace, const char *rest, bool is_message) {
  size_t count = trace->entry_count;
  struct entry entry = {.is_message = is_message};
  if (count == MOST_ENTRIES || !parse_entry(rest, &entry))
    return false;
  if (count > 0 && count % 64 == 0) {
    struct entry *more = realloc(trace->entries, (count + 64) * sizeof *more);
    if (!more)
      return false;
    trace->entries = more;
  }
  trace->entries[trace->entry_count++] = entry;
  return true;
}

static bool parse_line(struct trace *trace, const char *rest) {
  struct span label = take_word(&rest);
  if (span_is(label, "call") || span_is(label, "message"))
    return add_entry(trace, rest, span_is(label, "message"));
  if (span_is(label, "error"))
    snprintf(trace->error, sizeof trace->error, "%.1099s", rest);
  trace->complete = span_is(label, "end");
  return true;
}

/* The rest of the next line, if that has this label. */
static const char *read_labelled(FILE *file, char line[LINE_CAPACITY], const char *label) {
  const char *rest = line;
  return read_line(file, line) && span_is(take_word(&rest), label) ? rest : NULL;
}

static bool read_head(FILE *file, char line[LINE_CAPACITY], struct trace *out) {
  const char *rest = read_labelled(file, line, "group");
  if (!rest || !take_text(&rest, out->group))
    return false;
  rest = read_labelled(file, line, "rank");
  if (!rest || !take_int(&rest, MAX_GROUP_SIZE, &out->rank) ||
      !take_int(&rest, MAX_GROUP_SIZE, &out->size) || out->rank >= out->size)
    return false;
  rest = read_labelled(file, line, "process");
  if (!rest || !take_int(&rest, INT32_MAX, &out->pid))
    return false;
  snprintf(out->host, sizeof out->host, "%.63s", rest);
  return true;
}

const char *trace_read(FILE *file, struct trace *out) {
  char line[LINE_CAPACITY];
  *out = (struct trace){0};
  const char *version = read_labelled(file, line, "c10d-trace");
  if (!version)
    return "it is not a c10d trace, or is cut off in its first line";
  if (strcmp(version, "1") != 0)
    return "its format is from a later release";
  if (!read_head(file, line, out))
    return "it is cut off or damaged before it says whose it is";
  if (!(out->entries = calloc(64, sizeof *out->entries)))
    return "there is no memory for it";
  while (!out->complete && read_line(file, line) && parse_line(out, line))
    continue;
  return NULL;
}
