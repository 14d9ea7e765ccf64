/* A mesh's UCX worker. UCX moves nothing unless it is called, so a thread calls it whenever the
 * links' own threads do not, and wakes those that sleep. */
#pragma once

#include "base/thread.h"
#include "transport/ucx.h"
#include "transport/ucx/library.h"

/* A shorter message is sent at once, as an eager one of p2p/ must be. For any other, a handshake
 * costs less than a copy. */
#define RENDEZVOUS_BYTES 262144

struct ucx {
  const struct mesh *mesh;
  ucp_context_h context;
  ucp_address_t *address;
  pthread_t thread;
  bool has_thread;
  int doorbell, events; /* the thread's, and UCX's descriptor */

  pthread_mutex_t lock;
  ucp_worker_h worker; /* NULL once it has been stopped, and with it all requests */
  ucp_ep_h *endpoints; /* one a rank, made at first use */
  char *addresses;
  size_t stride;
  ucs_status_t failure; /* of some endpoint */
  bool was_used;        /* since the thread last looked */
  bool is_armed;        /* the thread sleeps until UCX has something to do */
  bool is_asleep[2];    /* whoever runs collectives, and whoever runs messages */
};

/* The lock. The functions below need it, and a worker. */
void worker_enter(struct ucx *self);
void worker_leave(struct ucx *self);

/* Whether anything happened. */
bool worker_progress(struct ucx *self);

ucs_status_t worker_endpoint(struct ucx *self, int peer, ucp_ep_h *out);

/* From now on progress rings the mesh's doorbell for links of this purpose, or no longer does. */
void worker_set_asleep(struct ucx *self, enum purpose purpose, bool is_asleep);

/* The only sure way to take memory back from a request. */
void worker_stop(struct ucx *self);
