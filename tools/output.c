#include "output.h"

#include "base/text.h"
#include "progress.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int failure(const char *command, const char *format, ...) {
  char message[ERROR_CAPACITY];
  va_list arguments;
  va_start(arguments, format);
  text_format_printable(message, format, arguments);
  va_end(arguments);
  progress_erase();
  fprintf(stderr, "%s: %s\n", command, message);
  return EXIT_FAILURE;
}

bool output_flush(const char *command) {
  static bool lost;
  int cause = fflush(stdout) == 0 ? 0 : errno; /* that of an earlier write is gone */
  if (!lost && ferror(stdout)) {
    lost = true;
    failure(command, "cannot write to the standard output%s%s", cause ? ": " : "",
            cause ? strerror(cause) : "");
  }
  return !lost;
}
