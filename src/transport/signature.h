/* What ranks must agree on about a call. It rides in every message, so checking costs no round
 * trip. */
#pragma once

#include "base/error.h"

#include <string.h>

enum collective_trait {
  REDUCES = 1 << 0,   /* it has an op */
  SPLITS = 1 << 1,    /* its input has a part for each rank */
  JOINS = 1 << 2,     /* its output has a part from each rank */
  TO_ROOT = 1 << 3,   /* only the root has an output */
  FROM_ROOT = 1 << 4, /* only the root's input counts */
  ON_LIST = 1 << 5,   /* it does the above to each pair of tensors of a list */
  IS_NORM = 1 << 6,
};

/* X(NAME, name, traits). The numbers travel between ranks. */
#define COLLECTIVES(X)                                                                             \
  X(BARRIER, barrier, 0)                                                                           \
  X(ALLREDUCE, allreduce, REDUCES)                                                                 \
  X(REDUCE, reduce, REDUCES | TO_ROOT)                                                             \
  X(REDUCE_SCATTER, reduce_scatter, REDUCES | SPLITS)                                              \
  X(ALLREDUCE_MANY, allreduce_many, REDUCES | ON_LIST)                                             \
  X(BROADCAST, broadcast, FROM_ROOT)                                                               \
  X(ALLGATHER, allgather, JOINS)                                                                   \
  X(GATHER, gather, JOINS | TO_ROOT)                                                               \
  X(SCATTER, scatter, SPLITS | FROM_ROOT)                                                          \
  X(ALLTOALL, alltoall, SPLITS | JOINS)                                                            \
  X(ALLTOALL_UNEVEN, alltoall_uneven, SPLITS | JOINS)                                              \
  X(REDUCE_SCATTER_MANY, reduce_scatter_many, REDUCES | SPLITS | ON_LIST)                          \
  X(ALLGATHER_MANY, allgather_many, JOINS | ON_LIST)                                               \
  X(SCAN, scan, REDUCES)                                                                           \
  X(EXSCAN, exscan, REDUCES)

/* Calls that are recorded, but that no backend's table has an entry for. */
#define GROUP_CALLS(X)                                                                             \
  X(BIND, group_bind, 0)                                                                           \
  X(SPLIT, group_split, 0)                                                                         \
  X(SEND, send, 0)                                                                                 \
  X(RECV, recv, 0)                                                                                 \
  X(EXCHANGE, exchange, 0)                                                                         \
  X(ALLOC, group_alloc, 0)                                                                         \
  X(FREE, group_free, 0)                                                                           \
  X(BROADCAST_BYTES, broadcast_bytes, 0)                                                           \
  X(ALLGATHER_BYTES, allgather_bytes, 0)                                                           \
  X(BROADCAST_OP, broadcast_reduce_op, 0)                                                          \
  X(SHARDED_NORM, sharded_norm, REDUCES | IS_NORM)                                                 \
  X(SHARDED_CLIP, sharded_clip, REDUCES | IS_NORM)                                                 \
  X(ALLREDUCE_INDEXED, allreduce_indexed, REDUCES)                                                 \
  X(ALLREDUCE_PIECES, allreduce_pieces, REDUCES)                                                   \
  X(REDUCE_SCATTER_PIECES, reduce_scatter_pieces, REDUCES)                                         \
  X(FROM_DEVICES, group_from_devices, 0)                                                           \
  X(COUNT_NEWCOMERS, group_count_newcomers, 0)                                                     \
  X(GROW, group_grow, 0)                                                                           \
  X(REDISTRIBUTE, dtensor_redistribute, 0) /* of a list, or with no collective */

#define ENUMERATOR(NAME, name, traits) COLLECTIVE_##NAME,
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

static inline unsigned collective_traits(enum collective collective) {
#define TRAITS(NAME, name, traits) [COLLECTIVE_##NAME] = (traits),
  static const uint8_t table[UINT8_MAX + 1] = {COLLECTIVES(TRAITS) GROUP_CALLS(TRAITS)};
#undef TRAITS
  return table[(uint8_t)collective];
}

/* Whether it has any of these. */
static inline bool collective_has(enum collective collective, unsigned traits) {
  return collective_traits(collective) & traits;
}

/* In a signature's op_kind: the result is of the widened type. NCCL has no such op. */
enum { OP_STAYS_WIDE = 0x80 };

/* Fields that a collective does not use are zero. There is no padding. */
struct signature {
  uint64_t sequence; /* the group's calls count from 1; those that set it up are all 0 */
  union {
    uint64_t count;  /* elements: of one part where parts are even; tensors in a list */
    double max_norm; /* of a sharded norm or clip, whose op is SUM or MAX for its kind */
  };
  union {
    uint32_t layout;     /* a hash of per-rank counts, a list's shapes, a user's op */
    uint32_t outer;      /* of a step of another call: a hash of that one's signature */
    uint32_t allocation; /* of c10d_group_free: the number of the call that made the memory */
    uint32_t tag;        /* of a send or a receive */
  };
  union {
    int32_t root;
    int32_t peer; /* of a send or a receive */
  };
  uint8_t collective, dtype, op_kind, device_type;
  /* A hash of all earlier signatures. Ranks that only sent in a call cannot see that they differed
   * in it; the next message between them shows it. */
  uint32_t history;
};
_Static_assert(sizeof(struct signature) == 32, "compared as bytes");

static inline bool signature_equal(const struct signature *a, const struct signature *b) {
  return memcmp((const char *)a, (const char *)b, sizeof *a) == 0;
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
