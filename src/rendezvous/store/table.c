#include "rendezvous/store/table.h"

#include <inttypes.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct item {
  struct span key; /* its bytes follow the item */
  struct buffer value;
};

static int compare_keys(const void *left, const void *right) {
  const struct span *a = left, *b = right;
  return a->length != b->length ? (a->length < b->length ? -1 : 1)
                                : memcmp(a->start, b->start, a->length);
}

static void free_item(void *item) {
  buffer_free(&((struct item *)item)->value);
  free(item);
}

void table_free(struct table *table) {
  tdestroy(table->root, free_item);
  *table = (struct table){0};
}

static struct item *find(const struct table *table, struct span key) {
  struct item **found = tfind(&key, &table->root, compare_keys);
  return found ? *found : NULL;
}

static struct span value_of(const struct table *table, struct span key) {
  const struct item *item = find(table, key);
  return item ? buffer_span(&item->value) : (struct span){"", 0};
}

static struct item *insert(struct table *table, struct span key) {
  struct item *item = calloc(1, sizeof *item + key.length);
  if (!item)
    return NULL;
  item->key = (struct span){memcpy(item + 1, key.start, key.length), key.length};
  if (!tsearch(item, &table->root, compare_keys)) {
    free(item);
    return NULL;
  }
  table->count++;
  return item;
}

/* If it fails, the key stays as it was: others may be waiting for it. */
static enum outcome put(struct table *table, struct span key, struct span value) {
  struct buffer copy = {0};
  buffer_append(&copy, value.start, value.length);
  struct item *item = find(table, key);
  if (copy.failed || (!item && !(item = insert(table, key)))) {
    buffer_free(&copy);
    return OUTCOME_NO_MEMORY;
  }
  buffer_free(&item->value);
  item->value = copy;
  table->changes++;
  return OUTCOME_DONE;
}

static enum outcome append(struct table *table, struct span key, struct span more) {
  struct item *item = find(table, key);
  if (!item)
    return put(table, key, more);
  if (item->value.size + more.length > MOST_VALUE_BYTES)
    return OUTCOME_BAD;
  if (!buffer_room(&item->value, more.length))
    return OUTCOME_NO_MEMORY;
  buffer_append(&item->value, more.start, more.length);
  table->changes++;
  return OUTCOME_DONE;
}

static bool erase(struct table *table, struct span key) {
  struct item *item = find(table, key);
  if (item) {
    tdelete(&key, &table->root, compare_keys);
    free_item(item);
    table->count--;
    table->changes++;
  }
  return item != NULL;
}

/* ---- Reading a request. After a shortfall or a bad length, all further reads give nothing. ----
 */

struct reader {
  struct span rest;
  enum outcome outcome;
};

static struct span take_bytes(struct reader *reader, uint64_t length, size_t most) {
  if (reader->outcome == OUTCOME_DONE && length > min_size(most, reader->rest.length))
    reader->outcome = length > most ? OUTCOME_BAD : OUTCOME_INCOMPLETE;
  struct span bytes = {reader->rest.start, reader->outcome == OUTCOME_DONE ? length : 0};
  reader->rest = (struct span){bytes.start + bytes.length, reader->rest.length - bytes.length};
  return bytes;
}

static uint64_t take_word(struct reader *reader) {
  uint64_t word = 0;
  struct span bytes = take_bytes(reader, sizeof word, sizeof word);
  memcpy(&word, bytes.start, bytes.length);
  return word;
}

static struct span take_key(struct reader *reader) {
  return take_bytes(reader, take_word(reader), MOST_KEY_BYTES);
}

static struct span take_value(struct reader *reader) {
  return take_bytes(reader, take_word(reader), MOST_VALUE_BYTES);
}

/* After the verb: Key, Value, Word, List of keys, list of Pairs. NULL for what is no verb. */
static const char *shape_of(unsigned verb) {
  static const char *const shapes[] = {
      [VERB_SET] = "KV",      [VERB_COMPARE_SET] = "KVV", [VERB_GET] = "K",
      [VERB_ADD] = "KW",      [VERB_CHECK] = "L",         [VERB_WAIT] = "L",
      [VERB_COUNT_KEYS] = "", [VERB_DELETE] = "K",        [VERB_APPEND] = "KV",
      [VERB_MULTI_GET] = "L", [VERB_MULTI_SET] = "P",     [VERB_LIST_KEYS] = ""};
  return verb < LENGTH(shapes) ? shapes[verb] : NULL;
}

