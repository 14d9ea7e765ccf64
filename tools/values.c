/* The values of flags. */
#include "usage.h"

#include "base/numbers.h"

#include <string.h>

enum { LARGEST_SIZE_IN_TIB = 256 }; /* all that a process can address */

/* Removes the unit from the end, and returns its power of two. */
static unsigned take_unit(struct span *size) {
  static const char *const units[][4] = {{"KiB", "Ki", "KB", "K"},
                                         {"MiB", "Mi", "MB", "M"},
                                         {"GiB", "Gi", "GB", "G"},
                                         {"TiB", "Ti", "TB", "T"}};
  for (unsigned unit = 0; unit < LENGTH(units); unit++)
    for (size_t spelling = 0; spelling < LENGTH(*units); spelling++)
      if (span_take_suffix(size, units[unit][spelling]))
        return 10 * (unit + 1);
  span_take_suffix(size, "B");
  return 0;
}

/* Returns what comes before the separator, and leaves what comes after it. */
static struct span take_until(struct span *text, char separator) {
  const char *found = memchr(text->start, separator, text->length);
  struct span before = {text->start, found ? (size_t)(found - text->start) : text->length};
  size_t taken = before.length + (found != NULL);
  *text = (struct span){text->start + taken, text->length - taken};
  return before;
}

static bool has_only_digits(struct span span) {
  return strspn(span.start, "0123456789") >= span.length;
}

/* 0.DIGITS times 2 to the `shift`, rounded down. */
static uint64_t scale_fraction(struct span digits, unsigned shift) {
  uint64_t scaled = 0;
  for (size_t i = digits.length; i-- > 0;)
    scaled = (scaled + ((uint64_t)(digits.start[i] - '0') << shift)) / 10;
  return scaled;
}

static bool span_to_size(struct span text, size_t *out) {
  struct span fraction = span_trim(text);
  unsigned shift = take_unit(&fraction);
  fraction = span_trim(fraction);
  struct span whole = take_until(&fraction, '.');
  if (whole.length + fraction.length == 0 || !has_only_digits(whole) || !has_only_digits(fraction))
    return FAIL(false, "\"%.*s\" is not a size such as 4096, 1KiB, 64M or 1.5G",
                SPAN_ARGUMENTS(text));
  if (fraction.length > 0 && shift == 0)
    return FAIL(false, "\"%.*s\" has a fraction, so it needs a unit such as K or M",
                SPAN_ARGUMENTS(text));
  uint64_t units = 0, largest = (uint64_t)LARGEST_SIZE_IN_TIB << 40;
  bool fits = whole.length == 0 || span_to_unsigned(whole, largest >> shift, &units);
  *out = (units << shift) + scale_fraction(fraction, shift);
  return (fits && *out <= largest) || FAIL(false, "\"%.*s\" is too large: the most is %dT",
                                           SPAN_ARGUMENTS(text), LARGEST_SIZE_IN_TIB);
}

bool parse_size(const char *text, size_t *out) {
  return span_to_size(span_of(text), out);
}

bool parse_sizes(const char *text, size_t most, size_t *out, size_t *count) {
  struct span rest = {text, strlen(text)};
  for (*count = 0; *count < most;) {
    struct span size = take_until(&rest, ',');
    if (!span_to_size(size, &out[(*count)++]))
      return false;
    if (size.start[size.length] != ',')
      return true;
  }
  return FAIL(false, "there are more than %zu sizes", most);
}

bool parse_count(const char *text, int most, int *out) {
  uint64_t value;
  if (!span_to_unsigned(span_of(text), (uint64_t)most, &value) || value == 0)
    return FAIL(false, "\"%s\" is not a whole number from 1 to %d", text, most);
  *out = (int)value;
  return true;
}

bool parse_name(const char *text, const char *name_of(int), int first, int limit, int *out) {
  char names[ERROR_CAPACITY / 2] = "";
  for (*out = first; *out < limit; ++*out) {
    if (span_is(span_of(text), name_of(*out)))
      return true;
    text_append(names, sizeof names, "%s%s", *out == first ? "" : ", ", name_of(*out));
  }
  return FAIL(false, "\"%s\" is not one of: %s", text, names);
}
