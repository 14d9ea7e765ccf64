#include "transport/link.h"

#include "base/descriptor.h"

#include <stdlib.h>

static c10d_status create_without_rings(const struct mesh *mesh, int peer, enum purpose purpose,
                                        enum side side, struct link **out) {
  return mesh->ucx ? link_ucx_create(mesh, peer, purpose, side, out) : link_socket_create(out);
}

/* Without shared memory, near ranks are linked as others are. */
c10d_status link_start_dial(const struct mesh *mesh, struct dial *dial, struct link **out) {
  if (mesh_is_near(mesh, dial->peer) && link_shm_create(mesh, true, &dial->passed, out) == C10D_OK)
    return C10D_OK;
  descriptor_close(&dial->passed);
  return create_without_rings(mesh, dial->peer, dial->purpose, SIDE_DIALLER, out);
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
  c10d_status status =
      arrival.peer_passed
          ? link_shm_create(mesh, false, &arrival.passed, out)
          : create_without_rings(mesh, arrival.peer, arrival.purpose, SIDE_LISTENER, out);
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

c10d_status link_check(const struct link *link, int peer) {
  if (cipher_has_failed(link->fd))
    return FAIL(C10D_E_FORMAT, "what came from rank %d " NOT_GENUINE, peer);
  return link->type->check ? link->type->check(link) : C10D_OK;
}

void link_close(struct link *link) {
  if (!link)
    return;
  descriptor_close(&link->fd);
  if (link->type->release)
    link->type->release(link);
  free(link);
}
