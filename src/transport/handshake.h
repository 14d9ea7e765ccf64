/* How the two ends of a new connection prove who they are. docs/security.md says what this
 * protects.
 *
 * A dialler that has not yet seen the peer at this address hails it, and the listener answers with
 * its countersign. Then the dialler greets, with the key from the listener's card. With a secret,
 * neither key travels: each side sends a seal that is good for this one connection. */
#pragma once

#include "base/secret.h"
#include "transport/card.h"
#include "transport/cipher.h"

enum { PURPOSE_HAIL = 0xffff };

struct greeting {
  uint64_t listener; /* the nonce on its card */
  uint64_t stamp;    /* random in a hail; else it counts the dialler's greetings to this listener */
  int32_t rank;
  uint16_t purpose, passes;
  unsigned char proof[SEAL_BYTES];
};

void greeting_prove(struct greeting *greeting, const struct card *listener,
                    const struct secret *secret);

/* Follows the greeting, at both ends. */
static inline c10d_status greeting_start_cipher(int fd, const struct greeting *greeting,
                                                const struct secret *secret, enum side side) {
  return secret->encrypts ? cipher_start(fd, secret, side, greeting, sizeof *greeting) : C10D_OK;
}

/* The stamps that a listener has had from one dialler. They may come a little out of order. */
struct stamps {
  uint64_t highest, seen; /* bit n of `seen` stands for highest - n */
};

/* `stamps` has an entry for each of `size` ranks. With a secret, a greeting is good only once. */
bool greeting_is_genuine(const struct greeting *greeting, const struct card *own,
                         const struct secret *secret, struct stamps *stamps, int size);

/* The answer to a hail that was made at `address`, so that it is no good relayed from another. */
void countersign(const struct card *listener, const struct secret *secret, uint64_t challenge,
                 const union address *address, unsigned char out[SEAL_BYTES]);

/* Whoever carries the cards cannot change or add one without the secret. */
void card_seal(struct card *card, const struct secret *secret, int rank, int size);
bool card_is_sealed(const struct card *card, const struct secret *secret, int rank, int size);
