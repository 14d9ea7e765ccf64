/* Where a rank listens, and which addresses it offers to the others. */
#pragma once

#include "transport/socket.h"

enum { MOST_ADDRESSES = 6 };

/* No address has a port yet. */
struct reach {
  union address listen;
  union address offered[MOST_ADDRESSES]; /* the likeliest first, up to an AF_UNSPEC */
};

struct reach reach_at(union address address);

/* Offers every interface that is up, or only those in `interfaces`: names or addresses, apart by
 * commas. `likeliest` goes first if it is among them, and may be NULL. */
c10d_status reach_discover(const char *interfaces, const union address *likeliest,
                           struct reach *out);

/* Writes the order in which to try a peer's addresses, and returns how many are worth trying. */
int reach_order(const union address *own, const union address *peers, bool same_host,
                int order[MOST_ADDRESSES]);

/* The MAC address of the first interface that is up and has one, or 0. */
uint64_t first_hardware_address(void);
