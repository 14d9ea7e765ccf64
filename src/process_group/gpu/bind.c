/* Binding a group to its ranks' GPUs. The ranks agree after each step, so that if one fails all do,
 * and the group goes on for CPU tensors. */
#include "backends/gpu/types.h"
#include "backends/nccl/nccl_backend.h"
#include "backends/staged/staged.h"
#include "base/log.h"
#include "process_group/gpu/queue.h"
#include "process_group/procedure.h"

#include <stdio.h>
#include <stdlib.h>

#define JOINING_NAP (2 * MILLISECOND)

/* A carried chunk times out this much later than its call, which has the better message. */
enum { CARRYING_SLACK_MS = 1000 };

/* What each rank tells the others that it has. */
struct equipment {
  uint64_t gpu;         /* equal where NCCL would refuse two ranks for sharing one */
  int32_t nccl_version; /* 0 if it is missing */
  int32_t compute_capability;
  int32_t wanted; /* enum gpu_backend_choice */
  char why_no_nccl[236];
};

struct binding {
  struct request *request;
  struct equipment *ranks;
  ncclComm_t inherited; /* from a split, until the backend has it */
  struct gpu_backend *backend;
  struct gpu_queue *queue;
};

/* ---- Choosing the backend. ---- */

static c10d_status inspect_nccl(struct equipment *mine) {
  c10d_status status = nccl_load();
  mine->nccl_version = nccl.version;
  if (nccl.version == 0) {
    snprintf(mine->why_no_nccl, sizeof mine->why_no_nccl, "%s", c10d_last_error());
    return C10D_OK;
  }
  const char *host = getenv("NCCL_HOSTID"); /* ranks that differ in it pass for different hosts */
  mine->gpu = hash_add_text(mine->gpu, host ? host : "");
  return status;
}

static c10d_status inspect_equipment(const c10d_group *group, struct equipment *mine) {
  mine->wanted = (int32_t)group->settings.gpu_backend;
  TRY(gpu_compute_capability(&mine->compute_capability));
  TRY(gpu_identity(&mine->gpu));
  return mine->wanted == GPU_BACKEND_STAGED ? C10D_OK : inspect_nccl(mine);
}

/* C10D_E_UNSUPPORTED, with the reason, unless these ranks can use NCCL. */
static c10d_status check_nccl_serves(const struct equipment *ranks, int size) {
  for (int rank = 0; rank < size; rank++)
    if (ranks[rank].nccl_version == 0)
      return FAIL(C10D_E_UNSUPPORTED, "on rank %d, %.*s", rank, (int)sizeof ranks->why_no_nccl,
                  ranks[rank].why_no_nccl);
  for (int rank = 1; rank < size; rank++)
    for (int other = 0; other < rank; other++)
      if (ranks[rank].gpu == ranks[other].gpu)
        return FAIL(C10D_E_UNSUPPORTED,
                    "rank %d and rank %d share a GPU, and NCCL needs one for each rank", other,
                    rank);
  return C10D_OK;
}

static void warn_of_staging(void) {
  static atomic_bool warned;
  if (!atomic_exchange(&warned, true))
    log_warning("CUDA tensors will be staged through host memory, which is slow: %s "
                "(C10D_GPU_BACKEND=nccl makes this an error, and =staged silences it)",
                c10d_last_error());
}

/* All ranks hold the same list, so all choose alike. */
static c10d_status choose_backend(const struct equipment *ranks, const struct mesh *mesh,
                                  bool *staged) {
  for (int rank = 1; rank < mesh->size; rank++)
    if (ranks[rank].wanted != ranks->wanted)
      return FAIL(
          C10D_E_ARGUMENT,
          "C10D_GPU_BACKEND differs between rank 0 and rank %d; all ranks must set it alike", rank);
  *staged = ranks->wanted == GPU_BACKEND_STAGED || check_nccl_serves(ranks, mesh->size) != C10D_OK;
  if (*staged && ranks->wanted == GPU_BACKEND_NCCL)
    return FAIL(C10D_E_UNSUPPORTED,
                "C10D_GPU_BACKEND=nccl forbids staging through the host, but %s",
                c10d_last_error());
  if (*staged && ranks->wanted == GPU_BACKEND_AUTO && mesh->rank == 0)
    warn_of_staging();
  return C10D_OK;
}

