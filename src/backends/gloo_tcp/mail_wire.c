/* Moving the mail's packets through links. */
#include "backends/gloo_tcp/mail_state.h"

#include "base/descriptor.h"
#include "tensor/tensor.h"

/* A peer that has left may have sent what is wanted just before, on a link not yet accepted. */
#define GRACE (100 * MILLISECOND)

static void note_end(struct route *route, bool *ended) {
  *ended = true;
  if (route->gone_at == 0)
    route->gone_at = clock_now();
}

/* ---- Writing. ---- */

/* `letter`'s data follows the packet, unless that is NULL. */
static void start_packet(struct route *route, struct packet packet, struct letter *letter) {
  packet.credit = (uint32_t)route->freed;
  route->stored -= route->freed;
  route->freed = 0;
  route->written = packet;
  route->out_frame = (struct frame){&route->written, letter ? letter->tensor.data : NULL,
                                    sizeof packet, letter ? tensor_bytes(&letter->tensor) : 0, 0};
  route->out_letter = letter;
  route->writing = true;
}

static void announce(struct mail *mail, struct route *route, struct letter *send) {
  struct packet packet = mail_announce(mail, send);
  start_packet(route, packet, packet.kind == PACKET_MESSAGE ? send : NULL);
  if (packet.kind == PACKET_OFFER) {
    route->offers_out++;
    list_append(&mail->offered[send->offer % BUCKETS], &send->node);
  }
}

/* Accepts go first, as they start data in the other direction. False if there is nothing to say. */
static bool start_next_packet(struct mail *mail, struct route *route) {
  struct letter *letter;
  if ((letter = letter_of(list_take(&route->to_accept)))) {
    route->offers_in--;
    list_append(&route->awaiting_data, &letter->node);
    start_packet(route, (struct packet){.offer = letter->offer, .kind = PACKET_ACCEPT}, NULL);
  } else if (route->to_announce.first && route->offers_out < MOST_OFFERS) {
    announce(mail, route, letter_of(list_take(&route->to_announce)));
  } else if ((letter = letter_of(list_take(&route->to_transmit)))) {
    start_packet(route, (struct packet){.offer = letter->offer, .kind = PACKET_DATA}, letter);
  } else if (route->freed >= mail->full_allowance / 2) {
    start_packet(route, (struct packet){.kind = PACKET_CREDIT}, NULL);
  }
  return route->writing;
}

static void write_route(struct mail *mail, struct route *route, bool *progressed) {
  while (route->out && !route->out_ended && (route->writing || start_next_packet(mail, route))) {
    ssize_t moved = link_write(route->out, &route->out_frame);
    *progressed |= moved > 0;
    if (moved == SOCKET_CLOSED)
      note_end(route, &route->out_ended);
    if (!frame_done(&route->out_frame))
      return;
    route->writing = false;
    if (route->out_letter)
      mail_deliver(mail, route->out_letter);
  }
}

/* ---- Reading. Nothing in a packet is trusted. ---- */

static c10d_status broken_packet(int from) {
  return FAIL(C10D_E_FORMAT, "rank %d sent a packet that breaks the protocol", from);
}

static void expect_payload(struct route *route, void *data, size_t bytes) {
  route->in_frame.payload = data;
  route->in_frame.payload_bytes = bytes;
}

static c10d_status open_message(struct mail *mail, struct route *route, int from) {
  const struct packet *packet = &route->read;
  if (packet->count > mail->full_allowance)
    return broken_packet(from);
  size_t bytes = packet->count * dtype_size(packet->dtype);
  route->stored += message_cost(bytes);
  if (route->stored > mail->full_allowance)
    return broken_packet(from);
  TRY(mail_match(mail, from, packet, &route->in_letter));
  if (route->in_letter) {
    route->freed += message_cost(bytes);
    expect_payload(route, route->in_letter->tensor.data, bytes);
    return C10D_OK;
  }
  TRY(mail_make_stray(from, packet, &route->in_stray));
  expect_payload(route, route->in_stray->data, bytes);
  return C10D_OK;
}

static c10d_status open_offer(struct mail *mail, struct route *route, int from) {
  struct letter *receive;
  if (++route->offers_in > MOST_OFFERS)
    return broken_packet(from);
  TRY(mail_match(mail, from, &route->read, &receive));
  if (!receive)
    return mail_make_stray(from, &route->read, &route->in_stray);
  mail_accept(route, receive, route->read.offer);
  return C10D_OK;
}

static c10d_status open_accept(struct mail *mail, struct route *route, int from) {
  struct list *offered = &mail->offered[route->read.offer % BUCKETS];
  struct list_node *node = offered->first;
  while (node && letter_of(node)->offer != route->read.offer)
    node = node->next;
  if (!node || letter_of(node)->peer != from)
    return broken_packet(from);
  list_remove(offered, node);
  list_append(&route->to_transmit, node);
  route->offers_out--;
  return C10D_OK;
}

static c10d_status open_data(struct route *route, int from) {
  struct letter *receive = letter_of(list_take(&route->awaiting_data));
  if (!receive || receive->offer != route->read.offer)
    return broken_packet(from);
  route->in_letter = receive;
  expect_payload(route, receive->tensor.data, tensor_bytes(&receive->tensor));
  return C10D_OK;
}

