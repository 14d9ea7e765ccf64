/* What ranks must agree on about a call. It rides in every message, so checking costs no round
 * trip. */
#pragma once

#include "base/error.h"

#include <string.h>

/* X(NAME, name). The numbers travel between ranks. */
#define COLLECTIVES(X)                                                                             \
  X(BARRIER, barrier)                                                                              \
  X(ALLREDUCE, allreduce)                                                                          \
  X(REDUCE, reduce)                                                                                \
  X(REDUCE_SCATTER, reduce_scatter)                                                                \
  X(ALLREDUCE_MANY, allreduce_many)                                                                \
  X(BROADCAST, broadcast)                                                                          \
  X(ALLGATHER, allgather)                                                                          \
  X(GATHER, gather)                                                                                \
  X(SCATTER, scatter)                                                                              \
  X(ALLTOALL, alltoall)                                                                            \
  X(ALLTOALL_UNEVEN, alltoall_uneven)                                                              \
  X(REDUCE_SCATTER_MANY, reduce_scatter_many)                                                      \
  X(ALLGATHER_MANY, allgather_many)

/* Calls that are recorded, but that no backend's table has an entry for. */
#define GROUP_CALLS(X)                                                                             \
  X(BIND, group_bind)                                                                              \
  X(SPLIT, group_split)                                                                            \
  X(SEND, send)                                                                                    \
  X(RECV, recv)                                                                                    \
  X(EXCHANGE, exchange)                                                                            \
  X(ALLOC, group_alloc)                                                                            \
  X(FREE, group_free)                                                                              \
  X(BROADCAST_BYTES, broadcast_bytes)                                                              \
  X(ALLGATHER_BYTES, allgather_bytes)                                                              \
  X(BROADCAST_OP, broadcast_reduce_op)                                                             \
  X(SHARDED_NORM, sharded_norm)                                                                    \
  X(SHARDED_CLIP, sharded_clip)                                                                    \
  X(FROM_DEVICES, group_from_devices)                                                              \
  X(REDISTRIBUTE, dtensor_redistribute) /* of a list, or with no collective */

#define ENUMERATOR(NAME, name) COLLECTIVE_##NAME,
enum collective {
  COLLECTIVES(ENUMERATOR) COLLECTIVE_LIMIT,
  COLLECTIVE_REFUSED = 128, /* this rank found the call's arguments wrong */
  GROUP_CALLS(ENUMERATOR)
};
#undef ENUMERATOR

const char *collective_name(enum collective collective);

/* What a list's call does with each pair of tensors. Any other call gives itself. */
static inline enum collective collective_of_items(enum collective collective) {
  switch (collective) {
  case COLLECTIVE_ALLREDUCE_MANY: return COLLECTIVE_ALLREDUCE;
  case COLLECTIVE_REDUCE_SCATTER_MANY: return COLLECTIVE_REDUCE_SCATTER;
  case COLLECTIVE_ALLGATHER_MANY: return COLLECTIVE_ALLGATHER;
  default: return collective;
  }
}

static inline bool collective_is_list(enum collective collective) {
  return collective_of_items(collective) != collective;
}

static inline bool collective_is_norm(enum collective collective) {
  return collective == COLLECTIVE_SHARDED_NORM || collective == COLLECTIVE_SHARDED_CLIP;
}

/* Fields that a collective does not use are zero. There is no padding. A sharded norm or clip has
 * the dtype of its norm, SUM or MAX for its kind, and the bits of max_norm as its count. */
struct signature {
  uint64_t sequence; /* the group's calls count from 1; those that set it up are all 0 */
  uint64_t count;    /* elements: of one part where parts are even; tensors in a list */
  uint32_t layout;   /* a hash of per-rank counts, or of a list's shapes */
  int32_t root;
  uint8_t collective, dtype, op_kind, device_type;
  /* A hash of all earlier signatures. Ranks that only sent in a call cannot see that they differed
   * in it; the next message between them shows it. */
  uint32_t history;
};
_Static_assert(sizeof(struct signature) == 32, "compared as bytes");

static inline bool signature_equal(const struct signature *a, const struct signature *b) {
  return memcmp(a, b, sizeof *a) == 0;
}

static inline uint64_t signature_word(const struct signature *signature, size_t index) {
  uint64_t word;
  memcpy(&word, (const char *)signature + index * sizeof word, sizeof word);
  return word;
}

/* The `history` of the next call. It is one-to-one in this call's, so no difference ever fades. */
static inline uint32_t signature_digest(const struct signature *signature) {
  const uint64_t odd = UINT64_C(0x9e3779b97f4a7c15);
  uint64_t mixed = signature_word(signature, 1) * odd + signature_word(signature, 2);
  return (uint32_t)((mixed * odd + signature_word(signature, 3)) * odd >> 32);
}

/* The first field in which two signatures differ, and its two values in words. */
struct difference {
  char field[64];
  char values[2][48];
};
struct difference signature_difference(const struct signature *a, const struct signature *b);

/* Sets a message that names that field, and returns C10D_E_MISMATCH. */
c10d_status signature_mismatch(const struct signature *mine, int my_rank,
                               const struct signature *theirs, int their_rank);
