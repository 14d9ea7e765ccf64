#include "backends/nccl/communicator.h"

#include "device/driver.h"

#include <stdio.h>
#include <stdlib.h>

#define POLLING_NAP (50 * MICROSECOND)
#define JOINING_NAP (2 * MILLISECOND)

c10d_status communicator_pause(const struct communicator *communicator, struct backoff *backoff,
                               struct patience *patience) {
  if (backoff_pause(backoff, patience))
    return C10D_OK;
  /* NCCL does not say whom it waits for. If each rank has its supervisor ask after the next, one of
   * them finds the rank that has left or that made another call. */
  int next = (communicator->rank + 1) % communicator->size;
  TRY(patience_check(patience, next == communicator->rank ? NO_RANK : next));
  /* Longer naps as the wait goes on: they add at most a hundredth to it. */
  int64_t nap = POLLING_NAP + (clock_now() - patience->started) / 100;
  int64_t longest = patience_nap_ms(patience) * MILLISECOND;
  clock_nap(nap < longest ? nap : longest);
  return C10D_OK;
}

static ncclResult_t poll_state(const struct communicator *communicator) {
  ncclResult_t state = ncclSuccess;
  ncclResult_t result = nccl.ncclCommGetAsyncError(communicator->handle, &state);
  return result == ncclSuccess ? state : result;
}

c10d_status communicator_settle(struct communicator *communicator, struct patience *patience,
                                const char *function, ncclResult_t result) {
  struct backoff backoff = {0};
  while (result == ncclInProgress) {
    TRY(communicator_pause(communicator, &backoff, patience));
    result = poll_state(communicator);
  }
  return nccl_status(function, result);
}

c10d_status communicator_check(struct communicator *communicator) {
  return nccl_status("an NCCL collective", poll_state(communicator));
}

void communicator_abort(struct communicator *communicator) {
  if (communicator->handle)
    nccl.ncclCommAbort(communicator->handle);
  communicator->handle = NULL;
}

void communicator_close(struct communicator *communicator, struct patience *patience) {
  if (!communicator->handle)
    return;
  /* ncclCommDestroy alone can block on other ranks, and frees nothing after an error. */
  if (communicator_settle(communicator, patience, "ncclCommFinalize",
                          nccl.ncclCommFinalize(communicator->handle)) == C10D_OK) {
    nccl.ncclCommDestroy(communicator->handle);
    communicator->handle = NULL;
  }
  communicator_abort(communicator);
}

/* ---- Opening. ---- */

/* What each rank tells the others, before joining and while it waits to have joined. */
struct report {
  int32_t status;
  int32_t joining;
  int32_t nccl_version, compute_capability;
  union {
    ncclUniqueId id;   /* from rank 0 */
    char message[384]; /* with a failure */
  };
};

struct meeting {
  struct backend *host;
  struct patience *patience;
  struct report *reports; /* one a rank */
};

/* Fails on every rank, with the lowest failed rank's error, if `status` is a failure on any. */
static c10d_status exchange_reports(const struct meeting *meeting, struct report *mine,
                                    c10d_status status) {
  mine->status = status;
  if (status != C10D_OK)
    snprintf(mine->message, sizeof mine->message, "%s", c10d_last_error());
  TRY(backend_share(meeting->host, meeting->patience, meeting->reports, mine, sizeof *mine));
  for (int rank = 0; rank < meeting->host->size; rank++) {
    const struct report *theirs = &meeting->reports[rank];
    if (theirs->status != C10D_OK)
      return FAIL((c10d_status)theirs->status, "on rank %d, %.*s", rank,
                  (int)sizeof theirs->message, theirs->message);
  }
  return C10D_OK;
}

static c10d_status introduce(int rank, struct report *mine) {
  TRY(nccl_load());
  mine->nccl_version = nccl.version;
  TRY(gpu_compute_capability(&mine->compute_capability));
  return rank == 0 ? nccl_status("ncclGetUniqueId", nccl.ncclGetUniqueId(&mine->id)) : C10D_OK;
}

static void take_lowest_facts(struct communicator *communicator, const struct meeting *meeting) {
  communicator->nccl_version = communicator->compute_capability = INT32_MAX;
  for (int rank = 0; rank < meeting->host->size; rank++) {
    const struct report *theirs = &meeting->reports[rank];
    if (theirs->nccl_version < communicator->nccl_version)
      communicator->nccl_version = theirs->nccl_version;
    if (theirs->compute_capability < communicator->compute_capability)
      communicator->compute_capability = theirs->compute_capability;
  }
}

static bool is_any_joining(const struct meeting *meeting) {
  for (int rank = 0; rank < meeting->host->size; rank++)
    if (meeting->reports[rank].joining)
      return true;
  return false;
}

static c10d_status joining_status(ncclResult_t result) {
  c10d_status status =
      nccl_status("ncclCommInitRankConfig", result == ncclInProgress ? ncclSuccess : result);
  if (result == ncclInvalidUsage)
    error_set("%s; check that each rank has a GPU of its own", c10d_last_error());
  return status;
}

/* NCCL does not tell a rank that another has failed to join, so the ranks keep each other posted.
 */
static c10d_status join(struct communicator *communicator, const struct meeting *meeting) {
  ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
  config.blocking = 0;
  ncclResult_t result =
      nccl.ncclCommInitRankConfig(&communicator->handle, meeting->host->size,
                                  meeting->reports[0].id, meeting->host->rank, &config);
  for (;;) {
    struct report mine = {.joining = result == ncclInProgress};
    TRY(exchange_reports(meeting, &mine, joining_status(result)));
    if (!is_any_joining(meeting))
      return C10D_OK;
    TRY(patience_check(meeting->patience, NO_RANK));
    clock_nap(JOINING_NAP);
    result = poll_state(communicator);
  }
}

c10d_status communicator_open(struct communicator *communicator, struct backend *host,
                              struct patience *patience, c10d_status readiness) {
  struct meeting meeting = {host, patience, calloc((size_t)host->size, sizeof(struct report))};
  if (!meeting.reports)
    return FAIL_MEMORY("the ranks' NCCL reports");
  *communicator = (struct communicator){.rank = host->rank, .size = host->size};
  struct report mine = {0};
  c10d_status status = readiness == C10D_OK ? introduce(host->rank, &mine) : readiness;
  status = exchange_reports(&meeting, &mine, status);
  if (status == C10D_OK) {
    take_lowest_facts(communicator, &meeting);
    status = join(communicator, &meeting);
  }
  if (status != C10D_OK)
    communicator_abort(communicator);
  free(meeting.reports);
  return status;
}
