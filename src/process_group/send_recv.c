/* The public sends and receives: each checks its arguments, and makes a request. */
#include "process_group/gpu/gpu.h"
#include "process_group/lists/overlap.h"

#include <stdio.h>
#include <stdlib.h>

_Static_assert(C10D_ANY == NO_RANK, "a message takes the peer as it is given");

enum { FEW = 8 }; /* transfers that a blocking call keeps on its stack */

struct transfer_name {
  char text[40];
};

static struct transfer_name name_at(const struct exchange *exchange, size_t index) {
  struct transfer_name name;
  bool receiving = !exchange_sends_at(exchange, index);
  snprintf(name.text, sizeof name.text, "%s[%zu]", receiving ? "receives" : "sends",
           receiving ? index : index - exchange->receive_count);
  return name;
}

static c10d_status check_transfer(const c10d_group *group, const struct exchange *exchange,
                                  const c10d_transfer *transfer) {
  c10d_device device = transfer->tensor.device, first = exchange_at(exchange, 0)->tensor.device;
  TRY(tensor_check(&transfer->tensor, "the tensor"));
  if (!exchange->from_any)
    TRY(group_check_rank(group, transfer->peer, "the peer"));
  if (transfer->tag < 0 && !exchange->any_tag)
    return FAIL(C10D_E_ARGUMENT, "the tag is %d, but must not be negative", transfer->tag);
  if (!device_equal(device, first))
    return FAIL(C10D_E_TYPE, "the tensor is on %s, but another is on %s", device_name(device).text,
                device_name(first).text);
  if (device.type != C10D_DEVICE_CUDA)
    return C10D_OK;
  if (exchange->takes_less)
    return FAIL(C10D_E_UNSUPPORTED, "NCCL needs a receive's exact count, so a CUDA tensor must be "
                                    "received with c10d_recv; send its count first");
  if (exchange->from_any)
    return FAIL(
        C10D_E_UNSUPPORTED,
        "a CUDA tensor can be received only from a given rank, as NCCL has no receive from any");
  return group_check_bound(group, device);
}

static c10d_status check_overlap(const struct exchange *exchange) {
  size_t count = exchange_count(exchange);
  struct extent few[FEW], clash[2], *extents = count <= FEW ? few : calloc(count, sizeof *extents);
  if (!extents)
    return FAIL_MEMORY("the list of transfers");
  for (size_t i = 0; i < count; i++)
    extents[i] = extent_of(&exchange_at(exchange, i)->tensor, i, !exchange_sends_at(exchange, i));
  bool clashes = extents_clash(extents, count, clash);
  if (extents != few)
    free(extents);
  if (clashes)
    return FAIL(C10D_E_ARGUMENT, "%s and %s overlap", name_at(exchange, clash[0].index).text,
                name_at(exchange, clash[1].index).text);
  return C10D_OK;
}

static c10d_status check_exchange(const c10d_group *group, const struct exchange *exchange) {
  if ((exchange->send_count && !exchange->sends) ||
      (exchange->receive_count && !exchange->receives))
    return FAIL(C10D_E_ARGUMENT, "`%s` is NULL",
                exchange->send_count && !exchange->sends ? "sends" : "receives");
  if (exchange->send_count > MOST_LIST_ITEMS || exchange->receive_count > MOST_LIST_ITEMS)
    return FAIL(C10D_E_ARGUMENT, "a list has more than %d transfers", MOST_LIST_ITEMS);
  size_t count = exchange_count(exchange);
  for (size_t i = 0; i < count; i++) {
    c10d_status status = check_transfer(group, exchange, exchange_at(exchange, i));
    if (status != C10D_OK)
      return count > 1 ? error_within(name_at(exchange, i).text, status) : status;
  }
  return count > 1 ? check_overlap(exchange) : C10D_OK;
}

static void list_messages(const struct exchange *exchange, size_t count, struct message *list) {
  for (size_t i = 0; i < count; i++) {
    const c10d_transfer *transfer = exchange_at(exchange, i);
    list[i] = (struct message){.tensor = transfer->tensor,
                               .peer = transfer->peer,
                               .sending = exchange_sends_at(exchange, i),
                               .takes_less = exchange->takes_less,
                               .tag = exchange->any_tag ? ANY_TAG : (uint64_t)transfer->tag};
  }
}

