/* A whole run: each size in turn, and with --batch each line of options in turn. */
#include "bench/bench.h"

#include "base/numbers.h"
#include "output.h"
#include "progress.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int run_sizes(const struct contender *contender, const struct bench_options *options) {
  bool prints = contender->rank == 0, all_right = true;
  if (prints)
    results_print_heading(contender, options);
  bool can_print = output_flush(options->command);
  for (size_t i = 0; i < options->size_count; i++) {
    struct result result = {.is_unwanted = !can_print};
    progress_stage("size %zu of %zu, %zu bytes", i + 1, options->size_count, options->sizes[i]);
    if (!loop_measure(contender, options, options->sizes[i], &result) || result.is_unwanted)
      return EXIT_FAILURE;
    progress_erase();
    if (prints)
      results_print(contender, options, &result);
    can_print = output_flush(options->command);
    all_right &= result.wrong == 0;
  }
  if (prints && !all_right)
    failure(options->command, "some results were wrong");
  return all_right && can_print ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int run_series(const struct contender *contender, const struct bench_options *options) {
  if (contender->supports && !contender->supports(options))
    return EXIT_USAGE;
  if (contender->rank == 0 && !options->quiet)
    progress_begin(options->command);
  int status = run_sizes(contender, options);
  progress_end();
  return status;
}

static int run_batch(const struct contender *contender, const char *command) {
  for (char line[4 * KIB]; fgets(line, sizeof line, stdin);) {
    if (strlen(line) == sizeof line - 1)
      return usage_error(command, "a line is too long");
    struct bench_options options;
    int status = bench_parse_line(command, line, &options);
    if (status == USAGE_GO_ON)
      status = run_series(contender, &options);
    if (status != EXIT_SUCCESS)
      return status;
  }
  return ferror(stdin) ? failure(command, "cannot read the standard input: %s", strerror(errno))
                       : EXIT_SUCCESS;
}

int bench_run(const struct contender *contender, const struct bench_options *options) {
  return options->batch ? run_batch(contender, options->command) : run_series(contender, options);
}
