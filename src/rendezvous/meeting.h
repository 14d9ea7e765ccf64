/* The meeting: rank 0 listens; each other rank connects and sends its introduction; when all have
 * come, rank 0 answers each with its verdict, a struct saved_error, and with everyone's cards if
 * that is C10D_OK. A guest that runs out of time sends one more byte, and is then told who is
 * missing. */
#pragma once

#include "rendezvous/rendezvous.h"

enum { LAST_WORD_MS = 500 }; /* for a failed meeting's reason to reach a rank */

/* Rank 0's first words, so that it can be named if it dies. */
struct welcome {
  uint64_t magic;
  uint64_t challenge; /* random */
  struct rank_name name;
};

/* A guest's answer. With a secret, the seal makes it good for this connection only. */
struct application {
  struct introduction introduction;
  uint64_t challenge;
  unsigned char seal[SEAL_BYTES];
};

static inline void application_seal(struct application *application, const struct secret *secret) {
  secret_seal(secret, SEAL_INTRODUCTION, application, offsetof(struct application, seal),
              application->seal);
}

c10d_status meeting_host(struct rendezvous *meeting);
