/* Matching messages with receives. */
#include "p2p/channel.h"

#include "tensor/tensor.h"

#include <inttypes.h>
#include <stdlib.h>

static size_t bucket_of(uint64_t tag) {
  return hash_add(0, tag) % BUCKETS;
}

static size_t bytes_of(const struct packet *packet) {
  return packet->count * dtype_size(packet->dtype);
}

c10d_status endpoint_create(struct mesh *mesh, delivery_callback *on_delivery,
                            struct endpoint **out) {
  size_t size = (size_t)mesh->size;
  struct endpoint *endpoint = calloc(1, sizeof *endpoint);
  if (!endpoint)
    return FAIL_MEMORY("sends and receives");
  endpoint->mesh = mesh;
  endpoint->on_delivery = on_delivery;
  endpoint->full_allowance = max_size(4 * KIB, min_size(16 * MIB / size, 256 * KIB));
  endpoint->channels = calloc(size, sizeof *endpoint->channels);
  if (!endpoint->channels ||
      poller_open(&endpoint->poller, 2 * size, mesh->message_doorbell) != C10D_OK) {
    endpoint_destroy(endpoint, 0);
    return FAIL_MEMORY("sends and receives");
  }
  for (size_t peer = 0; peer < size; peer++)
    endpoint->channels[peer].allowance = endpoint->full_allowance;
  *out = endpoint;
  return C10D_OK;
}

static bool has_unsent(const struct endpoint *endpoint) {
  for (int peer = 0; peer < endpoint->mesh->size; peer++)
    if (endpoint->channels[peer].out && socket_has_unsent(endpoint->channels[peer].out->fd))
      return true;
  return false;
}

/* Incoming links close first: a peer may be waiting, as this rank is about to, for its last bytes
 * to be taken. */
static void close_links(struct endpoint *endpoint, int64_t deadline) {
  for (int peer = 0; peer < endpoint->mesh->size; peer++) {
    link_close(endpoint->channels[peer].in);
    free(endpoint->channels[peer].in_unexpected);
  }
  while (has_unsent(endpoint) && clock_now() < deadline) {
    for (struct arrival arrival; mesh_claim(endpoint->mesh, NO_RANK, PURPOSE_MESSAGES, &arrival);)
      arrival_close(&arrival);
    clock_nap(MILLISECOND);
  }
  for (int peer = 0; peer < endpoint->mesh->size; peer++)
    link_close(endpoint->channels[peer].out);
}

void endpoint_destroy(struct endpoint *endpoint, int64_t deadline) {
  if (!endpoint)
    return;
  if (endpoint->channels)
    close_links(endpoint, deadline);
  for (size_t bucket = 0; bucket < BUCKETS; bucket++)
    for (struct list_node *unexpected; (unexpected = list_take(&endpoint->unexpected[bucket]));)
      free(unexpected);
  free(endpoint->channels);
  poller_close(&endpoint->poller);
  free(endpoint);
}

bool endpoint_is_only_listening(const struct endpoint *endpoint) {
  return endpoint->messages == endpoint->unmatched;
}

void endpoint_deliver(struct endpoint *endpoint, struct message *message) {
  endpoint->messages--;
  endpoint->channels[message->peer].messages--;
  endpoint->on_delivery(message);
}

struct packet endpoint_announce(struct endpoint *endpoint, struct message *send) {
  struct channel *channel = &endpoint->channels[send->peer];
  struct packet packet = {send->tag, send->tensor.count, .dtype = (uint16_t)send->tensor.dtype};
  size_t bytes = tensor_bytes(&send->tensor);
  if (bytes <= endpoint->full_allowance / 4 && message_cost(bytes) <= channel->allowance) {
    channel->allowance -= message_cost(bytes);
    packet.kind = PACKET_EAGER;
  } else {
    packet.kind = PACKET_OFFER;
    packet.offer = send->offer = ++endpoint->offers_made;
  }
  return packet;
}

/* Ties a receive to a message. */
static c10d_status pair(struct endpoint *endpoint, struct message *receive, int from,
                        const struct packet *packet) {
  if (receive->peer == NO_RANK) {
    endpoint->from_anyone--;
    endpoint->channels[from].messages++;
    endpoint->first_heard = from + 1;
    receive->peer = from;
  }
  const c10d_tensor *tensor = &receive->tensor;
  if (tensor->count == packet->count && tensor->dtype == packet->dtype)
    return C10D_OK;
  return FAIL(C10D_E_MISMATCH,
              "a send and its receive differ in %s (tag %" PRIu64 "): rank %d sends %" PRIu64
              " %s, but rank %d expects %zu %s",
              tensor->dtype == packet->dtype ? "count" : "dtype", packet->tag, from, packet->count,
              c10d_dtype_name(packet->dtype), endpoint->mesh->rank, tensor->count,
              c10d_dtype_name(tensor->dtype));
}

