/* An indexed MIN or MAX reduces pairs of a key and an index, of which the lesser wins. Keys are the
 * values' bits, changed so that the winner has the least. This is stated once for host and GPU. */
#pragma once

#include "kernels/element.h"

/* Between `count` values with their indices, and as many pairs. */
struct pairing {
  char *values;
  int64_t *indices;
  struct keyed_pair *pairs;
  size_t count;
  uint64_t largest; /* of a float: the bits above which it is a NaN; otherwise 0 */
  int size;         /* of a value */
  bool is_signed, is_bool, is_max;
  bool unpacks;
};

/* For values of `size` bytes, in a `word` that is no smaller. A key of 0 gives a float a NaN. */
#define DEFINE_KEYS(key_of, bits_of, word)                                                         \
  ELEMENT_FUNCTION word key_of(const struct pairing *how, int size, word bits) {                   \
    word sign = (word)1 << (8 * size - 1), all = sign | (sign - 1);                                \
    word flipped = (how->is_signed ? sign : 0) ^ (how->is_max ? all : 0);                          \
    if (!how->largest)                                                                             \
      return (how->is_bool ? bits != 0 : bits) ^ flipped;                                          \
    word key = bits ^ flipped ^ (-(bits >> (8 * size - 1)) & (sign - 1));                          \
    return key & -(word)((bits & (sign - 1)) <= (word)how->largest);                               \
  }                                                                                                \
  ELEMENT_FUNCTION word bits_of(const struct pairing *how, int size, word key) {                   \
    word sign = (word)1 << (8 * size - 1), all = sign | (sign - 1);                                \
    word bits = key ^ (how->is_signed ? sign : 0) ^ (how->is_max ? all : 0);                       \
    return how->largest ? bits ^ (-(bits >> (8 * size - 1)) & (sign - 1)) : bits;                  \
  }
DEFINE_KEYS(key_of_bits, bits_of_key, uint64_t)
DEFINE_KEYS(short_key_of_bits, bits_of_short_key, uint32_t)

/* On the CPU, values of 4 bytes whose indices fit in 32 bits make pairs of one uint64, in `pairs`.
 * Packing says whether they all fit. */
bool pack_short_pairs(struct pairing how);
void unpack_short_pairs(struct pairing how);
