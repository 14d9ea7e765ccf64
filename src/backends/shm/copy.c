#include "backends/shm/copy.h"

#include "base/numbers.h"
#include "tensor/tensor.h"

#ifdef __x86_64__
#include <immintrin.h>

/* Above 2 KiB memcpy uses `rep movsb`, which on AMD's cores fetches another core's lines more
 * slowly than plain loads do. */
__attribute__((target("avx2"))) static void copy_by_vectors(char *to, const char *from,
                                                            size_t bytes) {
  size_t done = 0;
  for (; done + CACHE_LINE <= bytes; done += CACHE_LINE) {
    __builtin_prefetch(from + done + KIB);
    __m256i low = _mm256_loadu_si256((const __m256i *)(from + done));
    __m256i high = _mm256_loadu_si256((const __m256i *)(from + done) + 1);
    _mm256_storeu_si256((__m256i *)(to + done), low);
    _mm256_storeu_si256((__m256i *)(to + done) + 1, high);
  }
  memcpy(to + done, from + done, bytes - done);
}
#endif

void copy_across_cores(void *to, const void *from, size_t bytes) {
#ifdef __x86_64__
  if (bytes >= 2 * KIB && to != from && __builtin_cpu_is("amd") && __builtin_cpu_supports("avx2")) {
    copy_by_vectors(to, from, bytes);
    return;
  }
#endif
  copy_bytes(to, from, bytes);
}