/* Acts on a packet's header, and says where its payload goes. */
static c10d_status open_packet(struct mail *mail, struct route *route, int from) {
  const struct packet *packet = &route->read;
  route->allowance += packet->credit;
  if (route->allowance > mail->full_allowance ||
      (packet->kind <= PACKET_OFFER && !dtype_valid(packet->dtype)))
    return broken_packet(from);
  switch (packet->kind) {
  case PACKET_MESSAGE: return open_message(mail, route, from);
  case PACKET_OFFER: return open_offer(mail, route, from);
  case PACKET_ACCEPT: return open_accept(mail, route, from);
  case PACKET_DATA: return open_data(route, from);
  case PACKET_CREDIT: return C10D_OK;
  default: return broken_packet(from);
  }
}

static void expect_packet(struct route *route) {
  route->in_frame = (struct frame){&route->read, NULL, sizeof route->read, 0, 0};
  route->in_letter = NULL;
  route->in_stray = NULL;
}

static c10d_status close_packet(struct mail *mail, struct route *route) {
  struct letter *receive = route->in_letter;
  struct stray *stray = route->in_stray;
  expect_packet(route);
  if (receive)
    mail_deliver(mail, receive);
  return stray ? mail_file_stray(mail, stray) : C10D_OK;
}

/* What nobody is waiting for stays in the link. */
static bool is_read(const struct mail *mail, const struct route *route) {
  return route->in && !route->in_ended && (route->letters > 0 || mail->from_anyone > 0);
}

static c10d_status read_route(struct mail *mail, int from, bool *progressed) {
  struct route *route = &mail->routes[from];
  while (is_read(mail, route)) {
    bool had_header = route->in_frame.moved >= sizeof route->read;
    ssize_t moved = link_read(route->in, &route->in_frame);
    if (moved == SOCKET_CLOSED)
      note_end(route, &route->in_ended);
    if (moved <= 0)
      break;
    *progressed = true;
    if (!had_header && frame_done(&route->in_frame))
      TRY(open_packet(mail, route, from));
    if (frame_done(&route->in_frame))
      TRY(close_packet(mail, route));
    else if (had_header)
      break; /* so that a long message does not hold up the other direction */
  }
  return C10D_OK;
}

/* ---- Links. ---- */

static c10d_status accept_links(struct mail *mail) {
  struct arrival arrival;
  while (mesh_claim(mail->mesh, NO_RANK, PURPOSE_MAIL, &arrival)) {
    struct route *route = &mail->routes[arrival.peer];
    if (route->in) {
      arrival_close(&arrival);
      return broken_packet(arrival.peer);
    }
    TRY(link_accept(mail->mesh, arrival, &route->in));
    expect_packet(route);
  }
  return C10D_OK;
}

/* A receiver dials too, even with nothing to say: the link's end shows that the peer has left. */
static c10d_status dial_if_needed(struct mail *mail, int peer, struct wait *wait) {
  struct route *route = &mail->routes[peer];
  if (route->out || route->out_ended || (route->letters == 0 && route->freed == 0))
    return C10D_OK;
  c10d_status status = link_dial(mail->mesh, peer, PURPOSE_MAIL, wait, &route->out);
  if (status != C10D_E_PEER)
    return status;
  note_end(route, &route->out_ended);
  return C10D_OK;
}

c10d_status mail_progress(struct mail *mail, struct wait *wait, bool *progressed) {
  TRY(accept_links(mail));
  for (int turn = 0, first = mail->first_heard; turn < mail->mesh->size; turn++) {
    int peer = (first + turn) % mail->mesh->size;
    if (peer == mail->mesh->rank)
      continue;
    TRY(read_route(mail, peer, progressed));
    TRY(dial_if_needed(mail, peer, wait));
    write_route(mail, &mail->routes[peer], progressed);
  }
  return C10D_OK;
}

static bool is_watched(const struct route *route) {
  return route->out && !route->out_ended && route->letters > 0;
}

/* A peer never writes on the outgoing link, which so turns readable only when it ends. */
static void sleep_on_links(struct mail *mail, int most_ms) {
  struct route *end = mail->routes + mail->mesh->size;
  for (struct route *route = mail->routes; route < end; route++) {
    if (is_read(mail, route))
      poller_add(&mail->poller, route->in, POLLIN);
    if (is_watched(route))
      poller_add(&mail->poller, route->out, route->writing ? POLLIN | POLLOUT : POLLIN);
  }
  poller_sleep(&mail->poller, most_ms);
  for (struct route *route = mail->routes; route < end; route++)
    if (is_watched(route) && route->out->has_woken &&
        link_read(route->out, &(struct frame){&(char){0}, NULL, 1, 0, 0}) != 0)
      note_end(route, &route->out_ended);
}

c10d_status mail_sleep(struct mail *mail, struct wait *wait) {
  int64_t now = clock_now();
  for (int peer = 0; peer < mail->mesh->size; peer++) {
    const struct route *route = &mail->routes[peer];
    bool drained = !route->in || route->in_ended;
    if (route->letters > 0 && route->gone_at != 0 && drained && now > route->gone_at + GRACE)
      return wait_lost(wait, peer);
  }
  sleep_on_links(mail, wait_nap_ms(wait));
  return C10D_OK;
}
