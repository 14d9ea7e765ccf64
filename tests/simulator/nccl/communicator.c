/* A communicator's life: set-up, background jobs, state, and the three ways to end it. */
#include "communicator.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CONFIG_MAGIC 0xcafebeef

static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER;
static ncclComm_t communicators;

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

/* Stops the communicator's job and kernels, waits for them, and frees it. */
static void reclaim(ncclComm_t communicator) {
  links_abort(communicator->links);
  join_job(communicator);
  simulator_await(communicator->last_kernel);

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

static ncclResult_t await_kernels(ncclComm_t communicator, void *unused) {
  (void)unused;
  simulator_await(communicator->last_kernel);
  return ncclSuccess;
}

ncclResult_t ncclCommFinalize(ncclComm_t communicator) {
  if (!communicator)
    return ncclSuccess;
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
  if (poll_state(communicator) != ncclSuccess)
    simulator_violation("%s frees nothing on a failed or busy communicator; abort it", __func__);
  if (!communicator->finalized)
    simulator_violation("%s without ncclCommFinalize can block on other ranks", __func__);
  for (int slot = 0; slot < MAX_OPERATORS; slot++)
    if (communicator->operators[slot].premultiply)
      simulator_violation("leaked a PreMulSum operator");
  reclaim(communicator);
  return ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t communicator) {
  if (!communicator)
    return ncclSuccess;
  communicator_claim(communicator, __func__);
  reclaim(communicator);
  return ncclSuccess;
}

/* ---- Set-up ---- */

struct rank_facts {
  char host[64];
  int gpu, compute_capability;
};

static struct rank_facts own_facts(int device) {
  struct rank_facts facts = {.gpu = simulator_physical_gpu(device)};
  const char *host = getenv("NCCL_HOSTID");
  (void)snprintf(facts.host, sizeof facts.host, "%s", host ? host : "");
  int major = 0;
  int minor = 0;
  (void)cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
  (void)cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
  facts.compute_capability = major * 10 + minor;
  return facts;
}

static ncclResult_t review_facts(ncclComm_t communicator, const struct rank_facts *facts) {
  communicator->lowest_compute_capability = facts[0].compute_capability;
  for (int rank = 1; rank < communicator->size; rank++) {
    if (facts[rank].compute_capability < communicator->lowest_compute_capability)
      communicator->lowest_compute_capability = facts[rank].compute_capability;
    for (int other = 0; other < rank; other++)
      if (facts[rank].gpu == facts[other].gpu && strcmp(facts[rank].host, facts[other].host) == 0)
        return warn(ncclInvalidUsage,
                    "Duplicate GPU detected : rank %d and rank %d both on CUDA device %d", other,
                    rank, facts[rank].gpu);
  }
  return ncclSuccess;
}

static ncclResult_t meet_peers(ncclComm_t communicator, void *unused) {
  (void)unused;
  if (simulator_inject("ncclCommInitRankConfig"))
    return warn(ncclSystemError, "injected failure of ncclCommInitRankConfig");
  struct rank_facts facts[MAX_RANKS];
  facts[communicator->rank] = own_facts(communicator->device);
  struct transfer transfers[2 * MAX_RANKS];
  size_t count = 0;
  for (int peer = 0; peer < communicator->size; peer++) {
    if (peer == communicator->rank)
      continue;
    transfers[count++] = (struct transfer){SEND, peer, &facts[communicator->rank], sizeof *facts};
    transfers[count++] = (struct transfer){RECEIVE, peer, &facts[peer], sizeof *facts};
  }
  if (!links_connect(communicator->links) ||
      !links_exchange(communicator->links, (uint64_t)communicator->size, transfers, count))
    return ncclInternalError; /* aborted, so nobody looks */
  return review_facts(communicator, facts);
}

static bool is_blocking(const ncclConfig_t *config) {
  return simulator_setting("NCCL_COMM_BLOCKING", !config || config->blocking != 0) != 0;
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t *out, int size, ncclUniqueId id, int rank,
                                    ncclConfig_t *config) {
  CUdevice device = 0;
  if (cuCtxGetDevice(&device) != CUDA_SUCCESS)
    simulator_violation("%s without a current context would silently take GPU 0", __func__);
  if (size > MAX_RANKS)
    simulator_violation("%d ranks are above the limit of %d", size, MAX_RANKS);
  if (!out || size < 1 || rank < 0 || rank >= size)
    return warn(ncclInvalidArgument, "Invalid rank requested : %d/%d", rank, size);
  if (config && config->magic != CONFIG_MAGIC)
    return warn(ncclInvalidArgument, "the config was not set from NCCL_CONFIG_INITIALIZER");

  ncclComm_t communicator = simulator_allocate(sizeof *communicator);
  communicator->rank = rank;
  communicator->size = size;
  communicator->device = device;
  communicator->blocking = is_blocking(config);
  communicator->links = links_create(&id, rank, size);
  pthread_mutex_lock(&list_lock);
  communicator->next = communicators;
  communicators = communicator;
  pthread_mutex_unlock(&list_lock);
  simulator_count(SIMULATOR_COMMUNICATOR, +1);

  ncclResult_t result = communicator_run(communicator, meet_peers, NULL);
  if (result != ncclSuccess && result != ncclInProgress) {
    reclaim(communicator);
    communicator = NULL;
  }
  *out = communicator;
  return result;
}
