#include "transport/poller.h"

#include "base/descriptor.h"

#include <stdlib.h>

c10d_status poller_open(struct poller *poller, size_t most_links, int doorbell) {
  *poller = (struct poller){calloc(most_links + 1, sizeof *poller->polls),
                            calloc(most_links + 1, sizeof(struct link *)), 1, false};
  if (!poller->polls || !poller->links)
    return FAIL_MEMORY("the list of links");
  poller->polls[0] = (struct pollfd){doorbell, POLLIN, 0};
  return C10D_OK;
}

void poller_close(struct poller *poller) {
  free(poller->polls);
  free(poller->links);
}

void poller_add(struct poller *poller, struct link *link, short events) {
  if (link->type->prepare_sleep && !link->type->prepare_sleep(link, &events))
    poller->has_ready = true;
  poller->links[poller->used] = link;
  poller->polls[poller->used++] = (struct pollfd){link->fd, events, 0};
}

void poller_sleep(struct poller *poller, int most_ms) {
  poll(poller->polls, poller->used, poller->has_ready ? 0 : most_ms);
  if (poller->polls[0].revents)
    doorbell_silence(poller->polls[0].fd);
  for (poller->has_ready = false; poller->used > 1;) {
    struct link *link = poller->links[--poller->used];
    link->has_woken = poller->polls[poller->used].revents != 0;
    if (link->type->finish_sleep)
      link->type->finish_sleep(link);
  }
}
