#include "transport/link.h"

#include "base/descriptor.h"

#include <stdlib.h>

/* Without shared memory, the socket serves near ranks too. */
c10d_status link_start_dial(const struct mesh *mesh, struct dial *dial, struct link **out) {
  if (mesh_is_near(mesh, dial->peer) && link_shm_create(mesh, true, &dial->passed, out) == C10D_OK)
    return C10D_OK;
  descriptor_close(&dial->passed);
  return link_socket_create(out);
}

struct link *link_end_dial(struct link *link, struct dial *dial) {
  descriptor_close(&dial->passed);
  link->fd = dial->fd;
  return link;
}

c10d_status link_dial(const struct mesh *mesh, int peer, enum purpose purpose, struct wait *wait,
                      struct link **out) {
  struct link *link;
  struct dial dial = dial_to(peer, purpose, -1);
  TRY(link_start_dial(mesh, &dial, &link));
  c10d_status status = mesh_dial(mesh, &dial, wait);
  link_end_dial(link, &dial);
  if (status == C10D_OK)
    *out = link;
  else
    link_close(link);
  return status;
}

c10d_status link_accept(const struct mesh *mesh, struct arrival arrival, struct link **out) {
  c10d_status status = arrival.peer_passed ? link_shm_create(mesh, false, &arrival.passed, out)
                                           : link_socket_create(out);
  if (status == C10D_OK) {
    (*out)->fd = arrival.fd;
    arrival.fd = -1;
  }
  arrival_close(&arrival);
  return status;
}

void link_flush(const struct link *link, const struct mesh *mesh, int64_t deadline) {
  while (socket_has_unsent(link->fd) && !mesh->has_failed && clock_now() < deadline) {
    char unwanted[4 * KIB]; /* the peer may be waiting in the same way */
    if (socket_read(link->fd, &(struct iovec){unwanted, sizeof unwanted}, 1) <= 0)
      clock_nap(MILLISECOND);
  }
}

void link_close(struct link *link) {
  if (!link)
    return;
  descriptor_close(&link->fd);
  if (link->type->release)
    link->type->release(link);
  free(link);
}
