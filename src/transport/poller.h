/* Sleeps until one of several links is ready, or a doorbell rings. */
#pragma once

#include "transport/link.h"

struct poller {
  struct pollfd *polls; /* the first is the doorbell's */
  struct link **links;
  nfds_t used;
  bool has_ready;
};

/* Close it even if this fails. */
c10d_status poller_open(struct poller *poller, size_t most_links, int doorbell);
void poller_close(struct poller *poller);

/* Adds a link to the next sleep, which must follow. The events are POLLIN and POLLOUT. */
void poller_add(struct poller *poller, struct link *link, short events);
void poller_sleep(struct poller *poller, int most_ms);
