/* Moving the endpoint's packets through links. */
#include "p2p/channel.h"

#include "base/descriptor.h"
#include "tensor/tensor.h"

/* A peer that has left may have sent what is wanted just before, on a link not yet accepted. */
#define GRACE (100 * MILLISECOND)

static void note_end(struct channel *channel, bool *ended) {
  *ended = true;
  if (channel->gone_at == 0)
    channel->gone_at = clock_now();
}

/* ---- Writing. ---- */

/* `message`'s data follows the packet, unless that is NULL. */
static void start_packet(struct channel *channel, struct packet packet, struct message *message) {
  packet.credit = (uint32_t)channel->freed;
  channel->stored -= channel->freed;
  channel->freed = 0;
  channel->written = packet;
  channel->out_frame =
      (struct frame){&channel->written, message ? message->tensor.data : NULL, sizeof packet,
                     message ? tensor_bytes(&message->tensor) : 0, 0};
  channel->out_message = message;
  channel->writing = true;
}

static void announce(struct endpoint *endpoint, struct channel *channel, struct message *send) {
  struct packet packet = endpoint_announce(endpoint, send);
  start_packet(channel, packet, packet.kind == PACKET_EAGER ? send : NULL);
  if (packet.kind == PACKET_OFFER) {
    channel->offers_out++;
    list_append(&endpoint->offered[send->offer % BUCKETS], &send->node);
  }
}

/* Accepts go first, as they start data in the other direction. False if there is nothing to say. */
static bool start_next_packet(struct endpoint *endpoint, struct channel *channel) {
  struct message *message;
  if ((message = message_of(list_take(&channel->to_accept)))) {
    channel->offers_in--;
    list_append(&channel->awaiting_data, &message->node);
    start_packet(channel, (struct packet){.offer = message->offer, .kind = PACKET_ACCEPT}, NULL);
  } else if (channel->to_announce.first && channel->offers_out < MOST_OFFERS) {
    announce(endpoint, channel, message_of(list_take(&channel->to_announce)));
  } else if ((message = message_of(list_take(&channel->to_transmit)))) {
    start_packet(channel, (struct packet){.offer = message->offer, .kind = PACKET_DATA}, message);
  } else if (channel->freed >= endpoint->full_allowance / 2) {
    start_packet(channel, (struct packet){.kind = PACKET_CREDIT}, NULL);
  }
  return channel->writing;
}

static void write_channel(struct endpoint *endpoint, struct channel *channel, bool *progressed) {
  while (channel->out && !channel->out_ended &&
         (channel->writing || start_next_packet(endpoint, channel))) {
    ssize_t moved = link_write(channel->out, &channel->out_frame);
    *progressed |= moved > 0;
    if (moved == SOCKET_CLOSED)
      note_end(channel, &channel->out_ended);
    if (!frame_done(&channel->out_frame))
      return;
    channel->writing = false;
    if (channel->out_message)
      endpoint_deliver(endpoint, channel->out_message);
  }
}

/* ---- Reading. Nothing in a packet is trusted. ---- */

static c10d_status broken_packet(int from) {
  return FAIL(C10D_E_FORMAT, "rank %d sent a packet that breaks the protocol", from);
}

static void expect_payload(struct channel *channel, void *data, size_t bytes) {
  channel->in_frame.payload = data;
  channel->in_frame.payload_bytes = bytes;
}

static c10d_status open_message(struct endpoint *endpoint, struct channel *channel, int from) {
  const struct packet *packet = &channel->read;
  if (packet->count > endpoint->full_allowance)
    return broken_packet(from);
  size_t bytes = packet->count * dtype_size(packet->dtype);
  channel->stored += message_cost(bytes);
  if (channel->stored > endpoint->full_allowance)
    return broken_packet(from);
  TRY(endpoint_match(endpoint, from, packet, &channel->in_message));
  if (channel->in_message) {
    channel->freed += message_cost(bytes);
    expect_payload(channel, channel->in_message->tensor.data, bytes);
    return C10D_OK;
  }
  TRY(endpoint_make_unexpected(from, packet, &channel->in_unexpected));
  expect_payload(channel, channel->in_unexpected->data, bytes);
  return C10D_OK;
}

static c10d_status open_offer(struct endpoint *endpoint, struct channel *channel, int from) {
  struct message *receive;
  if (++channel->offers_in > MOST_OFFERS)
    return broken_packet(from);
  TRY(endpoint_match(endpoint, from, &channel->read, &receive));
  if (!receive)
    return endpoint_make_unexpected(from, &channel->read, &channel->in_unexpected);
  endpoint_accept(channel, receive, channel->read.offer);
  return C10D_OK;
}

static c10d_status open_accept(struct endpoint *endpoint, struct channel *channel, int from) {
  struct list *offered = &endpoint->offered[channel->read.offer % BUCKETS];
  struct list_node *node = offered->first;
  while (node && message_of(node)->offer != channel->read.offer)
    node = node->next;
  if (!node || message_of(node)->peer != from)
    return broken_packet(from);
  list_remove(offered, node);
  list_append(&channel->to_transmit, node);
  channel->offers_out--;
  return C10D_OK;
}

static c10d_status open_data(struct channel *channel, int from) {
  struct message *receive = message_of(list_take(&channel->awaiting_data));
  if (!receive || receive->offer != channel->read.offer)
    return broken_packet(from);
  channel->in_message = receive;
  expect_payload(channel, receive->tensor.data, tensor_bytes(&receive->tensor));
  return C10D_OK;
}