/* Starts after the queued collectives that overlap its tensors, and returns after all of them. */
static c10d_status run_beside_queue(c10d_group *group, const struct exchange *exchange,
                                    struct message_request *request) {
  struct until queued = {&group->worker->finished, group->worker->added, NEVER};
  for (size_t i = 0; i < exchange_count(exchange); i++)
    TRY(group_await_overlapping(group, &exchange_at(exchange, i)->tensor));
  executor_hurry(group->worker);
  request->after = &queued;
  c10d_status status = messages_run(&group->messages, request);
  TRY(group_await_turn(group, queued.target));
  return status;
}

/* Runs the first `count` transfers. */
OUT_OF_LINE c10d_status run_now(c10d_group *group, const struct exchange *exchange, size_t count,
                                int64_t timeout_ms, const char *function) {
  struct message few[FEW], *list = count <= FEW ? few : calloc(count, sizeof *list);
  if (!list)
    return error_within(function, FAIL_MEMORY("the list of transfers"));
  list_messages(exchange, count, list);
  struct message_request request = {list, count, timeout_ms, exchange->sender,
                                    .got = exchange->got};
  exchange_record(exchange, &request.record);
  c10d_status status = executor_is_busy(group->worker) ? run_beside_queue(group, exchange, &request)
                                                       : messages_run(&group->messages, &request);
  if (list != few)
    free(list);
  return status;
}

/* A small receive does not: its sender goes on, and whoever waits for it reads the link. */
static bool may_hold_up_peer(const c10d_group *group, const struct exchange *exchange) {
  for (size_t i = 0; i < exchange->receive_count; i++)
    if (tensor_bytes(&exchange->receives[i].tensor) > endpoint_eager_limit(&group->mesh))
      return true;
  return exchange->send_count > 0;
}

static c10d_status run_in_background(c10d_group *group, const struct exchange *exchange,
                                     int64_t timeout_ms, c10d_work **out) {
  struct message_request *request;
  TRY(messages_prepare(&group->messages, exchange_count(exchange), timeout_ms, &request));
  list_messages(exchange, request->count, request->list);
  exchange_record(exchange, &request->record);
  request->sender = exchange->sender;
  request->got = exchange->got;
  c10d_work *work = messages_start(request);
  work_hand_out(work, !work_has_ended(work) && may_hold_up_peer(group, exchange), out);
  return C10D_OK;
}

static c10d_status submit_in_general(c10d_group *group, const struct exchange *exchange,
                                     const c10d_call *options, const char *function) {
  call_options_clear_work(options);
  TRY(group_admit(group, function));
  TRY(error_within(function, call_options_check(options)));
  TRY(error_within(function, check_exchange(group, exchange)));
  if (exchange_count(exchange) > 0 &&
      exchange_at(exchange, 0)->tensor.device.type == C10D_DEVICE_CUDA)
    return gpu_exchange(group, exchange, options, function);
  int64_t timeout_ms = group_timeout(group, options ? options->timeout_ms : 0);
  c10d_work **work = call_options_work(options);
  return work ? error_within(function, run_in_background(group, exchange, timeout_ms, work))
              : run_now(group, exchange, exchange_count(exchange), timeout_ms, function);
}

ALWAYS_INLINE bool is_plain_transfer(const c10d_group *group, const c10d_transfer *transfer) {
  return transfer && tensors_pair_up(&transfer->tensor, &transfer->tensor) &&
         transfer->tensor.device.type == C10D_DEVICE_CPU && transfer->tag >= 0 &&
         (unsigned)transfer->peer < (unsigned)group->mesh.size;
}

