/* Stores: small key-value tables that processes share, through which a group can start.
 *
 * Keys are strings of up to 4 KiB, and values up to 8 MiB of bytes. Any thread may use a store;
 * calls on one store, and on those prefixed from it, take turns.
 *
 * "Store errors" are C10D_E_ARGUMENT for a key or value beyond those limits, C10D_E_TIMEOUT,
 * C10D_E_PEER if the server has gone or refuses this client, and C10D_E_FORMAT for a file or a
 * server that is not a store. A TCP store that has gone or has not answered in time stays unusable.
 */
#ifndef C10D_STORE_H
#define C10D_STORE_H

#include <c10d/status.h>

typedef struct c10d_store c10d_store;

/* Zero means "default", and a NULL pointer to the options means "all defaults". */
typedef struct c10d_store_options {
  int64_t timeout_ms; /* for connecting, and for each call; default C10D_TIMEOUT, or 10 minutes */
  const char *secret; /* a TCP store serves only those who have it; default C10D_SECRET */
  int serve;          /* non-zero: this process is the TCP store's server */
  int reserved[11];   /* must be zero */
} c10d_store_options;

C10D_STATIC_ASSERT(sizeof(c10d_store_options) == 64 && offsetof(c10d_store_options, secret) == 8 &&
                   offsetof(c10d_store_options, serve) == 16);

/* Opens "tcp://host:port", which speaks the protocol of PyTorch's TCPStore, or "file:///path". A
 * server may give port 0, and ask c10d_store_port. c10d_store_close frees the store.
 * Local; a client blocks until its server has come. Fails: store errors; C10D_E_ARGUMENT for a bad
 * URL, option or setting; C10D_E_RENDEZVOUS if it cannot listen on the port; C10D_E_UNSUPPORTED for
 * a secret in a build without libsodium. */
C10D_API c10d_status c10d_store_open(const char *url, const c10d_store_options *options,
                                     c10d_store **out);

/* A view of `store` in which "key" stands for "prefix/key". c10d_store_close frees the two, in any
 * order.
 * Local; does not block. Fails: C10D_E_ARGUMENT if the prefixes exceed 4 KiB together. */
C10D_API c10d_status c10d_store_prefixed(c10d_store *store, const char *prefix, c10d_store **out);

/* Frees the store. A server stops once its store and all views of that are closed. A file store's
 * file stays. NULL is allowed.
 * Local; blocks only while a server's thread ends; cannot fail. */
C10D_API void c10d_store_close(c10d_store *store);

/* A TCP store's port, or -1.
 * Local; does not block; cannot fail. */
C10D_API int c10d_store_port(const c10d_store *store);

/* Sets the key to a copy of `size` bytes. It has taken effect when it returns.
 * Local; blocks. Fails: store errors. */
C10D_API c10d_status c10d_store_set(c10d_store *store, const char *key, const void *value,
                                    size_t size);

/* Copies the key's value, and sets *size.
 * Local; blocks until the key exists, or the store's timeout. Fails: store errors; C10D_E_ARGUMENT
 * if `capacity` is too small, with *size set to what is needed. */
C10D_API c10d_status c10d_store_get(c10d_store *store, const char *key, void *value,
                                    size_t capacity, size_t *size);

/* Adds to a counter, which starts at 0 and is kept as decimal text. `total` may be NULL.
 * Local; blocks. Fails: store errors; C10D_E_FORMAT for a value that is not a number. */
C10D_API c10d_status c10d_store_add(c10d_store *store, const char *key, int64_t amount,
                                    int64_t *total);

/* Waits until all `n` keys exist. A timeout of 0 is the store's.
 * Local; blocks. Fails: store errors. The store is still usable after a key that never came. */
C10D_API c10d_status c10d_store_wait(c10d_store *store, const char *const *keys, size_t n,
                                     int64_t timeout_ms);

/* Whether all `n` keys exist now.
 * Local; blocks. Fails: store errors. */
C10D_API c10d_status c10d_store_check(c10d_store *store, const char *const *keys, size_t n,
                                      bool *present);

/* Sets the key to `value` if it holds `expected`; a missing key counts as empty. *matches says
 * whether it holds `value` afterwards.
 * Local; blocks. Fails: store errors. */
C10D_API c10d_status c10d_store_compare_set(c10d_store *store, const char *key,
                                            const void *expected, size_t expected_size,
                                            const void *value, size_t size, bool *matches);

/* Removes the key, if it exists. `existed` may be NULL.
 * Local; blocks. Fails: store errors. */
C10D_API c10d_status c10d_store_delete(c10d_store *store, const char *key, bool *existed);

#endif
