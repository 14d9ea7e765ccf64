/* The transfers of one send, receive or c10d_exchange, as one list. */
#pragma once

#include "transport/signature.h"

#include <c10d/send_recv.h>

struct exchange {
  const c10d_transfer *sends, *receives;
  size_t send_count, receive_count;

  /* Only for a single receive. */
  bool from_any, any_tag, takes_less;
  int *sender;
  c10d_message *got;
};

static inline size_t exchange_count(const struct exchange *exchange) {
  return exchange->send_count + exchange->receive_count;
}

/* Receives come first. */
static inline bool exchange_sends_at(const struct exchange *exchange, size_t index) {
  return index >= exchange->receive_count;
}

static inline const c10d_transfer *exchange_at(const struct exchange *exchange, size_t index) {
  return exchange_sends_at(exchange, index) ? &exchange->sends[index - exchange->receive_count]
                                            : &exchange->receives[index];
}

/* Fills in a zeroed record with what the flight recorder shows. */
static inline void exchange_record(const struct exchange *exchange, struct signature *record) {
  record->count = exchange_count(exchange);
  record->collective = COLLECTIVE_EXCHANGE;
  if (record->count == 0)
    return;
  const c10d_transfer *first = exchange_at(exchange, 0);
  record->device_type = (uint8_t)first->tensor.device.type;
  if (record->count > 1)
    return;
  record->collective = exchange_sends_at(exchange, 0) ? COLLECTIVE_SEND : COLLECTIVE_RECV;
  record->count = first->tensor.count;
  record->dtype = (uint8_t)first->tensor.dtype;
  record->peer = first->peer;
  record->tag = (uint32_t)first->tag;
}
