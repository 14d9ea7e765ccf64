/* Where a socket listens: at an IP address and port, or at a name in the abstract namespace. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>

/* Plain bytes, so that it can travel between ranks. */
union address {
  sa_family_t family; /* AF_UNSPEC: none */
  struct sockaddr any;
  struct sockaddr_in ipv4;
  struct sockaddr_in6 ipv6;
  struct {
    sa_family_t family;
    char name[22]; /* a zero, "c10d-" and 16 hexadecimal digits */
  } local;
};

union address address_loopback(void);
union address address_any(void); /* IPv6 with IPv4 where the host has both */
union address address_local(uint64_t name);
union address address_without_port(union address address);
union address address_of_socket(int fd);                 /* its own end */
const void *address_bytes(const union address *address); /* 4 or 16 of them */
socklen_t address_length(const union address *address);
bool address_is_loopback(const union address *address);
bool address_same_host(const union address *a, const union address *b);

struct address_text {
  char text[64];
};
struct address_text address_text(const union address *address);
