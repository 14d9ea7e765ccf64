/* The arithmetic of scaling and of norms, on element.h's formats and under its rules.
 *
 * Both norms work on squared magnitudes in float64, which one adds up and the other takes the
 * greatest of. That loses nothing: the root of a rounded square is the number itself. They are
 * joined in one order, which suits a CPU's vectors and a GPU's warps alike:
 *
 *   1. Dtype by dtype, and then in the list's order, each tensor is cut into tiles.
 *   2. Element i of a tile joins lane i % NORM_LANES. The upper half of the lanes then joins the
 *      lower half, until one is left.
 *   3. Tile t of the list joins slot t % NORM_SLOTS.
 *   4. The slots are joined as a tile's elements are. */
#pragma once

#include "kernels/element.h"

#include <c10d/foreach.h>

/* ---- Scaling: X(DTYPE, WAY, format, operation), for each kernel dtype of PREMUL_SUM. ---- */

enum scale_way { SCALE_MUL, SCALE_DIV, SCALE_WAYS };

#define FLOAT_SCALE_KERNELS(X, DTYPE, format)                                                      \
  X(DTYPE, MUL, format, ELEMENT_MULTIPLY)                                                          \
  X(DTYPE, DIV, format, ELEMENT_DIVIDE)

#define SCALE_KERNELS(X)                                                                           \
  X(UINT8, MUL, uint8, ELEMENT_WRAPPING_MULTIPLY)                                                  \
  X(UINT16, MUL, uint16, ELEMENT_WRAPPING_MULTIPLY)                                                \
  X(UINT32, MUL, uint32, ELEMENT_WRAPPING_MULTIPLY)                                                \
  X(UINT64, MUL, uint64, ELEMENT_WRAPPING_MULTIPLY)                                                \
  FLOAT_SCALE_KERNELS(X, FLOAT8_E4M3, e4m3)                                                        \
  FLOAT_SCALE_KERNELS(X, FLOAT8_E5M2, e5m2)                                                        \
  FLOAT_SCALE_KERNELS(X, FLOAT16, float16)                                                         \
  FLOAT_SCALE_KERNELS(X, BFLOAT16, bfloat16)                                                       \
  FLOAT_SCALE_KERNELS(X, FLOAT32, float32)                                                         \
  FLOAT_SCALE_KERNELS(X, FLOAT64, float64)

#define DEFINE_SCALE_STEP(DTYPE, WAY, format, operation)                                           \
  ELEMENT_FUNCTION format##_raw scale_##DTYPE##_##WAY##_element(format##_raw value,                \
                                                                format##_wide factor) {            \
    return format##_narrow(operation(format##_widen(value), factor));                              \
  }
SCALE_KERNELS(DEFINE_SCALE_STEP)

/* ---- Norms: X(DTYPE, KIND, format of a part, parts in an element). ---- */

#define BOTH_NORMS(X, DTYPE, format, parts) X(DTYPE, 2, format, parts) X(DTYPE, MAX, format, parts)

#define NORM_KERNELS(X)                                                                            \
  BOTH_NORMS(X, FLOAT8_E4M3, e4m3, 1)                                                              \
  BOTH_NORMS(X, FLOAT8_E5M2, e5m2, 1)                                                              \
  BOTH_NORMS(X, FLOAT16, float16, 1)                                                               \
  BOTH_NORMS(X, BFLOAT16, bfloat16, 1)                                                             \
  BOTH_NORMS(X, FLOAT32, float32, 1)                                                               \
  BOTH_NORMS(X, FLOAT64, float64, 1)                                                               \
  BOTH_NORMS(X, COMPLEX64, float32, 2)                                                             \
  BOTH_NORMS(X, COMPLEX128, float64, 2)

enum { NORM_KIND_LIMIT = C10D_NORM_MAX + 1 };
enum { TILE_ELEMENTS = 2048, NORM_LANES = 32, NORM_SLOTS = 2048 };

/* A float64's square may overflow or vanish, so large and small magnitudes are kept apart, scaled
 * by a power of two (Blue, 1978). Narrower formats need only the middle range. */