static struct gpu_facts facts_of(const c10d_group *group, const struct equipment *ranks) {
  struct gpu_facts facts = {group->mesh.rank,    group->mesh.size, group->settings.algorithm,
                            group->reproducible, INT32_MAX,        INT32_MAX};
  for (int rank = 0; rank < facts.size; rank++) {
    if (ranks[rank].nccl_version < facts.nccl_version)
      facts.nccl_version = ranks[rank].nccl_version;
    if (ranks[rank].compute_capability < facts.compute_capability)
      facts.compute_capability = ranks[rank].compute_capability;
  }
  return facts;
}

/* ---- Starting it. ---- */

/* A chunk's size is part of its tag. So where calls differ the chunks do not meet, and it is the
 * call's confirmation that reports it. */
static c10d_status carry_by_mail(void *context, const struct transfer *chunks, size_t count,
                                 int64_t timeout_ms) {
  c10d_group *group = context;
  struct letter *letters = calloc(count, sizeof *letters);
  if (!letters)
    return health_fail(&group->health, FAIL_MEMORY("a round of staging"));
  for (size_t i = 0; i < count; i++)
    letters[i] = (struct letter){.tensor = {chunks[i].data, chunks[i].bytes, C10D_UINT8, C10D_CPU},
                                 .peer = chunks[i].peer,
                                 .sending = chunks[i].sending,
                                 .tag = TAG_STAGED + chunks[i].bytes};
  if (timeout_ms < C10D_FOREVER - CARRYING_SLACK_MS)
    timeout_ms += CARRYING_SLACK_MS;
  struct errand errand = {.letters = letters, .count = count, .timeout_ms = timeout_ms};
  c10d_status status = courier_run(&group->courier, &errand);
  free(letters);
  return status;
}

static c10d_status create_backend(struct binding *binding, bool staged) {
  c10d_group *group = binding->request->group;
  struct gpu_facts facts = facts_of(group, binding->ranks);
  int gpu = binding->request->device.index;
  TRY(worker_start(&group->worker));
  return staged ? staged_backend_create(gpu, &facts, (struct carrier){carry_by_mail, group},
                                        &binding->backend)
                : nccl_backend_create(gpu, &facts, &binding->backend);
}

/* NCCL does not tell a rank that another has failed to join, so the ranks keep each other posted.
 */
static c10d_status join_nccl(struct binding *binding) {
  struct request *request = binding->request;
  const struct mesh *mesh = &request->group->mesh;
  struct communicator *communicator = communicator_of(&binding->backend->base);
  if (binding->inherited) {
    communicator->handle = binding->inherited;
    binding->inherited = NULL;
  } else {
    ncclUniqueId id = {0};
    TRY(request_agree(request, mesh->rank == 0
                                   ? nccl_status("ncclGetUniqueId", nccl.ncclGetUniqueId(&id))
                                   : C10D_OK));
    TRY(request_broadcast(request, &id, sizeof id));
    communicator_start_joining(communicator, id, mesh->rank, mesh->size);
  }
  for (;; clock_nap(JOINING_NAP)) {
    bool joining = false;
    c10d_status status = communicator_poll_joining(communicator, &joining);
    TRY(request_agree_so_far(request, status, &joining));
    if (!joining)
      return C10D_OK;
    TRY(patience_check(request->call.patience, NO_RANK));
  }
}

/* `entering` is what came of entering the GPU. */
static c10d_status take_steps(struct binding *binding, c10d_status entering) {
  struct request *request = binding->request;
  c10d_group *group = request->group;
  struct equipment mine = {0};
  binding->ranks = calloc((size_t)group->mesh.size, sizeof mine);
  if (!binding->ranks)
    return FAIL_MEMORY("the list of the ranks' GPUs");
  TRY(request_agree(request, entering == C10D_OK ? inspect_equipment(group, &mine) : entering));
  TRY(request_allgather_even(request, binding->ranks, &mine, sizeof mine));
  bool staged = false;
  c10d_status status = choose_backend(binding->ranks, &group->mesh, &staged);
  request->spares_group = status != C10D_OK;
  TRY(status);
  TRY(request_agree(request, create_backend(binding, staged)));
  if (!staged)
    TRY(join_nccl(binding));
  return request_agree(request, gpu_queue_open(group, binding->backend, &binding->queue));
}

