#include "transport/copy.h"

#ifdef __x86_64__
#include <immintrin.h>

/* Above 2 KiB memcpy uses `rep movsb`, which on AMD's cores fetches another core's lines more
 * slowly than plain loads do. */
__attribute__((target("avx2"))) void copy_by_vectors(char *to, char *from, size_t bytes,
                                                     bool consumes) {
  size_t done = 0;
  for (; done + CACHE_LINE <= bytes; done += CACHE_LINE) {
    __m256i low = _mm256_loadu_si256((const __m256i *)(from + done));
    __m256i high = _mm256_loadu_si256((const __m256i *)(from + done) + 1);
    _mm256_storeu_si256((__m256i *)(to + done), low);
    _mm256_storeu_si256((__m256i *)(to + done) + 1, high);
    if (consumes)
      from[done] = 0;
  }
  memcpy(to + done, from + done, bytes - done);
}

__attribute__((target("avx2"))) void copy_by_streaming(char *to, const char *from, size_t bytes) {
  size_t done = min_size(bytes, -(uintptr_t)to % CACHE_LINE);
  memcpy(to, from, done);
  for (; done + CACHE_LINE <= bytes; done += CACHE_LINE) {
    __m256i low = _mm256_loadu_si256((const __m256i *)(from + done));
    __m256i high = _mm256_loadu_si256((const __m256i *)(from + done) + 1);
    _mm256_stream_si256((__m256i *)(to + done), low);
    _mm256_stream_si256((__m256i *)(to + done) + 1, high);
  }
  memcpy(to + done, from + done, bytes - done);
  _mm_sfence(); /* a release store alone does not order these */
}

/* Only AMD's cores have been measured to gain. Intel's Ice Lake does not. */
static bool gains_from_vectors(void) {
  return __builtin_cpu_is("amd") && __builtin_cpu_supports("avx2");
}

/* As measured on Zen 2 and on Ice Lake, which was Intel's first server core with VBMI2. There
 * glibc's memcpy streams so long a copy itself, and does it better. */
static bool gains_from_streaming(size_t bytes, bool is_mutual) {
  if (__builtin_cpu_is("intel"))
    return __builtin_cpu_supports("avx512vbmi2") && bytes < UNCACHED_BYTES;
  return gains_from_vectors() && is_mutual;
}
#endif

void copy_long(void *to, void *from, size_t bytes, bool consumes) {
  (void)consumes;
  if (to == from)
    return;
#ifdef __x86_64__
  if (gains_from_vectors()) {
    copy_by_vectors(to, from, bytes, consumes);
    return;
  }
#endif
  memcpy(to, from, bytes);
}

bool copy_past_cache(void *to, const void *from, size_t bytes, bool is_mutual) {
#ifdef __x86_64__
  if (bytes >= LONG_COPY_BYTES && to != from && gains_from_streaming(bytes, is_mutual)) {
    copy_by_streaming(to, from, bytes);
    return true;
  }
#else
  (void)to, (void)from, (void)bytes, (void)is_mutual;
#endif
  return false;
}