/* Acts on a packet's header, and says where its payload goes. */
static c10d_status open_packet(struct endpoint *endpoint, struct channel *channel, int from) {
  const struct packet *packet = &channel->read;
  channel->allowance += packet->credit;
  if (channel->allowance > endpoint->full_allowance ||
      (packet->kind <= PACKET_OFFER && !dtype_valid(packet->dtype)))
    return broken_packet(from);
  switch (packet->kind) {
  case PACKET_EAGER: return open_message(endpoint, channel, from);
  case PACKET_OFFER: return open_offer(endpoint, channel, from);
  case PACKET_ACCEPT: return open_accept(endpoint, channel, from);
  case PACKET_DATA: return open_data(channel, from);
  case PACKET_CREDIT: return C10D_OK;
  default: return broken_packet(from);
  }
}

static void expect_packet(struct channel *channel) {
  channel->in_frame = (struct frame){&channel->read, NULL, sizeof channel->read, 0, 0};
  channel->in_message = NULL;
  channel->in_unexpected = NULL;
}

static c10d_status close_packet(struct endpoint *endpoint, struct channel *channel) {
  struct message *receive = channel->in_message;
  struct unexpected *unexpected = channel->in_unexpected;
  expect_packet(channel);
  if (receive)
    endpoint_deliver(endpoint, receive);
  return unexpected ? endpoint_file_unexpected(endpoint, unexpected) : C10D_OK;
}

/* What nobody is waiting for stays in the link. */
static bool is_read(const struct endpoint *endpoint, const struct channel *channel) {
  return channel->in && !channel->in_ended && (channel->messages > 0 || endpoint->from_anyone > 0);
}

static c10d_status read_channel(struct endpoint *endpoint, int from, bool *progressed) {
  struct channel *channel = &endpoint->channels[from];
  while (is_read(endpoint, channel)) {
    bool had_header = channel->in_frame.moved >= sizeof channel->read;
    ssize_t moved = link_read(channel->in, &channel->in_frame);
    if (moved == SOCKET_CLOSED)
      note_end(channel, &channel->in_ended);
    if (moved <= 0)
      break;
    *progressed = true;
    if (!had_header && frame_done(&channel->in_frame))
      TRY(open_packet(endpoint, channel, from));
    if (frame_done(&channel->in_frame))
      TRY(close_packet(endpoint, channel));
    else if (had_header)
      break; /* so that a long message does not hold up the other direction */
  }
  return C10D_OK;
}

/* ---- Links. ---- */

static c10d_status accept_links(struct endpoint *endpoint) {
  struct arrival arrival;
  while (mesh_claim(endpoint->mesh, NO_RANK, PURPOSE_MESSAGES, &arrival)) {
    struct channel *channel = &endpoint->channels[arrival.peer];
    if (channel->in) {
      arrival_close(&arrival);
      return broken_packet(arrival.peer);
    }
    TRY(link_accept(endpoint->mesh, arrival, &channel->in));
    expect_packet(channel);
  }
  return C10D_OK;
}

/* A receiver dials too, even with nothing to say: the link's end shows that the peer has left. */
static c10d_status dial_if_needed(struct endpoint *endpoint, int peer, struct wait *wait) {
  struct channel *channel = &endpoint->channels[peer];
  if (channel->out || channel->out_ended || (channel->messages == 0 && channel->freed == 0))
    return C10D_OK;
  c10d_status status = link_dial(endpoint->mesh, peer, PURPOSE_MESSAGES, wait, &channel->out);
  if (status != C10D_E_PEER)
    return status;
  note_end(channel, &channel->out_ended);
  return C10D_OK;
}

c10d_status endpoint_progress(struct endpoint *endpoint, struct wait *wait, bool *progressed) {
  TRY(accept_links(endpoint));
  for (int turn = 0, first = endpoint->first_heard; turn < endpoint->mesh->size; turn++) {
    int peer = (first + turn) % endpoint->mesh->size;
    if (peer == endpoint->mesh->rank)
      continue;
    TRY(read_channel(endpoint, peer, progressed));
    TRY(dial_if_needed(endpoint, peer, wait));
    write_channel(endpoint, &endpoint->channels[peer], progressed);
  }
  return C10D_OK;
}

static bool is_watched(const struct channel *channel) {
  return channel->out && !channel->out_ended && channel->messages > 0;
}

/* A peer never writes on the outgoing link, which so turns readable only when it ends. */
static void sleep_on_links(struct endpoint *endpoint, int most_ms) {
  struct channel *end = endpoint->channels + endpoint->mesh->size;
  for (struct channel *channel = endpoint->channels; channel < end; channel++) {
    if (is_read(endpoint, channel))
      poller_add(&endpoint->poller, channel->in, POLLIN);
    if (is_watched(channel))
      poller_add(&endpoint->poller, channel->out, channel->writing ? POLLIN | POLLOUT : POLLIN);
  }
  poller_sleep(&endpoint->poller, most_ms);
  for (struct channel *channel = endpoint->channels; channel < end; channel++)
    if (is_watched(channel) && channel->out->has_woken &&
        link_read(channel->out, &(struct frame){&(char){0}, NULL, 1, 0, 0}) != 0)
      note_end(channel, &channel->out_ended);
}

c10d_status endpoint_sleep(struct endpoint *endpoint, struct wait *wait) {
  int64_t now = clock_now();
  for (int peer = 0; peer < endpoint->mesh->size; peer++) {
    const struct channel *channel = &endpoint->channels[peer];
    bool drained = !channel->in || channel->in_ended;
    if (channel->messages > 0 && channel->gone_at != 0 && drained && now > channel->gone_at + GRACE)
      return wait_lost(wait, peer);
  }
  sleep_on_links(endpoint, wait_nap_ms(wait));
  return C10D_OK;
}
