/* The server's side of one connection to a TCP store, as bytes in and bytes out. */
#pragma once

#include "rendezvous/store/table.h"

struct session {
  bool validated, challenged, unlocked;
  struct terms terms;
  struct buffer input, output;
  struct buffer wait; /* the VERB_WAIT that it is in, if any */
};

static inline bool session_is_admitted(const struct session *session, const struct secret *secret) {
  return session->validated && (session->unlocked || !secret->is_set);
}

/* Serves the whole requests in `input`, and a wait that can now end. False if it is to be dropped.
 */
bool session_advance(struct session *session, struct table *table, const struct secret *secret);

void session_free(struct session *session);
