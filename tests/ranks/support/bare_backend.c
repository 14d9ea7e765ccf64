/* It takes every liberty that the primitives' contract allows: a send ends only after its receive,
 * and scratch is fresh, dirty and exactly as large as was asked. It shares no transfer code with
 * the library's backends: the bytes go as the group's own sends and receives. */
#include "ranks/support/bare_backend.h"

#include "process_group/group.h"
#include "ranks/support/rank.h"

#include <stdlib.h>

struct bare {
  struct backend backend;
  c10d_group *group;
  struct backend *replaced;
  const struct cpu_kernels *kernels;
  void *scratch[SCRATCH_USES];
};

enum { DATA_TAG = 1 << 30, RECEIPT_TAG };

/* Not c10d_exchange, which would wait for the queued call that this is part of. */
static c10d_status move_messages(struct bare *self, const struct transfer *transfers, size_t count,
                                 bool receipts) {
  struct message *messages = must_allocate(count * sizeof *messages);
  for (size_t i = 0; i < count; i++) {
    const struct transfer *transfer = &transfers[i];
    EXPECT(transfer->peer != self->backend.rank);
    messages[i] = (struct message){
        .tensor = {transfer->data, receipts ? 0 : transfer->bytes, C10D_UINT8, C10D_CPU},
        .peer = transfer->peer,
        .sending = transfer->sending != receipts,
        .tag = receipts ? RECEIPT_TAG : DATA_TAG};
  }
  struct message_request request = {.list = messages, .count = count, .timeout_ms = 60000};
  c10d_status status = messages_run(&self->group->messages, &request);
  free(messages);
  return status;
}

static c10d_status transfer(struct backend *backend, const struct call *call,
                            const struct transfer *transfers, size_t count) {
  (void)call;
  EXPECT(count <= TRANSFERS_PER_RANK * (size_t)backend->size);
  TRY(move_messages((struct bare *)backend, transfers, count, false));
  return move_messages((struct bare *)backend, transfers, count, true);
}

static c10d_status fold(struct backend *backend, const struct call *call, const struct fold *what) {
  return fold_on_cpu(((struct bare *)backend)->kernels, &call->reduction, what);
}

static c10d_status copy(struct backend *backend, const struct call *call, void *to,
                        const void *from, size_t bytes) {
  (void)backend, (void)call;
  c10d_tensor a = {to, bytes, C10D_UINT8, C10D_CPU},
              b = {(void *)from, bytes, C10D_UINT8, C10D_CPU};
  return c10d_tensor_copy(a, b); /* which refuses a partial overlap */
}

static c10d_status load_factor(struct backend *backend, const struct call *call,
                               union wide_factor *to) {
  (void)backend;
  *to = call->reduction.factor;
  return C10D_OK;
}

static c10d_status scratch(struct backend *backend, const struct call *call, enum scratch_use use,
                           size_t bytes, char **out) {
  void **space = &((struct bare *)backend)->scratch[use];
  (void)call;
  free(*space);
  EXPECT(bytes <= 8 * MIB && posix_memalign(space, CACHE_LINE, max_size(bytes, 1)) == 0);
  *out = memset(*space, 0xcd, bytes);
  return C10D_OK;
}

static void destroy(struct backend *backend, bool failed, struct wait *wait) {
  struct bare *self = (struct bare *)backend;
  self->replaced->type->destroy(self->replaced, failed, wait);
  for (int use = 0; use < SCRATCH_USES; use++)
    free(self->scratch[use]);
  backend_release(backend);
  free(self);
}

static const struct backend_type bare_type = {
    .name = "bare",
    .primitives = &(const struct primitives){transfer, fold, copy, load_factor, scratch},
    .destroy = destroy};

void use_bare_backend(c10d_group *group) {
  struct bare *self = must_allocate(sizeof *self);
  struct backend *replaced = group->backends[C10D_DEVICE_CPU];
  EXPECT_OK(backend_init(
      &self->backend, &bare_type,
      &(struct backend_facts){replaced->rank, replaced->size, replaced->forced_algorithm}));
  EXPECT_OK(cpu_kernels_choose(ISA_BASELINE, &self->kernels));
  self->group = group;
  self->replaced = replaced;
  group->backends[C10D_DEVICE_CPU] = &self->backend;
  EXPECT(strcmp(c10d_group_backend(group, C10D_CPU), "bare") == 0);
}
