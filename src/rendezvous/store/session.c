#include "rendezvous/store/session.h"

#include "transport/card.h"

#include <string.h>

/* The argument bytes of a request about the connection itself, or -1 for one about the table. */
static int own_argument_size(unsigned verb) {
  switch (verb) {
  case VERB_VALIDATE:
  case VERB_PING: return sizeof(uint32_t);
  case VERB_CANCEL_WAIT:
  case VERB_CHALLENGE: return 0;
  case VERB_UNLOCK_ONE_WAY: return SEAL_BYTES;
  case VERB_UNLOCK: return sizeof(struct unlock);
  default: return -1;
  }
}

static bool awaits_unlock(const struct session *session, const struct secret *secret) {
  return session->challenged && !session->unlocked && secret->is_set;
}

/* Such a client cannot encrypt. */
static bool unlock_one_way(struct session *session, const struct secret *secret,
                           const unsigned char *given) {
  unsigned char seal[SEAL_BYTES];
  if (!awaits_unlock(session, secret) || secret->encrypts)
    return false;
  secret_seal(secret, SEAL_STORE_CLIENT, session->terms.servers_challenge, CHALLENGE_BYTES, seal);
  return session->unlocked = seals_equal(seal, given);
}

static bool unlock(struct session *session, const struct secret *secret,
                   const struct unlock *given) {
  struct terms *terms = &session->terms;
  if (!awaits_unlock(session, secret))
    return false;
  memcpy(terms->clients_challenge, given->challenge, CHALLENGE_BYTES);
  terms->encrypts = given->proof.encrypts;
  if (!seals_equal(prove(terms, secret, SEAL_STORE_CLIENT).seal, given->proof.seal))
    return false;
  terms->encrypts |= secret->encrypts;
  struct proof proof = prove(terms, secret, SEAL_STORE_SERVER);
  buffer_append(&session->output, &proof, sizeof proof);
  return session->unlocked = true;
}

static bool serve_own(struct session *session, const struct secret *secret, unsigned verb,
                      const char *argument) {
  switch (verb) {
  case VERB_VALIDATE:
    return session->validated = memcmp(argument, &(uint32_t){STORE_MAGIC}, sizeof(uint32_t)) == 0;
  case VERB_CHALLENGE:
    if (session->challenged ||
        random_bytes(session->terms.servers_challenge, CHALLENGE_BYTES) != C10D_OK)
      return false;
    buffer_append(&session->output, session->terms.servers_challenge, CHALLENGE_BYTES);
    return session->challenged = true;
  case VERB_UNLOCK_ONE_WAY: return unlock_one_way(session, secret, (const unsigned char *)argument);
  case VERB_UNLOCK: return unlock(session, secret, (const struct unlock *)argument);
  case VERB_PING: buffer_append(&session->output, argument, sizeof(uint32_t)); break;
  default: buffer_free(&session->wait); buffer_append(&session->output, &(char){1}, 1);
  }
  return session_is_admitted(session, secret);
}

static enum outcome serve_one(struct session *session, struct table *table,
                              const struct secret *secret, struct span input, size_t *used) {
  unsigned verb = (unsigned char)input.start[0];
  int argument_size = own_argument_size(verb);
  if (argument_size >= 0) {
    *used = 1 + (size_t)argument_size;
    if (input.length < *used)
      return OUTCOME_INCOMPLETE;
    if (verb == VERB_UNLOCK && input.length > *used)
      return OUTCOME_BAD; /* it would pass for part of what is encrypted */
    return serve_own(session, secret, verb, input.start + 1) ? OUTCOME_DONE : OUTCOME_BAD;
  }
  if (!session_is_admitted(session, secret))
    return OUTCOME_BAD;
  enum outcome outcome = table_serve(table, input, used, &session->output);
  if (outcome != OUTCOME_WAITING)
    return outcome;
  buffer_free(&session->wait);
  buffer_append(&session->wait, input.start, *used);
  return OUTCOME_DONE;
}

bool session_advance(struct session *session, struct table *table, const struct secret *secret) {
  enum outcome outcome = OUTCOME_DONE;
  size_t served = 0, used = 0;
  /* A client that does not read its answers is not served further. */
  while (outcome == OUTCOME_DONE && served < session->input.size && session->output.size < MIB) {
    struct span rest = {session->input.bytes + served, session->input.size - served};
    outcome = serve_one(session, table, secret, rest, &used);
    served += outcome == OUTCOME_DONE ? used : 0;
  }
  buffer_drop_front(&session->input, served);
  if (table_serve(table, buffer_span(&session->wait), &used, &session->output) == OUTCOME_DONE)
    buffer_free(&session->wait);
  return outcome <= OUTCOME_INCOMPLETE && !session->output.failed && !session->wait.failed;
}

void session_free(struct session *session) {
  buffer_free(&session->input);
  buffer_free(&session->output);
  buffer_free(&session->wait);
}
