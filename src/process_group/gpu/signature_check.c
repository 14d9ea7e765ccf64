#include "process_group/gpu/signature_check.h"

#include "collectives/composite.h"
#include "process_group/procedure.h"

/* ---- Collectives. ---- */

enum { BATCH_CALLS = 128 };

/* The maximum over the ranks of a digest and of its complement are each other's complement only if
 * all ranks had that digest. A rank that has not made the call gives all ones for both. */
struct digest_pair {
  uint64_t digest, complement;
};

static struct digest_pair digests_of(const struct signature *signature) {
  uint64_t digest = 0;
  for (size_t word = 0; word < sizeof *signature / sizeof digest; word++)
    digest = hash_add(digest, signature_word(signature, word));
  return (struct digest_pair){digest, ~digest};
}

static bool has_pair_counts(const struct gpu_call *call) {
  return gpu_call_signature(call)->collective == COLLECTIVE_ALLTOALL_UNEVEN;
}

/* Lists `first` and the collectives that follow it with no CPU call in between. */
static size_t list_batch(struct gpu_call *first, struct gpu_call *calls[BATCH_CALLS]) {
  size_t count = 0;
  uint64_t sequence = gpu_call_signature(first)->sequence;
  calls[count++] = first;
  for (struct gpu_call *call = first->next; call && count < BATCH_CALLS; call = call->next) {
    if (!gpu_call_is_collective(call))
      continue;
    if (gpu_call_signature(call)->sequence != sequence + count || has_pair_counts(call))
      break;
    calls[count++] = call;
  }
  return count;
}

static c10d_status take_votes(const struct request *request,
                              struct digest_pair votes[BATCH_CALLS]) {
  c10d_reduce_op max = C10D_MAX;
  struct call call =
      call_within(&request->call, (struct call){.signature = {.count = 2 * (size_t)BATCH_CALLS,
                                                              .collective = COLLECTIVE_ALLREDUCE,
                                                              .dtype = C10D_UINT64,
                                                              .op_kind = C10D_OP_MAX},
                                                .out = (char *)votes,
                                                .in = (const char *)votes,
                                                .element_size = sizeof(uint64_t)});
  call.signature.outer = 0; /* the votes cover it, and ranks that differ must still meet here */
  TRY(reduction_lower(&max, C10D_UINT64, C10D_CPU, &call.reduction));
  return backend_run(request->group->backends[C10D_DEVICE_CPU], &call);
}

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

/* A call in which the ranks differ ends the batch, and is the first of the next. */
static c10d_status compare_batch(struct request *request) {
  struct gpu_call *calls[BATCH_CALLS];
  struct digest_pair votes[BATCH_CALLS];
  size_t count = list_batch(request->arguments, calls), matched = 0;
  if (has_pair_counts(calls[0]))
    TRY(compare_pair_counts(request->group->backends[C10D_DEVICE_CPU], &request->call));
  for (size_t i = 0; i < BATCH_CALLS; i++)
    votes[i] = i < count ? digests_of(gpu_call_signature(calls[i]))
                         : (struct digest_pair){UINT64_MAX, UINT64_MAX};
  TRY(take_votes(request, votes));
  for (; matched < count && votes[matched].digest == ~votes[matched].complement; matched++)
    calls[matched]->is_matched = true;
  return matched > 0 ? C10D_OK : request_barrier(request); /* which finds the difference */
}

static c10d_status compare_calls(struct request *request) {
  const struct gpu_call *call = request->arguments;
  struct supervision *supervision = &request->group->supervision;
  if (call->is_matched || request->group->mesh.size == 1)
    return C10D_OK;
  supervision->wait.started = clock_now() + CHECK_DELAY_MS * MILLISECOND;
  c10d_status status = compare_batch(request);
  if (status == C10D_OK && !supervision->stalled)
    supervision->wait.started = 0;
  return status;
}

/* A call that has been matched still takes its turn, which records it. */
static void run_check(struct task *task) {
  struct gpu_call *call = CONTAINER_OF(task, struct gpu_call, check);
  struct request request = call->request;
  request.perform = compare_calls;
  request.arguments = call;
  if (!health_has_failed(&request.group->health))
    request_run_in_turn(&request, true);
  call->is_being_checked = false;
}

void signature_check_defer(struct gpu_call *call) {
  call->check.run = run_check;
  executor_defer(call->request.group->worker, &call->check);
}

/* ---- Sends and receives. ---- */

static struct message note_message(c10d_transfer *note, int peer, bool sending, bool of_a_send) {
  return (struct message){.tensor = {note, sizeof *note, C10D_UINT8, C10D_CPU},
                          .peer = peer,
                          .sending = sending,
                          .tag = of_a_send ? TAG_NOTE_OF_SEND : TAG_NOTE_OF_RECEIVE};
}

c10d_status signature_check_send_notes(struct gpu_call *call) {
  const struct gpu_exchange *copy = call->request.arguments;
  const struct exchange *exchange = &copy->exchange;
  c10d_group *group = call->request.group;
  struct message_request *request;
  TRY(messages_prepare(&group->messages, 2 * exchange_count(exchange),
                       timeout_extended(call->request.timeout_ms, CHECK_DELAY_MS), &request));
  exchange_record(exchange, &request->record);
  request->count = 0;
  for (size_t i = 0; i < exchange_count(exchange); i++) {
    struct note_pair *pair = &copy->notes[i];
    bool sending = exchange_sends_at(exchange, i);
    pair->own = *exchange_at(exchange, i);
    pair->own.tensor.data = NULL;
    if (pair->own.peer == group->mesh.rank)
      continue;
    request->list[request->count++] = note_message(&pair->theirs, pair->own.peer, false, !sending);
    request->list[request->count++] = note_message(&pair->own, pair->own.peer, true, sending);
  }
  call->notes = messages_start(request);
  executor_hurry(group->messages.executor);
  return C10D_OK;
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

bool signature_check_has_ended(const struct gpu_call *call) {
  return call->notes ? work_has_ended(call->notes) : !call->is_being_checked;
}

c10d_status signature_check_compare(const struct gpu_call *call) {
  if (!call->notes)
    return C10D_OK;
  TRY(error_restore(&call->notes->outcome));
  const struct gpu_exchange *copy = call->request.arguments;
  int rank = call->request.group->mesh.rank;
  for (size_t i = 0; i < exchange_count(&copy->exchange); i++) {
    const struct note_pair *pair = &copy->notes[i];
    if (pair->own.peer != rank)
      TRY(exchange_sends_at(&copy->exchange, i)
              ? transfers_compare(&pair->own, rank, &pair->theirs, pair->own.peer)
              : transfers_compare(&pair->theirs, pair->own.peer, &pair->own, rank));
  }
  return C10D_OK;
}
