/* Which ranks NCCL can serve, and the two ways in which they get a communicator. */
#include "backends/nccl/nccl_backend.h"
#include "base/thread.h"
#include "transport/card.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define JOINING_NAP (2 * MILLISECOND)

/* ---- Whether it serves. ---- */

/* NCCL knows a host by its name and boot id, unless it is told otherwise. */
static c10d_status identify_host(const char *told, uint64_t *out) {
  char name[HOST_NAME_MAX + 1] = "", boot_id[BOOT_ID_CAPACITY];
  gethostname(name, sizeof name - 1);
  TRY(read_boot_id(boot_id));
  *out = told ? hash_add_text(0, told) : hash_add_text(hash_add_text(0, name), boot_id);
  return C10D_OK;
}

c10d_status nccl_inspect(struct gpu_profile *own) {
  c10d_status status = nccl_load();
  own->nccl_version = nccl.version;
  if (nccl.version == 0) {
    snprintf(own->why_no_nccl, sizeof own->why_no_nccl, "%s", c10d_last_error());
    return C10D_OK;
  }
  TRY(status);
  const char *told = getenv("NCCL_HOSTID");
  uint64_t gpu = 0, bus = 0, host = 0;
  TRY(gpu_identity(&gpu));
  TRY(gpu_bus_identity(&bus));
  TRY(identify_host(told, &host));
  own->gpu = hash_add_text(gpu, told ? told : "");
  own->card = nccl.version < NCCL_WITH_PARTITIONS ? hash_add(host, bus) : own->gpu;
  return C10D_OK;
}

static c10d_status check_pair(const struct gpu_profile *ranks, int first, int second) {
  if (ranks[first].gpu == ranks[second].gpu)
    return FAIL(C10D_E_UNSUPPORTED,
                "rank %d and rank %d share a GPU, and NCCL needs one for each rank", first, second);
  if (ranks[first].card == ranks[second].card)
    return FAIL(
        C10D_E_UNSUPPORTED,
        "rank %d and rank %d have MIG slices of one card, which NCCL before 2.30 takes for one GPU",
        first, second);
  return C10D_OK;
}

c10d_status nccl_check_serves(const struct gpu_profile *ranks, int size) {
  for (int rank = 0; rank < size; rank++)
    if (ranks[rank].nccl_version == 0)
      return FAIL(C10D_E_UNSUPPORTED, "on rank %d, %.*s", rank, (int)sizeof ranks->why_no_nccl,
                  ranks[rank].why_no_nccl);
  for (int rank = 1; rank < size; rank++) {
    if (ranks[rank].nccl_version != ranks->nccl_version)
      return FAIL(C10D_E_UNSUPPORTED,
                  "rank 0 has NCCL %d.%d.%d and rank %d has %d.%d.%d, but NCCL needs one version "
                  "on all ranks",
                  VERSION_PARTS(ranks->nccl_version), rank,
                  VERSION_PARTS(ranks[rank].nccl_version));
    for (int other = 0; other < rank; other++)
      TRY(check_pair(ranks, other, rank));
  }
  return C10D_OK;
}

/* ---- From an id. ---- */

/* ncclConfig_t as of NCCL 2.27, since the header at hand may be older than the library. An older
 * library reads as much of it as it knows. */
struct config {
  size_t size;
  unsigned magic, version;
  int blocking, cluster_size, min_ctas, max_ctas;
  const char *net_name;
  int split_share, traffic_class;
  const char *name;
  int collnet, cta_policy, shrink_share, nvls_ctas;
};
_Static_assert(offsetof(struct config, split_share) == offsetof(ncclConfig_t, splitShare),
               "NCCL's layout");

static int or_unset(int value) {
  return value ? value : NCCL_CONFIG_UNDEF_INT;
}

static struct config config_for(const struct gpu_settings *settings) {
  enum { MOST_CTAS = 64 }; /* NCCL refuses a minimum without a maximum, and caps both */
  int most = settings->min_ctas > MOST_CTAS ? settings->min_ctas : MOST_CTAS;
  return (struct config){
      .size = sizeof(struct config),
      .magic = ((ncclConfig_t)NCCL_CONFIG_INITIALIZER).magic,
      .version = NCCL_VERSION(2, 27, 0),
      .blocking = 1,
      .cluster_size = or_unset(settings->cluster_size),
      .min_ctas = or_unset(settings->min_ctas),
      .max_ctas = settings->min_ctas && !settings->max_ctas ? most : or_unset(settings->max_ctas),
      .net_name = settings->net_name[0] ? settings->net_name : NULL,
      .split_share = or_unset(nccl.version < NCCL_WITH_GROUPED_ABORT),
      .traffic_class = or_unset(settings->traffic_class),
      .collnet = NCCL_CONFIG_UNDEF_INT,
      .cta_policy = or_unset(settings->cta_policy),
      .shrink_share = NCCL_CONFIG_UNDEF_INT,
      .nvls_ctas = or_unset(settings->nvls_ctas)};
}

/* Nothing can safely stop a blocking communicator that is still joining. So a thread does that, and
 * if the others give up on it, it cleans up after itself whenever NCCL lets it. */
