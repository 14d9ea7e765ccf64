/* The arithmetic of one element, stated once for the host and the GPU. Compile it with no fused
 * multiply-add: -ffp-contract=off, or nvcc's --fmad=false.
 *
 * A format F is a way to store and to widen: F_raw, F_wide, F_widen, F_narrow. A kernel K, listed
 * in FOLD_KERNELS, is a format with an op, and has these three steps:
 *
 *   K_load(raw, factor)     a rank's element, widened and scaled
 *   K_combine(a, b)         two partial results; always commutative, NaN payloads aside
 *   K_finish(wide, ranks)   the last partial result, divided for AVG and narrowed */
#pragma once

#include "tensor/small_float.h"

/* ---- Formats. ---- */

#define DEFINE_TYPES(format, raw, wide)                                                            \
  typedef raw format##_raw;                                                                        \
  typedef wide format##_wide;

#define DEFINE_CAST_FORMAT(format, raw, wide)                                                      \
  DEFINE_TYPES(format, raw, wide)                                                                  \
  ELEMENT_FUNCTION wide format##_widen(raw value) {                                                \
    return value;                                                                                  \
  }                                                                                                \
  ELEMENT_FUNCTION raw format##_narrow(wide value) {                                               \
    return (raw)value;                                                                             \
  }

DEFINE_TYPES(e4m3, uint8_t, float)
DEFINE_TYPES(e5m2, uint8_t, float)
DEFINE_TYPES(float16, uint16_t, float)
DEFINE_TYPES(bfloat16, uint16_t, float)
DEFINE_CAST_FORMAT(float32, float, float)
DEFINE_CAST_FORMAT(float64, double, double)

/* An integer mean needs a sum that cannot overflow. Up to 32 bits and 2^20 ranks a double holds it
 * exactly, the truncated quotient is exact too, and unlike integer division it vectorizes. */
__extension__ typedef __int128 wide_integer;
#define DEFINE_INTEGER_FORMATS(name, sum)                                                          \
  DEFINE_CAST_FORMAT(name, name##_t, name##_t)                                                     \
  DEFINE_CAST_FORMAT(name##_mean, name##_t, sum)
DEFINE_INTEGER_FORMATS(int8, double)
DEFINE_INTEGER_FORMATS(uint8, double)
DEFINE_INTEGER_FORMATS(int16, double)
DEFINE_INTEGER_FORMATS(uint16, double)
DEFINE_INTEGER_FORMATS(int32, double)
DEFINE_INTEGER_FORMATS(uint32, double)
DEFINE_INTEGER_FORMATS(int64, wide_integer)
DEFINE_INTEGER_FORMATS(uint64, wide_integer)

#define DEFINE_TRUTH_FORMAT(format, type)                                                          \
  DEFINE_TYPES(format, type, type)                                                                 \
  ELEMENT_FUNCTION type format##_widen(type value) {                                               \
    return value != 0;                                                                             \
  }                                                                                                \
  ELEMENT_FUNCTION type format##_narrow(type value) {                                              \
    return value;                                                                                  \
  }
DEFINE_TRUTH_FORMAT(truth, uint8_t)
DEFINE_TRUTH_FORMAT(truth16, uint16_t)
DEFINE_TRUTH_FORMAT(truth32, uint32_t)
DEFINE_TRUTH_FORMAT(truth64, uint64_t)

/* A value with its index, as indexed.h makes them. The lesser pair wins. */
struct keyed_pair {
  uint64_t key;
  int64_t index;
};
DEFINE_TYPES(keyed, struct keyed_pair, struct keyed_pair)
ELEMENT_FUNCTION struct keyed_pair keyed_widen(struct keyed_pair value) {
  return value;
}
ELEMENT_FUNCTION struct keyed_pair keyed_narrow(struct keyed_pair value) {
  return value;
}
ELEMENT_FUNCTION struct keyed_pair keyed_lesser(struct keyed_pair a, struct keyed_pair b) {
  uint64_t keeps_a = -(uint64_t)((a.key < b.key) | ((a.key == b.key) & (a.index < b.index)));
  struct keyed_pair lesser = {b.key ^ ((a.key ^ b.key) & keeps_a),
                              b.index ^ ((a.index ^ b.index) & (int64_t)keeps_a)};
  return lesser;
}

/* The product subtracts by flipping a sign bit. Where gcc 12 recognises a complex product, it fuses
 * the operations in spite of -ffp-contract=off. */
