/* A communicator's life: background jobs, state, and the three ways to end it. */
#include "operation.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define GRAPH_POLL_US 1000
#define GRAPH_POLLS_BEFORE_NOTE 2000

static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER;
static ncclComm_t communicators;
static uint64_t families;

ncclComm_t communicator_create(const ncclUniqueId *id, int rank, int size, int device,
                               bool blocking) {
  ncclComm_t communicator = simulator_allocate(sizeof *communicator);
  communicator->rank = rank;
  communicator->size = size;
  communicator->device = device;
  communicator->blocking = blocking;
  communicator->links = links_create(id, rank, size);
  pthread_mutex_lock(&list_lock);
  communicator->family = ++families;
  communicator->next = communicators;
  communicators = communicator;
  pthread_mutex_unlock(&list_lock);
  simulator_count(SIMULATOR_COMMUNICATOR, +1);
  return communicator;
}

void communicator_inherit(ncclComm_t child, ncclComm_t parent) {
  pthread_mutex_lock(&list_lock);
  child->shares_with_children = parent->shares_with_children;
  child->family = parent->shares_with_children ? parent->family : child->family;
  pthread_mutex_unlock(&list_lock);
}

bool communicator_share(ncclComm_t communicator, void *all, size_t entry_bytes) {
  char *own = (char *)all + (size_t)communicator->rank * entry_bytes;
  struct transfer transfers[2 * MAX_RANKS];
  size_t count = 0;
  for (int peer = 0; peer < communicator->size; peer++) {
    char *theirs = (char *)all + (size_t)peer * entry_bytes;
    if (peer == communicator->rank)
      continue;
    transfers[count++] = (struct transfer){SEND, peer, own, entry_bytes, COLLECTIVES};
    transfers[count++] = (struct transfer){RECEIVE, peer, theirs, entry_bytes, COLLECTIVES};
  }
  return links_exchange(communicator->links, (uint64_t)communicator->size, transfers, count);
}

/* ---- Entering and leaving ---- */

void communicator_claim(ncclComm_t communicator, const char *function) {
  pthread_mutex_lock(&list_lock);
  ncclComm_t found = communicators;
  while (found && found != communicator)
    found = found->next;
  if (!found)
    simulator_violation("%s: %p is not a communicator, or was freed", function,
                        (void *)communicator);
  if (atomic_exchange(&found->in_use, true))
    simulator_violation("%s: another thread is using the communicator", function);
  pthread_mutex_unlock(&list_lock);
}

static void join_job(ncclComm_t communicator) {
  if (communicator->job_started)
    pthread_join(communicator->job_thread, NULL);
  communicator->job_started = false;
}

static ncclResult_t poll_state(ncclComm_t communicator) {
  ncclResult_t state = communicator->state;
  if (state == ncclSuccess)
    join_job(communicator);
  return state == ncclSuccess ? communicator->kernel_state : state;
}

ncclResult_t communicator_enter(ncclComm_t communicator, const char *function) {
  communicator_claim(communicator, function);
  ncclResult_t state = poll_state(communicator);
  if (state == ncclInProgress)
    return warn(ncclInvalidArgument, "%s: the previous operation is still in progress", function);
  if (state == ncclSuccess && simulator_inject(function))
    return warn(ncclSystemError, "injected failure of %s", function);
  return state;
}

ncclResult_t communicator_leave(ncclComm_t communicator, ncclResult_t result) {
  communicator->in_use = false;
  return result;
}

ncclResult_t communicator_leave_sticky(ncclComm_t communicator, ncclResult_t result) {
  if (!communicator->blocking && result != ncclSuccess && result != ncclInProgress)
    communicator->state = result;
  return communicator_leave(communicator, result);
}

static void *run_job_late(void *data) {
  ncclComm_t communicator = data;
  simulator_be_late();
  ncclResult_t result = communicator->job(communicator, communicator->job_data);
  ncclResult_t expected = ncclInProgress;
  atomic_compare_exchange_strong(&communicator->state, &expected, result);
  return NULL;
}

