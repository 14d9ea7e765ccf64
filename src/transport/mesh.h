/* A group's connections. Each rank listens, and any rank may dial any other when it first needs to.
 * The service thread accepts, checks the dialler's greeting, and parks the connection until the
 * thread that wants it claims it. So a dial never waits for the other rank's program. */
#pragma once

#include "base/settings.h"
#include "transport/handshake.h"
#include "transport/listener.h"
#include "transport/wait.h"

#include <poll.h>
#include <stdatomic.h>

enum { MAX_GROUP_SIZE = 1 << 20 };

enum purpose {
  PURPOSE_COLLECTIVES, /* the link between two ranks for collectives */
  PURPOSE_MESSAGES,    /* the link on which the dialler sends */
  PURPOSE_SET_UP,      /* the link on which ranks agree on UCX */
  PURPOSE_CARDS,       /* to a rank's parent in the tree of a large meeting */
  PURPOSE_SEGMENT,     /* only carries a descriptor */
  PURPOSE_LIFELINE,    /* stays open, so that its end shows a death */
  PURPOSE_NOTICE,      /* one exchange with the service thread; never parked */
  PURPOSE_LIMIT
};

/* A connection that a peer made. The receiver owns both descriptors. */
struct arrival {
  int peer;
  int fd;
  int passed;       /* what the peer passed, or -1 */
  bool peer_passed; /* true with `passed` at -1: this process could not take it */
  enum purpose purpose;
};

void arrival_close(struct arrival *arrival);

struct port {
  struct watch watch;
  struct mesh *mesh;
};

/* What the service thread tells the mesh's owner, under the service lock. */
struct mesh_handlers {
  void (*on_notice)(void *context, struct arrival arrival);
  void (*on_failure)(void *context, c10d_status status); /* it cannot accept any more */
  void *context;
};

/* What this rank has learnt of dialling one peer. */
struct contact {
  atomic_int proven;    /* 1 + the index of the address at which it countersigned, or 0 */
  atomic_uint attempts; /* that came to nothing, before that */
  _Atomic uint64_t greetings;
};

struct mesh {
  int rank, size, local_rank, local_size;
  struct card own, *cards;
  struct reach reach;
  struct secret secret;
  struct ucx *ucx;                /* if it carries the links between ranks that are not near */
  struct contact *contacts;       /* one a rank */
  struct stamps *stamps;          /* one a rank; under the service lock */
  int doorbell, message_doorbell; /* one rings when a connection is parked; each has one listener */

  bool serviced;
  atomic_bool has_failed; /* its group has, so nothing that was sent need arrive */
  atomic_bool is_deaf;    /* it has had to close a listener, and may pass for dead */
  struct mesh_handlers handlers;
  struct port tcp, local;
  struct listener listener; /* of both. Its trusted connections are the parked ones */
  atomic_int parked_count[PURPOSE_LIMIT];
};

/* Makes this rank's card, and listens unless `reach` is NULL, as for a group of one. Call
 * mesh_close afterwards, even if this fails. */
c10d_status mesh_open(struct mesh *mesh, const struct reach *reach,
                      const struct settings *settings);

/* Takes all ranks' cards, which it will free. */
c10d_status mesh_set_cards(struct mesh *mesh, int rank, int size, struct card *cards);
void mesh_close(struct mesh *mesh);

/* Whether the two talk over a Unix socket, and so can share memory. */
bool mesh_is_near(const struct mesh *mesh, int peer);

/* ---- Accepting. ---- */

/* A step of mesh_open, which puts the addresses on the card. */
c10d_status mesh_listen(struct mesh *mesh, const struct reach *reach);

c10d_status mesh_start_accepting(struct mesh *mesh, struct mesh_handlers handlers);
void mesh_stop_accepting(struct mesh *mesh); /* no handler runs after this */

/* Takes the oldest parked connection from `peer`, or from any rank if that is NO_RANK. */
bool mesh_claim(struct mesh *mesh, int peer, enum purpose purpose, struct arrival *out);

c10d_status mesh_await(struct mesh *mesh, int peer, enum purpose purpose, struct wait *wait,
                       struct arrival *out);

/* ---- Dialling. ---- */

/* A dial under way. */
struct dial {
  int peer;
  enum purpose purpose;
  int passed; /* a descriptor for a near peer, or -1; it stays the caller's */
  int fd;
  bool doubts; /* the peer may be dead, and another process have its port: hail it in any case */

  enum { DIAL_HAILING, DIAL_LISTENING, DIAL_GREETING } stage;
  int address, candidates;    /* the one being tried, and how many there are */
  unsigned attempt, refusals; /* the latter has a bit an address */
  int64_t give_up_at;
  uint64_t challenge;
  size_t got;
  unsigned char countersign[SEAL_BYTES];
};

static inline struct dial dial_to(int peer, enum purpose purpose, int passed) {
  return (struct dial){.peer = peer, .purpose = purpose, .passed = passed, .fd = -1};
}

static inline short dial_events(const struct dial *dial) {
  return dial->stage == DIAL_LISTENING ? POLLIN : POLLOUT;
}

/* " (tried 10.0.0.2:4711, ...)" for a peer that has never been reached over TCP, or else "". */
struct address_list {
  char text[160];
};
struct address_list mesh_addresses_tried(const struct mesh *mesh, int peer);

/* Does what it can without waiting. PROGRESS_CLOSED: nobody listens there any more. While it is
 * pending, wait for dial_events on the descriptor, or a moment if there is none. */
c10d_status mesh_dial_step(const struct mesh *mesh, struct dial *dial, enum progress *progress);

c10d_status mesh_dial(const struct mesh *mesh, struct dial *dial, struct wait *wait);