#define DEFINE_COMPLEX_FORMAT(format, part)                                                        \
  typedef struct {                                                                                 \
    part real, imaginary;                                                                          \
  } format##_raw, format##_wide;                                                                   \
  ELEMENT_FUNCTION format##_raw format##_widen(format##_raw value) {                               \
    return value;                                                                                  \
  }                                                                                                \
  ELEMENT_FUNCTION format##_raw format##_narrow(format##_raw value) {                              \
    return value;                                                                                  \
  }                                                                                                \
  ELEMENT_FUNCTION format##_raw format##_multiply(format##_raw a, format##_raw b) {                \
    part negated = part##_from_bits(part##_to_bits(a.imaginary) ^ part##_to_bits(-0.0F));          \
    format##_raw product = {a.real * b.real + negated * b.imaginary,                               \
                            a.real * b.imaginary + a.imaginary * b.real};                          \
    return product;                                                                                \
  }
DEFINE_COMPLEX_FORMAT(complex64, float)
DEFINE_COMPLEX_FORMAT(complex128, double)

/* ---- Ways to combine. ---- */

/* Where neither is less, they are equal or one is a NaN. Or-ing the bits then gives -0 over +0,
 * and keeps a NaN a NaN. */
#define DEFINE_FLOAT_ORDER(type)                                                                   \
  ELEMENT_FUNCTION type type##_minimum(type a, type b) {                                           \
    return type##_from_bits(type##_to_bits(a < b ? a : b) | type##_to_bits(b < a ? b : a));        \
  }                                                                                                \
  ELEMENT_FUNCTION type type##_maximum(type a, type b) {                                           \
    return -type##_minimum(-a, -b);                                                                \
  }
DEFINE_FLOAT_ORDER(float)
DEFINE_FLOAT_ORDER(double)

#define ELEMENT_ADD(a, b) ((a) + (b))
#define ELEMENT_MULTIPLY(a, b) ((a) * (b))
#define ELEMENT_WRAPPING_MULTIPLY(a, b) (1U * (a) * (b)) /* uint16_t alone would become int */
#define ELEMENT_LESSER(a, b) ((a) < (b) ? (a) : (b))
#define ELEMENT_GREATER(a, b) ((a) > (b) ? (a) : (b))
#define ELEMENT_AND(a, b) ((a) & (b))
#define ELEMENT_OR(a, b) ((a) | (b))
#define ELEMENT_XOR(a, b) ((a) ^ (b))

/* Ways to scale and to finish. */
#define ELEMENT_KEEP(value, unused) ((void)(unused), (value))
#define ELEMENT_DIVIDE(value, ranks) ((value) / (ranks))

/* ---- Kernels: X(DTYPE, KIND, format, scale, combine, finish). reduction_lower() maps every dtype
 * and op onto one of these. ---- */

