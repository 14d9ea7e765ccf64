/* Encrypts a TCP connection with libsodium's secretstream, one stream in each direction. From then
 * on socket.h's functions move plain bytes through it, and poll() still tells when they can.
 *
 * A stream is its header and then records. A record is two messages: a length, and that many bytes.
 * So an altered length is caught before anything waits for it. */
#pragma once

#include "base/secret.h"

#include <sys/uio.h>

enum side { SIDE_DIALLER, SIDE_LISTENER };

/* Does nothing on a Unix socket. The keys come from the secret and from `handshake`, which both
 * ends have, and which no other connection has. */
c10d_status cipher_start(int fd, const struct secret *secret, enum side side, const void *handshake,
                         size_t bytes);

/* Whether the connection ended because what came was not genuine. */
bool cipher_has_failed(int fd);

#define NOT_GENUINE "was altered or replayed on its way"

/* ---- For socket.c. The cipher is its descriptor's attachment. ---- */

struct cipher;

/* A write that moved nothing may have begun a record, so the next must offer the same bytes. */
ssize_t cipher_write(struct cipher *self, const struct iovec *pieces, int count);
ssize_t cipher_read(struct cipher *self, const struct iovec *pieces, int count);
