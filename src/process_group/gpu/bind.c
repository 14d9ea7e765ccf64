/* Binding a group to its ranks' GPUs. The ranks agree after each step, so that if one fails all do,
 * and the group goes on for CPU tensors. */
#include "base/log.h"
#include "process_group/gpu/watchdog.h"
#include "process_group/procedure.h"

#include <stdlib.h>

/* A carried chunk times out this much later than its call, which has the better message. */
enum { CARRYING_SLACK_MS = 1000 };

/* The first that can serve all ranks does. */
static const struct backend_type *(*const candidates[])(void) = {nccl_backend_type,
                                                                 staged_backend_type};

struct binding {
  struct request *request;
  struct gpu_settings settings;
  struct gpu_inheritance inheritance;
  struct gpu_profile *ranks;
  struct gpu_backend *backend;
  struct gpu_queue *queue;
  bool has_watchdog;
};

/* ---- Choosing the backend. ---- */

/* NULL if the setting rules it out. */
static const struct gpu_backend_type *candidate(size_t index, int32_t wanted) {
  const struct gpu_backend_type *type = gpu_type_of(candidates[index]());
  return wanted == GPU_BACKEND_AUTO || wanted == (int32_t)type->choice ? type : NULL;
}

static c10d_status inspect(const struct binding *binding, struct gpu_profile *own) {
  own->wanted = (int32_t)binding->request->group->settings.gpu_backend;
  own->settings = binding->settings;
  TRY(gpu_compute_capability(&own->compute_capability));
  for (size_t i = 0; i < LENGTH(candidates); i++) {
    const struct gpu_backend_type *type = candidate(i, own->wanted);
    if (type && type->inspect)
      TRY(type->inspect(own));
  }
  return C10D_OK;
}