enum { RANGE_MIDDLE, RANGE_SMALL, RANGE_LARGE, RANGES };
#define RANGES_OF(format) (sizeof(format##_raw) == sizeof(double) ? RANGES : 1)
#define SMALL_BELOW 0x1p-300
#define LARGE_ABOVE 0x1p300
#define SCALE_UP 0x1p600
#define SCALE_DOWN 0x1p-600

/* Zeroed, it stands for no elements. As none is negative, their bits order as they do, with NaN
 * above infinity. */
struct squares {
  double in[RANGES];
};

ELEMENT_FUNCTION double norm_join(c10d_norm_kind kind, double a, double b) {
  return kind == C10D_NORM_2 ? a + b : double_maximum(a, b);
}

ELEMENT_FUNCTION struct squares squares_join(c10d_norm_kind kind, struct squares a,
                                             struct squares b) {
  for (int range = 0; range < RANGES; range++)
    a.in[range] = norm_join(kind, a.in[range], b.in[range]);
  return a;
}

/* What an element gives to one of its format's `ranges`. A NaN is in the middle one. */
ELEMENT_FUNCTION double square_in(int range, int ranges, double real, double imaginary, int parts) {
  if (ranges > 1) {
    double size = __builtin_fabs(real);
    if (parts == 2)
      size = double_maximum(size, __builtin_fabs(imaginary));
    bool is_small = size < SMALL_BELOW;
    bool is_large = size > LARGE_ABOVE;
    bool inside = range == RANGE_SMALL   ? is_small
                  : range == RANGE_LARGE ? is_large
                                         : is_small == is_large;
    double scale = range == RANGE_SMALL ? SCALE_UP : range == RANGE_LARGE ? SCALE_DOWN : 1;
    real = (inside ? real : 0) * scale;
    imaginary = (inside ? imaginary : 0) * scale;
  }
  return parts == 2 ? real * real + imaginary * imaginary : real * real;
}

#ifndef __CUDACC__
/* Unrolled, the loop would not be vectorized. */
ELEMENT_FUNCTION void join_halves(c10d_norm_kind kind, double *lanes, int half) {
#pragma GCC unroll 1
  for (int lane = 0; lane < half; lane++)
    lanes[lane] = norm_join(kind, lanes[lane], lanes[lane + half]);
}

/* The end of step 2, on the host. */
ELEMENT_FUNCTION double join_lanes(c10d_norm_kind kind, double *lanes) {
  join_halves(kind, lanes, 16);
  join_halves(kind, lanes, 8);
  join_halves(kind, lanes, 4);
  join_halves(kind, lanes, 2);
  return norm_join(kind, lanes[0], lanes[1]);
}
#endif

ELEMENT_FUNCTION double squares_root(c10d_norm_kind kind, struct squares total) {
  double middle = total.in[RANGE_MIDDLE], small = total.in[RANGE_SMALL];
  if (total.in[RANGE_LARGE] != 0)
    return SCALE_UP *
           __builtin_sqrt(norm_join(kind, total.in[RANGE_LARGE], middle * SCALE_DOWN * SCALE_DOWN));
  if (middle != 0)
    return __builtin_sqrt(norm_join(kind, middle, small * SCALE_DOWN * SCALE_DOWN));
  return SCALE_DOWN * __builtin_sqrt(small);
}

struct norm_result {
  uint64_t norm;      /* the bits of a float32 or a float64 */
  double coefficient; /* 1 leaves the list as it is */
};

/* The coefficient comes from the norm as the caller gets it, in `dtype`. */
ELEMENT_FUNCTION struct norm_result norm_finish(c10d_norm_kind kind, struct squares total,
                                                c10d_dtype dtype, double max_norm) {
  bool narrow = dtype == C10D_FLOAT32;
  double norm = squares_root(kind, total);
  if (narrow)
    norm = (float)norm;
  struct norm_result result = {narrow ? float_to_bits((float)norm) : double_to_bits(norm), 1};
  if (norm != norm) /* one NaN on every rank and device */
    result.norm = narrow ? FLOAT_NAN : UINT64_C(0xfff) << 51;
  else if (norm <= 0x1.fffffffffffffp1023 && max_norm < norm + 1e-6)
    result.coefficient = max_norm / (norm + 1e-6);
  return result;
}
