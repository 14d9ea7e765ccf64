#include "base/secret.h"

#include <errno.h>
#include <string.h>
#include <sys/random.h>

#ifdef HAVE_SODIUM
#include <sodium.h>
#endif

c10d_status random_bytes(void *out, size_t bytes) {
  ssize_t got;
  do
    got = getrandom(out, bytes, 0);
  while (got < 0 && errno == EINTR);
  return got == (ssize_t)bytes ? C10D_OK : FAIL_ERRNO("cannot get random bytes");
}

c10d_status secret_from_text(struct span text, struct secret *out) {
  *out = (struct secret){.is_set = text.length > 0};
  if (!out->is_set)
    return C10D_OK;
#ifdef HAVE_SODIUM
  if (sodium_init() < 0)
    return FAIL(C10D_E_SYSTEM, "libsodium did not start");
  crypto_generichash(out->key, sizeof out->key, (const unsigned char *)text.start, text.length,
                     NULL, 0);
  return C10D_OK;
#else
  return FAIL(C10D_E_UNSUPPORTED,
              "a secret (C10D_SECRET) needs libsodium, which this c10d was built without");
#endif
}

void secret_seal(const struct secret *secret, enum seal_use use, const void *bytes, size_t size,
                 unsigned char seal[SEAL_BYTES]) {
  memset(seal, 0, SEAL_BYTES);
#ifdef HAVE_SODIUM
  if (!secret->is_set)
    return;
  crypto_generichash_state state;
  crypto_generichash_init(&state, secret->key, sizeof secret->key, SEAL_BYTES);
  crypto_generichash_update(&state, &(unsigned char){(unsigned char)use}, 1);
  crypto_generichash_update(&state, bytes, size);
  crypto_generichash_final(&state, seal, SEAL_BYTES);
#else
  (void)secret, (void)use, (void)bytes, (void)size;
#endif
}

bool seals_equal(const unsigned char a[SEAL_BYTES], const unsigned char b[SEAL_BYTES]) {
  volatile unsigned char difference = 0;
  for (int i = 0; i < SEAL_BYTES; i++)
    difference |= a[i] ^ b[i];
  return difference == 0;
}
