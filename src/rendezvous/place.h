/* A host and a port at which processes meet. */
#pragma once

#include "base/text.h"
#include "transport/socket.h"

#include <limits.h>

struct place {
  char host[256]; /* with none, it is a Unix socket named after `job` */
  int port;
  uint64_t job;
};

/* Where a running job takes newcomers: a place, or else a file store that says where. */
struct venue {
  bool is_known;
  struct place place;
  char path[PATH_MAX];
};

c10d_status venue_from_url(const char *url, struct venue *out);

/* `name` is what messages call the text. Both give C10D_E_RENDEZVOUS. */
c10d_status parse_number(const char *name, struct span text, int least, int most, int *out);
c10d_status place_set_host(const char *name, struct span host, struct place *out);

/* Reads "tcp://host:port" into *place, or "file:///path" into *path, which is otherwise NULL and
 * points into the URL. C10D_E_ARGUMENT for anything else. */
c10d_status place_from_url(const char *url, int least_port, struct place *place, const char **path);

/* Whether only this host can reach it. */
bool place_is_private(const struct place *place);

/* Listens on loopback alone if the place is private, and otherwise on every address: this host may
 * know its own name as 127.0.1.1, or not at all. `who` is the listener, for messages. */
c10d_status place_listen(const struct place *place, const char *who, int *fd);

/* One attempt, which gives -1 and leaves the cause in errno if it fails. */
int address_try_connect(const union address *address, int64_t deadline);
int place_try_connect(const struct place *place, int64_t deadline);

/* Tries until `who` listens, or the time is up. */
c10d_status place_connect(const struct place *place, const char *who, int64_t timeout_ms, int *fd);

/* From MASTER_ADDR and MASTER_PORT, which may be NULL. Either may be a URL. */
c10d_status place_from_master(const char *address, const char *port, struct place *out);
