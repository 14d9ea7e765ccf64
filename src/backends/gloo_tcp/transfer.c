#include "backends/gloo_tcp/transfer.h"

#include <inttypes.h>
#include <stdlib.h>

/* Before every message. Ranks that agree on it agree on the message's length. */
struct message_header {
  struct signature signature;
  uint64_t pair_count;
};

struct lane {
  struct link *link;
  uint64_t held[2]; /* by direction: the last sweep in which an unfinished message had the link */
};

struct flight {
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
  self->lanes = calloc(size, sizeof *self->lanes);
  self->flights = calloc(most, sizeof *self->flights);
  TRY(poller_open(&self->poller, size, self->mesh->doorbell));
  return self->lanes && self->flights ? C10D_OK : FAIL_MEMORY("a backend");
}

void transfers_release(struct gloo_tcp *self, int64_t deadline) {
  for (int peer = 0; self->lanes && peer < self->backend.size; peer++) {
    if (self->lanes[peer].link)
      link_flush(self->lanes[peer].link, deadline);
    link_close(self->lanes[peer].link);
  }
  free(self->lanes);
  free(self->flights);
  poller_close(&self->poller);
}

/* The higher rank dials. The lower one may find no link yet, and goes on with its other peers. */
static c10d_status open_link(const struct run *run, int peer, struct link **link) {
  struct mesh *mesh = run->self->mesh;
  struct arrival arrival;
  if (peer < mesh->rank)
    return link_dial(mesh, peer, PURPOSE_COLLECTIVES, run->call->wait, link);
  if (mesh_claim(mesh, peer, PURPOSE_COLLECTIVES, &arrival))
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
  struct flight *flight = &run->self->flights[index];
  struct link **link = &run->self->lanes[transfer->peer].link;
  if (!*link)
    TRY(open_link(run, transfer->peer, link));
  if (!*link)
    return C10D_OK;
  bool had_header = flight->frame.moved >= sizeof flight->header;
  ssize_t moved = (transfer->sending ? link_write : link_read)(*link, &flight->frame);
  if (moved == SOCKET_CLOSED)
    return wait_lost(run->call->wait, transfer->peer);
  *progressed |= moved > 0;
  if (!transfer->sending && !had_header && flight->frame.moved >= sizeof flight->header)
    return check_header(run, transfer, &flight->header);
  return C10D_OK;
}

static bool is_done(const struct run *run, size_t index) {
  return frame_done(&run->self->flights[index].frame);
}

/* Gives each link's oldest unfinished message in each direction a turn. */
static c10d_status sweep(struct run *run, bool *progressed) {
  uint64_t sweep = ++run->self->sweeps;
  for (size_t i = run->first; i < run->count; i++) {
    uint64_t *held = &run->self->lanes[run->transfers[i].peer].held[run->transfers[i].sending];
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
static short awaited_events(const struct gloo_tcp *self, const struct lane *lane) {
  if (!lane->link)
    return 0;
  return (short)((lane->held[false] == self->sweeps ? POLLIN : 0) |
                 (lane->held[true] == self->sweeps ? POLLOUT : 0));
}

static c10d_status nap(const struct run *run) {
  struct gloo_tcp *self = run->self;
  struct wait *wait = run->call->wait;
  const struct lane *end = self->lanes + self->backend.size;
  TRY(wait_check(wait, run->transfers[run->first].peer));
  for (const struct lane *lane = self->lanes; lane < end; lane++)
    if (awaited_events(self, lane))
      poller_add(&self->poller, lane->link, awaited_events(self, lane));
  poller_sleep(&self->poller, wait_nap_ms(wait));
  return C10D_OK;
}

c10d_status transfers_run(struct backend *backend, const struct call *call,
                          const struct transfer *transfers, size_t count) {
  struct run run = {(struct gloo_tcp *)backend, call, transfers, 0, count};
  for (size_t i = 0; i < count; i++) {
    struct flight *flight = &run.self->flights[i];
    flight->header = (struct message_header){call->signature, transfers[i].pair_count};
    flight->frame = (struct frame){&flight->header, transfers[i].data, sizeof flight->header,
                                   transfers[i].bytes, 0};
  }
  struct backoff backoff = {0};
  while (run.first < count) {
    bool progressed = false;
    TRY(sweep(&run, &progressed));
    if (progressed)
      backoff = (struct backoff){0};
    else if (!backoff_pause(&backoff, call->wait))
      TRY(nap(&run));
  }
  return C10D_OK;
}
