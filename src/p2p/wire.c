/* Moving the endpoint's packets through links. */
#include "p2p/channel.h"

/* A dial's socket is not polled, but looked at this often. */
enum { DIAL_NAP_MS = 2 };

/* A send that awaits its clearance is posted in the matcher, under a tag of its own. */
static uint64_t clearance_tag(uint64_t rendezvous) {
  return ANY_TAG | rendezvous;
}

static void note_end(struct channel *channel, bool *ended) {
  *ended = true;
  if (channel->gone_at == 0)
    channel->gone_at = clock_now();
}

/* ---- Writing. ---- */

/* Sends `written`, and after it the message's data, unless that is NULL. */
static void start_packet(struct channel *channel, struct message *message) {
  channel->written.credit = (uint32_t)channel->freed;
  channel->stored -= channel->freed;
  channel->freed = 0;
  channel->out_frame =
      (struct frame){&channel->written, message ? message->tensor.data : NULL,
                     sizeof channel->written, message ? tensor_bytes(&message->tensor) : 0, 0};
  channel->out_message = message;
  channel->writing = true;
}

static void start_reply(struct channel *channel, enum packet_kind kind, struct message *message) {
  channel->written = (struct packet){.rendezvous = message ? message->rendezvous : 0, .kind = kind};
  start_packet(channel, kind == PACKET_DATA ? message : NULL);
}

static c10d_status announce(struct endpoint *endpoint, struct channel *channel,
                            struct message *send) {
  protocol_announce(endpoint, send, &channel->written);
  bool is_eager = channel->written.kind == PACKET_EAGER;
  start_packet(channel, is_eager ? send : NULL);
  if (is_eager)
    return C10D_OK;
  channel->rendezvous_out++;
  return matcher_post(&endpoint->matcher, send, clearance_tag(send->rendezvous));
}

/* Clearances go first, as they start data in the other direction. There may be nothing to say. */
static c10d_status start_next_packet(struct endpoint *endpoint, struct channel *channel) {
  struct message *message;
  if ((message = message_of(list_take(&channel->to_clear)))) {
    channel->rendezvous_in--;
    list_append(&channel->awaiting_data, &message->node);
    start_reply(channel, PACKET_CLEAR_TO_SEND, message);
  } else if (channel->to_announce.first && channel->rendezvous_out < MOST_RENDEZVOUS) {
    return announce(endpoint, channel, message_of(list_take(&channel->to_announce)));
  } else if ((message = message_of(list_take(&channel->to_transmit)))) {
    start_reply(channel, PACKET_DATA, message);
  } else if (channel->freed >= endpoint->full_credit / 2) {
    start_reply(channel, PACKET_CREDIT, NULL);
  }
  return C10D_OK;
}

c10d_status wire_write(struct endpoint *endpoint, struct channel *channel, bool *progressed) {
  while (channel->out && !channel->out_ended) {
    if (!channel->writing)
      TRY(start_next_packet(endpoint, channel));
    if (!channel->writing)
      break;
    ssize_t moved = link_write(channel->out, &channel->out_frame);
    *progressed |= moved > 0;
    if (moved == SOCKET_CLOSED) {
      TRY(link_check(channel->out, (int)(channel - endpoint->channels)));
      note_end(channel, &channel->out_ended);
    }
    if (!frame_done(&channel->out_frame))
      break;
    channel->writing = false;
    if (channel->out_message)
      deliver(endpoint, channel->out_message);
  }
  return C10D_OK;
}

/* ---- Reading. Nothing in a packet is trusted. ---- */

static c10d_status broken_packet(int from) {
  return FAIL(C10D_E_FORMAT, "rank %d sent a packet that breaks the protocol", from);
}

static void expect_payload(struct channel *channel, void *data, size_t bytes) {
  channel->in_frame.payload = data;
  channel->in_frame.payload_bytes = bytes;
}

static c10d_status open_eager(struct endpoint *endpoint, struct channel *channel, int from) {
  const struct packet *packet = &channel->read;
  if (packet->count > endpoint->full_credit)
    return broken_packet(from);
  size_t bytes = packet_bytes(packet);
  channel->stored += eager_cost(bytes);
  if (channel->stored > endpoint->full_credit)
    return broken_packet(from);
  TRY(protocol_match(endpoint, from, packet, false, &channel->in_message));
  if (channel->in_message) {
    channel->freed += eager_cost(bytes);
    expect_payload(channel, channel->in_message->tensor.data, bytes);
    return C10D_OK;
  }
  TRY(protocol_make_unexpected(from, packet, &channel->in_unexpected));
  expect_payload(channel, channel->in_unexpected->data, bytes);
  return C10D_OK;
}

static c10d_status open_request(struct endpoint *endpoint, struct channel *channel, int from) {
  struct message *receive;
  if (++channel->rendezvous_in > MOST_RENDEZVOUS)
    return broken_packet(from);
  TRY(protocol_match(endpoint, from, &channel->read, false, &receive));
  if (!receive)
    return protocol_make_unexpected(from, &channel->read, &channel->in_unexpected);
  protocol_clear(channel, receive, channel->read.rendezvous);
  return C10D_OK;
}