ncclResult_t communicator_run(ncclComm_t communicator, communicator_job job, void *data) {
  if (communicator->blocking)
    return job(communicator, data);
  (void)simulator_inject("NCCL thread");
  communicator->job = job;
  communicator->job_data = data;
  communicator->state = ncclInProgress;
  communicator->job_started = true;
  if (pthread_create(&communicator->job_thread, NULL, run_job_late, communicator) != 0)
    simulator_violation("cannot start a communicator's thread");
  return ncclInProgress;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t communicator, ncclResult_t *state) {
  if (!communicator || !state)
    return warn(ncclInvalidArgument, "%s: an argument is NULL", __func__);
  communicator_claim(communicator, __func__);
  *state = poll_state(communicator);
  return communicator_leave(communicator, ncclSuccess);
}

/* ---- Ending ---- */

/* As in NCCL, even an abort waits until every graph that holds one of the kernels is destroyed. */
static ncclResult_t await_kernels(ncclComm_t communicator, void *unused) {
  (void)unused;
  for (long polls = 0; communicator->graph_references > 0; polls++) {
    if (polls == GRAPH_POLLS_BEFORE_NOTE)
      (void)fputs("GPU simulator: a communicator cannot end before its graphs; hanging\n", stderr);
    usleep(GRAPH_POLL_US);
  }
  simulator_await(&communicator->last_kernel);
  return ncclSuccess;
}

void communicator_raise_abort_flag(ncclComm_t communicator) {
  if (communicator->windows > 0 && simulated_version() < NCCL_VERSION(2, 29, 7))
    simulator_violation("before NCCL 2.29.7, no abort stops the kernels that use windows");
  pthread_mutex_lock(&list_lock);
  for (ncclComm_t each = communicators; each; each = each->next)
    if (each->family == communicator->family)
      links_abort(each->links);
  pthread_mutex_unlock(&list_lock);
}

void communicator_reclaim(ncclComm_t communicator) {
  if (communicator->in_group)
    simulator_violation("a communicator was ended inside a group that uses it");
  links_abort(communicator->links);
  join_job(communicator);
  await_kernels(communicator, NULL);
  drop_registrations(communicator, NULL);

  pthread_mutex_lock(&list_lock);
  ncclComm_t *link = &communicators;
  while (*link != communicator)
    link = &(*link)->next;
  *link = communicator->next;
  pthread_mutex_unlock(&list_lock);

  links_destroy(communicator->links);
  free(communicator);
  simulator_count(SIMULATOR_COMMUNICATOR, -1);
}

ncclResult_t ncclCommFinalize(ncclComm_t communicator) {
  if (!communicator)
    return ncclSuccess;
  refuse_inside_group(__func__);
  ncclResult_t result = communicator_enter(communicator, __func__);
  if (result == ncclSuccess && communicator->finalized)
    result = warn(ncclInvalidArgument, "%s: called twice", __func__);
  if (result == ncclSuccess) {
    communicator->finalized = true;
    result = communicator_run(communicator, await_kernels, NULL);
  }
  return communicator_leave_sticky(communicator, result);
}

ncclResult_t ncclCommDestroy(ncclComm_t communicator) {
  if (!communicator)
    return ncclSuccess;
  communicator_claim(communicator, __func__);
  (void)simulator_inject(__func__);
  if (poll_state(communicator) != ncclSuccess)
    simulator_violation("%s frees nothing on a failed or busy communicator; abort it", __func__);
  if (!communicator->finalized)
    simulator_violation("%s without ncclCommFinalize can block on other ranks", __func__);
  for (int slot = 0; slot < MAX_OPERATORS; slot++)
    if (communicator->operators[slot].premultiply)
      simulator_violation("leaked a PreMulSum operator");
  communicator_reclaim(communicator);
  return ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t communicator) {
  if (!communicator)
    return ncclSuccess;
  (void)simulator_inject(__func__);
  if (simulated_version() >= NCCL_VERSION(2, 22, 3) && reclaim_at_end_of_group(communicator)) {
    communicator_raise_abort_flag(communicator);
    return ncclSuccess;
  }
  communicator_claim(communicator, __func__);
  communicator_raise_abort_flag(communicator);
  communicator_reclaim(communicator);
  return ncclSuccess;
}
