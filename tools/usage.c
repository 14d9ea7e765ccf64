#include "usage.h"

#include "base/numbers.h"
#include "base/text.h"

#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>

int usage_error(const char *command, const char *format, ...) {
  char message[ERROR_CAPACITY];
  va_list arguments;
  va_start(arguments, format);
  text_format_printable(message, format, arguments);
  va_end(arguments);
  fprintf(stderr, "%s: %s\nTry '%s --help'.\n", command, message, command);
  return EXIT_USAGE;
}

int usage_bad_option(const char *command, int option, char **argv) {
  if (option == ':')
    return usage_error(command, "%s needs a value", argv[optind - 1]);
  if (optopt)
    return usage_error(command, "unknown option -%c", optopt);
  return usage_error(command, "unknown option %s", argv[optind - 1]);
}

bool parse_size(const char *text, size_t *out) {
  static const char *const units[] = {"k", "m", "g"};
  struct span number = span_of(text);
  size_t shift = 0;
  bool needs_unit = span_take_suffix(&number, "ib");
  if (!needs_unit)
    span_take_suffix(&number, "b");
  for (size_t unit = 0; unit < LENGTH(units) && shift == 0; unit++)
    if (span_take_suffix(&number, units[unit]))
      shift = 10 * (unit + 1);
  uint64_t value;
  if ((needs_unit && shift == 0) ||
      !span_to_unsigned(span_trim(number), (UINT64_C(1) << 48) >> shift, &value))
    return false;
  *out = value << shift;
  return true;
}

bool parse_count(const char *text, int most, int *out) {
  uint64_t value;
  if (!span_to_unsigned(span_of(text), (uint64_t)most, &value) || value == 0)
    return false;
  *out = (int)value;
  return true;
}