static c10d_status check_set_alike(const struct gpu_profile *ranks, int size) {
  for (int rank = 1; rank < size; rank++) {
    const char *setting =
        ranks[rank].wanted != ranks->wanted ? "C10D_GPU_BACKEND"
        : memcmp(&ranks[rank].settings, &ranks->settings, sizeof ranks->settings) != 0
            ? "c10d_bind_options"
            : NULL;
    if (setting)
      return FAIL(C10D_E_ARGUMENT,
                  "%s differs between rank 0 and rank %d; all ranks must set it alike", setting,
                  rank);
  }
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
static c10d_status choose_backend(const struct gpu_profile *ranks, const struct mesh *mesh,
                                  const struct gpu_backend_type **out) {
  TRY(check_set_alike(ranks, mesh->size));
  for (size_t i = 0; i < LENGTH(candidates); i++) {
    const struct gpu_backend_type *type = *out = candidate(i, ranks->wanted);
    if (!type || (type->check_serves && type->check_serves(ranks, mesh->size) != C10D_OK))
      continue;
    if (type->choice == GPU_BACKEND_STAGED && ranks->wanted == GPU_BACKEND_AUTO && mesh->rank == 0)
      warn_of_staging();
    return C10D_OK;
  }
  return FAIL(C10D_E_UNSUPPORTED, "C10D_GPU_BACKEND=nccl forbids staging through the host, but %s",
              c10d_last_error());
}

static struct gpu_facts facts_of(const c10d_group *group, const struct gpu_profile *ranks) {
  struct gpu_facts facts = {.rank = group->mesh.rank,
                            .size = group->mesh.size,
                            .forced_algorithm = group->settings.algorithm,
                            .reproducible = group->reproducible,
                            .compute_capability = INT32_MAX,
                            .settings = ranks[group->mesh.rank].settings};
  for (int rank = 0; rank < facts.size; rank++)
    if (ranks[rank].compute_capability < facts.compute_capability)
      facts.compute_capability = ranks[rank].compute_capability;
  return facts;
}

/* ---- How it reaches the other hosts. ---- */

/* A chunk's size is part of its tag. So where calls differ the chunks do not meet, and it is the
 * call's signature check that reports it. */
static c10d_status carry_as_messages(void *context, const struct transfer *chunks, size_t count,
                                     int64_t timeout_ms) {
  c10d_group *group = context;
  struct message *messages = calloc(count, sizeof *messages);
  if (!messages)
    return health_fail(&group->health, FAIL_MEMORY("a round of staging"));
  for (size_t i = 0; i < count; i++)
    messages[i] =
        (struct message){.tensor = {chunks[i].data, chunks[i].bytes, C10D_UINT8, C10D_CPU},
                         .peer = chunks[i].peer,
                         .sending = chunks[i].sending,
                         .tag = TAG_STAGED + chunks[i].bytes};
  struct message_request request = {.list = messages,
                                    .count = count,
                                    .timeout_ms = timeout_extended(timeout_ms, CARRYING_SLACK_MS)};
  c10d_status status = messages_run(&group->messages, &request);
  free(messages);
  return status;
}

static c10d_status agree(void *request, c10d_status status, bool *unfinished) {
  return request_agree_so_far(request, status, unfinished);
}

static c10d_status broadcast(void *request, void *data, size_t bytes) {
  return request_broadcast(request, data, bytes);
}

/* ---- Starting it. ---- */

static c10d_status start_backend(struct binding *binding, const struct gpu_backend_type *type) {
  struct request *request = binding->request;
  c10d_group *group = request->group;
  struct gpu_facts facts = facts_of(group, binding->ranks);
  struct gpu_hosts hosts = {carry_as_messages, group,   agree,
                            broadcast,         request, request->call.wait};
  c10d_status status = executor_start_thread(group->worker);
  if (status == C10D_OK)
    status = type->create(request->device.index, &facts, &hosts, &binding->backend);
  TRY(request_agree(request, status));
  return type->join ? type->join(binding->backend, &hosts, &binding->inheritance) : C10D_OK;
}

static c10d_status start_queue(struct binding *binding) {
  TRY(gpu_queue_open(binding->request->group, binding->backend, &binding->queue));
  TRY(gpu_watchdog_start(binding->queue));
  binding->has_watchdog = true;
  return C10D_OK;
}

/* `entering` is what came of entering the GPU. */
static c10d_status take_steps(struct binding *binding, c10d_status entering) {
  struct request *request = binding->request;
  const struct mesh *mesh = &request->group->mesh;
  struct gpu_profile own = {0};
  binding->ranks = calloc((size_t)mesh->size, sizeof own);
  if (!binding->ranks)
    return FAIL_MEMORY("the list of the ranks' GPUs");
  TRY(request_agree(request, entering == C10D_OK ? inspect(binding, &own) : entering));
  TRY(request_allgather_even(request, binding->ranks, &own, sizeof own));
  const struct gpu_backend_type *type = NULL;
  c10d_status status = choose_backend(binding->ranks, mesh, &type);
  request->spares_group = status != C10D_OK;
  TRY(status);
  TRY(start_backend(binding, type));
  return request_agree(request, start_queue(binding));
}

/* For the other ranks' questions. */
static void show_replays(c10d_group *group, const uint64_t *collectives) {
  service_lock();
  group->health.replayed_collectives = collectives;
  service_unlock();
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
  group->gpu_settings = binding->settings;
  group->gpu_queue = binding->queue;
  group->backends[C10D_DEVICE_CUDA] = &binding->backend->base;
  show_replays(group, &binding->backend->replays.progress->collectives);
  return C10D_OK;
}

static void discard(const struct gpu_inheritance *inheritance) {
  if (inheritance->handle)
    inheritance->discard(inheritance->handle);
}

static void undo(const struct binding *binding) {
  if (binding->has_watchdog)
    gpu_watchdog_stop(binding->queue);
  if (binding->queue)
    gpu_queue_close(binding->queue);
  if (binding->backend)
    binding->backend->type->base.destroy(&binding->backend->base, true, NULL);
}

static c10d_status run_binding(c10d_group *group, c10d_device device, int64_t timeout_ms,
                               const char *function, struct binding *binding) {
  struct saved_error outcome;
  error_save(&outcome,
             request_run_now(&(struct request){
                 .call.signature = {.collective = COLLECTIVE_BIND, .device_type = C10D_DEVICE_CUDA},
                 .group = group,
                 .function = function,
                 .timeout_ms = timeout_ms,
                 .device = device,
                 .perform = perform_bind,
                 .arguments = binding}));
  discard(&binding->inheritance);
  if (outcome.status != C10D_OK)
    undo(binding);
  return error_restore(&outcome);
}

c10d_status gpu_bind(c10d_group *group, c10d_device device, const struct gpu_settings *settings,
                     int64_t timeout_ms, const char *function) {
  return run_binding(
      group, device, timeout_ms, function,
      &(struct binding){.settings = settings ? *settings : (struct gpu_settings){0}});
}

void gpu_unbind(c10d_group *group) {
  struct gpu_backend *backend = group->gpu_queue->backend;
  gpu_drain(group, NEVER);
  show_replays(group, NULL);
  gpu_watchdog_stop(group->gpu_queue);
  gpu_queue_close(group->gpu_queue);
  struct supervision supervision;
  group_supervise(group, &supervision, group_closing_time(group));
  supervision.activity = "c10d_group_destroy";
  bool entered = gpu_reenter(&backend->context) == C10D_OK;
  backend->type->base.destroy(&backend->base, !entered || health_has_failed(&group->health),
                              &supervision.wait);
  if (entered)
    gpu_leave();
  supervision_end(&supervision, C10D_OK);
  group->gpu_queue = NULL;
  group->backends[C10D_DEVICE_CUDA] = NULL;
}

/* ---- Splitting. ---- */

c10d_status gpu_split_begin(const struct request *request, int color, int new_rank,
                            struct gpu_inheritance *out) {
  c10d_group *parent = request->group;
  struct gpu_backend *backend = parent->gpu_queue->backend;
  if (!backend->type->split)
    return C10D_OK;
  gpu_drain(parent, NEVER);
  TRY(gpu_queue_enter(parent->gpu_queue));
  c10d_status status = backend->type->split(backend, request->call.wait, color, new_rank, out);
  gpu_queue_leave(parent->gpu_queue);
  return status;
}

c10d_status gpu_split_end(const c10d_group *parent, c10d_group *child,
                          const struct gpu_inheritance *inheritance, c10d_status status) {
  if (status == C10D_OK)
    return run_binding(
        child, C10D_CUDA((uint16_t)parent->gpu), 0, "binding the new group",
        &(struct binding){.settings = parent->gpu_settings, .inheritance = *inheritance});
  discard(inheritance);
  return status;
}
