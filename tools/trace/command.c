/* `c10d trace`: reads a folder of trace files. */
#include "commands.h"
#include "trace/trace.h"
#include "usage.h"

#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static const char help[] =
    "Usage: c10d trace [-o FILE] FOLDER\n"
    "\n"
    "Reads the files that a job wrote with C10D_TRACE=FOLDER. For each group it says where the "
    "ranks\n"
    "diverged and who was slowest, and it writes one timeline for https://ui.perfetto.dev.\n"
    "\n"
    "  -o, --output FILE   where to write the timeline; FOLDER/timeline.json by default\n"
    "  -h, --help          show this text\n";

static int has_trace_suffix(const struct dirent *entry) {
  struct span name = span_of(entry->d_name);
  return span_take_suffix(&name, ".trace");
}

static bool read_file(const char *folder, const char *name, struct trace *out) {
  char path[PATH_MAX];
  struct stat status;
  snprintf(path, sizeof path, "%s/%s", folder, name);
  bool is_special = stat(path, &status) == 0 && !S_ISREG(status.st_mode);
  FILE *file = is_special ? NULL : fopen(path, "re");
  const char *trouble = file         ? trace_read(file, out)
                        : is_special ? "it is not a file"
                                     : strerror(errno);
  if (file)
    fclose(file);
  text_copy_printable(path, sizeof path, path);
  if (trouble)
    fprintf(stderr, "c10d trace: skipped %s: %s\n", path, trouble);
  return !trouble;
}

static int compare_traces(const void *left, const void *right) {
  const struct trace *a = left, *b = right;
  int order = strcmp(a->group, b->group);
  return order ? order : a->rank - b->rank;
}

static int save_timeline(const char *path, const struct trace *traces, size_t count) {
  FILE *file = fopen(path, "we");
  if (file)
    timeline_write(file, traces, count);
  bool failed = !file || ferror(file);
  if ((file && fclose(file) != 0) || failed) {
    fprintf(stderr, "c10d trace: cannot write %s: %s\n", path, strerror(errno));
    return EXIT_FAILURE;
  }
  printf("The timeline is in %s; open it at https://ui.perfetto.dev.\n", path);
  return EXIT_SUCCESS;
}

static int explain(struct trace *traces, size_t count, const char *output) {
  qsort(traces, count, sizeof *traces, compare_traces);
  for (size_t first = 0, end = 0; first < count; first = end) {
    while (end < count && strcmp(traces[end].group, traces[first].group) == 0)
      end++;
    report_group(traces + first, end - first);
    putchar('\n');
  }
  return save_timeline(output, traces, count);
}

static int explain_folder(const char *folder, const char *output) {
  struct dirent **names;
  int name_count = scandir(folder, &names, has_trace_suffix, alphasort);
  if (name_count < 0) {
    fprintf(stderr, "c10d trace: cannot read %s: %s\n", folder, strerror(errno));
    return EXIT_FAILURE;
  }
  struct trace *traces = calloc((size_t)name_count + 1, sizeof *traces);
  size_t count = 0;
  for (int i = 0; i < name_count; i++) {
    count += traces && read_file(folder, names[i]->d_name, &traces[count]);
    free(names[i]);
  }
  free(names);
  if (count == 0)
    fprintf(stderr, "c10d trace: %s has no usable trace; run the job with C10D_TRACE=%s\n", folder,
            folder);
  int status = count ? explain(traces, count, output) : EXIT_FAILURE;
  for (size_t i = 0; i < count; i++)
    free(traces[i].entries);
  free(traces);
  return status;
}

int command_trace(int argc, char **argv) {
  static const struct option options[] = {
      {"output", required_argument, NULL, 'o'}, {"help", no_argument, NULL, 'h'}, {0}};
  const char *output = NULL;
  for (int option; (option = getopt_long(argc, argv, ":o:h", options, NULL)) != -1;) {
    switch (option) {
    case 'o': output = optarg; break;
    case 'h': return fputs(help, stdout) < 0;
    default: return usage_bad_option("c10d trace", option, argv);
    }
  }
  if (optind + 1 != argc)
    return usage_error("c10d trace", "name one folder: the one that C10D_TRACE named");
  char beside[PATH_MAX];
  snprintf(beside, sizeof beside, "%s/timeline.json", argv[optind]);
  return explain_folder(argv[optind], output ? output : beside);
}
