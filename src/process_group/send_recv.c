/* The public sends and receives: each checks its arguments, and makes a request. */
#include "process_group/gpu/gpu.h"
#include "process_group/lists/overlap.h"

#include <stdio.h>
#include <stdlib.h>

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
  if (transfer->tag < 0)
    return FAIL(C10D_E_ARGUMENT, "the tag is %d, but must not be negative", transfer->tag);
  if (!device_equal(device, first))
    return FAIL(C10D_E_TYPE, "the tensor is on %s, but another is on %s", device_name(device).text,
                device_name(first).text);
  if (device.type != C10D_DEVICE_CUDA)
    return C10D_OK;
  if (exchange->from_any)
    return FAIL(C10D_E_UNSUPPORTED, "a CUDA tensor can be received only from a given rank");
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

static void list_messages(const struct exchange *exchange, struct message *list) {
  for (size_t i = 0; i < exchange_count(exchange); i++) {
    const c10d_transfer *transfer = exchange_at(exchange, i);
    list[i] = (struct message){.tensor = transfer->tensor,
                               .peer = transfer->peer,
                               .sending = exchange_sends_at(exchange, i),
                               .tag = (uint64_t)transfer->tag};
  }
}

static c10d_status run_now(c10d_group *group, const struct exchange *exchange, int64_t timeout_ms,
                           const char *function) {
  size_t count = exchange_count(exchange);
  struct message few[FEW], *list = count <= FEW ? few : calloc(count, sizeof *list);
  if (!list)
    return error_within(function, FAIL_MEMORY("the list of transfers"));
  list_messages(exchange, list);
  struct message_request request = {list, count, timeout_ms, exchange->sender,
                                    .record = exchange_record(exchange)};
  executor_drain(group->worker, NEVER);
  c10d_status status = messages_run(&group->messages, &request);
  if (list != few)
    free(list);
  return status;
}

static c10d_status run_in_background(c10d_group *group, const struct exchange *exchange,
                                     int64_t timeout_ms, c10d_work **out) {
  struct message_request *request;
  TRY(messages_prepare(&group->messages, exchange_count(exchange), timeout_ms, &request));
  list_messages(exchange, request->list);
  request->record = exchange_record(exchange);
  request->sender = exchange->sender;
  work_hand_out(messages_start(request), true, out);
  return C10D_OK;
}

static c10d_status submit_exchange(c10d_group *group, const struct exchange *exchange,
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
              : run_now(group, exchange, timeout_ms, function);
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

c10d_status c10d_exchange(c10d_group *group, const c10d_transfer *sends, size_t send_count,
                          const c10d_transfer *receives, size_t receive_count,
                          const c10d_call *call) {
  struct exchange exchange = {sends, receives, send_count, receive_count, false, NULL};
  return submit_exchange(group, &exchange, call, __func__);
}
