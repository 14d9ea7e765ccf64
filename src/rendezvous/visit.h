/* The newcomer's side of admission.h. */
#pragma once

#include "rendezvous/admission.h"

/* One connection to the job. */
struct visit {
  const struct venue *venue;
  const struct settings *settings;
  int64_t deadline, warn_at;
  int fd;
  c10d_store *store;                       /* of a file venue */
  union address published[MOST_ADDRESSES]; /* there, when this connection was made */
  struct invitation invitation;
};

/* Call visit_close afterwards, even if this fails. */
c10d_status visit_open(struct visit *visit, const struct venue *venue,
                       const struct settings *settings);
void visit_close(struct visit *visit);

/* Connects anew, trying until the deadline, and says where this process must listen. */
c10d_status visit_connect(struct visit *visit, struct reach *reach);

/* Waits for an offer. *cards is the caller's to free, and NULL if it must connect again. */
c10d_status visit_apply(struct visit *visit, const struct card *own, struct offer *offer,
                        struct card **cards);
