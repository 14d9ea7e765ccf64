/* The transfers of one send, receive or c10d_exchange, as one list. */
#pragma once

#include <c10d/send_recv.h>

struct exchange {
  const c10d_transfer *sends, *receives;
  size_t send_count, receive_count;
  bool from_any; /* it is a c10d_recv_any, */
  int *sender;   /* and this is its `from` */
};

static inline size_t exchange_count(const struct exchange *exchange) {
  return exchange->send_count + exchange->receive_count;
}

/* Receives come first, so that a message to this rank finds its receive. */
static inline bool exchange_sends_at(const struct exchange *exchange, size_t index) {
  return index >= exchange->receive_count;
}

static inline const c10d_transfer *exchange_at(const struct exchange *exchange, size_t index) {
  return exchange_sends_at(exchange, index) ? &exchange->sends[index - exchange->receive_count]
                                            : &exchange->receives[index];
}
