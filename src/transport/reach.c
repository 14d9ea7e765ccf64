#include "transport/reach.h"

#include "base/descriptor.h"
#include "base/text.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netpacket/packet.h>
#include <string.h>

struct reach reach_at(union address address) {
  struct reach reach;
  memset(&reach, 0, sizeof reach);
  reach.listen = reach.offered[0] = address_without_port(address);
  return reach;
}

/* Link-local IPv6 addresses mean nothing without the name of an interface on the other host. */
static bool usable_address(const struct ifaddrs *entry, union address *out) {
  const struct sockaddr *address = entry->ifa_addr;
  if (!address || !(entry->ifa_flags & IFF_UP) ||
      (address->sa_family != AF_INET && address->sa_family != AF_INET6))
    return false;
  memset(out, 0, sizeof *out);
  memcpy(out, address, address->sa_family == AF_INET ? sizeof out->ipv4 : sizeof out->ipv6);
  return out->family == AF_INET || !IN6_IS_ADDR_LINKLOCAL(&out->ipv6.sin6_addr);
}

static bool is_listed(const char *list, const char *name, const union address *address) {
  char text[INET6_ADDRSTRLEN] = "";
  inet_ntop(address->family, address_bytes(address), text, sizeof text);
  for (const char *item = list;; item++) {
    struct span word = span_trim((struct span){item, strcspn(item, ",")});
    if (span_is(word, name) || span_is(word, text))
      return true;
    if (!(item = strchr(item, ',')))
      return false;
  }
}

/* Lower is likelier to reach other hosts. */
static int preference(const struct ifaddrs *entry, const union address *address,
                      const union address *likeliest) {
  static const char *const bridges[] = {"docker", "br-", "virbr", "cni", "veth", "podman", "lxc"};
  if (address_is_loopback(address))
    return address->family == AF_INET ? 4 : 5;
  if (likeliest && address_same_host(address, likeliest))
    return 0;
  for (size_t i = 0; i < sizeof bridges / sizeof *bridges; i++)
    if (strncmp(entry->ifa_name, bridges[i], strlen(bridges[i])) == 0)
      return 3;
  return address->family == AF_INET ? 1 : 2;
}

static bool list_interfaces(struct ifaddrs **out) {
  descriptors_begin(); /* it opens a socket */
  bool succeeded = getifaddrs(out) == 0;
  descriptors_end();
  return succeeded;
}

uint64_t first_hardware_address(void) {
  struct ifaddrs *entries;
  uint64_t address = 0;
  if (!list_interfaces(&entries))
    return 0;
  for (const struct ifaddrs *entry = entries; entry && !address; entry = entry->ifa_next) {
    const struct sockaddr_ll *link = (const struct sockaddr_ll *)entry->ifa_addr;
    if (link && link->sll_family == AF_PACKET && link->sll_halen == 6 && entry->ifa_flags & IFF_UP)
      memcpy(&address, link->sll_addr, 6);
  }
  freeifaddrs(entries);
  return address;
}

c10d_status reach_discover(const char *interfaces, const union address *likeliest,
                           struct reach *out) {
  struct ifaddrs *entries;
  char known[400] = "";
  int count = 0;
  if (!list_interfaces(&entries))
    return FAIL_ERRNO("cannot list the network interfaces");
  memset(out, 0, sizeof *out);
  for (int level = 0; level <= 5; level++) {
    for (const struct ifaddrs *entry = entries; entry; entry = entry->ifa_next) {
      union address address;
      if (!usable_address(entry, &address) || preference(entry, &address, likeliest) != level)
        continue;
      if (!is_listed(known, entry->ifa_name, &address))
        text_append(known, sizeof known, "%s%s", known[0] ? ", " : "", entry->ifa_name);
      bool has_loopback = count > 0 && address_is_loopback(&out->offered[count - 1]);
      int room =
          level >= 4 ? MOST_ADDRESSES : MOST_ADDRESSES - 1; /* ranks on one host use loopback */
      if (count < room && !has_loopback &&
          (!*interfaces || is_listed(interfaces, entry->ifa_name, &address)))
        out->offered[count++] = address;
    }
  }
  freeifaddrs(entries);
  if (count == 0)
    return FAIL(C10D_E_ARGUMENT,
                "no network interface matches \"%s\" (C10D_INTERFACE or GLOO_SOCKET_IFNAME); those "
                "with an address: %s",
                interfaces, known[0] ? known : "none");
  out->listen = count == 1 ? out->offered[0] : address_any();
  return C10D_OK;
}

/* How many leading bits it shares with the nearest of this rank's addresses. */
static int nearness(const union address *own, const union address *address) {
  int best = 0, length = address->family == AF_INET ? 32 : 128;
  for (int i = 0; i < MOST_ADDRESSES && own[i].family != AF_UNSPEC; i++) {
    const unsigned char *a = address_bytes(&own[i]), *b = address_bytes(address);
    int bits = 0;
    while (own[i].family == address->family && bits < length &&
           !((a[bits / 8] ^ b[bits / 8]) << bits % 8 & 0x80))
      bits++;
    best = bits > best ? bits : best;
  }
  return best;
}

/* 0 is first. Another host's loopback, and a bridge address that this host has too, lead back here;
 * they are tried only for want of any other. */
enum { LEADS_BACK = 2 };
static int tier(const union address *own, const union address *address, bool same_host) {
  int length = address->family == AF_INET ? 32 : 128, bits = nearness(own, address);
  if (same_host)
    return !address_is_loopback(address);
  if (address_is_loopback(address) || bits == length)
    return LEADS_BACK;
  return bits < length / 2;
}

int reach_order(const union address *own, const union address *peers, bool same_host,
                int order[MOST_ADDRESSES]) {
  int count = 0;
  for (int level = 0; level < LEADS_BACK || (level == LEADS_BACK && count == 0); level++)
    for (int i = 0; i < MOST_ADDRESSES && peers[i].family != AF_UNSPEC; i++)
      if (tier(own, &peers[i], same_host) == level)
        order[count++] = i;
  return same_host && count > 0 ? 1 : count;
}
