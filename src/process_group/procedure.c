#include "process_group/procedure.h"

#include <stdlib.h>

static c10d_status run_on_bytes(const struct request *request, struct call inner) {
  inner = call_within(&request->call, inner);
  inner.element_size = 1;
  return backend_run(request->group->backends[C10D_DEVICE_CPU], &inner);
}

c10d_status request_broadcast(const struct request *request, void *data, size_t bytes) {
  struct signature signature = {
      .count = bytes, .root = request->call.signature.root, .collective = COLLECTIVE_BROADCAST};
  return run_on_bytes(request, (struct call){signature, .out = data, .in = data});
}

c10d_status request_allgather(const struct request *request, void *out, const void *in,
                              struct partition parts) {
  struct signature signature = {.count = parts.total, .collective = COLLECTIVE_ALLGATHER};
  return run_on_bytes(request, (struct call){signature, .out = out, .in = in, .parts = parts});
}

c10d_status request_allgather_even(const struct request *request, void *out, const void *in,
                                   size_t bytes) {
  size_t total = bytes * (size_t)request->group->mesh.size;
  return request_allgather(request, out, in, (struct partition){NULL, bytes, total});
}

c10d_status request_enqueue_on_cpu(struct request *request) {
  return request->perform_on_gpu->enqueue(request->group->backends[C10D_DEVICE_CPU], &request->call,
                                          request->arguments);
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
