/* A terminal gets one line that is redrawn. Anything else, such as a log or mpirun, gets a new line
 * now and then. */
#include "progress.h"

#include "base/clock.h"
#include "base/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FIRST_MS = 2000, REDRAW_MS = 250, NEW_LINE_MS = 10000 };

#define ERASE_LINE "\r\033[K"

static const char *command_name;
static char stage[ERROR_CAPACITY];
static int64_t next_time = NEVER;
static bool is_drawn;

/* As after 2>&1, where progress would land among the results. */
static bool shares_a_file_with_the_output(void) {
  struct stat output, errors;
  return !isatty(STDERR_FILENO) && fstat(STDOUT_FILENO, &output) == 0 &&
         fstat(STDERR_FILENO, &errors) == 0 && output.st_dev == errors.st_dev &&
         output.st_ino == errors.st_ino;
}

/* From the background it would wipe out what the user is typing. */
static bool can_redraw(void) {
  const char *terminal = getenv("TERM");
  return terminal && strcmp(terminal, "dumb") != 0 && tcgetpgrp(STDERR_FILENO) == getpgrp();
}

void progress_begin(const char *command) {
  command_name = command;
  next_time = shares_a_file_with_the_output() ? NEVER : deadline_in(FIRST_MS);
}

void progress_stage(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  text_format_printable(stage, format, arguments);
  va_end(arguments);
}

void progress_show(double done) {
  if (clock_now() < next_time)
    return;
  is_drawn = can_redraw();
  fprintf(stderr, "%s%s: %s: %d%%%s", is_drawn ? ERASE_LINE : "", command_name, stage,
          (int)(done * 100), is_drawn ? "" : "\n");
  next_time = deadline_in(is_drawn ? REDRAW_MS : NEW_LINE_MS);
}

void progress_erase(void) {
  if (is_drawn)
    fputs(ERASE_LINE, stderr);
  is_drawn = false;
}

void progress_end(void) {
  progress_erase();
  next_time = NEVER;
}
