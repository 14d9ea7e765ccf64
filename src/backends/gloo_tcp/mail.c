/* Matching messages with receives. */
#include "backends/gloo_tcp/mail_state.h"

#include "tensor/tensor.h"

#include <inttypes.h>
#include <stdlib.h>

static size_t bucket_of(uint64_t tag) {
  return hash_add(0, tag) % BUCKETS;
}

static size_t bytes_of(const struct packet *packet) {
  return packet->count * dtype_size(packet->dtype);
}

c10d_status mail_create(struct mesh *mesh, delivery_callback *on_delivery, struct mail **out) {
  size_t size = (size_t)mesh->size;
  struct mail *mail = calloc(1, sizeof *mail);
  if (!mail)
    return FAIL_MEMORY("sends and receives");
  mail->mesh = mesh;
  mail->on_delivery = on_delivery;
  mail->full_allowance = max_size(4 * KIB, min_size(16 * MIB / size, 256 * KIB));
  mail->routes = calloc(size, sizeof *mail->routes);
  if (!mail->routes || poller_open(&mail->poller, 2 * size, mesh->mail_doorbell) != C10D_OK) {
    mail_destroy(mail, 0);
    return FAIL_MEMORY("sends and receives");
  }
  for (size_t peer = 0; peer < size; peer++)
    mail->routes[peer].allowance = mail->full_allowance;
  *out = mail;
  return C10D_OK;
}

static bool has_unsent(const struct mail *mail) {
  for (int peer = 0; peer < mail->mesh->size; peer++)
    if (mail->routes[peer].out && socket_has_unsent(mail->routes[peer].out->fd))
      return true;
  return false;
}

/* Incoming links close first: a peer may be waiting, as this rank is about to, for its last bytes
 * to be taken. */
static void close_links(struct mail *mail, int64_t deadline) {
  for (int peer = 0; peer < mail->mesh->size; peer++) {
    link_close(mail->routes[peer].in);
    free(mail->routes[peer].in_stray);
  }
  while (has_unsent(mail) && clock_now() < deadline) {
    for (struct arrival arrival; mesh_claim(mail->mesh, NO_RANK, PURPOSE_MAIL, &arrival);)
      arrival_close(&arrival);
    clock_nap(MILLISECOND);
  }
  for (int peer = 0; peer < mail->mesh->size; peer++)
    link_close(mail->routes[peer].out);
}

void mail_destroy(struct mail *mail, int64_t deadline) {
  if (!mail)
    return;
  if (mail->routes)
    close_links(mail, deadline);
  for (size_t bucket = 0; bucket < BUCKETS; bucket++)
    for (struct list_node *stray; (stray = list_take(&mail->strays[bucket]));)
      free(stray);
  free(mail->routes);
  poller_close(&mail->poller);
  free(mail);
}

bool mail_is_only_listening(const struct mail *mail) {
  return mail->letters == mail->unmatched;
}

void mail_deliver(struct mail *mail, struct letter *letter) {
  mail->letters--;
  mail->routes[letter->peer].letters--;
  mail->on_delivery(letter);
}

struct packet mail_announce(struct mail *mail, struct letter *send) {
  struct route *route = &mail->routes[send->peer];
  struct packet packet = {send->tag, send->tensor.count, .dtype = (uint16_t)send->tensor.dtype};
  size_t bytes = tensor_bytes(&send->tensor);
  if (bytes <= mail->full_allowance / 4 && message_cost(bytes) <= route->allowance) {
    route->allowance -= message_cost(bytes);
    packet.kind = PACKET_MESSAGE;
  } else {
    packet.kind = PACKET_OFFER;
    packet.offer = send->offer = ++mail->offers_made;
  }
  return packet;
}

/* Ties a receive to a message. */
static c10d_status pair(struct mail *mail, struct letter *receive, int from,
                        const struct packet *packet) {
  if (receive->peer == NO_RANK) {
    mail->from_anyone--;
    mail->routes[from].letters++;
    mail->first_heard = from + 1;
    receive->peer = from;
  }
  const c10d_tensor *tensor = &receive->tensor;
  if (tensor->count == packet->count && tensor->dtype == packet->dtype)
    return C10D_OK;
  return FAIL(C10D_E_MISMATCH,
              "a send and its receive differ in %s (tag %" PRIu64 "): rank %d sends %" PRIu64
              " %s, but rank %d expects %zu %s",
              tensor->dtype == packet->dtype ? "count" : "dtype", packet->tag, from, packet->count,
              c10d_dtype_name(packet->dtype), mail->mesh->rank, tensor->count,
              c10d_dtype_name(tensor->dtype));
}

