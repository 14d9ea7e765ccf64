#include "rendezvous/application.h"

static void seal(struct application *application, const struct secret *secret) {
  secret_seal(secret, SEAL_INTRODUCTION, application, offsetof(struct application, seal),
              application->seal);
}

static c10d_status encrypt_if_asked(int fd, const struct secret *secret, enum side side,
                                    const struct challenge *challenge) {
  return challenge->encrypts ? cipher_start(fd, secret, side, challenge, sizeof *challenge)
                             : C10D_OK;
}

c10d_status challenge_make(const struct secret *secret, struct challenge *out) {
  out->encrypts = secret->encrypts;
  return random_bytes(out->random, sizeof out->random);
}

c10d_status challenge_send(int fd, const struct secret *secret, const struct challenge *challenge,
                           const void *words, size_t bytes) {
  socket_write_all(fd, words, bytes, 0);
  return encrypt_if_asked(fd, secret, SIDE_LISTENER, challenge);
}

bool application_is_genuine(const struct application *application,
                            const struct challenge *challenge, const struct secret *secret) {
  struct application expected = *application;
  expected.challenge = *challenge;
  seal(&expected, secret);
  return seals_equal(expected.seal, application->seal);
}

c10d_status application_send(int fd, struct application application, const struct secret *secret,
                             int64_t deadline) {
  if (application.challenge.encrypts != secret->encrypts)
    return FAIL(C10D_E_RENDEZVOUS, "C10D_ENCRYPT differs between this process and the job");
  TRY(encrypt_if_asked(fd, secret, SIDE_DIALLER, &application.challenge));
  seal(&application, secret);
  socket_write_all(fd, &application, sizeof application, deadline);
  return C10D_OK;
}
