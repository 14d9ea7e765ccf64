#include "process_group/unanimity.h"

#include <stdlib.h>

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
  c10d_status voting =
      request_allgather(request, votes, &own, (struct partition){NULL, 1, (size_t)size});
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
