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

ELEMENT_FUNCTION uint64_t key_of_bits(const struct pairing *how, int size, uint64_t bits) {
  uint64_t sign = UINT64_C(1) << (8 * size - 1), all = sign | (sign - 1);
  uint64_t flipped = (how->is_signed ? sign : 0) ^ (how->is_max ? all : 0);
  if (!how->largest)
    return (how->is_bool ? bits != 0 : bits) ^ flipped;
  uint64_t key = bits ^ flipped ^ (-(bits >> (8 * size - 1)) & (sign - 1));
  return key & -(uint64_t)((bits & (sign - 1)) <= how->largest);
}

/* A key of 0 gives a float a NaN. */
ELEMENT_FUNCTION uint64_t bits_of_key(const struct pairing *how, int size, uint64_t key) {
  uint64_t sign = UINT64_C(1) << (8 * size - 1), all = sign | (sign - 1);
  uint64_t bits = key ^ (how->is_signed ? sign : 0) ^ (how->is_max ? all : 0);
  return how->largest ? bits ^ (-(bits >> (8 * size - 1)) & (sign - 1)) : bits;
}