struct joining {
  atomic_bool is_left; /* by the thread or by the binder. The second to leave frees it */
  struct gpu_context context;
  struct gpu_facts facts;
  ncclUniqueId id;
  ncclComm_t handle, abort_handle;
  bool is_nonblocking;
  struct saved_error outcome;
};

static c10d_status settle(struct joining *self, const char *function, ncclResult_t result) {
  for (; result == ncclInProgress && !self->is_left; result = nccl_state(self->handle)) {
    self->is_nonblocking = true;
    clock_nap(JOINING_NAP);
  }
  return result == ncclInProgress ? C10D_E_ABORTED : nccl_status(function, result);
}

static c10d_status make_communicator(struct joining *self) {
  struct config config = config_for(&self->facts.settings);
  TRY(settle(self, "ncclCommInitRankConfig",
             nccl.ncclCommInitRankConfig(&self->handle, self->facts.size, self->id,
                                         self->facts.rank, (ncclConfig_t *)&config)));
  if (nccl.version >= NCCL_WITH_GROUPED_ABORT)
    return C10D_OK;
  ncclResult_t result =
      nccl.ncclCommSplit(self->handle, self->facts.rank, 0, &self->abort_handle, NULL);
  return settle(self, "ncclCommSplit", result == ncclSuccess ? nccl_state(self->handle) : result);
}

static void discard(void *handle) {
  nccl.ncclCommAbort(handle);
}

static void leave(struct joining *self) {
  if (!atomic_exchange(&self->is_left, true))
    return;
  if (self->handle && !gpu_was_reset(&self->context)) {
    discard(self->handle);
    discard(self->abort_handle); /* only now has a nonblocking split stopped writing it */
  }
  free(self);
}

static void *join_in_background(void *argument) {
  struct joining *self = argument;
  capture_mode_relax();
  c10d_status entering = gpu_reenter(&self->context);
  error_save(&self->outcome, entering == C10D_OK ? make_communicator(self) : entering);
  leave(self);
  if (entering == C10D_OK)
    gpu_leave();
  return NULL;
}

/* NCCL does not tell a rank that another has failed to join, so the ranks keep each other posted.
 */
static c10d_status await_all(struct joining *joining, const struct gpu_hosts *hosts) {
  for (;; clock_nap(JOINING_NAP)) {
    bool unfinished = !joining->is_left;
    TRY(hosts->agree(hosts->request, unfinished ? C10D_OK : error_restore(&joining->outcome),
                     &unfinished));
    if (!unfinished)
      return C10D_OK;
    TRY(wait_check(hosts->wait, NO_RANK));
  }
}

static c10d_status share_id(const struct gpu_hosts *hosts, int rank, ncclUniqueId *id) {
  TRY(hosts->agree(hosts->request,
                   rank == 0 ? nccl_status("ncclGetUniqueId", nccl.ncclGetUniqueId(id)) : C10D_OK,
                   &(bool){false}));
  return hosts->broadcast(hosts->request, id, sizeof *id);
}

static c10d_status join_by_id(struct gpu_backend *backend, const struct gpu_hosts *hosts) {
  struct communicator *communicator = communicator_of(&backend->base);
  ncclUniqueId id = {0};
  TRY(share_id(hosts, backend->facts.rank, &id));
  struct joining *joining = malloc(sizeof *joining);
  if (!joining)
    return hosts->agree(hosts->request, FAIL_MEMORY("joining NCCL"), &(bool){false});
  *joining = (struct joining){.context = backend->context, .facts = backend->facts, .id = id};
  pthread_t thread;
  c10d_status status = thread_start(&thread, "c10d-nccl", join_in_background, joining);
  if (status != C10D_OK) {
    free(joining);
    return hosts->agree(hosts->request, status, &(bool){false});
  }
  pthread_detach(thread);
  status = await_all(joining, hosts);
  if (status == C10D_OK) {
    communicator->handle = joining->handle;
    communicator->abort_handle = joining->abort_handle;
    backend->timeline.needs_stand_in = joining->is_nonblocking;
    joining->handle = NULL;
  }
  leave(joining);
  return status;
}

c10d_status nccl_join(struct gpu_backend *backend, const struct gpu_hosts *hosts,
                      struct gpu_inheritance *inheritance) {
  if (!inheritance->handle)
    return join_by_id(backend, hosts);
  communicator_of(&backend->base)->handle = inheritance->handle;
  backend->timeline.needs_stand_in = inheritance->needs_stand_in;
  inheritance->handle = NULL;
  return C10D_OK;
}

/* ---- By splitting another. ---- */

static ncclResult_t split(struct communicator *parent, struct nccl_job *job) {
  return nccl.ncclCommSplit(parent->handle, job->color, job->key, &job->child, NULL);
}

c10d_status nccl_split(struct gpu_backend *backend, struct wait *wait, int color, int key,
                       struct gpu_inheritance *out) {
  if (nccl.version < NCCL_WITH_GROUPED_ABORT)
    return C10D_OK; /* the child would share the abort flag too, so it joins anew */
  struct nccl_job job = {"ncclCommSplit", split, .color = color < 0 ? NCCL_SPLIT_NOCOLOR : color,
                         .key = key};
  c10d_status status = communicator_run(communicator_of(&backend->base), wait, &job);
  *out = (struct gpu_inheritance){job.child, discard, backend->timeline.needs_stand_in};
  return status;
}
