/* The public calls on stores: each writes a request, and reads its answer. */
#include "rendezvous/store/store.h"

#include "base/clock.h"
#include "base/descriptor.h"
#include "base/settings.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define MOST_USER_KEY_BYTES (MOST_KEY_BYTES / 2) /* the other half is for prefixes */

static c10d_status make_view(struct channel *channel, const char *outer, const char *inner,
                             c10d_store **out) {
  size_t size = strlen(outer) + strlen(inner) + 2;
  if (size > MOST_USER_KEY_BYTES)
    return FAIL(C10D_E_ARGUMENT, "the prefixes are longer than 4 KiB together");
  c10d_store *store = malloc(sizeof *store + size);
  if (!store)
    return FAIL_MEMORY("a store");
  store->channel = channel;
  memcpy(stpcpy(stpcpy(store->prefix, outer), inner), "/", 2);
  channel->holders++;
  *out = store;
  return C10D_OK;
}

c10d_status store_open(const struct place *place, const char *path, bool serve,
                       const struct secret *secret, int64_t timeout_ms, c10d_store **out) {
  struct channel *channel;
  TRY(path ? file_channel_open(path, timeout_ms, &channel)
           : tcp_channel_open(place, serve, secret, timeout_ms, &channel));
  pthread_mutex_init(&channel->lock, NULL);
  channel->generation = fork_generation;
  c10d_status status = make_view(channel, "", "", out); /* PyTorch's keys all start with "/" */
  if (status != C10D_OK)
    channel->close(channel);
  return status;
}

static c10d_status open_url(const char *url, const c10d_store_options *options, c10d_store **out) {
  struct settings settings;
  struct place place = {0};
  const char *path;
  if (out)
    *out = NULL;
  if (!url || !out)
    return FAIL(C10D_E_ARGUMENT, "`%s` is NULL", url ? "out" : "url");
  TRY(settings_read(&settings));
  TRY(settings_override(&settings, options->timeout_ms, options->secret, options->reserved,
                        LENGTH(options->reserved)));
  TRY(place_from_url(url, options->serve ? 0 : 1, &place, &path));
  return store_open(&place, path, options->serve, &settings.secret, settings.timeout_ms, out);
}

c10d_status c10d_store_open(const char *url, const c10d_store_options *options, c10d_store **out) {
  return error_within(__func__, open_url(url, options ? options : &(c10d_store_options){0}, out));
}

static c10d_status check_store(const c10d_store *store) {
  if (!store)
    return FAIL(C10D_E_ARGUMENT, "the store is NULL");
  if (store->channel->generation != fork_generation)
    return FAIL(C10D_E_ARGUMENT, "a forked child cannot use its parent's store");
  return C10D_OK;
}

c10d_status c10d_store_prefixed(c10d_store *store, const char *prefix, c10d_store **out) {
  if (out)
    *out = NULL;
  TRY(error_within(__func__, check_store(store)));
  if (!prefix || !out)
    return FAIL(C10D_E_ARGUMENT, "%s: `%s` is NULL", __func__, prefix ? "out" : "prefix");
  return error_within(__func__, make_view(store->channel, store->prefix, prefix, out));
}

void c10d_store_close(c10d_store *store) {
  if (store && store->channel->generation == fork_generation &&
      atomic_fetch_sub(&store->channel->holders, 1) == 1)
    store->channel->close(store->channel);
  free(store);
}

int c10d_store_port(const c10d_store *store) {
  return store ? store->channel->port : -1;
}

/* A request being written. The first fault is kept, and nothing is sent after one. */
struct query {
  c10d_store *store;
  c10d_status status;
  struct buffer bytes, reply;
};

static struct query start_query(c10d_store *store, enum store_verb verb) {
  struct query query = {.store = store, .status = check_store(store)};
  buffer_append(&query.bytes, &(char){(char)verb}, 1);
  return query;
}

static void require(struct query *query, const void *argument, const char *name) {
  if (query->status == C10D_OK && !argument)
    query->status = FAIL(C10D_E_ARGUMENT, "`%s` is NULL", name);
}

