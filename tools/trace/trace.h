/* Trace files in memory. Fields stay words, so that files from a later release read as well. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

/* What ranks must agree on, in the order of a line. */
enum field {
  FIELD_COLLECTIVE,
  FIELD_COUNT,
  FIELD_DTYPE,
  FIELD_OP,
  FIELD_ROOT,
  FIELD_DEVICE,
  FIELD_LAYOUT,
  FIELDS
};

enum { WORD_CAPACITY = 32 };

struct entry {
  bool is_message;
  uint64_t number;
  char fields[FIELDS][WORD_CAPACITY], outcome[WORD_CAPACITY];
  int64_t started, ended; /* nanoseconds since 1970 */
};

/* What a field holds in a sharded norm or clip, or NULL if it is what it is in other calls. */
const char *norm_field_name(const struct entry *entry, enum field field);

/* One rank's file. */
struct trace {
  char group[WORD_CAPACITY];
  int rank, size, pid;
  char host[64], error[1100];
  bool complete;
  struct entry *entries; /* calls in order, then messages */
  size_t entry_count;
};

/* Returns NULL, or why the file is of no use. One that is cut off gives what it has. */
const char *trace_read(FILE *file, struct trace *out);

/* Prints the findings for the files of one group, which are in rank order. */
void report_group(const struct trace *traces, size_t count);

/* Chrome's JSON trace format, which Perfetto opens. */
void timeline_write(FILE *file, const struct trace *traces, size_t count);
