#include "backends/gloo_tcp/ucx_agreement.h"

#include "backends/gloo_tcp/gloo_tcp.h"
#include "base/log.h"
#include "transport/ucx.h"

#include <stdlib.h>

enum { MOST_ADDRESS_BYTES = 64 * KIB, CONNECT_MS = 5000 };

struct agreement {
  struct gloo_tcp sockets;
  struct wait *wait;
  struct ucx *ucx;
  struct saved_error trouble; /* this rank's */
  uint32_t *answers;          /* one a rank */
};

struct ucx_choice ucx_choose(const struct card *cards, int size) {
  if (cards->transport != TRANSPORT_AUTO)
    return (struct ucx_choice){cards->transport == TRANSPORT_UCX, "C10D_TRANSPORT says so"};
  if (cards->encrypts)
    return (struct ucx_choice){false, "C10D_ENCRYPT is set"};
  for (int rank = 0; rank < size; rank++)
    if (!cards[rank].has_rdma)
      return (struct ucx_choice){false, "a host has no active RDMA device"};
  return (struct ucx_choice){true, "there is an active RDMA device"};
}

static bool is_wanted(const struct mesh *mesh) {
  bool has_far_ranks = mesh->own.transport != TRANSPORT_AUTO || mesh->local_size < mesh->size;
  return mesh->size > 1 && has_far_ranks && ucx_choose(mesh->cards, mesh->size).is_wanted;
}

/* Gives the largest of the ranks' numbers, or 0 if one is in trouble, which the first such says. */
static c10d_status compare(struct agreement *self, size_t own, size_t *most) {
  const struct mesh *mesh = self->sockets.mesh;
  uint32_t answer = self->trouble.status == C10D_OK ? (uint32_t)own : 0;
  TRY(backend_share(&self->sockets.backend, self->wait, self->answers, &answer, sizeof answer));
  *most = 0;
  for (int rank = 0; rank < mesh->size; rank++) {
    if (self->answers[rank] == 0 || self->answers[rank] > MOST_ADDRESS_BYTES) {
      if (rank == mesh->rank)
        log_warning("the group uses TCP, as UCX is of no use to rank %d: %s", rank,
                    self->trouble.status != C10D_OK ? self->trouble.message
                                                    : "its address is too long");
      *most = 0;
      break;
    }
    *most = max_size(*most, self->answers[rank]);
  }
  return C10D_OK;
}

/* On another host if there is one, and for a host's ranks a different one each. */
static int peer_to_try(const struct mesh *mesh) {
  int peer = (mesh->rank + 1) % mesh->size, far_ranks = mesh->size - mesh->local_size;
  for (int left = far_ranks ? mesh->local_rank % far_ranks : -1; left >= 0;
       peer = (peer + 1) % mesh->size)
    if (mesh->cards[peer].host != mesh->own.host && left-- == 0)
      break;
  return peer;
}

/* UCX may start, and yet have picked a network that leads nowhere. So each rank tries one peer. */
static c10d_status share_addresses(struct agreement *self, struct span own, size_t stride) {
  const struct mesh *mesh = self->sockets.mesh;
  char *all = calloc((size_t)mesh->size, stride);
  if (!all)
    return FAIL_MEMORY("UCX's addresses");
  char *mine = memcpy(all + (size_t)mesh->rank * stride, own.start, own.length);
  c10d_status status = backend_share(&self->sockets.backend, self->wait, all, mine, stride);
  if (status != C10D_OK) {
    free(all);
    return status;
  }
  int64_t most_ms =
      self->wait->timeout_ms / 2 < CONNECT_MS ? self->wait->timeout_ms / 2 : CONNECT_MS;
  error_save(&self->trouble,
             ucx_connect(self->ucx, all, stride, peer_to_try(mesh), deadline_in(most_ms)));
  return C10D_OK;
}

static c10d_status try_ucx(struct agreement *self, bool *works) {
  const struct mesh *mesh = self->sockets.mesh;
  struct span address = {"", 0};
  size_t most;
  if (!(self->answers = calloc((size_t)mesh->size, sizeof *self->answers)))
    return FAIL_MEMORY("a backend");
  self->sockets.purpose = PURPOSE_SET_UP;
  error_save(&self->trouble, ucx_open(mesh, &self->ucx, &address));
  TRY(compare(self, address.length, &most));
  if (most == 0)
    return C10D_OK;
  TRY(share_addresses(self, address, round_up(most, 8)));
  TRY(compare(self, 1, &most));
  *works = most > 0;
  return C10D_OK;
}

c10d_status agree_on_ucx(struct mesh *mesh, const struct settings *settings, struct wait *wait) {
  if (!is_wanted(mesh))
    return C10D_OK;
  struct agreement self = {.wait = wait};
  bool works = false;
  c10d_status status = gloo_tcp_init(&self.sockets, &gloo_tcp_type, mesh, settings);
  if (status == C10D_OK)
    status = try_ucx(&self, &works);
  gloo_tcp_release(&self.sockets, status != C10D_OK, wait);
  free(self.answers);
  if (works)
    mesh->ucx = self.ucx;
  else
    ucx_close(self.ucx);
  return status;
}
