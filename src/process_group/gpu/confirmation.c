#include "process_group/gpu/confirmation.h"

#include "collectives/composite.h"
#include "process_group/procedure.h"

#include <stdlib.h>

/* ---- Collectives. ---- */

/* As on the CPU, an uneven alltoall's counts are compared pair by pair. */
static c10d_status compare_pair_counts(struct backend *host, const struct call *call) {
  struct batch batch = {host, call, 0};
  for (int peer = 0; peer < host->size; peer++) {
    if (peer == host->rank)
      continue;
    batch_send(&batch, peer, NULL, 0)->pair_count = partition_part(&call->sent_parts, peer).count;
    batch_receive(&batch, peer, NULL, 0)->pair_count = partition_part(&call->parts, peer).count;
  }
  return batch_run(&batch);
}

static c10d_status compare_calls(struct request *request) {
  struct backend *host = request->group->backends[C10D_DEVICE_CPU];
  if (request->call.signature.collective == COLLECTIVE_ALLTOALL_UNEVEN)
    TRY(compare_pair_counts(host, &request->call));
  return request_barrier(request);
}

static void run_twin(struct task *task) {
  struct confirmation *self = CONTAINER_OF(task, struct confirmation, task);
  if (!health_has_failed(&self->twin.group->health))
    request_run_in_turn(&self->twin, true);
  self->running = false;
}

void confirm_collective(struct confirmation *self, const struct request *request) {
  if (request->arguments)
    request->group->space = NULL; /* the lists go with the twin */
  self->twin = *request;
  self->twin.perform = compare_calls;
  self->task.run = run_twin;
  self->running = true;
  if (request->group->mesh.size == 1 && !worker_is_busy(&request->group->worker))
    run_twin(&self->task); /* it waits for nobody, and waking the worker would cost more */
  else
    worker_add(&request->group->worker, &self->task);
}

/* ---- Sends and receives. ---- */

/* A note is the transfer itself, without its address. */
struct note_pair {
  c10d_transfer own, theirs;
  bool sending;
};

static void write_notes(struct confirmation *self, const struct exchange *exchange) {
  for (size_t i = 0; i < exchange_count(exchange); i++) {
    const c10d_transfer *transfer = exchange_at(exchange, i);
    if (transfer->peer == self->group->mesh.rank)
      continue;
    struct note_pair *pair = &self->notes[self->note_count++];
    *pair = (struct note_pair){.own = *transfer, .sending = exchange_sends_at(exchange, i)};
    pair->own.tensor.data = NULL;
  }
}

static struct letter letter_of(c10d_transfer *note, int peer, bool mailing, bool of_a_send) {
  return (struct letter){.tensor = {note, sizeof *note, C10D_UINT8, C10D_CPU},
                         .peer = peer,
                         .sending = mailing,
                         .tag = of_a_send ? TAG_NOTE_OF_SEND : TAG_NOTE_OF_RECEIVE};
}

static c10d_status mail_notes(struct confirmation *self, const struct exchange *exchange,
                              int64_t timeout_ms) {
  struct errand *errand;
  TRY(errand_create(2 * self->note_count, timeout_ms, &errand));
  errand_record_as(errand, exchange);
  c10d_work *work = errand->work;
  struct letter *letters = errand->letters;
  for (struct note_pair *pair = self->notes; pair < self->notes + self->note_count; pair++) {
    *letters++ = letter_of(&pair->theirs, pair->own.peer, false, !pair->sending);
    *letters++ = letter_of(&pair->own, pair->own.peer, true, pair->sending);
  }
  TRY(courier_hand_over(&self->group->courier, errand));
  self->mailing = work;
  return C10D_OK;
}

c10d_status confirm_exchange(struct confirmation *self, c10d_group *group,
                             const struct exchange *exchange, int64_t timeout_ms) {
  self->group = group;
  self->notes = calloc(exchange_count(exchange), sizeof *self->notes);
  if (!self->notes)
    return FAIL_MEMORY("the list of transfers");
  write_notes(self, exchange);
  return mail_notes(self, exchange, timeout_ms);
}

c10d_status transfers_compare(const c10d_transfer *send, int sender, const c10d_transfer *receive,
                              int receiver) {
  if (send->tag == receive->tag && send->tensor.count == receive->tensor.count &&
      send->tensor.dtype == receive->tensor.dtype)
    return C10D_OK;
  return FAIL(C10D_E_MISMATCH,
              "rank %d sends %zu %s with tag %d, but rank %d receives %zu %s with tag %d%s", sender,
              send->tensor.count, c10d_dtype_name(send->tensor.dtype), send->tag, receiver,
              receive->tensor.count, c10d_dtype_name(receive->tensor.dtype), receive->tag,
              send->tag == receive->tag ? "" : "; CUDA tensors match in order, not by tag");
}

/* ---- Either. ---- */

bool confirmation_has_ended(const struct confirmation *self) {
  return self->mailing ? work_has_ended(self->mailing) : !self->running;
}

c10d_status confirmation_compare(const struct confirmation *self) {
  if (!self->mailing)
    return C10D_OK;
  TRY(error_restore(&self->mailing->outcome));
  int rank = self->group->mesh.rank;
  for (const struct note_pair *pair = self->notes; pair < self->notes + self->note_count; pair++)
    TRY(pair->sending ? transfers_compare(&pair->own, rank, &pair->theirs, pair->own.peer)
                      : transfers_compare(&pair->theirs, pair->own.peer, &pair->own, rank));
  return C10D_OK;
}

void confirmation_release(struct confirmation *self) {
  c10d_work_release(self->mailing);
  free(self->notes);
  free(self->twin.arguments);
}