static void skip_argument(struct reader *reader, char kind) {
  uint64_t count = kind == 'L' || kind == 'P' || kind == 'W' ? take_word(reader) : 1;
  if (kind != 'W' && count > MOST_KEYS)
    reader->outcome = OUTCOME_BAD;
  for (; kind != 'W' && count > 0 && reader->outcome == OUTCOME_DONE; count--) {
    if (kind != 'V')
      take_key(reader);
    if (kind == 'V' || kind == 'P')
      take_value(reader);
  }
}

/* ---- Carrying one out. ---- */

static bool has_all(const struct table *table, struct reader *reader) {
  for (uint64_t count = take_word(reader); count > 0; count--)
    if (!find(table, take_key(reader)))
      return false;
  return true;
}

static enum outcome add(struct table *table, struct reader *reader, struct buffer *reply) {
  struct span key = take_key(reader);
  uint64_t total = 0;
  if (find(table, key) && !counter_parse(value_of(table, key), &total))
    return OUTCOME_NOT_A_NUMBER;
  total += take_word(reader);
  char digits[24];
  snprintf(digits, sizeof digits, "%" PRId64, (int64_t)total);
  put_word(reply, total);
  return put(table, key, span_of(digits));
}

/* As PyTorch does, it answers with `expected` where the key is missing and stays so. */
static enum outcome compare_set(struct table *table, struct reader *reader, struct buffer *reply) {
  struct span key = take_key(reader), expected = take_value(reader), value = take_value(reader);
  enum outcome outcome =
      spans_equal(value_of(table, key), expected) ? put(table, key, value) : OUTCOME_DONE;
  put_string(reply, find(table, key) ? value_of(table, key) : expected);
  return outcome;
}

static void put_key(const void *node, VISIT visit, void *reply) {
  if (visit == postorder || visit == leaf)
    put_string(reply, (*(struct item *const *)node)->key);
}

static enum outcome carry_out(struct table *table, enum store_verb verb, struct reader *reader,
                              struct buffer *reply) {
  enum outcome outcome = OUTCOME_DONE;
  bool is_list = verb == VERB_MULTI_GET || verb == VERB_MULTI_SET;
  uint64_t count = is_list ? take_word(reader) : 1;
  switch (verb) {
  case VERB_SET:
  case VERB_APPEND:
  case VERB_MULTI_SET:
    for (; count > 0 && outcome == OUTCOME_DONE; count--) {
      struct span key = take_key(reader);
      outcome = (verb == VERB_APPEND ? append : put)(table, key, take_value(reader));
    }
    break;
  case VERB_GET:
  case VERB_MULTI_GET:
    for (; count > 0 && reply->size <= 8 * MOST_VALUE_BYTES; count--)
      put_string(reply, value_of(table, take_key(reader)));
    return count == 0 ? OUTCOME_DONE : OUTCOME_BAD;
  case VERB_COMPARE_SET: return compare_set(table, reader, reply);
  case VERB_ADD: return add(table, reader, reply);
  case VERB_CHECK: buffer_append(reply, &(char){(char)!has_all(table, reader)}, 1); break;
  case VERB_WAIT:
    if (!has_all(table, reader))
      return OUTCOME_WAITING;
    buffer_append(reply, &(char){0}, 1);
    break;
  case VERB_DELETE: put_word(reply, erase(table, take_key(reader))); break;
  default:
    put_word(reply, table->count);
    if (verb == VERB_LIST_KEYS)
      twalk_r(table->root, put_key, reply);
  }
  return outcome;
}

enum outcome table_serve(struct table *table, struct span input, size_t *used,
                         struct buffer *reply) {
  if (input.length == 0)
    return OUTCOME_INCOMPLETE;
  unsigned verb = (unsigned char)input.start[0];
  const char *shape = shape_of(verb);
  struct reader arguments = {{input.start + 1, input.length - 1}, OUTCOME_DONE}, trial = arguments;
  if (!shape)
    return OUTCOME_BAD;
  for (; *shape; shape++)
    skip_argument(&trial, *shape);
  if (trial.outcome != OUTCOME_DONE)
    return input.length > MOST_REQUEST_BYTES ? OUTCOME_BAD : trial.outcome;
  *used = input.length - trial.rest.length;
  enum outcome outcome = carry_out(table, verb, &arguments, reply);
  return reply->failed ? OUTCOME_NO_MEMORY : outcome;
}
