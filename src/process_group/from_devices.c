/* c10d_group_from_devices: a group with a rank for each GPU of each of the parent's ranks. Those of
 * one process are ranks like any others, which wait for each other, so each starts on a thread. */
#include "process_group/draft.h"
#include "process_group/gpu/gpu.h"
#include "process_group/procedure.h"

#include <stdlib.h>

enum { MOST_DEVICES = 256 };

struct own_rank {
  const struct expansion *expansion;
  int rank;
  c10d_device device;
  struct draft draft;
  pthread_t thread;
  bool has_thread;
  struct saved_error outcome;
};

struct expansion {
  c10d_group *parent;
  struct gpu_settings settings;
  c10d_group **out;
  size_t *starts; /* each parent rank's first new rank, and then the new size */
  int size;
  size_t count;
  struct own_rank ranks[];
};

/* ---- Sharing the cards. ---- */

static c10d_status count_ranks(struct request *request, struct expansion *self) {
  size_t parents = (size_t)self->parent->mesh.size, *starts = self->starts;
  TRY(request_allgather_even(request, starts + 1, &self->count, sizeof self->count));
  starts[0] = 0;
  for (size_t parent = 1; parent <= parents; parent++) {
    if (starts[parent] > MOST_DEVICES)
      return FAIL(C10D_E_PEER, "rank %zu claims %zu GPUs", parent - 1, starts[parent]);
    starts[parent] += starts[parent - 1];
  }
  self->size = (int)starts[parents];
  return C10D_OK;
}

/* The first draft's list gets this process's cards. */
static c10d_status open_drafts(struct expansion *self) {
  const struct mesh *mesh = &self->parent->mesh;
  for (size_t i = 0; i < self->count; i++) {
    struct own_rank *own = &self->ranks[i];
    own->rank = (int)(self->starts[mesh->rank] + i);
    TRY(draft_open(&own->draft, self->parent, self->size));
    self->ranks->draft.cards[own->rank] = own->draft.child->mesh.own;
    for (int parent = 0; parent < mesh->size; parent++)
      for (size_t rank = self->starts[parent]; rank < self->starts[parent + 1]; rank++)
        own->draft.members[rank] = parent;
  }
  return C10D_OK;
}

static c10d_status share_cards(struct request *request, struct expansion *self) {
  TRY(count_ranks(request, self));
  TRY(request_agree(request, open_drafts(self)));
  struct card *cards = self->ranks->draft.cards;
  struct partition bytes = {self->starts, 0, (size_t)self->size * sizeof *cards};
  for (int parent = 0; parent <= self->parent->mesh.size; parent++)
    self->starts[parent] *= sizeof *cards;
  for (int parent = 0; parent < self->parent->mesh.size; parent++)
    bytes.longest = max_size(bytes.longest, partition_part(&bytes, parent).count);
  TRY(request_allgather(request, cards, cards + self->ranks->rank, bytes));
  for (size_t i = 1; i < self->count; i++)
    memcpy(self->ranks[i].draft.cards, cards, bytes.total);
  return C10D_OK;
}

/* ---- Starting the ranks. ---- */

static c10d_status connect_and_bind(struct own_rank *own) {
  const struct expansion *self = own->expansion;
  c10d_group *child = own->draft.child;
  child->parent_ranks = own->draft.members;
  TRY(group_connect(child, self->parent, own->rank, self->size, own->draft.cards, 0));
  return gpu_bind(child, own->device, &self->settings, 0, "binding the new group");
}

/* One that fails closes its group at once, which the others notice. */
static void *start_rank(void *argument) {
  struct own_rank *own = argument;
  struct settings *settings = &own->draft.child->settings;
  settings->interrupt =
      own->has_thread ? NULL : settings->interrupt; /* it is for the caller's thread */
  c10d_status status = connect_and_bind(own);
  settings->interrupt = own->expansion->parent->settings.interrupt;
  error_save(&own->outcome, group_close_if_failed(own->draft.child, status));
  return NULL;
}

