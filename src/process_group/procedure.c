#include "process_group/procedure.h"

#include <stdlib.h>

/* The outer call's kind goes into `layout`, so that this matches no plain collective. */
static struct call inner_call(const struct request *request, enum collective collective) {
  struct call call = {
      .signature = request->call.signature, .element_size = 1, .wait = request->call.wait};
  call.signature.layout = call.signature.collective;
  call.signature.collective = (uint8_t)collective;
  return call;
}

c10d_status request_broadcast(const struct request *request, void *data, size_t bytes) {
  struct call call = inner_call(request, COLLECTIVE_BROADCAST);
  call.signature.count = bytes;
  call.in = call.out = data;
  return backend_run(request->group->backends[C10D_DEVICE_CPU], &call);
}

c10d_status request_allgather(const struct request *request, void *out, const void *in,
                              struct partition parts) {
  struct call call = inner_call(request, COLLECTIVE_ALLGATHER);
  call.signature.count = parts.total;
  call.out = out;
  call.in = in;
  call.parts = parts;
  return backend_run(request->group->backends[C10D_DEVICE_CPU], &call);
}

c10d_status request_allgather_even(const struct request *request, void *out, const void *in,
                                   size_t bytes) {
  size_t total = bytes * (size_t)request->group->mesh.size;
  return request_allgather(request, out, in, (struct partition){NULL, bytes, total});
}

c10d_status request_barrier(const struct request *request) {
  struct backend *host = request->group->backends[C10D_DEVICE_CPU];
  return host->table[COLLECTIVE_BARRIER](host, &request->call);
}

enum { UNFINISHED = UINT8_MAX }; /* any other vote is a status */

static c10d_status share_failure(struct request *request, int rank, struct saved_error *error) {
  struct request rooted = *request;
  rooted.call.signature.root = rank;
  TRY(request_broadcast(&rooted, error, sizeof *error));
  request->spares_group = true;
  return FAIL(error->status, "on rank %d, %.*s", rank, (int)sizeof error->message, error->message);
}

c10d_status request_agree_so_far(struct request *request, c10d_status status, bool *unfinished) {
  struct saved_error error = {0};
  error_save(&error, status);
  int size = request->group->mesh.size, failed = NO_RANK;
  uint8_t own = status == C10D_OK && *unfinished ? UNFINISHED : (uint8_t)status;
  uint8_t *votes = calloc((size_t)size, 1);
  if (!votes)
    return FAIL_MEMORY("the ranks' outcomes");
  c10d_status voting = request_allgather_even(request, votes, &own, sizeof own);
  for (int rank = size - 1; rank >= 0; rank--) {
    if (votes[rank] == UNFINISHED)
      *unfinished = true;
    else if (votes[rank] != C10D_OK)
      failed = rank;
  }
  free(votes);
  TRY(voting);
  return failed == NO_RANK ? status : share_failure(request, failed, &error);
}

c10d_status request_agree(struct request *request, c10d_status status) {
  return request_agree_so_far(request, status, &(bool){false});
}
