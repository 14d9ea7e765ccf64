/* How a process presents itself to a job's listener, at the meeting or as a newcomer. The listener
 * sends a challenge, and all that follows is encrypted if that says so, which must suit both. */
#pragma once

#include "rendezvous/rendezvous.h"

struct challenge {
  uint64_t random[2];
  uint64_t encrypts;
};

/* With a secret, the seal makes it good for this connection only. */
struct application {
  struct introduction introduction;
  struct card tree_card; /* in a large meeting */
  struct challenge challenge;
  unsigned char seal[SEAL_BYTES];
};

#define ANOTHER_SECRET "it has another secret (C10D_SECRET)"

/* The listener's side. It sends `words`, which hold the challenge that it has made. */
c10d_status challenge_make(const struct secret *secret, struct challenge *out);
c10d_status challenge_send(int fd, const struct secret *secret, const struct challenge *challenge,
                           const void *words, size_t bytes);
bool application_is_genuine(const struct application *application,
                            const struct challenge *challenge, const struct secret *secret);

/* Seals it first. If the connection fails, the answer says why. */
c10d_status application_send(int fd, struct application application, const struct secret *secret,
                             int64_t deadline);