static bool wants(const struct message *receive, int from, uint64_t tag) {
  return receive->tag == tag && (receive->peer == from || receive->peer == NO_RANK);
}

c10d_status endpoint_match(struct endpoint *endpoint, int from, const struct packet *packet,
                           struct message **out) {
  struct list *receives = &endpoint->receives[bucket_of(packet->tag)];
  struct list_node *node = receives->first;
  while (node && !wants(message_of(node), from, packet->tag))
    node = node->next;
  *out = message_of(node);
  if (!node)
    return C10D_OK;
  list_remove(receives, node);
  endpoint->unmatched--;
  return pair(endpoint, *out, from, packet);
}

c10d_status endpoint_make_unexpected(int from, const struct packet *packet,
                                     struct unexpected **out) {
  *out = malloc(sizeof **out + (packet->kind == PACKET_EAGER ? bytes_of(packet) : 0));
  if (!*out)
    return FAIL_MEMORY("a message that has no receive yet");
  **out = (struct unexpected){.from = from, .packet = *packet};
  return C10D_OK;
}

void endpoint_accept(struct channel *channel, struct message *receive, uint64_t offer) {
  receive->offer = offer;
  list_append(&channel->to_accept, &receive->node);
}

static void hand_to_receive(struct endpoint *endpoint, const struct unexpected *unexpected,
                            struct message *receive) {
  struct channel *channel = &endpoint->channels[unexpected->from];
  size_t bytes = bytes_of(&unexpected->packet);
  if (unexpected->own_send) {
    copy_bytes(receive->tensor.data, unexpected->own_send->tensor.data, bytes);
    endpoint_deliver(endpoint, unexpected->own_send);
  } else if (unexpected->packet.kind == PACKET_EAGER) {
    copy_bytes(receive->tensor.data, unexpected->data, bytes);
    *(unexpected->from == endpoint->mesh->rank ? &channel->allowance : &channel->freed) +=
        message_cost(bytes);
  } else {
    endpoint_accept(channel, receive, unexpected->packet.offer);
    return;
  }
  endpoint_deliver(endpoint, receive);
}

c10d_status endpoint_file_unexpected(struct endpoint *endpoint, struct unexpected *unexpected) {
  struct message *receive;
  c10d_status status = endpoint_match(endpoint, unexpected->from, &unexpected->packet, &receive);
  if (!receive) {
    list_append(&endpoint->unexpected[bucket_of(unexpected->packet.tag)], &unexpected->node);
    return C10D_OK;
  }
  if (status == C10D_OK)
    hand_to_receive(endpoint, unexpected, receive);
  free(unexpected);
  return status;
}

static c10d_status post_receive(struct endpoint *endpoint, struct message *receive) {
  struct list *bucket = &endpoint->unexpected[bucket_of(receive->tag)];
  for (struct list_node *node = bucket->first; node; node = node->next) {
    struct unexpected *unexpected = (struct unexpected *)node;
    if (!wants(receive, unexpected->from, unexpected->packet.tag))
      continue;
    TRY(pair(endpoint, receive, unexpected->from, &unexpected->packet));
    list_remove(bucket, node);
    hand_to_receive(endpoint, unexpected, receive);
    free(unexpected);
    return C10D_OK;
  }
  list_append(&endpoint->receives[bucket_of(receive->tag)], &receive->node);
  endpoint->unmatched++;
  return C10D_OK;
}

static c10d_status send_to_self(struct endpoint *endpoint, struct message *send) {
  struct packet packet = endpoint_announce(endpoint, send);
  struct unexpected *unexpected;
  TRY(endpoint_make_unexpected(send->peer, &packet, &unexpected));
  if (packet.kind == PACKET_OFFER) {
    unexpected->own_send = send;
  } else {
    copy_bytes(unexpected->data, send->tensor.data, bytes_of(&packet));
    endpoint_deliver(endpoint, send);
  }
  return endpoint_file_unexpected(endpoint, unexpected);
}

c10d_status endpoint_post(struct endpoint *endpoint, struct message *message) {
  endpoint->messages++;
  *(message->peer == NO_RANK ? &endpoint->from_anyone
                             : &endpoint->channels[message->peer].messages) += 1;
  if (!message->sending)
    return post_receive(endpoint, message);
  if (message->peer == endpoint->mesh->rank)
    return send_to_self(endpoint, message);
  list_append(&endpoint->channels[message->peer].to_announce, &message->node);
  return C10D_OK;
}