static bool wants(const struct letter *receive, int from, uint64_t tag) {
  return receive->tag == tag && (receive->peer == from || receive->peer == NO_RANK);
}

c10d_status mail_match(struct mail *mail, int from, const struct packet *packet,
                       struct letter **out) {
  struct list *receives = &mail->receives[bucket_of(packet->tag)];
  struct list_node *node = receives->first;
  while (node && !wants(letter_of(node), from, packet->tag))
    node = node->next;
  *out = letter_of(node);
  if (!node)
    return C10D_OK;
  list_remove(receives, node);
  mail->unmatched--;
  return pair(mail, *out, from, packet);
}

c10d_status mail_make_stray(int from, const struct packet *packet, struct stray **out) {
  *out = malloc(sizeof **out + (packet->kind == PACKET_MESSAGE ? bytes_of(packet) : 0));
  if (!*out)
    return FAIL_MEMORY("a message that has no receive yet");
  **out = (struct stray){.from = from, .packet = *packet};
  return C10D_OK;
}

void mail_accept(struct route *route, struct letter *receive, uint64_t offer) {
  receive->offer = offer;
  list_append(&route->to_accept, &receive->node);
}

static void hand_to_receive(struct mail *mail, const struct stray *stray, struct letter *receive) {
  struct route *route = &mail->routes[stray->from];
  size_t bytes = bytes_of(&stray->packet);
  if (stray->own_send) {
    copy_bytes(receive->tensor.data, stray->own_send->tensor.data, bytes);
    mail_deliver(mail, stray->own_send);
  } else if (stray->packet.kind == PACKET_MESSAGE) {
    copy_bytes(receive->tensor.data, stray->data, bytes);
    *(stray->from == mail->mesh->rank ? &route->allowance : &route->freed) += message_cost(bytes);
  } else {
    mail_accept(route, receive, stray->packet.offer);
    return;
  }
  mail_deliver(mail, receive);
}

c10d_status mail_file_stray(struct mail *mail, struct stray *stray) {
  struct letter *receive;
  c10d_status status = mail_match(mail, stray->from, &stray->packet, &receive);
  if (!receive) {
    list_append(&mail->strays[bucket_of(stray->packet.tag)], &stray->node);
    return C10D_OK;
  }
  if (status == C10D_OK)
    hand_to_receive(mail, stray, receive);
  free(stray);
  return status;
}

static c10d_status post_receive(struct mail *mail, struct letter *receive) {
  struct list *strays = &mail->strays[bucket_of(receive->tag)];
  for (struct list_node *node = strays->first; node; node = node->next) {
    struct stray *stray = (struct stray *)node;
    if (!wants(receive, stray->from, stray->packet.tag))
      continue;
    TRY(pair(mail, receive, stray->from, &stray->packet));
    list_remove(strays, node);
    hand_to_receive(mail, stray, receive);
    free(stray);
    return C10D_OK;
  }
  list_append(&mail->receives[bucket_of(receive->tag)], &receive->node);
  mail->unmatched++;
  return C10D_OK;
}

static c10d_status send_to_self(struct mail *mail, struct letter *send) {
  struct packet packet = mail_announce(mail, send);
  struct stray *stray;
  TRY(mail_make_stray(send->peer, &packet, &stray));
  if (packet.kind == PACKET_OFFER) {
    stray->own_send = send;
  } else {
    copy_bytes(stray->data, send->tensor.data, bytes_of(&packet));
    mail_deliver(mail, send);
  }
  return mail_file_stray(mail, stray);
}

c10d_status mail_post(struct mail *mail, struct letter *letter) {
  mail->letters++;
  *(letter->peer == NO_RANK ? &mail->from_anyone : &mail->routes[letter->peer].letters) += 1;
  if (!letter->sending)
    return post_receive(mail, letter);
  if (letter->peer == mail->mesh->rank)
    return send_to_self(mail, letter);
  list_append(&mail->routes[letter->peer].to_announce, &letter->node);
  return C10D_OK;
}
