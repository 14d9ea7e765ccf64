/* Small arithmetic that many files need. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define PAGE (4 * KIB)
#define HUGE_PAGE (2 * MIB)
#define LENGTH(array) (sizeof(array) / sizeof *(array))

/* The struct of `type` whose `member` is at `pointer`. */
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

enum { CACHE_LINE = 64 };

static inline size_t min_size(size_t a, size_t b) {
  return a < b ? a : b;
}

static inline size_t max_size(size_t a, size_t b) {
  return a > b ? a : b;
}

static inline size_t divide_up(size_t value, size_t divisor) {
  return value / divisor + (value % divisor != 0);
}

static inline size_t round_up(size_t value, size_t unit) {
  return divide_up(value, unit) * unit;
}

/* The largest power of two that is at most `value`, which is not zero. */
static inline size_t power_of_two_within(size_t value) {
  return (size_t)1 << (63 - __builtin_clzll(value));
}

/* Adds a word to a running hash. Not for secrets. */
static inline uint64_t hash_add(uint64_t hash, uint64_t word) {
  hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15) + 1;
  hash = (hash ^ hash >> 32) * UINT64_C(0xd6e8feb86659fd93);
  return hash ^ hash >> 29;
}

static inline uint64_t hash_add_text(uint64_t hash, const char *text) {
  for (; *text; text++)
    hash = hash_add(hash, (unsigned char)*text);
  return hash_add(hash, 0);
}