static c10d_status perform_bind(struct request *request) {
  c10d_group *group = request->group;
  struct binding *binding = request->arguments;
  if (group->gpu_queue)
    return C10D_OK;
  binding->request = request;
  c10d_status entering = gpu_enter(request->device.index);
  c10d_status status = take_steps(binding, entering);
  if (entering == C10D_OK)
    gpu_leave();
  free(binding->ranks);
  if (status != C10D_OK)
    return status;
  group->gpu = request->device.index;
  group->gpu_queue = binding->queue;
  group->backends[C10D_DEVICE_CUDA] = &binding->backend->base;
  return C10D_OK;
}

/* Takes over `inherited`. */
static c10d_status bind_with(c10d_group *group, c10d_device device, int64_t timeout_ms,
                             const char *function, ncclComm_t inherited) {
  struct binding binding = {.inherited = inherited};
  struct saved_error outcome;
  error_save(&outcome,
             request_run_now(&(struct request){
                 .call.signature = {.collective = COLLECTIVE_BIND, .device_type = C10D_DEVICE_CUDA},
                 .group = group,
                 .function = function,
                 .timeout_ms = timeout_ms,
                 .device = device,
                 .perform = perform_bind,
                 .arguments = &binding}));
  if (binding.inherited)
    nccl.ncclCommAbort(binding.inherited);
  if (outcome.status != C10D_OK && binding.queue)
    gpu_queue_close(binding.queue);
  if (outcome.status != C10D_OK && binding.backend)
    binding.backend->type->base.destroy(&binding.backend->base, true, NULL);
  return error_restore(&outcome);
}

c10d_status gpu_bind(c10d_group *group, c10d_device device, int64_t timeout_ms,
                     const char *function) {
  return bind_with(group, device, timeout_ms, function, NULL);
}

void gpu_unbind(c10d_group *group) {
  struct backend *backend = group->backends[C10D_DEVICE_CUDA];
  gpu_drain(group, NEVER);
  gpu_queue_close(group->gpu_queue);
  struct supervision supervision;
  group_supervise(group, &supervision, group_closing_time(group));
  supervision.activity = "c10d_group_destroy";
  bool entered = gpu_enter(group->gpu) == C10D_OK;
  backend->type->destroy(backend, !entered || health_has_failed(&group->health),
                         &supervision.patience);
  if (entered)
    gpu_leave();
  supervision_end(&supervision, C10D_OK);
  group->gpu_queue = NULL;
  group->backends[C10D_DEVICE_CUDA] = NULL;
}

/* ---- Splitting. An offshoot is an NCCL communicator, or NULL if the parent has none. ---- */

c10d_status gpu_split_begin(const struct request *request, int color, int new_rank,
                            struct gpu_offshoot **out) {
  c10d_group *parent = request->group;
  struct backend *backend = parent->backends[C10D_DEVICE_CUDA];
  if (backend->type != nccl_backend_type())
    return C10D_OK;
  ncclComm_t child = NULL;
  gpu_drain(parent, NEVER);
  TRY(gpu_queue_enter(parent->gpu_queue));
  c10d_status status =
      communicator_split(communicator_of(backend), request->call.patience, color, new_rank, &child);
  gpu_queue_leave(parent->gpu_queue);
  *out = (struct gpu_offshoot *)child;
  return status;
}

c10d_status gpu_split_end(const c10d_group *parent, c10d_group *child,
                          struct gpu_offshoot *offshoot, c10d_status status) {
  if (status == C10D_OK)
    return bind_with(child, C10D_CUDA((uint16_t)parent->gpu), 0, "binding the new group",
                     (ncclComm_t)offshoot);
  if (offshoot)
    nccl.ncclCommAbort((ncclComm_t)offshoot);
  return status;
}
