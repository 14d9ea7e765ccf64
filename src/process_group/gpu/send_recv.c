/* The way of sends and receives of CUDA tensors: their checks, their confirmation, and the GPU. */
#include "process_group/gpu/queue.h"

#include <stdlib.h>

/* Goes through a rank's messages to itself, whose sends and receives pair in order. */
struct own_messages {
  const struct exchange *exchange;
  int rank;
  size_t next_send, next_receive;
  const c10d_transfer *send, *receive; /* one is NULL if the other has no partner */
};

static const c10d_transfer *next_with(int peer, const c10d_transfer *list, size_t count,
                                      size_t *next) {
  while (*next < count)
    if (list[(*next)++].peer == peer)
      return &list[*next - 1];
  return NULL;
}

static bool next_own_message(struct own_messages *own) {
  const struct exchange *exchange = own->exchange;
  own->send = next_with(own->rank, exchange->sends, exchange->send_count, &own->next_send);
  own->receive =
      next_with(own->rank, exchange->receives, exchange->receive_count, &own->next_receive);
  return own->send || own->receive;
}

static c10d_status check_on_gpu(const struct gpu_backend *backend,
                                const struct exchange *exchange) {
  for (size_t i = 0; i < exchange_count(exchange); i++) {
    const c10d_tensor *tensor = &exchange_at(exchange, i)->tensor;
    if (tensor->count > 0)
      TRY(gpu_check_address(backend->gpu, tensor->data,
                            exchange_sends_at(exchange, i) ? "a tensor to send"
                                                           : "a tensor to receive"));
  }
  int rank = backend->facts.rank;
  for (struct own_messages own = {.exchange = exchange, .rank = rank}; next_own_message(&own);) {
    if (!own.send || !own.receive)
      return FAIL(C10D_E_ARGUMENT, "a rank can send itself a CUDA tensor only with the send and "
                                   "the receive in one c10d_exchange");
    if (transfers_compare(own.send, rank, own.receive, rank) != C10D_OK)
      return C10D_E_ARGUMENT;
  }
  return C10D_OK;
}

static c10d_status enqueue_exchange(struct backend *backend, const struct call *call,
                                    const void *context) {
  const struct exchange *exchange = context;
  for (struct own_messages own = {.exchange = exchange, .rank = backend->rank};
       next_own_message(&own) && own.send && own.receive;)
    TRY(backend->primitives.copy(backend, call, own.receive->tensor.data, own.send->tensor.data,
                                 tensor_bytes(&own.send->tensor)));
  size_t count = 0;
  struct transfer *transfers = calloc(exchange_count(exchange), sizeof *transfers);
  if (!transfers)
    return FAIL_MEMORY("the list of transfers");
  for (size_t i = 0; i < exchange_count(exchange); i++) {
    const c10d_transfer *transfer = exchange_at(exchange, i);
    if (transfer->peer != backend->rank)
      transfers[count++] = (struct transfer){transfer->tensor.data, tensor_bytes(&transfer->tensor),
                                             transfer->peer, exchange_sends_at(exchange, i), 0};
  }
  c10d_status status = backend->primitives.transfer(backend, call, transfers, count);
  free(transfers);
  return status;
}

static c10d_status make_exchange(c10d_group *group, const struct exchange *exchange,
                                 const c10d_call *options, const char *function) {
  struct gpu_queue *queue = group->gpu_queue;
  struct gpu_call *pending;
  TRY(error_within(function, check_on_gpu(queue->backend, exchange)));
  TRY(error_within(function, gpu_queue_prepare(queue, options, function, &pending)));
  c10d_status status =
      confirm_exchange(&pending->confirmation, group, exchange, pending->timeout_ms);
  if (status != C10D_OK)
    health_fail(&group->health, status);
  return gpu_queue_launch(queue, pending, &(struct call){0}, enqueue_exchange, exchange);
}

c10d_status gpu_exchange(c10d_group *group, const struct exchange *exchange,
                         const c10d_call *options, const char *function) {
  TRY(gpu_queue_enter(group->gpu_queue));
  c10d_status status = make_exchange(group, exchange, options, function);
  gpu_queue_leave(group->gpu_queue);
  return status;
}