/* A valid, blocking send, receive or swap on the CPU, with nothing queued before it. */
ALWAYS_INLINE bool is_plain(const c10d_group *group, const struct exchange *exchange,
                            const c10d_call *options) {
  size_t sends = exchange->send_count, receives = exchange->receive_count;
  return (sends | receives) == 1 && !exchange->takes_less && group_is_ours(group) &&
         !executor_is_busy(group->worker) &&
         (!options || (!options->work && call_options_are_valid(options))) &&
         (!sends || is_plain_transfer(group, exchange->sends)) &&
         (!receives || is_plain_transfer(group, exchange->receives)) &&
         !(sends && receives &&
           tensors_overlap(&exchange->sends->tensor, &exchange->receives->tensor));
}

ALWAYS_INLINE c10d_status submit_exchange(c10d_group *group, const struct exchange *exchange,
                                          const c10d_call *options, const char *function) {
  if (!is_plain(group, exchange, options))
    return submit_in_general(group, exchange, options, function);
  size_t left = messages_try_short_way(&group->messages, exchange);
  if (left == 0)
    return C10D_OK;
  return run_now(group, exchange, left, group_timeout(group, options ? options->timeout_ms : 0),
                 function);
}

c10d_status c10d_send(c10d_group *group, c10d_tensor tensor, int to, int tag,
                      const c10d_call *call) {
  struct exchange exchange = {.sends = &(c10d_transfer){tensor, to, tag}, .send_count = 1};
  return submit_exchange(group, &exchange, call, __func__);
}

c10d_status c10d_recv(c10d_group *group, c10d_tensor tensor, int from, int tag,
                      const c10d_call *call) {
  struct exchange exchange = {.receives = &(c10d_transfer){tensor, from, tag}, .receive_count = 1};
  return submit_exchange(group, &exchange, call, __func__);
}

c10d_status c10d_recv_any(c10d_group *group, c10d_tensor tensor, int *from, int tag,
                          const c10d_call *call) {
  struct exchange exchange = {.receives = &(c10d_transfer){tensor, NO_RANK, tag},
                              .receive_count = 1,
                              .from_any = true,
                              .sender = from};
  return submit_exchange(group, &exchange, call, __func__);
}

c10d_status c10d_recv_up_to(c10d_group *group, c10d_tensor tensor, int from, int tag,
                            c10d_message *got, const c10d_call *call) {
  struct exchange exchange = {.receives = &(c10d_transfer){tensor, from, tag},
                              .receive_count = 1,
                              .from_any = from == C10D_ANY,
                              .any_tag = tag == C10D_ANY,
                              .takes_less = true,
                              .got = got};
  return submit_exchange(group, &exchange, call, __func__);
}

static c10d_status check_probe(const c10d_group *group, int from, int tag, int64_t wait_ms,
                               const bool *found) {
  if (!found)
    return FAIL(C10D_E_ARGUMENT, "`found` is NULL");
  if (wait_ms < 0)
    return FAIL(C10D_E_ARGUMENT, "wait_ms is negative");
  if (tag < C10D_ANY)
    return FAIL(C10D_E_ARGUMENT, "the tag is %d, but must be C10D_ANY or not negative", tag);
  return from == C10D_ANY ? C10D_OK : group_check_rank(group, from, "the peer");
}

c10d_status c10d_probe(c10d_group *group, int from, int tag, int64_t wait_ms, c10d_message *got,
                       bool *found) {
  if (found)
    *found = false;
  TRY(group_admit(group, __func__));
  TRY(error_within(__func__, check_probe(group, from, tag, wait_ms, found)));
  struct message probe = {.peer = from,
                          .only_looks = true,
                          .is_optional = wait_ms != C10D_FOREVER,
                          .tag = tag == C10D_ANY ? ANY_TAG : (uint64_t)tag};
  struct message_request request = {&probe, 1, wait_ms, .got = got};
  TRY(messages_run(&group->messages, &request));
  *found = request.status == C10D_OK;
  return C10D_OK;
}

c10d_status c10d_exchange(c10d_group *group, const c10d_transfer *sends, size_t send_count,
                          const c10d_transfer *receives, size_t receive_count,
                          const c10d_call *call) {
  struct exchange exchange = {sends, receives, send_count, .receive_count = receive_count};
  return submit_exchange(group, &exchange, call, __func__);
}
