/* Conversions of whole runs of 16-bit floats, where a compiler's own are slow. They give the bits
 * of small_float.h. */
#pragma once

#include "tensor/small_float.h"

#include <c10d/tensor.h>

#include <stdbool.h>

/* The output may be an input, but no iteration depends on another. */
#define VECTOR_LOOP _Pragma("omp simd")

/* A cache line of 16-bit floats. */
enum { RUN = 32 };

#define FOR_EACH_STEP(i, step) _Pragma("GCC unroll 8") for (int i = 0; (i) < RUN; (i) += (step))

/* ---- Each instruction set's conversions. A vector holds LANES floats. ---- */

#if defined(__AVX2__)
#include <immintrin.h>

#ifdef __AVX512BW__
enum { LANES = 16 };
typedef __m512i packed;
typedef __m256i half_packed;
#define PACKED(operation) _mm512_##operation
#define BLEND_HALVES(low, high) _mm512_mask_blend_epi16(0xaaaaaaaa, low, high)
#define WHERE_GREATER(a, b, then, otherwise)                                                       \
  _mm512_mask_blend_epi16(_mm512_cmpgt_epi16_mask(a, b), otherwise, then)
#else
enum { LANES = 8 };
typedef __m256i packed;
typedef __m128i half_packed;
#define PACKED(operation) _mm256_##operation
#define BLEND_HALVES(low, high) _mm256_blend_epi16(low, high, 0xaa)
#define WHERE_GREATER(a, b, then, otherwise)                                                       \
  _mm256_blendv_epi8(otherwise, then, _mm256_cmpgt_epi16(a, b))
#endif

enum { HAS_FLOAT16_VECTORS = true, HAS_BFLOAT16_PAIRS = true };

ELEMENT_FUNCTION void widen_float16_vector(float *wide, const uint16_t *raw) {
  half_packed halves;
  memcpy(&halves, raw, sizeof halves);
  PACKED(storeu_ps)(wide, PACKED(cvtph_ps)(halves));
}

ELEMENT_FUNCTION void narrow_float16_vector(uint16_t *raw, const float *wide) {
  half_packed halves = PACKED(cvtps_ph)(PACKED(loadu_ps)(wide), _MM_FROUND_TO_NEAREST_INT);
  memcpy(raw, &halves, sizeof halves);
}

/* The even elements go to one vector and the odd ones to the next, which takes no shuffle. */
ELEMENT_FUNCTION void widen_bfloat16_pair(float *wide, const uint16_t *raw) {
  packed both;
  memcpy(&both, raw, sizeof both);
  packed even = PACKED(slli_epi32)(both, 16), odd = both & PACKED(set1_epi32)(~0xffff);
  memcpy(wide, &even, sizeof even);
  memcpy(wide + LANES, &odd, sizeof odd);
}

/* Rounds in 16-bit lanes, and so both vectors at once. A NaN must show in its upper half, as the
 * result of any arithmetic does. */
ELEMENT_FUNCTION void narrow_bfloat16_pair(uint16_t *raw, const float *wide) {
  packed even, odd;
  memcpy(&even, wide, sizeof even);
  memcpy(&odd, wide + LANES, sizeof odd);
  packed kept = BLEND_HALVES(PACKED(srli_epi32)(even, 16), odd);
  packed dropped = BLEND_HALVES(even, PACKED(slli_epi32)(odd, 16));
  packed is_even = ~kept & PACKED(set1_epi16)(1);
  packed carry = PACKED(srli_epi16)(PACKED(subs_epu16)(dropped, is_even), 15);
  packed both =
      WHERE_GREATER(kept & PACKED(set1_epi16)(INT16_MAX), PACKED(set1_epi16)(FLOAT_INFINITY >> 16),
                    PACKED(set1_epi16)(FLOAT_NAN >> 16), PACKED(add_epi16)(kept, carry));
  memcpy(raw, &both, sizeof both);
}

#elif defined(__aarch64__)
#include <arm_neon.h>

/* NEON shifts as it widens and narrows, so the compiler's bfloat16 is good. */
enum { LANES = 4, HAS_FLOAT16_VECTORS = true, HAS_BFLOAT16_PAIRS = false };

ELEMENT_FUNCTION void widen_float16_vector(float *wide, const uint16_t *raw) {
  vst1q_f32(wide, vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(raw))));
}

ELEMENT_FUNCTION void narrow_float16_vector(uint16_t *raw, const float *wide) {
  vst1_u16(raw, vreinterpret_u16_f16(vcvt_f16_f32(vld1q_f32(wide))));
}

#else
enum { LANES = 4, HAS_FLOAT16_VECTORS = false, HAS_BFLOAT16_PAIRS = false };

ELEMENT_FUNCTION void widen_float16_vector(float *wide, const uint16_t *raw) {
  for (int i = 0; i < LANES; i++)
    wide[i] = float16_widen(raw[i]);
}

ELEMENT_FUNCTION void narrow_float16_vector(uint16_t *raw, const float *wide) {
  for (int i = 0; i < LANES; i++)
    raw[i] = float16_narrow(wide[i]);
}
#endif

/* ---- Runs. ---- */

/* Whether `dtype` should go through the next two functions. They shuffle a run of bfloat16, and the
 * second undoes what the first did. */
#define HAS_RUNS(dtype, may_shuffle)                                                               \
  (((dtype) == C10D_FLOAT16 && HAS_FLOAT16_VECTORS) ||                                             \
   ((dtype) == C10D_BFLOAT16 && HAS_BFLOAT16_PAIRS && (may_shuffle)))

ELEMENT_FUNCTION void widen_run(c10d_dtype dtype, float *wide, const void *raw) {
  if (dtype == C10D_FLOAT16)
    FOR_EACH_STEP(i, LANES) widen_float16_vector(wide + i, (const uint16_t *)raw + i);
#ifdef __AVX2__
  else
    FOR_EACH_STEP(i, 2 * LANES) widen_bfloat16_pair(wide + i, (const uint16_t *)raw + i);
#endif
}

ELEMENT_FUNCTION void narrow_run(c10d_dtype dtype, void *raw, const float *wide) {
  if (dtype == C10D_FLOAT16)
    FOR_EACH_STEP(i, LANES) narrow_float16_vector((uint16_t *)raw + i, wide + i);
#ifdef __AVX2__
  else
    FOR_EACH_STEP(i, 2 * LANES) narrow_bfloat16_pair((uint16_t *)raw + i, wide + i);
#endif
}
