/* The two ways to make a communicator: from an id, and by splitting another. */
#include "operation.h"
#include "versions.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CONFIG_MAGIC 0xcafebeef

static ncclResult_t read_config(const ncclConfig_t *config, bool *blocking) {
  if (config && config->magic != CONFIG_MAGIC)
    return warn(ncclInvalidArgument, "the config was not set from NCCL_CONFIG_INITIALIZER");
  if (config && config->minCTAs > config->maxCTAs) /* NCCL does so too where there is no maximum */
    return warn(ncclInvalidArgument, "Invalid config min/max channels attribute value %d/%d",
                config->minCTAs, config->maxCTAs);
  if (config && config->maxCTAs > 0)
    simulator_add_passes("max CTAs", (uint64_t)config->maxCTAs);
  *blocking = simulator_setting("NCCL_COMM_BLOCKING", config ? config->blocking != 0 : *blocking);
  return ncclSuccess;
}

/* ---- From an id ---- */

struct rank_facts {
  char host[64];
  char gpu[32];
  int compute_capability, version;
};

static struct rank_facts own_facts(int device) {
  struct rank_facts facts = {.version = simulated_version()};
  if (facts.version < NCCL_VERSION(2, 30, 0))
    (void)cuDeviceGetPCIBusId(facts.gpu, sizeof facts.gpu, device);
  else
    (void)snprintf(facts.gpu, sizeof facts.gpu, "%d", simulator_physical_gpu(device));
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
    if (facts[rank].version != facts[0].version) /* before 2.23 it is not noticed, nor supported */
      return warn(ncclInvalidUsage,
                  "Mismatched NCCL version detected : rank 0 version %d rank %d version %d",
                  facts[0].version, rank, facts[rank].version);
    for (int other = 0; other < rank; other++)
      if (strcmp(facts[rank].gpu, facts[other].gpu) == 0 &&
          strcmp(facts[rank].host, facts[other].host) == 0)
        return warn(ncclInvalidUsage,
                    "Duplicate GPU detected : rank %d and rank %d both on CUDA device %s", other,
                    rank, facts[rank].gpu);
  }
  return ncclSuccess;
}

static ncclResult_t meet_peers(ncclComm_t communicator, void *unused) {
  (void)unused;
  if (simulator_inject("ncclCommInitRankConfig"))
    return warn(ncclSystemError, "injected failure of ncclCommInitRankConfig");
  struct rank_facts facts[MAX_RANKS] = {0};
  facts[communicator->rank] = own_facts(communicator->device);
  if (!links_connect(communicator->links, NULL) ||
      !communicator_share(communicator, facts, sizeof *facts))
    return ncclInternalError; /* aborted, so nobody looks */
  return review_facts(communicator, facts);
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t *out, int size, ncclUniqueId id, int rank,
                                    ncclConfig_t *config) {
  CUdevice device = 0;
  bool blocking = true;
  refuse_inside_group(__func__);
  if (cuCtxGetDevice(&device) != CUDA_SUCCESS)
    simulator_violation("%s without a current context would silently take GPU 0", __func__);
  if (size > MAX_RANKS)
    simulator_violation("%d ranks are above the limit of %d", size, MAX_RANKS);
  if (!out || size < 1 || rank < 0 || rank >= size)
    return warn(ncclInvalidArgument, "Invalid rank requested : %d/%d", rank, size);
  RETURN_IF_NCCL_FAILED(read_config(config, &blocking));

  ncclComm_t communicator = communicator_create(&id, rank, size, device, blocking);
  communicator->shares_with_children = config && config->splitShare == 1;
  /* A blocking set-up cannot be stopped, so one that never ends is no leak. */
  simulator_count(SIMULATOR_COMMUNICATOR, -1);
  ncclResult_t result = communicator_run(communicator, meet_peers, NULL);
  simulator_count(SIMULATOR_COMMUNICATOR, +1);
  if (result != ncclSuccess && result != ncclInProgress) {
    communicator_reclaim(communicator);
    communicator = NULL;
  }
  *out = communicator;
  return result;
}

/* ---- By splitting ---- */

struct choice {
  int color, key;
  ncclUniqueId id; /* a child takes that of its lowest parent rank */
};

struct split {
  struct choice choices[MAX_RANKS];
  bool blocking;
  ncclComm_t *out;
};

static ncclComm_t create_child(ncclComm_t parent, const struct split *request) {
  const struct choice *own = &request->choices[parent->rank];
  const ncclUniqueId *id = &own->id;
  int rank = 0, size = 0;
  for (const struct choice *other = request->choices; other < request->choices + parent->size;
       other++) {
    if (other->color != own->color)
      continue;
    if (size++ == 0)
      id = &other->id;
    rank += other->key < own->key || (other->key == own->key && other < own);
  }
  ncclComm_t child = communicator_create(id, rank, size, parent->device, request->blocking);
  child->lowest_compute_capability = parent->lowest_compute_capability;
  communicator_inherit(child, parent);
  return child;
}

static ncclResult_t make_child(ncclComm_t parent, struct split *request) {
  if (!communicator_share(parent, request->choices, sizeof *request->choices))
    return ncclInternalError; /* aborted, so nobody looks */
  if (request->choices[parent->rank].color == NCCL_SPLIT_NOCOLOR)
    return ncclSuccess;
  ncclComm_t child = create_child(parent, request);
  if (!links_connect(child->links, parent->links)) {
    communicator_reclaim(child);
    return ncclInternalError;
  }
  __atomic_store_n(request->out, child, __ATOMIC_RELEASE);
  return ncclSuccess;
}

static ncclResult_t run_split(ncclComm_t parent, void *request) {
  ncclResult_t result = make_child(parent, request);
  free(request);
  return result;
}

static ncclResult_t start_split(ncclComm_t parent, int color, int key, ncclComm_t *out,
                                const ncclConfig_t *config) {
  bool blocking = parent->blocking;
  struct choice own = {.color = color, .key = key};
  if (!simulator_reached(&parent->last_kernel))
    simulator_violation("ncclCommSplit while the parent has work outstanding");
  RETURN_IF_NCCL_FAILED(read_config(config, &blocking));
  RETURN_IF_NCCL_FAILED(make_id(&own.id));
  struct split *request = simulator_allocate(sizeof *request);
  request->choices[parent->rank] = own;
  request->blocking = blocking;
  request->out = out;
  *out = NULL;
  return communicator_run(parent, run_split, request);
}

/* As in NCCL, a split that is merely in progress returns ncclSuccess. Only the parent's state tells
 * when `*out` has been written. */
static ncclResult_t split_communicator(ncclComm_t parent, int color, int key, ncclComm_t *out,
                                       ncclConfig_t *config) {
  refuse_inside_group("ncclCommSplit");
  ncclResult_t result = communicator_enter(parent, "ncclCommSplit");
  if (result == ncclSuccess)
    result = start_split(parent, color, key, out, config);
  return communicator_leave(parent, result == ncclInProgress ? ncclSuccess : result);
}
EXPORT_SINCE(2, 18, 1, ncclCommSplit, split_communicator)
