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
  if (!url || !out)
    return FAIL(C10D_E_ARGUMENT, "`%s` is NULL", url ? "out" : "url");
  *out = NULL;
  TRY(settings_read(&settings));
  TRY(settings_override(&settings, options->timeout_ms, options->secret, options->reserved,
                        LENGTH(options->reserved)));
  TRY(place_from_url(url, options->serve ? 0 : 1, &place, &path));
  return store_open(&place, path, options->serve, &settings.secret, settings.timeout_ms, out);
}

c10d_status c10d_store_open(const char *url, const c10d_store_options *options, c10d_store **out) {
  return error_within(__func__, open_url(url, options ? options : &(c10d_store_options){0}, out));
}

c10d_status c10d_store_prefixed(c10d_store *store, const char *prefix, c10d_store **out) {
  if (!store || !prefix || !out)
    return FAIL(C10D_E_ARGUMENT, "%s: an argument is NULL", __func__);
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

static struct query start_query(c10d_store *store, enum store_verb verb, bool has_result_places) {
  struct query query = {.store = store};
  if (!store || !has_result_places)
    query.status =
        FAIL(C10D_E_ARGUMENT, "%s is NULL", store ? "a place for the result" : "the store");
  else if (store->channel->generation != fork_generation)
    query.status = FAIL(C10D_E_ARGUMENT, "a forked child cannot use its parent's store");
  buffer_append(&query.bytes, &(char){(char)verb}, 1);
  return query;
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

static void add_keys(struct query *query, const char *const *keys, size_t count) {
  put_word(&query->bytes, count);
  for (size_t i = 0; i < count && query->status == C10D_OK; i++) {
    add_key(query, keys ? keys[i] : NULL);
    if (count > MOST_KEYS || query->bytes.size > MOST_REQUEST_BYTES)
      query->status = FAIL(C10D_E_ARGUMENT, "%zu keys are too many for one call", count);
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

static c10d_status finish(struct query *query, const char *function) {
  buffer_free(&query->bytes);
  buffer_free(&query->reply);
  return error_within(function, query->status);
}

c10d_status c10d_store_set(c10d_store *store, const char *key, const void *value, size_t size) {
  struct query query = start_query(store, VERB_SET, true);
  add_key(&query, key);
  add_value(&query, value, size);
  ask(&query, REPLY_NONE);
  return finish(&query, __func__);
}

/* In slices, so that another thread can set the key through the same store. */
c10d_status c10d_store_wait(c10d_store *store, const char *const *keys, size_t count,
                            int64_t timeout_ms) {
  enum { SLICE_MS = 50 };
  struct query query = start_query(store, VERB_WAIT, true);
  int64_t start = clock_now();
  bool present = false;
  add_keys(&query, keys, count);
  if (timeout_ms < 0)
    query.status = FAIL(C10D_E_ARGUMENT, "timeout_ms is negative");
  while (!present && lock_channel(&query)) {
    struct channel *channel = store->channel;
    int64_t limit_ms = timeout_ms ? timeout_ms : channel->timeout_ms,
            deadline = deadline_after(start, limit_ms);
    int64_t slice = deadline_in(SLICE_MS);
    query.status = channel->wait(channel, buffer_span(&query.bytes),
                                 slice < deadline ? slice : deadline, &present);
    pthread_mutex_unlock(&channel->lock);
    if (query.status == C10D_OK && !present && clock_now() >= deadline)
      query.status = FAIL(C10D_E_TIMEOUT, "\"%.200s\"%s was not set within %" PRId64 " ms", keys[0],
                          count > 1 ? " or another key" : "", limit_ms);
    else if (!present)
      clock_nap(100 * MICROSECOND); /* or this thread would take the lock again at once */
  }
  return finish(&query, __func__);
}

c10d_status store_get(c10d_store *store, const char *key, struct buffer *value) {
  struct query query = start_query(store, VERB_GET, true);
  add_key(&query, key);
  if (query.status == C10D_OK)
    query.status = c10d_store_wait(store, &key, 1, 0);
  ask(&query, REPLY_STRING);
  *value = query.reply;
  query.reply = (struct buffer){0};
  return finish(&query, "c10d_store_get");
}

c10d_status c10d_store_get(c10d_store *store, const char *key, void *value, size_t capacity,
                           size_t *size) {
  struct buffer found = {0};
  if (!size || (!value && capacity))
    return FAIL(C10D_E_ARGUMENT, "%s: `%s` is NULL", __func__, size ? "value" : "size");
  c10d_status status = store_get(store, key, &found);
  *size = status == C10D_OK ? found.size : 0;
  if (*size > capacity)
    status = FAIL(C10D_E_ARGUMENT, "%s: the value has %zu bytes, but there is room for %zu",
                  __func__, *size, capacity);
  else if (*size > 0)
    memcpy(value, found.bytes, *size);
  buffer_free(&found);
  return status;
}

c10d_status c10d_store_add(c10d_store *store, const char *key, int64_t amount, int64_t *total) {
  struct query query = start_query(store, VERB_ADD, true);
  add_key(&query, key);
  put_word(&query.bytes, (uint64_t)amount);
  if (ask(&query, REPLY_WORD) && total)
    memcpy(total, query.reply.bytes, sizeof *total);
  return finish(&query, __func__);
}

c10d_status c10d_store_check(c10d_store *store, const char *const *keys, size_t count,
                             bool *present) {
  struct query query = start_query(store, VERB_CHECK, present);
  add_keys(&query, keys, count);
  if (ask(&query, REPLY_BYTE))
    *present = query.reply.bytes[0] == 0;
  return finish(&query, __func__);
}

c10d_status c10d_store_compare_set(c10d_store *store, const char *key, const void *expected,
                                   size_t expected_size, const void *value, size_t size,
                                   bool *matches) {
  struct query query = start_query(store, VERB_COMPARE_SET, matches);
  add_key(&query, key);
  add_value(&query, expected, expected_size);
  add_value(&query, value, size);
  if (ask(&query, REPLY_STRING))
    *matches =
        query.reply.size == size && (size == 0 || memcmp(query.reply.bytes, value, size) == 0);
  /* The protocol answers with `expected` for a key that stays missing. */
  if (query.status == C10D_OK && *matches && expected_size == size && size > 0 &&
      memcmp(expected, value, size) == 0)
    query.status = c10d_store_check(store, &key, 1, matches);
  return finish(&query, __func__);
}

c10d_status c10d_store_delete(c10d_store *store, const char *key, bool *existed) {
  struct query query = start_query(store, VERB_DELETE, true);
  add_key(&query, key);
  if (ask(&query, REPLY_WORD) && existed)
    *existed = query.reply.bytes[0] != 0;
  return finish(&query, __func__);
}
