/* The way of sends and receives of CUDA tensors: their checks, their copy, and the GPU. */
#include "process_group/gpu/launch.h"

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
      TRY(gpu_check_address(backend->context.gpu, tensor->data,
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
  const struct gpu_exchange *copy = context;
  const struct exchange *exchange = &copy->exchange;
  for (struct own_messages own = {.exchange = exchange, .rank = backend->rank};
       next_own_message(&own) && own.send && own.receive;)
    TRY(backend->primitives.copy(backend, call, own.receive->tensor.data, own.send->tensor.data,
                                 tensor_bytes(&own.send->tensor)));
  size_t count = 0;
  for (size_t i = 0; i < exchange_count(exchange); i++) {
    const c10d_transfer *transfer = exchange_at(exchange, i);
    if (transfer->peer != backend->rank)
      copy->transfers[count++] =
          (struct transfer){transfer->tensor.data, tensor_bytes(&transfer->tensor), transfer->peer,
                            exchange_sends_at(exchange, i), 0};
  }
  return backend->primitives.transfer(backend, call, copy->transfers, count);
}

static c10d_status copy_exchange(struct space *space, const struct exchange *exchange) {
  size_t count = exchange_count(exchange);
  TRY(space_reserve(space, sizeof(struct gpu_exchange) +
                               count * (sizeof(c10d_transfer) + sizeof(struct transfer) +
                                        sizeof(struct note_pair))));
  struct gpu_exchange *copy = space->memory;
  c10d_transfer *list = (c10d_transfer *)(copy + 1);
  for (size_t i = 0; i < count; i++)
    list[i] = *exchange_at(exchange, i);
  copy->exchange = *exchange;
  copy->exchange.receives = list;
  copy->exchange.sends = list + exchange->receive_count;
  copy->transfers = (struct transfer *)(list + count);
  copy->notes = (struct note_pair *)(copy->transfers + count);
  return C10D_OK;
}

static c10d_status make_exchange(c10d_group *group, const struct exchange *exchange,
                                 const c10d_call *options, const char *function) {
  struct gpu_queue *queue = group->gpu_queue;
  struct gpu_call *call;
  TRY(error_within(function, check_on_gpu(queue->backend, exchange)));
  TRY(error_within(function, gpu_call_prepare(queue, options, &call)));
  c10d_status status = copy_exchange(&call->space, exchange);
  if (status != C10D_OK) {
    gpu_queue_put_back(queue, call);
    return error_within(function, status);
  }
  call->request =
      (struct request){.group = group,
                       .function = function,
                       .timeout_ms = group_timeout(group, options ? options->timeout_ms : 0),
                       .arguments = call->space.memory};
  call->enqueue = enqueue_exchange;
  return gpu_call_make(queue, call, options);
}

c10d_status gpu_exchange(c10d_group *group, const struct exchange *exchange,
                         const c10d_call *options, const char *function) {
  TRY(gpu_queue_enter(group->gpu_queue));
  c10d_status status = make_exchange(group, exchange, options, function);
  gpu_queue_leave(group->gpu_queue);
  return status;
}
