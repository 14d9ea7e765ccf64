/* ncclSend and ncclRecv. They match in order, and a send never ends before its receive has begun,
 * so transfers that depend on each other hang unless they share a group. */
#include "operation.h"

#include <stdlib.h>
#include <string.h>

static bool is_with_self(const struct operation *call) {
  return !call->kernel && call->peer == call->communicator->rank;
}

static bool is_with_peer(const struct operation *call) {
  return !call->kernel && !is_with_self(call);
}

/* The first call from `*next` on that sends to this rank, or receives from it; NULL at the end. */
static const struct operation *next_with_self(const struct operation *calls, size_t count,
                                              bool sending, size_t *next) {
  while (*next < count) {
    const struct operation *call = &calls[(*next)++];
    if (is_with_self(call) && call->sending == sending)
      return call;
  }
  return NULL;
}

ncclResult_t messages_check_self(const struct operation *calls, size_t count) {
  long unmatched = 0;
  for (size_t i = 0; i < count; i++)
    if (is_with_self(&calls[i]))
      unmatched += calls[i].sending ? 1 : -1;
  if (unmatched != 0)
    return warn(ncclInvalidUsage, "a transfer with this rank itself has no match in its group");
  return ncclSuccess;
}

static void copy_to_self(const struct operation *calls, size_t count) {
  size_t next_send = 0, next_receive = 0;
  for (;;) {
    const struct operation *send = next_with_self(calls, count, true, &next_send);
    const struct operation *receive = next_with_self(calls, count, false, &next_receive);
    if (!send || !receive)
      return;
    size_t bytes = send->input.bytes;
    if (bytes != receive->output.bytes)
      simulator_violation("a message of %zu bytes meets a receive of %zu", bytes,
                          receive->output.bytes);
    if (bytes > 0)
      memmove(operation_resolve(receive, receive->output), operation_resolve(send, send->input),
              bytes);
  }
}

/* A message is its data one way, and an empty receipt the other way. */
static size_t add_message(struct transfer *to, const struct operation *call, struct buffer memory) {
  to[0] = (struct transfer){call->sending ? SEND : RECEIVE, call->peer,
                            operation_resolve(call, memory), memory.bytes, MESSAGES};
  to[1] = (struct transfer){call->sending ? RECEIVE : SEND, call->peer, NULL, 0, RECEIPTS};
  return 2;
}

/* The first message to or from a peer waits on the host until the peer has made its own call. */
bool messages_connect(const struct operation *calls, size_t count) {
  ncclComm_t communicator = calls[0].communicator;
  struct transfer transfers[4 * MAX_RANKS];
  size_t used = 0;
  for (const struct operation *call = calls; call < calls + count; call++) {
    if (!is_with_peer(call) || communicator->peer_connected[call->peer][call->sending])
      continue;
    communicator->peer_connected[call->peer][call->sending] = true;
    used += add_message(transfers + used, call, (struct buffer){0});
  }
  return links_exchange(communicator->links, 0, transfers, used);
}

void messages_move(const struct operation *calls, size_t count) {
  copy_to_self(calls, count);
  struct transfer *transfers = simulator_allocate(2 * count * sizeof *transfers);
  size_t used = 0;
  for (const struct operation *call = calls; call < calls + count; call++)
    if (is_with_peer(call))
      used += add_message(transfers + used, call, call->sending ? call->input : call->output);
  links_exchange(calls[0].communicator->links, 0, transfers, used);
  free(transfers);
}

static ncclResult_t check_message(struct operation *call) {
  RETURN_IF_NCCL_FAILED(check_type(call->reduction.type));
  if (call->peer < 0 || call->peer >= call->communicator->size)
    return warn(ncclInvalidArgument, "%s: invalid peer %d", call->name, call->peer);
  (call->sending ? &call->input : &call->output)->bytes =
      call->count * type_size(call->reduction.type);
  return ncclSuccess;
}

ncclResult_t ncclSend(const void *input, size_t count, ncclDataType_t type, int peer,
                      ncclComm_t communicator, cudaStream_t stream) {
  struct operation call = {.name = __func__,
                           .communicator = communicator,
                           .stream = stream,
                           .input.address = input,
                           .count = count,
                           .peer = peer,
                           .sending = true,
                           .reduction.type = type};
  return operation_submit(&call, check_message);
}

ncclResult_t ncclRecv(void *output, size_t count, ncclDataType_t type, int peer,
                      ncclComm_t communicator, cudaStream_t stream) {
  struct operation call = {.name = __func__,
                           .communicator = communicator,
                           .stream = stream,
                           .output.address = output,
                           .count = count,
                           .peer = peer,
                           .reduction.type = type};
  return operation_submit(&call, check_message);
}
