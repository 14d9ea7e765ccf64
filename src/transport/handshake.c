#include "transport/handshake.h"

#include <string.h>

void greeting_prove(struct greeting *greeting, const struct card *listener,
                    const struct secret *secret) {
  memset(greeting->proof, 0, sizeof greeting->proof);
  memcpy(greeting->proof, listener->key, sizeof listener->key);
  if (secret->is_set) {
    struct greeting sealed = *greeting;
    secret_seal(secret, SEAL_GREETING, &sealed, sizeof sealed, greeting->proof);
  }
}

static bool take_stamp(struct stamps *stamps, uint64_t stamp) {
  if (stamp > stamps->highest) {
    stamps->seen = stamp - stamps->highest < 64 ? stamps->seen << (stamp - stamps->highest) : 0;
    stamps->highest = stamp;
  }
  uint64_t age = stamps->highest - stamp;
  if (age >= 64 || stamps->seen >> age & 1)
    return false;
  stamps->seen |= UINT64_C(1) << age;
  return true;
}

bool greeting_is_genuine(const struct greeting *greeting, const struct card *own,
                         const struct secret *secret, struct stamps *stamps, int size) {
  struct greeting expected = *greeting;
  greeting_prove(&expected, own, secret);
  return seals_equal(expected.proof, greeting->proof) && greeting->listener == own->nonce &&
         greeting->rank >= 0 && greeting->rank < size &&
         (!secret->is_set || take_stamp(&stamps[greeting->rank], greeting->stamp));
}

void countersign(const struct card *listener, const struct secret *secret, uint64_t challenge,
                 const union address *address, unsigned char out[SEAL_BYTES]) {
  struct {
    uint64_t countersign[2], challenge;
    char address[sizeof(struct address_text)];
  } sealed = {{listener->countersign[0], listener->countersign[1]}, challenge, ""};
  struct address_text text = address_text(address);
  memcpy(sealed.address, text.text, strlen(text.text));
  secret_seal(secret, SEAL_COUNTERSIGN, &sealed, sizeof sealed, out);
  if (!secret->is_set)
    memcpy(out, listener->countersign, sizeof listener->countersign);
}

void card_seal(struct card *card, const struct secret *secret, int rank, int size) {
  struct card sealed = *card;
  memset(sealed.seal, 0, sizeof sealed.seal);
  memcpy(sealed.seal, (int32_t[]){rank, size}, 2 * sizeof(int32_t));
  secret_seal(secret, SEAL_CARD, &sealed, sizeof sealed, card->seal);
}

bool card_is_sealed(const struct card *card, const struct secret *secret, int rank, int size) {
  struct card expected = *card;
  card_seal(&expected, secret, rank, size);
  return seals_equal(expected.seal, card->seal);
}
