/* The list is cut into batches, which bounds its temporary memory. Within a batch, steps of one
 * kind and group form a stage. Stages that follow each other on one group are one request of it.
 *
 * All requests are numbered at once, so the order is the program's on every rank. On a GPU the
 * stream keeps them apart; with a work on the CPU, each waits for the one before it. There the
 * first also waits for the earlier calls of the mesh's whole group, and the last is one of that
 * group's. So a mesh's calls keep their order, and a failure or a mismatch reaches all its ranks.
 */
#include "dtensor/schedule.h"

#include "process_group/gpu/gpu.h"

#include <stdlib.h>

#define BATCH_BYTES (32 * MIB) /* of whole tensors, which all ranks count alike */

/* ---- Ordering. ---- */

/* A tensor's steps have ascending slots. */
static int slot_of(const struct step *step) {
  static const enum collective order[] = {COLLECTIVE_REDUCE_SCATTER, COLLECTIVE_ALLREDUCE,
                                          COLLECTIVE_REDUCE, COLLECTIVE_ALLGATHER,
                                          COLLECTIVE_ALLTOALL_UNEVEN};
  int kind = 0;
  while (kind < (int)LENGTH(order) && order[kind] != step->call.signature.collective)
    kind++;
  return kind * MESH_GROUPS + step->place;
}
enum { SLOTS = 6 * MESH_GROUPS };

static void assign_stages(const struct schedule *self) {
  size_t batch = 0, bytes = 0;
  for (struct step *step = self->steps; step < self->steps + self->count; step++) {
    if (step == self->steps || step[-1].is_last) {
      size_t own = shape_count(&step->shape) * step->call.element_size;
      bool is_full = bytes > 0 && bytes + own > BATCH_BYTES;
      batch += is_full;
      bytes = is_full ? own : bytes + own;
    }
    step->stage = batch * SLOTS + (size_t)slot_of(step);
  }
}

/* Finds room for what one step leaves to the next, which each batch uses anew. It returns the bytes
 * needed, and with an `arena` it also points the steps there. */
static size_t place_intermediates(const struct schedule *self, char *arena) {
  size_t used = 0, most = 0;
  for (struct step *step = self->steps; step < self->steps + self->count; step++) {
    if (step > self->steps && step[-1].stage / SLOTS != step->stage / SLOTS)
      used = 0;
    if (step->is_last)
      continue;
    if (arena)
      step->out = step[1].in = arena + used;
    used += round_up(step_out(step, self->mesh).count + 1, CACHE_LINE);
    most = max_size(most, used);
  }
  return most;
}

static int compare_stages(const void *left, const void *right) {
  const struct step *a = *(const struct step *const *)left, *b = *(const struct step *const *)right;
  return a->stage != b->stage ? (a->stage < b->stage ? -1 : 1) : (a > b) - (a < b);
}

static void sort_steps(const struct schedule *self, struct step **sorted) {
  for (size_t i = 0; i < self->count; i++)
    sorted[i] = &self->steps[i];
  qsort((void *)sorted, self->count, sizeof(struct step *), compare_stages);
  for (size_t i = 1; i < self->count; i++)
    if (step_is_local(sorted[i])) /* it needs no request of its own */
      sorted[i]->place = sorted[i - 1]->place;
}

/* ---- One request. ---- */

/* Its arguments. The arrays that it points to follow it. */
struct step_list {
  c10d_mesh mesh;
  c10d_device device;
  c10d_work *previous; /* of the request before it, until that has ended */
  unsigned turn;       /* of the whole group's worker, when the first request was made */
  void *arena;         /* to be freed by the last of those that have works */
  struct list_item *items;
  size_t count;
  struct step steps[];
};

static c10d_status run(struct backend *backend, const struct call *call, const void *arguments) {
  const struct step_list *list = arguments;
  struct runner runner = {&list->mesh, backend, call, {list->device, call->stream}, list->items};
  for (size_t first = 0, end = 0; first < list->count; first = end) {
    while (end < list->count && list->steps[end].stage == list->steps[first].stage)
      end++;
    TRY(run_stage(&runner, list->steps + first, end - first));
  }
  return C10D_OK;
}

static const struct gpu_procedure run_on_gpu = {NULL, run};

/* It tests, as a wait might run the other group's calls on this thread. */
static c10d_status await_work(c10d_work **work) {
  c10d_status status = C10D_OK;
  for (bool done = !*work; !done;)
    status = c10d_work_test(*work, C10D_FOREVER, &done);
  c10d_work_release(*work);
  *work = NULL;
  return status;
}

static c10d_status run_on_cpu(struct request *request) {
  struct step_list *list = request->arguments;
  c10d_status status = await_work(&list->previous);
  if (status == C10D_OK && request->group != list->mesh.groups[ALL_DIMS])
    status = group_await_turn(list->mesh.groups[ALL_DIMS], list->turn);
  if (status == C10D_OK)
    return run(request->group->backends[C10D_DEVICE_CPU], &request->call, list);
  health_fail(&request->group->health, status);
  return status;
}

static void release(void *arguments) {
  struct step_list *list = arguments;
  struct saved_error kept;
  error_save(&kept, C10D_E_PEER);
  await_work(&list->previous); /* it may still be using the tensors */
  error_restore(&kept);
  site_return(&(struct site){C10D_CPU, NULL}, list->arena);
}

static bool steps_overlap(const struct request *request, const c10d_tensor *tensor) {
  const struct step_list *list = request->arguments;
  for (const struct step *step = list->steps; step < list->steps + list->count; step++) {
    c10d_tensor in = step_in(step, &list->mesh), out = step_out(step, &list->mesh);
    if (tensors_overlap(&in, tensor) || tensors_overlap(&out, tensor))
      return true;
  }
  return false;
}