#define FLOAT_KERNELS(X, DTYPE, format, wide)                                                      \
  X(DTYPE, SUM, format, ELEMENT_KEEP, ELEMENT_ADD, ELEMENT_KEEP)                                   \
  X(DTYPE, AVG, format, ELEMENT_KEEP, ELEMENT_ADD, ELEMENT_DIVIDE)                                 \
  X(DTYPE, PRODUCT, format, ELEMENT_KEEP, ELEMENT_MULTIPLY, ELEMENT_KEEP)                          \
  X(DTYPE, MIN, format, ELEMENT_KEEP, wide##_minimum, ELEMENT_KEEP)                                \
  X(DTYPE, MAX, format, ELEMENT_KEEP, wide##_maximum, ELEMENT_KEEP)                                \
  X(DTYPE, PREMUL_SUM, format, ELEMENT_MULTIPLY, ELEMENT_ADD, ELEMENT_KEEP)

#define BITWISE_KERNELS(X, DTYPE, format)                                                          \
  X(DTYPE, BAND, format, ELEMENT_KEEP, ELEMENT_AND, ELEMENT_KEEP)                                  \
  X(DTYPE, BOR, format, ELEMENT_KEEP, ELEMENT_OR, ELEMENT_KEEP)                                    \
  X(DTYPE, BXOR, format, ELEMENT_KEEP, ELEMENT_XOR, ELEMENT_KEEP)

#define LOGICAL_KERNELS(X, bits)                                                                   \
  X(UINT##bits, LAND, truth##bits, ELEMENT_KEEP, ELEMENT_AND, ELEMENT_KEEP)                        \
  X(UINT##bits, LOR, truth##bits, ELEMENT_KEEP, ELEMENT_OR, ELEMENT_KEEP)                          \
  X(UINT##bits, LXOR, truth##bits, ELEMENT_KEEP, ELEMENT_XOR, ELEMENT_KEEP)

#define SIGN_AWARE_KERNELS(X, DTYPE, format)                                                       \
  X(DTYPE, AVG, format##_mean, ELEMENT_KEEP, ELEMENT_ADD, ELEMENT_DIVIDE)                          \
  X(DTYPE, MIN, format, ELEMENT_KEEP, ELEMENT_LESSER, ELEMENT_KEEP)                                \
  X(DTYPE, MAX, format, ELEMENT_KEEP, ELEMENT_GREATER, ELEMENT_KEEP)

#define INTEGER_KERNELS(X, bits)                                                                   \
  SIGN_AWARE_KERNELS(X, INT##bits, int##bits)                                                      \
  SIGN_AWARE_KERNELS(X, UINT##bits, uint##bits)                                                    \
  BITWISE_KERNELS(X, UINT##bits, uint##bits)                                                       \
  X(UINT##bits, SUM, uint##bits, ELEMENT_KEEP, ELEMENT_ADD, ELEMENT_KEEP)                          \
  X(UINT##bits, PRODUCT, uint##bits, ELEMENT_KEEP, ELEMENT_WRAPPING_MULTIPLY, ELEMENT_KEEP)        \
  X(UINT##bits, PREMUL_SUM, uint##bits, ELEMENT_WRAPPING_MULTIPLY, ELEMENT_ADD, ELEMENT_KEEP)

#define HALF_FLOAT_KERNELS(X)                                                                      \
  FLOAT_KERNELS(X, FLOAT16, float16, float)                                                        \
  FLOAT_KERNELS(X, BFLOAT16, bfloat16, float)

#define OTHER_KERNELS(X)                                                                           \
  BITWISE_KERNELS(X, BOOL, truth)                                                                  \
  INTEGER_KERNELS(X, 8)                                                                            \
  INTEGER_KERNELS(X, 16)                                                                           \
  INTEGER_KERNELS(X, 32)                                                                           \
  INTEGER_KERNELS(X, 64)                                                                           \
  LOGICAL_KERNELS(X, 16)                                                                           \
  LOGICAL_KERNELS(X, 32)                                                                           \
  LOGICAL_KERNELS(X, 64)                                                                           \
  X(COMPLEX128, MIN, keyed, ELEMENT_KEEP, keyed_lesser, ELEMENT_KEEP) /* only for its size */      \
  FLOAT_KERNELS(X, FLOAT8_E4M3, e4m3, float)                                                       \
  FLOAT_KERNELS(X, FLOAT8_E5M2, e5m2, float)                                                       \
  FLOAT_KERNELS(X, FLOAT32, float32, float)                                                        \
  FLOAT_KERNELS(X, FLOAT64, float64, double)                                                       \
  X(COMPLEX64, PRODUCT, complex64, ELEMENT_KEEP, complex64_multiply, ELEMENT_KEEP)                 \
  X(COMPLEX128, PRODUCT, complex128, ELEMENT_KEEP, complex128_multiply, ELEMENT_KEEP)

#define FOLD_KERNELS(X) HALF_FLOAT_KERNELS(X) OTHER_KERNELS(X)

/* Whether loading and finishing change nothing, so that raw and partial elements are the same. */
#define IS_PLAIN(dtype, kind, format)                                                              \
  (sizeof(format##_raw) == sizeof(format##_wide) && (dtype) != C10D_BOOL &&                        \
   (kind) != C10D_OP_AVG && (kind) < C10D_OP_PREMUL_SUM)

/* Defines fold_FLOAT32_SUM_load and the like. K_scale and K_divide are the arithmetic of K_load and
 * K_finish, for loops that convert with an instruction of their own. */
#define DEFINE_KERNEL_STEPS(DTYPE, KIND, format, scale, combine, finish)                           \
  ELEMENT_FUNCTION format##_wide fold_##DTYPE##_##KIND##_scale(format##_wide a,                    \
                                                               format##_wide factor) {             \
    return scale(a, factor);                                                                       \
  }                                                                                                \
  ELEMENT_FUNCTION format##_wide fold_##DTYPE##_##KIND##_load(format##_raw a,                      \
                                                              format##_wide factor) {              \
    return fold_##DTYPE##_##KIND##_scale(format##_widen(a), factor);                               \
  }                                                                                                \
  ELEMENT_FUNCTION format##_wide fold_##DTYPE##_##KIND##_combine(format##_wide a,                  \
                                                                 format##_wide b) {                \
    return combine(a, b);                                                                          \
  }                                                                                                \
  ELEMENT_FUNCTION format##_wide fold_##DTYPE##_##KIND##_divide(format##_wide a, int ranks) {      \
    return finish(a, ranks);                                                                       \
  }                                                                                                \
  ELEMENT_FUNCTION format##_raw fold_##DTYPE##_##KIND##_finish(format##_wide a, int ranks) {       \
    return format##_narrow(fold_##DTYPE##_##KIND##_divide(a, ranks));                              \
  }
FOLD_KERNELS(DEFINE_KERNEL_STEPS)
