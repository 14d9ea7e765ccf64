#include "console.h"

#include <stdarg.h>
#include <stdio.h>

static bool silent;

void console_silence(bool is_silent) {
  silent = is_silent;
}

void console_print(const char *format, ...) {
  if (silent)
    return;
  va_list arguments;
  va_start(arguments, format);
  vprintf(format, arguments);
  va_end(arguments);
  fflush(stdout); /* under a launcher it is a pipe */
}

bool console_error(const char *format, ...) {
  if (silent)
    return false;
  va_list arguments;
  va_start(arguments, format);
  fputs("train: ", stderr);
  vfprintf(stderr, format, arguments);
  fputc('\n', stderr);
  va_end(arguments);
  return false;
}
