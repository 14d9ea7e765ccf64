/* Writes JSON that is valid whatever the values are. `key` is NULL in an array and at the top. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Start from {.file = ...}. A line ends after the outermost object. */
struct json {
  FILE *file;
  int depth;
  bool needs_comma;
};

void json_begin_object(struct json *json, const char *key);
void json_end_object(struct json *json);
void json_begin_array(struct json *json, const char *key);
void json_end_array(struct json *json);

/* NULL gives null. A byte that is not UTF-8 gives '?'. */
void json_string(struct json *json, const char *key, const char *text);

/* NaN and the infinities give null. */
void json_number(struct json *json, const char *key, double value);
void json_integer(struct json *json, const char *key, int64_t value);
void json_bool(struct json *json, const char *key, bool value);
