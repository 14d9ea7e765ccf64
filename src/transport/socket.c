#include "transport/socket.h"

#include "base/clock.h"
#include "base/descriptor.h"

#include <arpa/inet.h>
#include <errno.h>
#include <inttypes.h>
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>

static union address address_of_family(sa_family_t family) {
  union address address;
  memset(&address, 0, sizeof address);
  address.family = family;
  return address;
}

union address address_loopback(void) {
  union address address = address_of_family(AF_INET);
  address.ipv4.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  return address;
}

union address address_any(void) {
  union address address = address_of_family(AF_INET6);
  int fd = OPEN_DESCRIPTOR(socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (fd < 0 && errno == EAFNOSUPPORT)
    address.family = AF_INET;
  descriptor_close(&fd);
  return address;
}

const void *address_bytes(const union address *address) {
  return address->family == AF_INET6 ? (const void *)&address->ipv6.sin6_addr
                                     : &address->ipv4.sin_addr;
}

bool address_is_loopback(const union address *address) {
  return address->family == AF_INET6
             ? IN6_IS_ADDR_LOOPBACK(&address->ipv6.sin6_addr)
             : address->family == AF_INET && ntohl(address->ipv4.sin_addr.s_addr) >> 24 == 127;
}

bool address_same_host(const union address *a, const union address *b) {
  return a->family == b->family &&
         memcmp(address_bytes(a), address_bytes(b), a->family == AF_INET6 ? 16 : 4) == 0;
}

union address address_local(uint64_t name) {
  union address address = address_of_family(AF_UNIX);
  char text[sizeof address.local.name];
  snprintf(text, sizeof text, "c10d-%016" PRIx64, name);
  memcpy(address.local.name + 1, text, sizeof text - 1);
  return address;
}

union address address_without_port(union address address) {
  address.ipv4.sin_port = 0; /* IPv6 has its port in the same place */
  return address;
}

union address address_of_socket(int fd) {
  union address address = address_of_family(AF_UNSPEC);
  socklen_t length = sizeof address;
  getsockname(fd, &address.any, &length);
  if (address.family != AF_INET6 || !IN6_IS_ADDR_V4MAPPED(&address.ipv6.sin6_addr))
    return address;
  union address plain = address_of_family(AF_INET); /* as the other end knows it */
  plain.ipv4.sin_port = address.ipv6.sin6_port;
  memcpy(&plain.ipv4.sin_addr, &address.ipv6.sin6_addr.s6_addr[12], sizeof plain.ipv4.sin_addr);
  return plain;
}

static socklen_t address_length(const union address *address) {
  return address->family == AF_UNIX   ? sizeof address->local
         : address->family == AF_INET ? sizeof address->ipv4
                                      : sizeof address->ipv6;
}

struct address_text address_text(const union address *address) {
  struct address_text out;
  char host[INET6_ADDRSTRLEN] = "";
  bool ipv6 = address->family == AF_INET6;
  if (address->family == AF_UNIX) {
    snprintf(out.text, sizeof out.text, "@%.21s", address->local.name + 1);
    return out;
  }
  inet_ntop(address->family, address_bytes(address), host, sizeof host);
  snprintf(out.text, sizeof out.text, ipv6 ? "[%s]:%d" : "%s:%d", host,
           ntohs(address->ipv4.sin_port));
  return out;
}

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

/* Callers never ask for zero bytes, so zero from the kernel is the end of the stream. */
static ssize_t bytes_moved(ssize_t result) {
  if (result > 0)
    return result;
  bool later = errno == EAGAIN || errno == EINTR || errno == ETOOMANYREFS;
  return result < 0 && later ? 0 : SOCKET_CLOSED;
}

ssize_t socket_write(int fd, const struct iovec *pieces, int count) {
  struct msghdr message = {.msg_iov = (struct iovec *)pieces, .msg_iovlen = (size_t)count};
  return bytes_moved(sendmsg(fd, &message, MSG_NOSIGNAL | MSG_DONTWAIT));
}

ssize_t socket_read(int fd, const struct iovec *pieces, int count) {
  struct msghdr message = {.msg_iov = (struct iovec *)pieces, .msg_iovlen = (size_t)count};
  return bytes_moved(recvmsg(fd, &message, 0));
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
  return bytes_moved(sendmsg(fd, &message, MSG_NOSIGNAL | MSG_DONTWAIT));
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
  forks_hold();
  ssize_t moved = bytes_moved(recvmsg(fd, &message, MSG_CMSG_CLOEXEC));
  if (moved > 0 && control.header.cmsg_type == SCM_RIGHTS &&
      control.header.cmsg_len == CMSG_LEN(sizeof(int)))
    memcpy(&received, CMSG_DATA(&control.header), sizeof received);
  received = descriptor_adopt_and_allow_forks(received);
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
