/* CPU tensors between any ranks: the primitives on links, which open on first use. It has no native
 * entries. The shm backend extends it. */
#pragma once

#include "collectives/backend.h"
#include "transport/poller.h"

struct gloo_tcp {
  struct backend backend;
  struct mesh *mesh;
  enum purpose purpose; /* of its links */
  const struct cpu_kernels *kernels;
  struct scratch {
    char *memory;
    size_t bytes;
  } scratch[SCRATCH_USES];

  /* Workspace of transfer.c. */
  struct peer_link *peers;          /* one a rank */
  struct pending_transfer *pending; /* one a transfer */
  struct poller poller;
  uint64_t sweeps;
};

extern const struct primitives gloo_tcp_primitives;
extern const struct backend_type gloo_tcp_type, ucx_type; /* the same, named for what links use */

/* Once *out is set the caller must destroy it, even if this fails. */
c10d_status gloo_tcp_create(struct mesh *mesh, const struct settings *settings,
                            struct backend **out);

/* For a backend that extends this one. Release it afterwards, even if this fails. */
c10d_status gloo_tcp_init(struct gloo_tcp *self, const struct backend_type *type, struct mesh *mesh,
                          const struct settings *settings);
void gloo_tcp_release(struct gloo_tcp *self, bool failed, struct wait *wait);
