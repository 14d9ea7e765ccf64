/* Seeded numbers that are the same on every rank. */
#pragma once

#include <stdint.h>

/* From 0 up to, but not including, 1. A linear congruential generator's top 53 bits. */
static inline double random_fraction(uint64_t *state) {
  *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
  return (double)(*state >> 11) * 0x1p-53;
}
