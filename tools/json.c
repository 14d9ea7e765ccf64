#include "json.h"

#include <inttypes.h>
#include <math.h>

/* How many bytes the character at `text` has, or 0 if it is not valid UTF-8. */
static int character_length(const unsigned char *text) {
  static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
  int length = *text < 0x80 ? 1 : *text < 0xc0 ? 0 : *text < 0xe0 ? 2 : *text < 0xf0 ? 3 : 4;
  uint32_t code = length == 1 ? *text : *text & (0xffU >> length);
  for (int i = 1; i < length; i++) {
    if ((text[i] & 0xc0) != 0x80)
      return 0;
    code = code << 6 | (text[i] & 0x3f);
  }
  return code >= least[length] && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff) ? length : 0;
}

static void write_string(FILE *file, const char *text) {
  fputc('"', file);
  for (const unsigned char *at = (const unsigned char *)text; *at;) {
    int length = character_length(at);
    if (length == 0)
      fputc('?', file);
    else if (*at < ' ' || *at == 0x7f)
      fprintf(file, "\\u%04x", *at);
    else if (*at == '"' || *at == '\\')
      fprintf(file, "\\%c", *at);
    else
      fwrite(at, 1, (size_t)length, file);
    at += length ? length : 1;
  }
  fputc('"', file);
}

/* Writes what precedes a value, and returns the file for the value itself. */
static FILE *begin_value(struct json *json, const char *key) {
  if (json->needs_comma)
    fputc(',', json->file);
  json->needs_comma = true;
  if (key) {
    write_string(json->file, key);
    fputc(':', json->file);
  }
  return json->file;
}

static void open_bracket(struct json *json, const char *key, const char *bracket) {
  fputs(bracket, begin_value(json, key));
  json->depth++;
  json->needs_comma = false;
}

static void close_bracket(struct json *json, char bracket) {
  fputc(bracket, json->file);
  json->needs_comma = --json->depth > 0;
  if (json->depth == 0)
    fputc('\n', json->file);
}

void json_begin_object(struct json *json, const char *key) {
  bool is_in_array = !key && json->depth > 0; /* a line for each, as there may be millions */
  open_bracket(json, key, is_in_array ? "\n{" : "{");
}

void json_end_object(struct json *json) {
  close_bracket(json, '}');
}

void json_begin_array(struct json *json, const char *key) {
  open_bracket(json, key, "[");
}

void json_end_array(struct json *json) {
  close_bracket(json, ']');
}

void json_string(struct json *json, const char *key, const char *text) {
  if (text)
    write_string(begin_value(json, key), text);
  else
    fputs("null", begin_value(json, key));
}

void json_number(struct json *json, const char *key, double value) {
  if (isfinite(value))
    fprintf(begin_value(json, key), "%.15g", value);
  else
    json_string(json, key, NULL);
}

void json_integer(struct json *json, const char *key, int64_t value) {
  fprintf(begin_value(json, key), "%" PRId64, value);
}

void json_bool(struct json *json, const char *key, bool value) {
  fputs(value ? "true" : "false", begin_value(json, key));
}
