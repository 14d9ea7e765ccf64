#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static bool is_space(char c) {
  return c == ' ' || (c >= '\t' && c <= '\r');
}

static int lower(char c) {
  return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

struct span span_of(const char *text) {
  return span_trim((struct span){text, strlen(text)});
}

struct span span_trim(struct span span) {
  while (span.length > 0 && is_space(span.start[0]))
    span.start++, span.length--;
  while (span.length > 0 && is_space(span.start[span.length - 1]))
    span.length--;
  return span;
}

struct span span_of_setting(const char *text) {
  struct span span = span_of(text ? text : "");
  bool is_quoted = span.length >= 2 && (span.start[0] == '"' || span.start[0] == '\'') &&
                   span.start[span.length - 1] == span.start[0];
  return is_quoted ? span_trim((struct span){span.start + 1, span.length - 2}) : span;
}

bool span_is(struct span span, const char *word) {
  if (span.length != strlen(word))
    return false;
  for (size_t i = 0; i < span.length; i++)
    if (lower(span.start[i]) != lower(word[i]))
      return false;
  return true;
}

bool span_take_prefix(struct span *span, const char *prefix) {
  size_t length = strlen(prefix);
  if (span->length < length || !span_is((struct span){span->start, length}, prefix))
    return false;
  span->start += length;
  span->length -= length;
  return true;
}

bool span_take_suffix(struct span *span, const char *suffix) {
  size_t length = strlen(suffix);
  if (span->length < length ||
      !span_is((struct span){span->start + span->length - length, length}, suffix))
    return false;
  span->length -= length;
  return true;
}

bool span_to_unsigned(struct span span, uint64_t limit, uint64_t *out) {
  uint64_t value = 0;
  for (size_t i = 0; i < span.length; i++) {
    unsigned digit = (unsigned)(span.start[i] - '0');
    if (digit > 9 || __builtin_mul_overflow(value, 10, &value) ||
        __builtin_add_overflow(value, digit, &value))
      return false;
  }
  if (span.length == 0 || value > limit)
    return false;
  *out = value;
  return true;
}

void text_copy_printable(char *to, size_t capacity, const char *from) {
  size_t i = 0;
  for (; i + 1 < capacity && from[i]; i++) {
    bool control = (unsigned char)from[i] < ' ' || from[i] == 0x7f;
    to[i] = (char)(control ? '?' : from[i]);
  }
  to[i] = '\0';
}

void text_format_printable(char to[ERROR_CAPACITY], const char *format, va_list arguments) {
  char message[ERROR_CAPACITY];
  vsnprintf(message, sizeof message, format, arguments);
  text_copy_printable(to, ERROR_CAPACITY, message);
}

void text_append(char *text, size_t capacity, const char *format, ...) {
  size_t used = strlen(text);
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text + used, capacity - used, format, arguments);
  va_end(arguments);
}