static void add_key(struct query *query, const char *key) {
  if (query->status == C10D_OK && (!key || strlen(key) > MOST_USER_KEY_BYTES))
    query->status = FAIL(C10D_E_ARGUMENT, "a key is %s", key ? "longer than 4 KiB" : "NULL");
  if (query->status != C10D_OK)
    return;
  put_word(&query->bytes, strlen(query->store->prefix) + strlen(key));
  buffer_append(&query->bytes, query->store->prefix, strlen(query->store->prefix));
  buffer_append(&query->bytes, key, strlen(key));
}

static void add_keys(struct query *query, const char *const *keys, size_t n) {
  put_word(&query->bytes, n);
  for (size_t i = 0; i < n && query->status == C10D_OK; i++) {
    add_key(query, keys ? keys[i] : NULL);
    if (n > MOST_KEYS || query->bytes.size > MOST_REQUEST_BYTES)
      query->status = FAIL(C10D_E_ARGUMENT, "%zu keys are too many for one call", n);
  }
}

static void add_value(struct query *query, const void *value, size_t size) {
  if (query->status == C10D_OK && ((!value && size) || size > MOST_VALUE_BYTES))
    query->status = FAIL(C10D_E_ARGUMENT, "a value is %s", value ? "longer than 8 MiB" : "NULL");
  if (query->status == C10D_OK)
    put_string(&query->bytes, (struct span){value, size});
}

static bool lock_channel(struct query *query) {
  if (query->status == C10D_OK && query->bytes.failed)
    query->status = FAIL_MEMORY("a request");
  if (query->status == C10D_OK)
    pthread_mutex_lock(&query->store->channel->lock);
  return query->status == C10D_OK;
}

static bool ask(struct query *query, enum reply_shape shape) {
  if (!lock_channel(query))
    return false;
  struct channel *channel = query->store->channel;
  query->status = channel->ask(channel, buffer_span(&query->bytes), shape, &query->reply);
  pthread_mutex_unlock(&channel->lock);
  return query->status == C10D_OK;
}

static c10d_status finish(struct query *query) {
  buffer_free(&query->bytes);
  buffer_free(&query->reply);
  return query->status;
}

c10d_status c10d_store_set(c10d_store *store, const char *key, const void *value, size_t size) {
  struct query query = start_query(store, VERB_SET);
  add_key(&query, key);
  add_value(&query, value, size);
  ask(&query, REPLY_NONE);
  return error_within(__func__, finish(&query));
}

/* In slices, so that another thread can set the key through the same store. */
static c10d_status await_keys(c10d_store *store, const char *const *keys, size_t n,
                              int64_t timeout_ms) {
  enum { SLICE_MS = 50 };
  struct query query = start_query(store, VERB_WAIT);
  int64_t start = clock_now();
  bool present = false;
  add_keys(&query, keys, n);
  while (!present && lock_channel(&query)) {
    struct channel *channel = store->channel;
    int64_t limit_ms = timeout_ms ? timeout_ms : channel->timeout_ms;
    int64_t deadline = deadline_after(start, limit_ms), slice = deadline_in(SLICE_MS);
    query.status = channel->wait(channel, buffer_span(&query.bytes),
                                 slice < deadline ? slice : deadline, &present);
    pthread_mutex_unlock(&channel->lock);
    if (query.status == C10D_OK && !present && clock_now() >= deadline)
      query.status = FAIL(C10D_E_TIMEOUT, "\"%.200s\"%s was not set within %" PRId64 " ms", keys[0],
                          n > 1 ? " or another key" : "", limit_ms);
    else if (!present)
      clock_nap(100 * MICROSECOND); /* or this thread would take the lock again at once */
  }
  return finish(&query);
}

c10d_status c10d_store_wait(c10d_store *store, const char *const *keys, size_t n,
                            int64_t timeout_ms) {
  if (timeout_ms < 0)
    return FAIL(C10D_E_ARGUMENT, "%s: timeout_ms is negative; use 0 or C10D_FOREVER", __func__);
  return error_within(__func__, await_keys(store, keys, n, timeout_ms));
}

/* Its answer is the key's value afterwards, or `expected` if the key stays missing. */
static struct query start_compare_set(c10d_store *store, const char *key, struct span expected,
                                      struct span value) {
  struct query query = start_query(store, VERB_COMPARE_SET);
  add_key(&query, key);
  add_value(&query, expected.start, expected.length);
  add_value(&query, value.start, value.length);
  return query;
}

