/* An eager message, straight between a tensor and a link. The packets are those of wire.c, so each
 * end chooses for itself. */
#include "p2p/channel.h"

_Static_assert(sizeof(struct packet) == RECORD_HEADER, "a link moves it with its data");

bool endpoint_try_send(struct endpoint *self, const c10d_transfer *send) {
  struct channel *channel = &self->channels[send->peer];
  struct link *link = channel->out;
  size_t bytes = tensor_bytes(&send->tensor);
  if (!link || !link->type->write_whole || channel->out_ended || channel->writing ||
      channel->to_announce.first || !can_be_eager(self, channel, bytes))
    return false;
  struct packet packet = {
      (uint64_t)send->tag,      send->tensor.count, 0,
      (uint32_t)channel->freed, PACKET_EAGER,       (uint16_t)send->tensor.dtype};
  if (!link->type->write_whole(link, &packet, send->tensor.data, bytes))
    return false;
  channel->credit -= eager_cost(bytes);
  channel->stored -= channel->freed;
  channel->freed = 0;
  return true;
}

/* Nothing earlier may have a claim, and wire.c must return the credit before the sender runs out.
 */
static bool is_next_in_line(const struct endpoint *self, const c10d_transfer *receive) {
  const struct channel *channel = &self->channels[receive->peer];
  const struct matcher *matcher = &self->matcher;
  uint64_t tag = (uint64_t)receive->tag;
  return channel->in && channel->in->type->peek && channel->in_frame.moved == 0 &&
         channel->freed < self->full_credit / 2 &&
         (matcher->queue_count == 0 || (!matcher_find_posted(matcher, receive->peer, tag) &&
                                        !matcher_find_unexpected(matcher, receive->peer, tag)));
}

bool endpoint_try_receive(struct endpoint *self, const c10d_transfer *receive, unsigned most_spins,
                          unsigned *spins) {
  struct channel *channel = &self->channels[receive->peer];
  struct link *link = channel->in;
  const void *header;
  size_t bytes;
  if (!is_next_in_line(self, receive))
    return false;
  for (; !(header = link->type->peek(link, &bytes)); spin_once())
    if (++*spins > most_spins)
      return false;
  struct packet packet;
  memcpy(&packet, header, sizeof packet);
  if (bytes != tensor_bytes(&receive->tensor) || packet.kind != PACKET_EAGER ||
      packet.tag != (uint64_t)receive->tag || packet.count != receive->tensor.count ||
      packet.dtype != receive->tensor.dtype ||
      channel->credit + packet.credit > self->full_credit ||
      channel->stored + eager_cost(bytes) > self->full_credit)
    return false;
  link->type->read_whole(link, receive->tensor.data, bytes);
  channel->credit += packet.credit;
  channel->stored += eager_cost(bytes);
  channel->freed += eager_cost(bytes);
  return true;
}
