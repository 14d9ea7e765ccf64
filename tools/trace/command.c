/* `c10d trace`: reads a folder of trace files. */
#include "commands.h"
#include "output.h"
#include "progress.h"
#include "trace/trace.h"
#include "usage.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define COMMAND "c10d trace"

/* A path that is cut to fit this is too long to open, and so never names another file. */
enum { PATH_CAPACITY = PATH_MAX + 1 };
enum { FLAG_OUTPUT, FLAG_QUIET };

static const struct syntax syntax = {
    .synopsis = "[OPTION...] FOLDER",
    .description =
        "Reads the files that a job wrote with C10D_TRACE=FOLDER. For each group it says\n"
        "where the ranks diverged and who was slowest, and it writes one timeline for\n"
        "https://ui.perfetto.dev.\n",
    .flags = {[FLAG_OUTPUT] = {"--output", 'o', "FILE",
                               "where to write the timeline (FOLDER/timeline.json)"},
              [FLAG_QUIET] = {"--quiet", 'q', NULL, "show no progress on the standard error"}},
    .operands = ONE_OPERAND,
    .closing = "The exit status is 0 if any file could be used, whatever became of the job.\n"
               "\n"
               "Example: C10D_TRACE=traces c10d run -n 4 ./program; c10d trace traces\n"};

static int has_trace_suffix(const struct dirent *entry) {
  struct span name = span_of(entry->d_name);
  return span_take_suffix(&name, ".trace");
}

static bool read_file(const char *folder, const char *name, struct trace *out) {
  char path[PATH_CAPACITY];
  struct stat status;
  snprintf(path, sizeof path, "%s/%s", folder, name);
  bool is_special = stat(path, &status) == 0 && !S_ISREG(status.st_mode);
  FILE *file = is_special ? NULL : fopen(path, "re");
  const char *trouble = file         ? trace_read(file, out)
                        : is_special ? "it is not a file"
                                     : strerror(errno);
  if (file)
    fclose(file);
  if (trouble)
    failure(COMMAND, "skipped %s: %s", path, trouble);
  return !trouble;
}

static int compare_traces(const void *left, const void *right) {
  const struct trace *a = left, *b = right;
  int order = strcmp(a->group, b->group);
  return order ? order : a->rank - b->rank;
}

/* Of several files from one rank, such as copies, the fullest stays. Returns how many are left. */
static size_t sort_and_drop_copies(struct trace *traces, size_t count) {
  size_t kept = 0;
  qsort(traces, count, sizeof *traces, compare_traces);
  for (struct trace *next = traces; next < traces + count; next++) {
    struct trace *last = traces + kept - (kept > 0);
    if (kept == 0 || compare_traces(last, next) != 0) {
      traces[kept++] = *next;
    } else if (next->entry_count + next->complete > last->entry_count + last->complete) {
      free(last->entries);
      *last = *next;
    } else {
      free(next->entries);
    }
  }
  return kept;
}

static int save_timeline(const char *path, const struct trace *traces, size_t count) {
  FILE *file = fopen(path, "we");
  if (file)
    timeline_write(file, traces, count);
  progress_end();
  bool failed = !file || ferror(file);
  if ((file && fclose(file) != 0) || failed)
    return failure(COMMAND, "cannot write %s: %s", path, strerror(errno));
  printf("The timeline is in %s; open it at https://ui.perfetto.dev.\n", path);
  return EXIT_SUCCESS;
}

static int explain(const struct trace *traces, size_t count, const char *output) {
  progress_erase();
  for (size_t first = 0, end = 0; first < count; first = end) {
    while (end < count && strcmp(traces[end].group, traces[first].group) == 0)
      end++;
    report_group(traces + first, end - first);
    putchar('\n');
  }
  output_flush(COMMAND); /* the findings need not wait for the timeline */
  return save_timeline(output, traces, count);
}

static int explain_folder(const char *folder, const char *output) {
  struct dirent **names;
  int name_count = scandir(folder, &names, has_trace_suffix, alphasort);
  if (name_count < 0)
    return failure(COMMAND, "cannot read %s: %s", folder, strerror(errno));
  struct trace *traces = calloc((size_t)name_count + 1, sizeof *traces);
  size_t count = 0;
  progress_stage("reading %d files", name_count);
  for (int i = 0; i < name_count; i++) {
    progress_show((double)i / name_count);
    count += traces && read_file(folder, names[i]->d_name, &traces[count]);
    free(names[i]);
  }
  free(names);
  count = traces ? sort_and_drop_copies(traces, count) : 0;
  int status = EXIT_FAILURE;
  if (!traces)
    failure(COMMAND, "out of memory for %d files", name_count);
  else if (count == 0)
    failure(COMMAND, "%s has no usable trace; run the job with C10D_TRACE=%s", folder, folder);
  else
    status = explain(traces, count, output);
  for (size_t i = 0; i < count; i++)
    free(traces[i].entries);
  free(traces);
  return status;
}

int command_trace(int argc, char **argv) {
  struct arguments given;
  int status = usage_parse(COMMAND, &syntax, argc, argv, &given);
  if (status != USAGE_GO_ON)
    return status;
  if (!given.operand)
    return usage_error(COMMAND, "name the folder that C10D_TRACE named");
  if (!given.values[FLAG_QUIET])
    progress_begin(COMMAND);
  const char *folder = *given.operand, *output = given.values[FLAG_OUTPUT];
  char beside[PATH_CAPACITY];
  snprintf(beside, sizeof beside, "%s/timeline.json", folder);
  return explain_folder(folder, output ? output : beside);
}
