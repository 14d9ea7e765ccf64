/* Reading and building short texts, the same way in every locale. */
#pragma once

#include "base/error.h"

#include <stdarg.h>

/* A piece of someone else's string. Print it with "%.*s" and SPAN_ARGUMENTS. */
struct span {
  const char *start;
  size_t length;
};

#define SPAN_ARGUMENTS(span) (int)((span).length < 200 ? (span).length : 200), (span).start

struct span span_of(const char *text); /* without surrounding white space */
struct span span_trim(struct span span);

/* Also without the quotes around it, which a shell removes and an env-file does not. NULL is empty.
 */
struct span span_of_setting(const char *text);

/* These three ignore case. The last two shorten the span if they match. */
bool span_is(struct span span, const char *word);
bool span_take_prefix(struct span *span, const char *prefix);
bool span_take_suffix(struct span *span, const char *suffix);

/* Decimal digits and nothing else, up to `limit`. */
bool span_to_unsigned(struct span span, uint64_t limit, uint64_t *out);

/* Copies what fits, with control characters replaced: messages quote text from users and peers,
 * which must not steer a terminal or forge a log line. `to` may be `from`. */
void text_copy_printable(char *to, size_t capacity, const char *from);

/* The same for a formatted message. An argument may point into `to`. */
void text_format_printable(char to[ERROR_CAPACITY], const char *format, va_list arguments);

/* Appends what fits to a terminated string. */
PRINTF_LIKE(3) void text_append(char *text, size_t capacity, const char *format, ...);
