/* Stream sockets: TCP, and Unix ones in the abstract namespace, which leave no file behind. All are
 * non-blocking, and none raises SIGPIPE. */
#pragma once

#include "base/error.h"
#include "transport/address.h"

#include <errno.h>
#include <sys/uio.h>

/* These three return -1 and set errno on failure. A TCP connection may still be under way when
 * socket_connect returns: the socket becomes writable when it has succeeded or failed. */
int socket_listen(const union address *address);
int socket_connect(const union address *address);
int socket_accept(int listener);

enum { SOCKET_CLOSED = -1 };

/* Of a system call. Callers never ask for zero bytes, so zero from the kernel is the stream's end.
 */
static inline ssize_t socket_result(ssize_t result) {
  if (result > 0)
    return result;
  bool later = errno == EAGAIN || errno == EINTR || errno == ETOOMANYREFS;
  return result < 0 && later ? 0 : SOCKET_CLOSED;
}

/* These move what they can without waiting. They return the bytes moved, or SOCKET_CLOSED if the
 * connection has ended or failed. Bytes that a write did not move must be offered again. */
ssize_t socket_write(int fd, const struct iovec *pieces, int count);
ssize_t socket_read(int fd, const struct iovec *pieces, int count);

/* The same, passing a descriptor over a Unix socket. -1 passes none; *passed is set only if one
 * comes. */
ssize_t socket_write_passing(int fd, const void *data, size_t bytes, int passed);
ssize_t socket_read_passing(int fd, void *data, size_t bytes, int *passed);

enum progress { PROGRESS_PENDING, PROGRESS_DONE, PROGRESS_CLOSED };

/* Reads more of a message of `bytes`, of which *got have come. */
enum progress socket_read_more(int fd, void *message, size_t bytes, size_t *got);

/* These wait until the deadline, and are PROGRESS_PENDING only after it. */
enum progress socket_write_all(int fd, const void *data, size_t bytes, int64_t deadline);
enum progress socket_read_all(int fd, void *data, size_t bytes, size_t *got, int64_t deadline);

/* False if none of the events has come by the deadline. */
bool socket_wait(int fd, short events, int64_t deadline);

/* Whether a TCP peer has yet to acknowledge something. Closing could then lose it. */
bool socket_has_unsent(int fd);

/* Any user can reach an abstract socket, so each end checks the other's. True on TCP. */
bool socket_peer_is_trusted(int fd);
