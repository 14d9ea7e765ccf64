/* The keys and values of a store, and the requests that read and change them. No input or output.
 */
#pragma once

#include "rendezvous/store/store.h"

struct table {
  void *root; /* a tsearch tree */
  size_t count;
  uint64_t changes;
};

void table_free(struct table *table);

enum outcome {
  OUTCOME_DONE,
  OUTCOME_INCOMPLETE, /* more bytes must come */
  OUTCOME_WAITING,    /* a VERB_WAIT whose keys are not all there */
  OUTCOME_NOT_A_NUMBER,
  OUTCOME_NO_MEMORY, /* the request may have been carried out, or part of a list */
  OUTCOME_BAD,
};

/* Carries out the first request in `input`, whose bytes are not trusted, appends its answer to
 * `reply`, and sets *used to its length. Nothing changes unless the request is whole. */
enum outcome table_serve(struct table *table, struct span input, size_t *used,
                         struct buffer *reply);
