#include "transport/address.h"

#include "base/descriptor.h"

#include <arpa/inet.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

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

socklen_t address_length(const union address *address) {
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
