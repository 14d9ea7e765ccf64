/* For a build without libsodium, in which no secret can be set. */
#include "transport/cipher.h"

#include "transport/socket.h"

c10d_status cipher_start(int fd, const struct secret *secret, enum side side, const void *handshake,
                         size_t bytes) {
  (void)fd, (void)secret, (void)side, (void)handshake, (void)bytes;
  return FAIL(C10D_E_UNSUPPORTED, "encryption needs libsodium, which this c10d was built without");
}

bool cipher_has_failed(int fd) {
  (void)fd;
  return false;
}

ssize_t cipher_write(struct cipher *self, const struct iovec *pieces, int count) {
  (void)self, (void)pieces, (void)count;
  return SOCKET_CLOSED;
}

ssize_t cipher_read(struct cipher *self, const struct iovec *pieces, int count) {
  return cipher_write(self, pieces, count);
}
