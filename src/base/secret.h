/* What strangers cannot guess: random keys, and seals made with the job's secret by libsodium. */
#pragma once

#include "base/text.h"

c10d_status random_bytes(void *out, size_t bytes);

enum { SEAL_BYTES = 32 };

struct secret {
  bool is_set;
  bool encrypts; /* TCP connections; otherwise it only proves who is at their ends */
  unsigned char key[32];
};

/* Empty text gives none. Any other is C10D_E_UNSUPPORTED in a build without libsodium. */
c10d_status secret_from_text(struct span text, struct secret *out);

/* What a seal is for, so that one cannot stand in for another. */
enum seal_use {
  SEAL_CARD,
  SEAL_GREETING,
  SEAL_COUNTERSIGN,
  SEAL_STORE_CLIENT,
  SEAL_STORE_SERVER,
  SEAL_INTRODUCTION,
  SEAL_DIALLERS_KEY,
  SEAL_LISTENERS_KEY
};

/* Authenticates `bytes`. With no secret, the seal is all zero. */
void secret_seal(const struct secret *secret, enum seal_use use, const void *bytes, size_t size,
                 unsigned char seal[SEAL_BYTES]);

/* Takes the same time wherever they differ. */
bool seals_equal(const unsigned char a[SEAL_BYTES], const unsigned char b[SEAL_BYTES]);
