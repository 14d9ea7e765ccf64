/* What a stranger can send first: a greeting to a rank, or an introduction to rank 0. */
#include "base/numbers.h"
#include "rendezvous/rendezvous.h"

#include <stdlib.h>
#include <string.h>

enum { SIZE = 4 };

static void try_greeting(const uint8_t *data, size_t size, const struct secret *secret) {
  struct greeting greeting = {0};
  struct stamps stamps[SIZE] = {{0}};
  struct card own = {.nonce = 1};
  memcpy(&greeting, data, min_size(size, sizeof greeting));
  greeting_prove(&greeting, &own, secret); /* so that the checks behind the proof are reached */
  bool first = greeting_is_genuine(&greeting, &own, secret, stamps, SIZE);
  if ((first && (greeting.rank < 0 || greeting.rank >= SIZE)) ||
      (secret->is_set && greeting_is_genuine(&greeting, &own, secret, stamps, SIZE)))
    abort();
}

static void try_introduction(const uint8_t *data, size_t size) {
  static struct settings settings;
  struct introduction introduction = {0};
  struct card cards[SIZE] = {{.pid = 1}};
  struct rendezvous rendezvous = {.launch.size = SIZE, .settings = &settings, .cards = cards};
  memcpy(&introduction, data, min_size(size, sizeof introduction));
  rendezvous_admit(&rendezvous, &introduction);
  int order[MOST_ADDRESSES];
  int count =
      reach_order(reach_at(address_loopback()).offered, introduction.card.tcp, size % 2, order);
  for (int i = 0; i < count; i++)
    address_text(&introduction.card.tcp[order[i]]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  struct secret secret;
  if (secret_from_text(span_of(size % 2 ? "secret" : ""), &secret) == C10D_OK)
    try_greeting(data, size, &secret);
  try_introduction(data, size);
  return 0;
}