static c10d_status open_clearance(struct endpoint *endpoint, struct channel *channel, int from) {
  struct message *send =
      matcher_find_posted(&endpoint->matcher, from, clearance_tag(channel->read.rendezvous));
  if (!send || !send->sending)
    return broken_packet(from);
  matcher_withdraw(&endpoint->matcher, send);
  list_append(&channel->to_transmit, &send->node);
  channel->rendezvous_out--;
  return C10D_OK;
}

static c10d_status open_data(struct channel *channel, int from) {
  struct message *receive = message_of(list_take(&channel->awaiting_data));
  if (!receive || receive->rendezvous != channel->read.rendezvous)
    return broken_packet(from);
  channel->in_message = receive;
  expect_payload(channel, receive->tensor.data, tensor_bytes(&receive->tensor));
  return C10D_OK;
}

/* Acts on a packet's header, and says where its payload goes. */
static c10d_status open_packet(struct endpoint *endpoint, struct channel *channel, int from) {
  const struct packet *packet = &channel->read;
  channel->credit += packet->credit;
  if (channel->credit > endpoint->full_credit ||
      (packet->kind <= PACKET_REQUEST_TO_SEND &&
       (!dtype_valid(packet->dtype) || packet->tag >> 62 == ANY_TAG >> 62)))
    return broken_packet(from);
  switch (packet->kind) {
  case PACKET_EAGER: return open_eager(endpoint, channel, from);
  case PACKET_REQUEST_TO_SEND: return open_request(endpoint, channel, from);
  case PACKET_CLEAR_TO_SEND: return open_clearance(endpoint, channel, from);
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
    deliver(endpoint, receive);
  return unexpected ? protocol_file(endpoint, unexpected) : C10D_OK;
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
    if (moved == SOCKET_CLOSED) {
      TRY(link_check(channel->in, from));
      note_end(channel, &channel->in_ended);
    }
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
static c10d_status dial(const struct mesh *mesh, struct channel *channel, int peer,
                        bool *progressed) {
  enum progress progress;
  if (!channel->dialled) {
    channel->dial = dial_to(peer, PURPOSE_MESSAGES, -1);
    TRY(link_start_dial(mesh, &channel->dial, &channel->dialled));
  }
  TRY(mesh_dial_step(mesh, &channel->dial, &progress));
  if (progress == PROGRESS_PENDING)
    return C10D_OK;
  struct link *link = link_end_dial(channel->dialled, &channel->dial);
  channel->dialled = NULL;
  if (progress == PROGRESS_DONE) {
    channel->out = link;
    *progressed = true;
  } else {
    link_close(link);
    note_end(channel, &channel->out_ended);
  }
  return C10D_OK;
}

c10d_status endpoint_progress(struct endpoint *endpoint, bool *progressed) {
  const struct mesh *mesh = endpoint->mesh;
  TRY(accept_links(endpoint));
  for (int turn = 0, peer = endpoint->first_heard; turn < mesh->size; turn++, peer++) {
    peer = peer < mesh->size ? peer : 0;
    struct channel *channel = &endpoint->channels[peer];
    if (peer == mesh->rank)
      continue;
    TRY(read_channel(endpoint, peer, progressed));
    if (!channel->out && !channel->out_ended &&
        (channel->messages > 0 || channel->freed > 0 || channel->dialled))
      TRY(dial(mesh, channel, peer, progressed));
    TRY(wire_write(endpoint, channel, progressed));
  }
  return C10D_OK;
}

static bool is_watched(const struct channel *channel) {
  return channel->out && !channel->out_ended && channel->messages > 0;
}

/* A peer never writes on the outgoing link, which so turns readable only when it ends. A write
 * under way finds that out itself, as it may have been completed first. */
void endpoint_sleep(struct endpoint *endpoint, int most_ms) {
  struct channel *end = endpoint->channels + endpoint->mesh->size;
  for (struct channel *channel = endpoint->channels; channel < end; channel++) {
    if (channel->dialled && most_ms > DIAL_NAP_MS)
      most_ms = DIAL_NAP_MS;
    if (is_read(endpoint, channel))
      poller_add(&endpoint->poller, channel->in, POLLIN);
    if (is_watched(channel))
      poller_add(&endpoint->poller, channel->out, channel->writing ? POLLIN | POLLOUT : POLLIN);
  }
  poller_sleep(&endpoint->poller, most_ms);
  for (struct channel *channel = endpoint->channels; channel < end; channel++)
    if (is_watched(channel) && !channel->writing && channel->out->has_woken &&
        link_read(channel->out, &(struct frame){&(char){0}, NULL, 1, 0, 0}) != 0)
      note_end(channel, &channel->out_ended);
}