static uint64_t hash_step(uint64_t hash, const struct step *step) {
  return hash_add(hash, (uint64_t)step->call.signature.dtype << 32 | step->call.signature.layout);
}

/* One step keeps its own signature. */
static c10d_status describe(struct request *request, const struct schedule *self,
                            struct step *const *steps, size_t count) {
  size_t starts_each = step_starts(request->group->mesh.size);
  TRY(request_space(request, sizeof(struct step_list) +
                                 count * (sizeof(struct step) + sizeof(struct list_item) +
                                          starts_each * sizeof(size_t))));
  struct step_list *list = request->arguments;
  *list = (struct step_list){*self->mesh, self->device,
                             .turn = self->mesh->groups[ALL_DIMS]->worker->added,
                             .items = (struct list_item *)(list->steps + count), .count = count};
  size_t *starts = (size_t *)(list->items + count);
  uint64_t hash = 0;
  for (size_t i = 0; i < count; i++) {
    struct step *step = &list->steps[i];
    *step = *steps[i];
    bool has_company = (i > 0 && steps[i - 1]->stage == step->stage) ||
                       (i + 1 < count && steps[i + 1]->stage == step->stage);
    step_prepare(step, self->mesh, has_company, starts + i * starts_each);
    hash = hash_step(hash, step);
  }
  request->device = self->device;
  request->perform = run_on_cpu;
  request->overlaps = steps_overlap;
  request->perform_on_gpu = &run_on_gpu;
  request->release = release;
  request->call = count == 1 ? list->steps->call
                             : (struct call){.signature = {.count = count,
                                                           .layout = (uint32_t)hash | 1,
                                                           .collective = COLLECTIVE_REDISTRIBUTE}};
  return C10D_OK;
}

/* ---- All of them. ---- */

/* What the next queued request takes over. */
struct handover {
  c10d_work *previous;
  void *arena;
};

static c10d_status submit_steps(const struct schedule *self, struct step *const *steps,
                                size_t count, bool is_last, struct handover *handover) {
  bool is_queued = self->device.type == C10D_DEVICE_CPU && call_options_work(self->options);
  c10d_work *work = NULL;
  c10d_call options = self->options ? *self->options : (c10d_call){0};
  if (!is_last)
    options.work = is_queued ? &work : NULL;
  struct request request;
  TRY(request_start(&request, self->mesh->groups[steps[0]->place], self->options ? &options : NULL,
                    self->function));
  c10d_status verdict = describe(&request, self, steps, count);
  if (verdict == C10D_OK && is_queued) {
    struct step_list *list = request.arguments;
    list->previous = handover->previous;
    list->arena = is_last ? handover->arena : NULL;
  }
  TRY(submit(&request, verdict));
  if (is_queued)
    *handover = (struct handover){work, is_last ? NULL : handover->arena};
  return C10D_OK;
}

static c10d_group *group_of(const struct schedule *self, const struct step *step) {
  return self->mesh->groups[step->place];
}

static c10d_status submit_all(const struct schedule *self, struct step *const *sorted, size_t count,
                              struct handover *handover) {
  c10d_status status = C10D_OK;
  size_t first = 0, end = 0;
  while (status == C10D_OK && end < count) {
    for (first = end; end < count && group_of(self, sorted[end]) == group_of(self, sorted[first]);)
      end++;
    status = submit_steps(self, sorted + first, end - first, end == count, handover);
  }
  struct saved_error error;
  error_save(&error, status);
  /* Ranks of the later groups, which may not be in the failed one, would wait for this rank. */
  for (; end < count && health_has_failed(&group_of(self, sorted[first])->health); end++)
    health_fail(&group_of(self, sorted[end])->health, error_restore(&error));
  await_work(&handover->previous);
  return error_restore(&error);
}

/* An empty step of the whole group, whose signature stands for all the others. */
static struct step closing_step(const struct schedule *self) {
  uint64_t hash = 0;
  for (const struct step *step = self->steps; step < self->steps + self->count; step++)
    hash = hash_step(hash, step);
  return (struct step){
      .shape = {.ndim = 1},
      .call.signature = {.layout = (uint32_t)hash | 1, .collective = COLLECTIVE_REDISTRIBUTE},
      .place = ALL_DIMS};
}

static c10d_status borrow_arena(const struct schedule *self, const struct site *site, void **out) {
  size_t bytes = place_intermediates(self, NULL);
  if (bytes == 0)
    return C10D_OK;
  if (site->device.type == C10D_DEVICE_CUDA && gpu_batch_is_open())
    return FAIL(C10D_E_ARGUMENT,
                "it takes several steps, and so cannot be within c10d_batch_begin");
  TRY(site_borrow(site, bytes, out));
  place_intermediates(self, *out);
  return C10D_OK;
}

c10d_status schedule_submit(const struct schedule *self) {
  struct site site = {self->device, self->options ? self->options->stream : NULL};
  struct handover handover = {0};
  struct step **sorted = (struct step **)malloc((self->count + 1) * sizeof(struct step *));
  assign_stages(self);
  c10d_status status =
      sorted ? borrow_arena(self, &site, &handover.arena) : FAIL_MEMORY("the list");
  if (status == C10D_OK) {
    sort_steps(self, sorted);
    struct step closing = closing_step(self);
    bool closes = self->device.type == C10D_DEVICE_CPU &&
                  group_of(self, sorted[self->count - 1]) != group_of(self, &closing);
    sorted[self->count] = &closing;
    status = submit_all(self, sorted, self->count + closes, &handover);
  } else {
    status = mesh_refuse(self->mesh, self->options, self->function, status);
  }
  site_return(&site, handover.arena);
  free((void *)sorted);
  return status;
}