static c10d_status start_ranks(struct expansion *self) {
  struct own_rank *end = self->ranks + self->count, *failed = NULL;
  for (struct own_rank *own = self->ranks + 1; own < end; own++) {
    own->has_thread = true;
    c10d_status status = thread_start(&own->thread, "c10d-rank", start_rank, own);
    if (status != C10D_OK) {
      own->has_thread = false;
      error_save(&own->outcome, draft_discard(&own->draft, status));
    }
  }
  start_rank(self->ranks);
  for (struct own_rank *own = self->ranks; own < end; own++) {
    if (own->has_thread)
      pthread_join(own->thread, NULL);
    if (own->outcome.status != C10D_OK && (!failed || failed->outcome.status == C10D_E_PEER))
      failed = own; /* the cause, and not a rank that only lost it */
  }
  return failed ? error_restore(&failed->outcome) : C10D_OK;
}

static c10d_status perform_expansion(struct request *request) {
  struct expansion *self = request->arguments;
  c10d_status status = share_cards(request, self);
  if (status != C10D_OK) {
    for (size_t i = 0; i < self->count; i++)
      draft_discard(&self->ranks[i].draft, status);
    return status;
  }
  status = request_agree(request, start_ranks(self));
  for (size_t i = 0; i < self->count; i++) {
    c10d_group *child = self->ranks[i].draft.child;
    if (self->ranks[i].outcome.status == C10D_OK && group_close_if_failed(child, status) == C10D_OK)
      self->out[i] = child;
  }
  return status;
}

/* ---- The call. ---- */

static c10d_status check_devices(const c10d_device *devices, size_t n, c10d_group *const *out) {
  if (n < 1 || n > MOST_DEVICES)
    return FAIL(C10D_E_ARGUMENT, "the list must have from 1 to %d devices", MOST_DEVICES);
  if (!devices || !out)
    return FAIL(C10D_E_ARGUMENT, "`%s` is NULL", devices ? "out" : "devices");
  for (size_t i = 0; i < n; i++) {
    if (devices[i].type != C10D_DEVICE_CUDA)
      return FAIL(C10D_E_ARGUMENT, "devices[%zu] must be C10D_CUDA(index)", i);
    for (size_t earlier = 0; earlier < i; earlier++)
      if (devices[earlier].index == devices[i].index)
        return FAIL(C10D_E_ARGUMENT, "cuda:%d is in the list twice", devices[i].index);
  }
  return C10D_OK;
}

static c10d_status describe_expansion(struct request *request, const c10d_device *devices, size_t n,
                                      const c10d_bind_options *options, c10d_group **out) {
  TRY(check_devices(devices, n, out));
  size_t parents = (size_t)request->group->mesh.size;
  TRY(request_space(request, sizeof(struct expansion) + n * sizeof(struct own_rank) +
                                 (parents + 1) * sizeof(size_t)));
  struct expansion *self = request->arguments;
  *self = (struct expansion){
      .parent = request->group, .out = out, .starts = (size_t *)(self->ranks + n), .count = n};
  for (size_t i = 0; i < n; i++)
    self->ranks[i] = (struct own_rank){.expansion = self, .device = devices[i]};
  request->call = (struct call){.signature.collective = COLLECTIVE_FROM_DEVICES};
  request->perform = perform_expansion;
  return gpu_settings_from(options, &self->settings);
}

c10d_status c10d_group_from_devices(c10d_group *parent, const c10d_device *devices, size_t n,
                                    const c10d_bind_options *options, c10d_group **out) {
  struct request request;
  for (size_t i = 0; out && n <= MOST_DEVICES && i < n; i++)
    out[i] = NULL;
  TRY(request_start(&request, parent, NULL, __func__));
  return submit(&request, describe_expansion(&request, devices, n, options, out));
}
