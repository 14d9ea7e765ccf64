/* What becomes of a message when it meets its receive, or finds none. */
#include "p2p/channel.h"

#include <inttypes.h>
#include <stdlib.h>

void protocol_announce(struct endpoint *endpoint, struct message *send, struct packet *out) {
  struct channel *channel = &endpoint->channels[send->peer];
  bool is_eager = can_be_eager(endpoint, channel, tensor_bytes(&send->tensor));
  if (is_eager)
    channel->credit -= eager_cost(tensor_bytes(&send->tensor));
  else
    send->rendezvous = ++endpoint->rendezvous_made;
  *out = (struct packet){send->tag,
                         send->tensor.count,
                         send->rendezvous,
                         0,
                         is_eager ? PACKET_EAGER : PACKET_REQUEST_TO_SEND,
                         (uint16_t)send->tensor.dtype};
}

static c10d_status check_fit(const struct message *receive, int rank, int from,
                             const struct packet *packet) {
  const c10d_tensor *tensor = &receive->tensor;
  bool fits = receive->takes_less ? packet->count <= tensor->count : packet->count == tensor->count;
  if (receive->only_looks || (fits && tensor->dtype == packet->dtype))
    return C10D_OK;
  return FAIL(C10D_E_MISMATCH,
              "a send and its receive differ in %s (tag %" PRIu64 "): rank %d sends %" PRIu64
              " %s, but rank %d expects %s%zu %s",
              tensor->dtype == packet->dtype ? "count" : "dtype", packet->tag, from, packet->count,
              c10d_dtype_name(packet->dtype), rank, receive->takes_less ? "at most " : "",
              tensor->count, c10d_dtype_name(tensor->dtype));
}

static c10d_status pair(struct endpoint *endpoint, struct message *receive, int from,
                        const struct packet *packet) {
  TRY(check_fit(receive, endpoint->mesh->rank, from, packet));
  if (receive->peer == NO_RANK) {
    count_message(endpoint, receive, -1);
    receive->peer = from;
    count_message(endpoint, receive, 1);
    endpoint->first_heard = (from + 1) % endpoint->mesh->size;
  }
  receive->tag = packet->tag;
  receive->tensor.count = packet->count;
  receive->tensor.dtype = packet->dtype;
  return C10D_OK;
}

c10d_status protocol_match(struct endpoint *endpoint, int from, const struct packet *packet,
                           bool whole, struct message **out) {
  *out = NULL;
  while (!*out) {
    struct message *receive = matcher_find_posted(&endpoint->matcher, from, packet->tag);
    if (!receive || (receive->only_looks && !whole))
      break;
    matcher_withdraw(&endpoint->matcher, receive);
    endpoint->unmatched--;
    TRY(pair(endpoint, receive, from, packet));
    if (receive->only_looks)
      deliver(endpoint, receive);
    else
      *out = receive;
  }
  return C10D_OK;
}

c10d_status protocol_make_unexpected(int from, const struct packet *packet,
                                     struct unexpected **out) {
  *out = malloc(sizeof **out + (packet->kind == PACKET_EAGER ? packet_bytes(packet) : 0));
  if (!*out)
    return FAIL_MEMORY("a message that has no receive yet");
  **out = (struct unexpected){.from = from, .packet = *packet};
  return C10D_OK;
}

void protocol_clear(struct channel *channel, struct message *receive, uint64_t rendezvous) {
  receive->rendezvous = rendezvous;
  list_append(&channel->to_clear, &receive->node);
}

static void hand_to_receive(struct endpoint *endpoint, const struct unexpected *unexpected,
                            struct message *receive) {
  struct channel *channel = &endpoint->channels[unexpected->from];
  size_t bytes = packet_bytes(&unexpected->packet);
  if (unexpected->own_send) {
    copy_bytes(receive->tensor.data, unexpected->own_send->tensor.data, bytes);
    deliver(endpoint, unexpected->own_send);
  } else if (unexpected->packet.kind == PACKET_EAGER) {
    copy_bytes(receive->tensor.data, unexpected->data, bytes);
    bool is_own = unexpected->from == endpoint->mesh->rank;
    *(is_own ? &channel->credit : &channel->freed) += eager_cost(bytes);
  } else {
    protocol_clear(channel, receive, unexpected->packet.rendezvous);
    return;
  }
  deliver(endpoint, receive);
}

c10d_status protocol_file(struct endpoint *endpoint, struct unexpected *unexpected) {
  struct message *receive;
  c10d_status status =
      protocol_match(endpoint, unexpected->from, &unexpected->packet, true, &receive);
  if (status == C10D_OK && receive)
    hand_to_receive(endpoint, unexpected, receive);
  else if (status == C10D_OK)
    status = matcher_keep(&endpoint->matcher, unexpected);
  if (status != C10D_OK || receive)
    free(unexpected);
  return status;
}

c10d_status protocol_take(struct endpoint *endpoint, struct message *receive,
                          struct unexpected *unexpected) {
  TRY(pair(endpoint, receive, unexpected->from, &unexpected->packet));
  if (receive->only_looks) {
    deliver(endpoint, receive);
    return C10D_OK;
  }
  matcher_remove(&endpoint->matcher, unexpected);
  hand_to_receive(endpoint, unexpected, receive);
  free(unexpected);
  return C10D_OK;
}
