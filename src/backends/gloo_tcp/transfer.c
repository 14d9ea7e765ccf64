#include "backends/gloo_tcp/transfer.h"

#include <inttypes.h>
#include <stdlib.h>

/* Before every message. Ranks that agree on it agree on the message's length. */
struct message_header {
  struct signature signature;
  uint64_t pair_count;
};

struct peer_link {
  struct link *link;
  uint64_t held[2]; /* by direction: the last sweep in which an unfinished message had the link */
};

struct pending_transfer {
  struct frame frame;
  struct message_header header;
};

struct run {
  struct gloo_tcp *self;
  const struct call *call;
  const struct transfer *transfers;
  size_t first, count; /* all before `first` are done */
};

c10d_status transfers_init(struct gloo_tcp *self) {
  size_t size = (size_t)self->backend.size, most = TRANSFERS_PER_RANK * size;
  self->peers = calloc(size, sizeof *self->peers);
  self->pending = calloc(most, sizeof *self->pending);
  TRY(poller_open(&self->poller, size, self->mesh->doorbell));
  return self->peers && self->pending ? C10D_OK : FAIL_MEMORY("a backend");
}

void transfers_release(struct gloo_tcp *self, int64_t deadline) {
  for (int peer = 0; self->peers && peer < self->backend.size; peer++) {
    if (self->peers[peer].link)
      link_flush(self->peers[peer].link, self->mesh, deadline);
    link_close(self->peers[peer].link);
  }
  free(self->peers);
  free(self->pending);
  poller_close(&self->poller);
}

/* The higher rank dials. The lower one may find no link yet, and goes on with its other peers. */
static c10d_status open_link(const struct run *run, int peer, struct link **link) {
  struct mesh *mesh = run->self->mesh;
  struct arrival arrival;
  if (peer < mesh->rank)
    return link_dial(mesh, peer, run->self->purpose, run->call->wait, link);
  if (mesh_claim(mesh, peer, run->self->purpose, &arrival))
    return link_accept(mesh, arrival, link);
  return C10D_OK;
}

static c10d_status check_header(const struct run *run, const struct transfer *transfer,
                                const struct message_header *header) {
  const struct call *call = run->call;
  int rank = run->self->backend.rank;
  if (signature_equal(&header->signature, &call->signature) &&
      header->pair_count == transfer->pair_count)
    return C10D_OK;
  call->wait->awaited = transfer->peer;
  if (!signature_equal(&header->signature, &call->signature))
    return signature_mismatch(&call->signature, rank, &header->signature, transfer->peer);
  return FAIL(C10D_E_MISMATCH,
              "ranks differ in the per-rank counts of call %" PRIu64 " (%s): rank %d sends a count "
              "of %" PRIu64 " to rank %d, which expects %zu",
              call->signature.sequence, collective_name(call->signature.collective), transfer->peer,
              header->pair_count, rank, transfer->pair_count);
}

static c10d_status advance(const struct run *run, size_t index, bool *progressed) {
  const struct transfer *transfer = &run->transfers[index];
  struct pending_transfer *pending = &run->self->pending[index];
  struct link **link = &run->self->peers[transfer->peer].link;
  if (!*link)
    TRY(open_link(run, transfer->peer, link));
  if (!*link)
    return C10D_OK;
  bool had_header = pending->frame.moved >= sizeof pending->header;
  ssize_t moved = (transfer->sending ? link_write : link_read)(*link, &pending->frame);
  if (moved == SOCKET_CLOSED) {
    TRY(link_check(*link, transfer->peer));
    return wait_lost(run->call->wait, transfer->peer);
  }
  *progressed |= moved > 0;
  if (!transfer->sending && !had_header && pending->frame.moved >= sizeof pending->header)
    return check_header(run, transfer, &pending->header);
  return C10D_OK;
}

static bool is_done(const struct run *run, size_t index) {
  return frame_done(&run->self->pending[index].frame);
}

/* Gives each link's oldest unfinished message in each direction a turn. */
static c10d_status sweep(struct run *run, bool *progressed) {
  uint64_t sweep = ++run->self->sweeps;
  for (size_t i = run->first; i < run->count; i++) {
    uint64_t *held = &run->self->peers[run->transfers[i].peer].held[run->transfers[i].sending];
    if (is_done(run, i) || *held == sweep)
      continue;
    TRY(advance(run, i, progressed));
    if (!is_done(run, i))
      *held = sweep;
  }
  while (run->first < run->count && is_done(run, run->first))
    run->first++;
  return C10D_OK;
}

/* What the last sweep left this link waiting for. */
static short awaited_events(const struct gloo_tcp *self, const struct peer_link *peer_link) {
  if (!peer_link->link)
    return 0;
  return (short)((peer_link->held[false] == self->sweeps ? POLLIN : 0) |
                 (peer_link->held[true] == self->sweeps ? POLLOUT : 0));
}

static c10d_status nap(const struct run *run) {
  struct gloo_tcp *self = run->self;
  struct wait *wait = run->call->wait;
  const struct peer_link *end = self->peers + self->backend.size;
  TRY(wait_check(wait, run->transfers[run->first].peer));
  for (const struct peer_link *peer_link = self->peers; peer_link < end; peer_link++)
    if (awaited_events(self, peer_link))
      poller_add(&self->poller, peer_link->link, awaited_events(self, peer_link));
  poller_sleep(&self->poller, wait_nap_ms(wait));
  return C10D_OK;
}

static c10d_status complete(struct run *run) {
  struct backoff backoff = {0};
  while (run->first < run->count) {
    bool progressed = false;
    TRY(sweep(run, &progressed));
    if (progressed)
      backoff = (struct backoff){0};
    else if (!backoff_pause(&backoff, run->call->wait))
      TRY(nap(run));
  }
  return C10D_OK;
}

c10d_status transfers_run(struct backend *backend, const struct call *call,
                          const struct transfer *transfers, size_t count) {
  struct run run = {(struct gloo_tcp *)backend, call, transfers, 0, count};
  for (size_t i = 0; i < count; i++) {
    struct pending_transfer *pending = &run.self->pending[i];
    pending->header = (struct message_header){call->signature, transfers[i].pair_count};
    pending->frame = (struct frame){&pending->header, transfers[i].data, sizeof pending->header,
                                    transfers[i].bytes, 0};
  }
  c10d_status status = complete(&run);
  for (size_t i = 0; status != C10D_OK && i < count; i++)
    link_abandon(run.self->peers[transfers[i].peer].link);
  return status;
}
