/* Loops over element.h, for the compiler to vectorize. The build compiles this file once for each
 * instruction set, and names the set in KERNEL_ISA. */
#include "kernels/cpu_kernels.h"

#include "kernels/element.h"

#ifdef __F16C__
#include <immintrin.h>
#endif

/* The output may be an input, but no iteration depends on another. */
#define VECTOR_LOOP _Pragma("omp simd")

/* One loop of kernel K. `inputs` and `final` are constants wherever it is inlined. */
#define DEFINE_LOOP(K, format)                                                                     \
  ELEMENT_FUNCTION void K##_loop(const struct pass *pass, size_t start, enum pass_inputs inputs,   \
                                 bool final) {                                                     \
    const format##_raw *left_raw = pass->left, *right_raw = pass->right;                           \
    const format##_wide *left = pass->left, *right = pass->right;                                  \
    format##_raw *out_raw = pass->out;                                                             \
    format##_wide *out = pass->out;                                                                \
    format##_wide left_factor, right_factor;                                                       \
    READ_FACTOR(left_factor, pass->left_factor);                                                   \
    READ_FACTOR(right_factor, pass->right_factor);                                                 \
    size_t count = pass->count;                                                                    \
    int ranks = pass->group_size;                                                                  \
    VECTOR_LOOP for (size_t i = start; i < count; i++) {                                           \
      if (final)                                                                                   \
        out_raw[i] = K##_finish(COMBINED(K, i), ranks);                                            \
      else                                                                                         \
        out[i] = COMBINED(K, i);                                                                   \
    }                                                                                              \
  }

#define COMBINED(K, i)                                                                             \
  (inputs == ONE_RAW ? K##_load(left_raw[i], left_factor)                                          \
   : inputs == RAW_RAW                                                                             \
       ? K##_combine(K##_load(left_raw[i], left_factor), K##_load(right_raw[i], right_factor))     \
   : inputs == PARTIAL_RAW ? K##_combine(left[i], K##_load(right_raw[i], right_factor))            \
                           : K##_combine(left[i], right[i]))

/* Little-endian, so a narrow integer is the first bytes of the union. */
#define READ_FACTOR(to, from)                                                                      \
  memset(&(to), 0, sizeof(to));                                                                    \
  memcpy(&(to), &(from), sizeof(to) < sizeof(from) ? sizeof(to) : sizeof(from))

/* Compilers do not vectorize float16 with the conversion instructions, so where those exist this
 * does all whole vectors by hand, and returns where the plain loop goes on. */
#ifdef __F16C__

enum { LANES = 8 };

ELEMENT_FUNCTION void load_lanes(float *lanes, const void *source, size_t i, bool raw) {
  _mm256_storeu_ps(
      lanes, raw ? _mm256_cvtph_ps(_mm_loadu_si128((const __m128i *)((const uint16_t *)source + i)))
                 : _mm256_loadu_ps((const float *)source + i));
}

ELEMENT_FUNCTION void store_lanes(void *out, size_t i, const float *lanes, bool raw) {
  __m256 values = _mm256_loadu_ps(lanes);
  if (raw)
    _mm_storeu_si128((__m128i *)((uint16_t *)out + i),
                     _mm256_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT));
  else
    _mm256_storeu_ps((float *)out + i, values);
}

#define DEFINE_FLOAT16_HEAD(DTYPE, KIND, ...) DEFINE_HEAD(fold_##DTYPE##_##KIND)
#define DEFINE_HEAD(K)                                                                             \
  ELEMENT_FUNCTION size_t K##_head(struct pass pass, enum pass_inputs inputs, bool final) {        \
    bool left_raw = inputs == ONE_RAW || inputs == RAW_RAW, pair = inputs >= RAW_RAW;              \
    bool right_raw = inputs != PARTIAL_PARTIAL;                                                    \
    size_t i = 0;                                                                                  \
    for (; i + LANES <= pass.count; i += LANES) {                                                  \
      float left[LANES], right[LANES];                                                             \
      load_lanes(left, pass.left, i, left_raw);                                                    \
      if (pair)                                                                                    \
        load_lanes(right, pass.right, i, right_raw);                                               \
      VECTOR_LOOP for (int lane = 0; lane < LANES; lane++) {                                       \
        float value = left_raw ? K##_scale(left[lane], pass.left_factor.as_float) : left[lane];    \
        if (pair)                                                                                  \
          value =                                                                                  \
              K##_combine(value, right_raw ? K##_scale(right[lane], pass.right_factor.as_float)    \
                                           : right[lane]);                                         \
        left[lane] = final ? K##_divide(value, pass.group_size) : value;                           \
      }                                                                                            \
      store_lanes(pass.out, i, left, final);                                                       \
    }                                                                                              \
    return i;                                                                                      \
  }
