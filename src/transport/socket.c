#include "transport/socket.h"

#include "base/clock.h"
#include "base/descriptor.h"
#include "transport/cipher.h"

#include <errno.h>
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* Accepted sockets inherit the options from their listener. */
static int socket_open(const union address *address) {
  int fd = OPEN_DESCRIPTOR(socket(address->family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  int on = 1;
  if (fd >= 0 && address->family != AF_UNIX) {
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  }
  if (fd >= 0 && address->family == AF_INET6)
    setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
  return fd;
}

int socket_listen(const union address *address) {
  int fd = socket_open(address);
  if (fd >= 0 && (bind(fd, &address->any, address_length(address)) != 0 || listen(fd, 65535) != 0))
    descriptor_close(&fd);
  return fd;
}

int socket_connect(const union address *address) {
  int fd = socket_open(address);
  if (fd < 0)
    return -1;
  if (connect(fd, &address->any, address_length(address)) != 0 && errno != EINPROGRESS) {
    descriptor_close(&fd);
    return -1;
  }
  /* Dialling a free local port may pick that same port as the source, and reach itself. */
  union address own = address_of_socket(fd);
  if (memcmp(&own, address, address_length(address)) == 0) {
    descriptor_close(&fd);
    errno = ECONNREFUSED;
  }
  return fd;
}

int socket_accept(int listener) {
  return OPEN_DESCRIPTOR(accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC));
}

ssize_t socket_write(int fd, const struct iovec *pieces, int count) {
  struct cipher *cipher = descriptor_attachment(fd);
  if (cipher)
    return cipher_write(cipher, pieces, count);
  struct msghdr message = {.msg_iov = (struct iovec *)pieces, .msg_iovlen = (size_t)count};
  return socket_result(sendmsg(fd, &message, MSG_NOSIGNAL | MSG_DONTWAIT));
}

ssize_t socket_read(int fd, const struct iovec *pieces, int count) {
  struct cipher *cipher = descriptor_attachment(fd);
  if (cipher)
    return cipher_read(cipher, pieces, count);
  struct msghdr message = {.msg_iov = (struct iovec *)pieces, .msg_iovlen = (size_t)count};
  return socket_result(recvmsg(fd, &message, 0));
}

union passed_descriptor {
  struct cmsghdr header;
  char space[CMSG_SPACE(sizeof(int))];
};

ssize_t socket_write_passing(int fd, const void *data, size_t bytes, int passed) {
  struct iovec piece = {(void *)data, bytes};
  if (passed < 0)
    return socket_write(fd, &piece, 1);
  union passed_descriptor control = {.space = {0}};
  control.header.cmsg_len = CMSG_LEN(sizeof passed);
  control.header.cmsg_level = SOL_SOCKET;
  control.header.cmsg_type = SCM_RIGHTS;
  memcpy(CMSG_DATA(&control.header), &passed, sizeof passed);
  struct msghdr message = {.msg_iov = &piece,
                           .msg_iovlen = 1,
                           .msg_control = &control,
                           .msg_controllen = sizeof control};
  return socket_result(sendmsg(fd, &message, MSG_NOSIGNAL | MSG_DONTWAIT));
}

ssize_t socket_read_passing(int fd, void *data, size_t bytes, int *passed) {
  struct iovec piece = {data, bytes};
  union passed_descriptor control = {.space = {0}};
  /* Room for exactly one: the kernel closes any more that a stranger sends. */
  struct msghdr message = {.msg_iov = &piece,
                           .msg_iovlen = 1,
                           .msg_control = &control,
                           .msg_controllen = CMSG_LEN(sizeof(int))};
  int received = -1;
  descriptors_begin();
  ssize_t moved = socket_result(recvmsg(fd, &message, MSG_CMSG_CLOEXEC));
  if (moved > 0 && control.header.cmsg_type == SCM_RIGHTS &&
      control.header.cmsg_len == CMSG_LEN(sizeof(int)))
    memcpy(&received, CMSG_DATA(&control.header), sizeof received);
  received = descriptor_adopt_and_end(received);
  if (received >= 0) {
    descriptor_close(passed);
    *passed = received;
  }
  return moved;
}

enum progress socket_read_more(int fd, void *message, size_t bytes, size_t *got) {
  ssize_t moved = socket_read(fd, &(struct iovec){(char *)message + *got, bytes - *got}, 1);
  if (moved == SOCKET_CLOSED)
    return PROGRESS_CLOSED;
  *got += (size_t)moved;
  return *got == bytes ? PROGRESS_DONE : PROGRESS_PENDING;
}

bool socket_wait(int fd, short events, int64_t deadline) {
  for (;;) {
    int left = deadline_left_ms(deadline);
    if (poll(&(struct pollfd){fd, events, 0}, 1, left) > 0)
      return true;
    if (left == 0)
      return false;
  }
}

enum progress socket_write_all(int fd, const void *data, size_t bytes, int64_t deadline) {
  for (size_t sent = 0;;) {
    ssize_t moved = socket_write(fd, &(struct iovec){(char *)data + sent, bytes - sent}, 1);
    if (moved == SOCKET_CLOSED)
      return PROGRESS_CLOSED;
    sent += (size_t)moved;
    if (sent == bytes)
      return PROGRESS_DONE;
    if (!socket_wait(fd, POLLOUT, deadline))
      return PROGRESS_PENDING;
  }
}

enum progress socket_read_all(int fd, void *data, size_t bytes, size_t *got, int64_t deadline) {
  enum progress progress;
  do
    progress = socket_read_more(fd, data, bytes, got);
  while (progress == PROGRESS_PENDING && socket_wait(fd, POLLIN, deadline));
  return progress;
}

bool socket_has_unsent(int fd) {
  struct tcp_info info;
  socklen_t length = sizeof info;
  int unsent = 0;
  return getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &length) == 0 &&
         info.tcpi_state != TCP_CLOSE && ioctl(fd, SIOCOUTQ, &unsent) == 0 && unsent > 0;
}

bool socket_peer_is_trusted(int fd) {
  struct ucred peer;
  socklen_t length = sizeof peer;
  sa_family_t family = address_of_socket(fd).family;
  return family == AF_INET || family == AF_INET6 ||
         (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &length) == 0 && peer.uid == geteuid());
}
