/* What ranks must agree on about a call. It rides in every message, so checking costs no round
 * trip. */
#pragma once

#include "base/error.h"

#include <string.h>

/* X(NAME, name). The numbers travel between ranks. */
#define COLLECTIVES(X)                                                                             \
  X(BARRIER, barrier)                                                                              \
  X(ALLREDUCE, allreduce)                                                                          \
  X(ALLGATHER, allgather)

enum collective {
#define ENUMERATOR(NAME, name) COLLECTIVE_##NAME,
  COLLECTIVES(ENUMERATOR)
#undef ENUMERATOR
      COLLECTIVE_LIMIT
};

const char *collective_name(enum collective collective);

/* Fields that a collective does not use are zero. There is no padding. */
struct signature {
  uint64_t sequence; /* the group's calls count from 1; those that set it up are all 0 */
  uint64_t count;    /* elements */
  uint64_t layout;   /* a hash of per-rank counts, or of a list's shapes */
  int32_t root;
  uint8_t collective, dtype, op_kind, device_type;
};
_Static_assert(sizeof(struct signature) == 32, "compared as bytes");

static inline bool signature_equal(const struct signature *a, const struct signature *b) {
  return memcmp(a, b, sizeof *a) == 0;
}

/* Sets a message that names the first field that differs, and returns C10D_E_MISMATCH. */
c10d_status signature_mismatch(const struct signature *mine, int my_rank,
                               const struct signature *theirs, int their_rank);
