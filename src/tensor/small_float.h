/* The 8- and 16-bit floats, to and from float32, for the host and the GPU. Narrowing rounds to
 * nearest even. Both sides of each choice are computed, so that loops over these vectorize. */
#pragma once

#include <stdint.h>
#include <string.h>

#ifdef __F16C__
#include <immintrin.h>
#endif

#ifdef __CUDACC__
#define ELEMENT_FUNCTION static __host__ __device__ __forceinline__
#else
#define ELEMENT_FUNCTION static inline __attribute__((always_inline))
#endif

#define DEFINE_BIT_CAST(name, from, to)                                                            \
  ELEMENT_FUNCTION to name(from value) {                                                           \
    to result;                                                                                     \
    memcpy(&result, &value, sizeof result);                                                        \
    return result;                                                                                 \
  }
DEFINE_BIT_CAST(float_to_bits, float, uint32_t)
DEFINE_BIT_CAST(float_from_bits, uint32_t, float)
DEFINE_BIT_CAST(double_to_bits, double, uint64_t)
DEFINE_BIT_CAST(double_from_bits, uint64_t, double)

#define FLOAT_SIGN 0x80000000U
#define FLOAT_INFINITY 0x7f800000U
#define FLOAT_NAN 0x7fc00000U

/* The float32 bits of a small float's finite magnitude. */
ELEMENT_FUNCTION uint32_t widen_magnitude(uint32_t magnitude, uint32_t mantissa, uint32_t bias) {
  uint32_t normal = (magnitude << (23 - mantissa)) + ((127 - bias) << 23);
  float step = float_from_bits((128 - bias - mantissa) << 23);
  uint32_t subnormal = float_to_bits((float)(int32_t)magnitude * step);
  return magnitude >> mantissa ? normal : subnormal;
}

/* The reverse, as if the exponent had no upper limit: each format has its own overflow rule. */
ELEMENT_FUNCTION uint32_t narrow_magnitude(uint32_t bits, uint32_t mantissa, uint32_t bias) {
  uint32_t dropped = 23 - mantissa;
  uint32_t half = (1U << (dropped - 1)) - 1 + (bits >> dropped & 1);
  uint32_t normal = (bits - ((127 - bias) << 23) + half) >> dropped;
  /* Adding a float whose last place is the subnormal step lets the hardware do the rounding. */
  uint32_t anchor = (151 - bias - mantissa) << 23;
  uint32_t subnormal = float_to_bits(float_from_bits(bits) + float_from_bits(anchor)) - anchor;
  return bits < (128 - bias) << 23 ? subnormal : normal;
}

/* float16 and float8 E5M2 differ only in the mantissa's width. */
ELEMENT_FUNCTION float widen_e5(uint32_t raw, uint32_t mantissa) {
  uint32_t magnitude = raw & ((32U << mantissa) - 1);
  uint32_t finite = widen_magnitude(magnitude, mantissa, 15);
  uint32_t special = FLOAT_INFINITY | magnitude << (23 - mantissa);
  uint32_t sign = raw >> (5 + mantissa) << 31;
  return float_from_bits(sign | (magnitude >= 31U << mantissa ? special : finite));
}

ELEMENT_FUNCTION uint32_t narrow_e5(float value, uint32_t mantissa) {
  uint32_t bits = float_to_bits(value) & ~FLOAT_SIGN;
  uint32_t infinity = 31U << mantissa;
  uint32_t rounded = narrow_magnitude(bits, mantissa, 15);
  uint32_t number = rounded < infinity ? rounded : infinity;
  uint32_t sign = float_to_bits(value) >> 31 << (5 + mantissa);
  return sign | (bits > FLOAT_INFINITY ? infinity | 1U << (mantissa - 1) : number);
}

/* Most processors have instructions for these two, with the same results but for a NaN's payload.
 */
ELEMENT_FUNCTION float float16_widen(uint16_t raw) {
#ifdef __CUDA_ARCH__
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(raw));
  return value;
#elif defined(__F16C__)
  return _cvtsh_ss(raw);
#elif defined(__aarch64__) && !defined(__CUDACC__)
  __fp16 value;
  memcpy(&value, &raw, sizeof raw);
  return value;
#else
  return widen_e5(raw, 10);
#endif
}

ELEMENT_FUNCTION uint16_t float16_narrow(float value) {
#ifdef __CUDA_ARCH__
  uint16_t raw;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(raw) : "f"(value));
  return raw;
#elif defined(__F16C__)
  return (uint16_t)_mm_extract_epi16(_mm_cvtps_ph(_mm_set_ss(value), _MM_FROUND_TO_NEAREST_INT), 0);
#elif defined(__aarch64__) && !defined(__CUDACC__)
  __fp16 narrow = (__fp16)value;
  uint16_t raw;
  memcpy(&raw, &narrow, sizeof raw);
  return raw;
#else
  return (uint16_t)narrow_e5(value, 10);
#endif
}

ELEMENT_FUNCTION float e5m2_widen(uint8_t raw) {
  return widen_e5(raw, 2);
}

ELEMENT_FUNCTION uint8_t e5m2_narrow(float value) {
  return (uint8_t)narrow_e5(value, 2);
}

ELEMENT_FUNCTION float e4m3_widen(uint8_t raw) {
  uint32_t magnitude = raw & 0x7fU;
  uint32_t finite = widen_magnitude(magnitude, 3, 7);
  return float_from_bits((uint32_t)raw >> 7 << 31 | (magnitude == 0x7f ? FLOAT_NAN : finite));
}

/* E4M3 has no infinity: finite values saturate at 448 (0x7e), and infinity becomes NaN (0x7f). */
ELEMENT_FUNCTION uint8_t e4m3_narrow(float value) {
  uint32_t bits = float_to_bits(value) & ~FLOAT_SIGN;
  uint32_t rounded = narrow_magnitude(bits, 3, 7);
  uint32_t number = rounded < 0x7e ? rounded : 0x7e;
  return (uint8_t)(float_to_bits(value) >> 31 << 7 | (number + (bits >= FLOAT_INFINITY)));
}

ELEMENT_FUNCTION float bfloat16_widen(uint16_t raw) {
  return float_from_bits((uint32_t)raw << 16);
}

ELEMENT_FUNCTION uint16_t bfloat16_narrow(float value) {
  uint32_t bits = float_to_bits(value);
  uint32_t rounded = bits + 0x7fff + (bits >> 16 & 1);
  return (uint16_t)((value != value ? FLOAT_NAN : rounded) >> 16);
}