/* Replacing "0" with itself is the one way to read a key that may be missing. It then gives "0". */
static struct query start_peek(c10d_store *store, const char *key) {
  return start_compare_set(store, key, span_of("0"), span_of("0"));
}

/* A key that was deleted after the wait for it reads as empty too. */
static c10d_status holds_empty_value(c10d_store *store, const char *key, bool *is_empty) {
  struct query query = start_peek(store, key);
  *is_empty = ask(&query, REPLY_STRING) && query.reply.size == 0;
  return finish(&query);
}

c10d_status store_get(c10d_store *store, const char *key, struct buffer *value) {
  *value = (struct buffer){0};
  for (bool is_empty = false; !is_empty;) {
    TRY(await_keys(store, &key, 1, 0));
    struct query query = start_query(store, VERB_GET);
    add_key(&query, key);
    if (ask(&query, REPLY_STRING) && query.reply.size > 0) {
      *value = query.reply;
      query.reply = (struct buffer){0};
      return finish(&query);
    }
    TRY(finish(&query));
    TRY(holds_empty_value(store, key, &is_empty));
  }
  return C10D_OK;
}

c10d_status c10d_store_get(c10d_store *store, const char *key, void *value, size_t capacity,
                           size_t *size) {
  struct buffer found = {0};
  if (!size || (!value && capacity))
    return FAIL(C10D_E_ARGUMENT, "%s: `%s` is NULL", __func__, size ? "value" : "size");
  TRY(error_within(__func__, store_get(store, key, &found)));
  *size = found.size;
  if (found.size > 0 && found.size <= capacity)
    memcpy(value, found.bytes, found.size);
  buffer_free(&found);
  if (*size > capacity)
    return FAIL(C10D_E_ARGUMENT, "%s: the value has %zu bytes, but there is room for %zu", __func__,
                *size, capacity);
  return C10D_OK;
}

/* A server, PyTorch's too, refuses to add to anything else by closing the connection. */
static c10d_status check_is_counter(c10d_store *store, const char *key) {
  struct query query = start_peek(store, key);
  if (ask(&query, REPLY_STRING) && !counter_parse(buffer_span(&query.reply), &(uint64_t){0}))
    query.status = FAIL(C10D_E_FORMAT, NOT_A_COUNTER);
  return finish(&query);
}

c10d_status c10d_store_add(c10d_store *store, const char *key, int64_t amount, int64_t *total) {
  if (c10d_store_port(store) >= 0)
    TRY(error_within(__func__, check_is_counter(store, key)));
  struct query query = start_query(store, VERB_ADD);
  add_key(&query, key);
  put_word(&query.bytes, (uint64_t)amount);
  if (ask(&query, REPLY_WORD) && total)
    memcpy(total, query.reply.bytes, sizeof *total);
  return error_within(__func__, finish(&query));
}

c10d_status c10d_store_check(c10d_store *store, const char *const *keys, size_t n, bool *present) {
  struct query query = start_query(store, VERB_CHECK);
  require(&query, present, "present");
  add_keys(&query, keys, n);
  if (ask(&query, REPLY_BYTE))
    *present = query.reply.bytes[0] == 0;
  return error_within(__func__, finish(&query));
}

c10d_status c10d_store_compare_set(c10d_store *store, const char *key, const void *expected,
                                   size_t expected_size, const void *value, size_t size,
                                   bool *matches) {
  struct span before = {expected, expected_size}, after = {value, size};
  struct query query = start_compare_set(store, key, before, after);
  require(&query, matches, "matches");
  if (ask(&query, REPLY_STRING)) {
    bool is_answer = spans_equal(buffer_span(&query.reply), after);
    if (is_answer && size > 0 && spans_equal(before, after)) /* or the key is missing */
      query.status = c10d_store_check(store, &key, 1, matches);
    else
      *matches = is_answer;
  }
  return error_within(__func__, finish(&query));
}

c10d_status c10d_store_delete(c10d_store *store, const char *key, bool *existed) {
  struct query query = start_query(store, VERB_DELETE);
  add_key(&query, key);
  if (ask(&query, REPLY_WORD) && existed)
    *existed = query.reply.bytes[0] != 0;
  return error_within(__func__, finish(&query));
}
