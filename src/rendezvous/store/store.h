/* The inside of a c10d_store. Every kind of store answers requests in the wire format of PyTorch's
 * TCPStore: a TCP store through its socket, and a file store by itself. */
#pragma once

#include "base/buffer.h"
#include "base/numbers.h"
#include "base/secret.h"
#include "rendezvous/place.h"

#include <c10d/store.h>

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

/* A request is one of these bytes and its arguments. Integers are in host order. A string is a
 * 64-bit length and its bytes, and a list is a 64-bit count and that many strings. */
enum store_verb {
  VERB_VALIDATE,
  VERB_SET,
  VERB_COMPARE_SET,
  VERB_GET,
  VERB_ADD,
  VERB_CHECK,
  VERB_WAIT,
  VERB_COUNT_KEYS,
  VERB_DELETE,
  VERB_APPEND,
  VERB_MULTI_GET,
  VERB_MULTI_SET,
  VERB_CANCEL_WAIT,
  VERB_PING,
  VERB_LIST_KEYS = 17,
  VERB_CHALLENGE = 200, /* ours: asks for 16 random bytes, */
  VERB_UNLOCK_ONE_WAY,  /* and answers with their seal, as clients of version 1.0 do, */
  VERB_UNLOCK,          /* or with a struct unlock, which gets a struct proof */
};

#define STORE_MAGIC UINT32_C(0x3c85f7ce)
#define MOST_KEY_BYTES (8 * KIB)
#define MOST_VALUE_BYTES (8 * MIB)
#define MOST_REQUEST_BYTES (17 * MIB) /* two values and their key */

enum { MOST_KEYS = 131072, CHALLENGE_BYTES = 16 };

/* What both ends of a connection prove with the secret. */
struct terms {
  unsigned char servers_challenge[CHALLENGE_BYTES], clients_challenge[CHALLENGE_BYTES];
  uint8_t encrypts; /* all that follows the proof, if either end wants it */
};

struct proof {
  uint8_t encrypts;
  unsigned char seal[SEAL_BYTES]; /* of the terms, with that choice */
};

struct unlock {
  unsigned char challenge[CHALLENGE_BYTES];
  struct proof proof;
};

static inline struct proof prove(const struct terms *terms, const struct secret *secret,
                                 enum seal_use use) {
  struct proof proof = {terms->encrypts, {0}};
  secret_seal(secret, use, terms, sizeof *terms, proof.seal);
  return proof;
}

static inline void put_word(struct buffer *buffer, uint64_t word) {
  buffer_append(buffer, &word, sizeof word);
}

static inline void put_string(struct buffer *buffer, struct span string) {
  put_word(buffer, string.length);
  buffer_append(buffer, string.start, string.length);
}

static inline bool spans_equal(struct span a, struct span b) {
  return a.length == b.length && (a.length == 0 || memcmp(a.start, b.start, a.length) == 0);
}

/* A counter is a 64-bit signed integer in decimal. Its bits go to *out, as sums wrap. */
static inline bool counter_parse(struct span text, uint64_t *out) {
  bool negative = span_take_prefix(&text, "-");
  if (!span_to_unsigned(text, (uint64_t)INT64_MAX + negative, out))
    return false;
  *out = negative ? -*out : *out;
  return true;
}

#define NOT_A_COUNTER "the key's value is no number"

enum reply_shape { REPLY_NONE, REPLY_BYTE, REPLY_WORD, REPLY_STRING };

struct channel {
  /* `reply` gets the bytes of the answer; of a string, those after its length. */
  c10d_status (*ask)(struct channel *self, struct span request, enum reply_shape shape,
                     struct buffer *reply);
  /* `request` is a VERB_WAIT. */
  c10d_status (*wait)(struct channel *self, struct span request, int64_t deadline, bool *present);
  void (*close)(struct channel *self);

  pthread_mutex_t lock;
  atomic_int holders;
  unsigned generation; /* fork_generation in the process that opened it */
  int64_t timeout_ms;
  int port;
  bool is_private;         /* only this host can reach it */
  union address interface; /* this host's end of the connection, if there is one */
};

struct c10d_store {
  struct channel *channel;
  char prefix[]; /* goes before every key */
};

/* These fill in the channel's functions, and its last three members. */
c10d_status tcp_channel_open(const struct place *place, bool serve, const struct secret *secret,
                             int64_t timeout_ms, struct channel **out);
c10d_status file_channel_open(const char *path, int64_t timeout_ms, struct channel **out);

/* `path` is NULL for a TCP store. */
c10d_status store_open(const struct place *place, const char *path, bool serve,
                       const struct secret *secret, int64_t timeout_ms, c10d_store **out);

/* c10d_store_get, into a buffer. */
c10d_status store_get(c10d_store *store, const char *key, struct buffer *value);
