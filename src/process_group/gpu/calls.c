/* The way of a call on CUDA tensors: its checks, its confirmation, and the GPU. */
#include "backends/gpu/addresses.h"
#include "process_group/gpu/queue.h"

#include <stdlib.h>

/* ---- Collectives. ---- */

static c10d_status check_addresses(const struct request *request) {
  if (!request->perform)
    return gpu_check_addresses(request->device.index, request->group->mesh.rank, &request->call);
  const struct gpu_procedure *own = request->perform_on_gpu;
  return own->check_addresses ? own->check_addresses(request->arguments) : C10D_OK;
}

/* A mislabelled tensor must not bind the group to the wrong GPU for good. Binding allocates and
 * waits, which a capture forbids. A GPU that cannot be used is left for the bind to report, as that
 * tells all ranks. */
static c10d_status check_can_bind(const struct request *request) {
  uint64_t capture = 0;
  if (gpu_enter(request->device.index) != C10D_OK)
    return C10D_OK;
  c10d_status status = check_addresses(request);
  if (status == C10D_OK && request->call.stream)
    status = stream_capture_id(request->call.stream, &capture);
  gpu_leave();
  if (capture)
    return FAIL(C10D_E_ARGUMENT, "the stream is being captured in a CUDA graph, but the group has "
                                 "no GPU yet; call c10d_group_bind before the capture");
  return status;
}

static c10d_status enqueue_collective(struct backend *backend, const struct call *call,
                                      const void *context) {
  (void)context;
  return backend_run(backend, call);
}

static c10d_status make_collective(struct request *request, bool *refused) {
  struct gpu_queue *queue = request->group->gpu_queue;
  struct gpu_call *pending;
  *refused = true;
  TRY(check_addresses(request));
  TRY(gpu_queue_prepare(queue, request->options, request->function, &pending));
  *refused = false;
  request_take_number(request->group, request);
  pending->signature = request->call.signature;
  confirm_collective(&pending->confirmation, request);
  return gpu_queue_launch(queue, pending, &request->call,
                          request->perform ? request->perform_on_gpu->enqueue : enqueue_collective,
                          request->arguments);
}

c10d_status gpu_submit(struct request *request) {
  c10d_group *group = request->group;
  c10d_status status =
      group->gpu_queue ? group_check_gpu(group, request->device) : check_can_bind(request);
  if (status != C10D_OK)
    return submit(request, status);
  if (!group->gpu_queue)
    TRY(gpu_bind(group, request->device, request->timeout_ms, request->function));
  bool refused;
  TRY(gpu_queue_enter(group->gpu_queue));
  status = make_collective(request, &refused);
  gpu_queue_leave(group->gpu_queue);
  return refused ? submit(request, status) : status;
}

/* ---- Sends and receives. ---- */

static size_t count_of(const struct exchange *exchange) {
  return exchange->send_count + exchange->receive_count;
}

static const c10d_transfer *transfer_at(const struct exchange *exchange, size_t index) {
  return index < exchange->send_count ? &exchange->sends[index]
                                      : &exchange->receives[index - exchange->send_count];
}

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

static c10d_status check_exchange(const struct gpu_backend *backend,
                                  const struct exchange *exchange) {
  for (size_t i = 0; i < count_of(exchange); i++) {
    const c10d_tensor *tensor = &transfer_at(exchange, i)->tensor;
    if (tensor->count > 0)
      TRY(gpu_check_address(backend->gpu, tensor->data,
                            i < exchange->send_count ? "a tensor to send" : "a tensor to receive"));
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
  struct transfer *transfers = calloc(count_of(exchange) + 1, sizeof *transfers);
  if (!transfers)
    return FAIL_MEMORY("the list of transfers");
  for (size_t i = 0; i < count_of(exchange); i++) {
    const c10d_transfer *transfer = transfer_at(exchange, i);
    if (transfer->peer != backend->rank)
      transfers[count++] = (struct transfer){transfer->tensor.data, tensor_bytes(&transfer->tensor),
                                             transfer->peer, i < exchange->send_count, 0};
  }
  c10d_status status = backend->primitives.transfer(backend, call, transfers, count);
  free(transfers);
  return status;
}

static c10d_status make_exchange(c10d_group *group, const struct exchange *exchange,
                                 const c10d_call *options, const char *function) {
  struct gpu_queue *queue = group->gpu_queue;
  struct gpu_call *pending;
  TRY(error_within(function, check_exchange(queue->backend, exchange)));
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

/* ---- Memory. ---- */

c10d_status gpu_allocate(c10d_group *group, size_t bytes, void **out) {
  TRY(gpu_queue_enter(group->gpu_queue));
  c10d_status status = gpu_backend_allocate(group->gpu_queue->backend, bytes, out);
  gpu_queue_leave(group->gpu_queue);
  return status;
}

/* A registration must outlast the calls that use it. */
c10d_status gpu_deallocate(c10d_group *group, const void *data) {
  gpu_drain(group, NEVER);
  TRY(gpu_queue_enter(group->gpu_queue));
  c10d_status status = gpu_backend_free(group->gpu_queue->backend, data);
  gpu_queue_leave(group->gpu_queue);
  return status;
}
