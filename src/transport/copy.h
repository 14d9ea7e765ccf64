/* Copies of which one side is in another core's cache. In each, the two sides do not overlap unless
 * they are the same, and may be NULL if there are no bytes. */
#pragma once

#include "base/numbers.h"
#include "tensor/tensor.h"

/* Below this, memcpy is as good. */
enum { LONG_COPY_BYTES = 512 };

void copy_long(void *to, void *from, size_t bytes, bool consumes);

/* An output that outgrows the last cache. */
#define UNCACHED_BYTES (32 * MIB)

/* Copies a piece of such an output, and writes its lines without reading them. It gives false, and
 * copies nothing, where this CPU would not gain. `is_mutual`: every rank sends and receives. */
bool copy_past_cache(void *to, const void *from, size_t bytes, bool is_mutual);

#ifdef __x86_64__
/* What those two do on some CPUs, named here so that they are tested on all that have AVX2. */
void copy_by_vectors(char *to, char *from, size_t bytes, bool consumes);
void copy_by_streaming(char *to, const char *from, size_t bytes);
#endif

static inline void copy_across_cores(void *to, const void *from, size_t bytes) {
  if (bytes < LONG_COPY_BYTES)
    copy_bytes(to, from, bytes);
  else
    copy_long(to, (void *)from, bytes, false);
}

/* For the only reader of `from`, which it leaves undefined. Its writer can then fill it again about
 * twice as fast: a line that the reader has written moves back whole, and one that it has only read
 * must be invalidated there first. */
static inline void copy_and_consume(void *to, void *from, size_t bytes) {
  if (bytes < LONG_COPY_BYTES)
    copy_bytes(to, from, bytes);
  else
    copy_long(to, from, bytes, true);
}

/* Starts to fetch a line that this core is about to write. */
static inline void prefetch_for_writing(const void *line) {
#ifdef __x86_64__ /* compilers want a flag for it, though a CPU that lacks it ignores it */
  __asm__("prefetchw %0" : : "m"(*(const char *)line));
#else
  __builtin_prefetch(line, 1);
#endif
}