FLOAT_KERNELS(DEFINE_FLOAT16_HEAD, FLOAT16, float16, float)

ELEMENT_FUNCTION size_t float16_head(c10d_op_kind kind, const struct pass *pass,
                                     enum pass_inputs inputs, bool final) {
#define HEAD_CASE(DTYPE, KIND, ...)                                                                \
  case C10D_OP_##KIND: return fold_##DTYPE##_##KIND##_head(*pass, inputs, final);
  switch (kind) {
    FLOAT_KERNELS(HEAD_CASE, FLOAT16, float16, float)
  default: return 0;
  }
}

#define HEAD(dtype, kind, inputs, final)                                                           \
  ((dtype) == C10D_FLOAT16 ? float16_head(kind, pass, inputs, final) : 0)
#else
#define HEAD(dtype, kind, inputs, final) 0
#endif

/* Where loading and finishing change nothing, raw and partial elements are the same, and the
 * kernel needs one loop instead of eight. */
#define IS_PLAIN(dtype, kind, format)                                                              \
  (sizeof(format##_raw) == sizeof(format##_wide) && (dtype) != C10D_BOOL &&                        \
   (kind) != C10D_OP_AVG && (kind) != C10D_OP_PREMUL_SUM)

#define DEFINE_PASS(DTYPE, KIND, format, ...)                                                      \
  DEFINE_LOOP(fold_##DTYPE##_##KIND, format)                                                       \
  DEFINE_VARIANTS(fold_##DTYPE##_##KIND, C10D_##DTYPE, C10D_OP_##KIND, format)

#define DEFINE_VARIANTS(K, dtype, kind, format)                                                    \
  ELEMENT_FUNCTION void K##_variant(const struct pass *pass, enum pass_inputs inputs) {            \
    if (pass->group_size)                                                                          \
      K##_loop(pass, HEAD(dtype, kind, inputs, true), inputs, true);                               \
    else                                                                                           \
      K##_loop(pass, HEAD(dtype, kind, inputs, false), inputs, false);                             \
  }                                                                                                \
  static void K##_pass(const struct pass *pass) {                                                  \
    if (IS_PLAIN(dtype, kind, format)) {                                                           \
      if (pass->inputs >= RAW_RAW)                                                                 \
        K##_loop(pass, 0, RAW_RAW, true);                                                          \
      else if (pass->out != pass->left)                                                            \
        memcpy(pass->out, pass->left, pass->count * sizeof(format##_raw));                         \
      return;                                                                                      \
    }                                                                                              \
    switch (pass->inputs) {                                                                        \
    case ONE_RAW: K##_variant(pass, ONE_RAW); break;                                               \
    case RAW_RAW: K##_variant(pass, RAW_RAW); break;                                               \
    case PARTIAL_RAW: K##_variant(pass, PARTIAL_RAW); break;                                       \
    case PARTIAL_PARTIAL: K##_variant(pass, PARTIAL_PARTIAL); break;                               \
    }                                                                                              \
  }
FOLD_KERNELS(DEFINE_PASS)

#define TABLE_ENTRY(DTYPE, KIND, ...) [C10D_##DTYPE][C10D_OP_##KIND] = fold_##DTYPE##_##KIND##_pass,
#define DEFINE_TABLE(ISA) DEFINE_TABLE_EXPANDED(ISA)
#define DEFINE_TABLE_EXPANDED(ISA)                                                                 \
  const struct cpu_kernels cpu_kernels_##ISA = {ISA_##ISA, {FOLD_KERNELS(TABLE_ENTRY)}};
DEFINE_TABLE(KERNEL_ISA)
