/* Loops over element.h, for the compiler to vectorize. The build compiles this file once for each
 * instruction set, and names the set in KERNEL_ISA. tests/vector_loops.py checks the result. */
#include "kernels/cpu_kernels.h"

#include "kernels/cpu_runs.h"
#include "kernels/element.h"

/* In all that follows, `inputs` and `final` are constants. */
#define LEFT_IS_RAW(inputs) ((inputs) == ONE_RAW || (inputs) == RAW_RAW)
#define HAS_RIGHT(inputs) ((inputs) > ONE_PARTIAL)
#define HAS_SECOND_OUT(inputs, final) ((inputs) == RAW_RAW && (final))
#define RIGHT_IS_RAW(inputs) ((inputs) == RAW_RAW || (inputs) == PARTIAL_RAW)

/* ---- Element by element. ---- */

/* Little-endian, so a narrow integer is the first bytes of the union. */
#define READ_FACTOR(to, from)                                                                      \
  memset(&(to), 0, sizeof(to));                                                                    \
  memcpy(&(to), &(from), sizeof(to) < sizeof(from) ? sizeof(to) : sizeof(from))

#define COMBINED(K, i)                                                                             \
  (inputs == ONE_RAW       ? K##_load(left_raw[i], left_factor)                                    \
   : inputs == ONE_PARTIAL ? left[i]                                                               \
   : inputs == RAW_RAW                                                                             \
       ? K##_combine(K##_load(left_raw[i], left_factor), K##_load(right_raw[i], right_factor))     \
   : inputs == PARTIAL_RAW ? K##_combine(left[i], K##_load(right_raw[i], right_factor))            \
                           : K##_combine(left[i], right[i]))

/* Folds the elements from `start` on, in a loop of the kind that `pragma` asks for. */
#define DEFINE_ELEMENTS(name, pragma, K, format)                                                   \
  ELEMENT_FUNCTION void name(const struct pass *pass, size_t start, enum pass_inputs inputs,       \
                             bool final, int ranks) {                                              \
    const format##_raw *left_raw = pass->left, *right_raw = pass->right;                           \
    const format##_wide *left = pass->left, *right = pass->right;                                  \
    format##_raw *out_raw = pass->out,                                                             \
                 *second_out = HAS_SECOND_OUT(inputs, final) ? pass->second_out : NULL;            \
    format##_wide *out = pass->out;                                                                \
    format##_wide left_factor, right_factor;                                                       \
    READ_FACTOR(left_factor, pass->left_factor);                                                   \
    READ_FACTOR(right_factor, pass->right_factor);                                                 \
    size_t count = pass->count;                                                                    \
    pragma for (size_t i = start; i < count; i++) {                                                \
      if (HAS_SECOND_OUT(inputs, final)) {                                                         \
        format##_raw result = K##_finish(COMBINED(K, i), ranks);                                   \
        out_raw[i] = result;                                                                       \
        second_out[i] = result;                                                                    \
      } else if (final)                                                                            \
        out_raw[i] = K##_finish(COMBINED(K, i), ranks);                                            \
      else                                                                                         \
        out[i] = COMBINED(K, i);                                                                   \
    }                                                                                              \
  }

#define DEFINE_FOLD(DTYPE, KIND, format, ...)                                                      \
  DEFINE_ELEMENTS(fold_##DTYPE##_##KIND, VECTOR_LOOP, fold_##DTYPE##_##KIND, format)
OTHER_KERNELS(DEFINE_FOLD)

/* ---- Run by run, for the 16-bit floats. ---- */

ELEMENT_FUNCTION void load_run(c10d_dtype dtype, float *wide, const void *source, size_t start,
                               bool raw) {
  const float *partial = source;
  if (raw)
    widen_run(dtype, wide, (const uint16_t *)source + start);
  else
    FOR_EACH_STEP(i, LANES) memcpy(wide + i, partial + start + i, LANES * sizeof *wide);
}

ELEMENT_FUNCTION void store_run(c10d_dtype dtype, void *out, size_t start, const float *wide,
                                bool raw) {
  if (raw)
    narrow_run(dtype, (uint16_t *)out + start, wide);
  else
    FOR_EACH_STEP(i, LANES) memcpy((float *)out + start + i, wide + i, LANES * sizeof *wide);
}

/* A partial result must keep the elements' order, so only raw ones may be shuffled. */
#define DEFINE_HALF_FOLD(DTYPE, KIND, format, ...)                                                 \
  DEFINE_HALF_FOLD_OF(fold_##DTYPE##_##KIND, C10D_##DTYPE, format)
#define DEFINE_HALF_FOLD_OF(K, dtype, format)                                                      \
  DEFINE_ELEMENTS(K##_vectors, VECTOR_LOOP, K, format)                                             \
  DEFINE_ELEMENTS(K##_rest, , K, format)                                                           \
  ELEMENT_FUNCTION void K##_run(const struct pass *pass, size_t start, enum pass_inputs inputs,    \
                                bool final, int ranks) {                                           \
    float left[RUN], right[RUN];                                                                   \
    load_run(dtype, left, pass->left, start, LEFT_IS_RAW(inputs));                                 \
    if (HAS_RIGHT(inputs))                                                                         \
      load_run(dtype, right, pass->right, start, RIGHT_IS_RAW(inputs));                            \
    float left_factor = pass->left_factor.as_float, right_factor = pass->right_factor.as_float;    \
    FOR_EACH_STEP(first, LANES) {                                                                  \
      VECTOR_LOOP for (int lane = 0; lane < LANES; lane++) {                                       \
        int i = first + lane;                                                                      \
        float value = LEFT_IS_RAW(inputs) ? K##_scale(left[i], left_factor) : left[i];             \
        if (HAS_RIGHT(inputs))                                                                     \
          value = K##_combine(value, RIGHT_IS_RAW(inputs) ? K##_scale(right[i], right_factor)      \
                                                          : right[i]);                             \
        left[i] = final ? K##_divide(value, ranks) : value;                                        \
      }                                                                                            \
    }                                                                                              \
    store_run(dtype, pass->out, start, left, final);                                               \
    if (HAS_SECOND_OUT(inputs, final))                                                             \
      store_run(dtype, pass->second_out, start, left, final);                                      \
  }                                                                                                \
  ELEMENT_FUNCTION void K(const struct pass *pass, size_t start, enum pass_inputs inputs,          \
                          bool final, int ranks) {                                                 \
    if (HAS_RUNS(dtype, inputs == RAW_RAW && final)) {                                             \
      struct pass copy = *pass; /* which no store can change */                                    \
      for (; start < copy.count / RUN * RUN; start += RUN)                                         \
        K##_run(&copy, start, inputs, final, ranks);                                               \
      K##_rest(&copy, start, inputs, final, ranks);                                                \
    } else {                                                                                       \
      K##_vectors(pass, start, inputs, final, ranks);                                              \
    }                                                                                              \
  }
HALF_FLOAT_KERNELS(DEFINE_HALF_FOLD)

/* ---- Loops. ---- */

/* Each is a function of its own, so that a call saves only the registers that its loop needs. */
#define LOOP_FUNCTION static __attribute__((noinline)) void

/* The mean of two integers needs no wider type. It is rounded down, and then toward zero. */
#define DEFINE_MEAN_OF_TWO(DTYPE, type)                                                            \
  LOOP_FUNCTION fold_##DTYPE##_AVG_of_two(const struct pass *pass) {                               \
    const type *left = pass->left, *right = pass->right;                                           \
    type *out = pass->out, *second_out = pass->second_out;                                         \
    size_t count = pass->count;                                                                    \
    VECTOR_LOOP for (size_t i = 0; i < count; i++) {                                               \
      type differing = left[i] ^ right[i], down = (type)((left[i] & right[i]) + (differing >> 1)); \
      bool is_signed = (type)-1 < 1;                                                               \
      out[i] = second_out[i] =                                                                     \
          (type)(down + (is_signed ? differing & down >> (8 * sizeof(type) - 1) & 1 : 0));         \
    }                                                                                              \
  }
#define INTEGERS_OF(X, bits) X(INT##bits, int##bits##_t) X(UINT##bits, uint##bits##_t)
#define INTEGERS(X) INTEGERS_OF(X, 8) INTEGERS_OF(X, 16) INTEGERS_OF(X, 32) INTEGERS_OF(X, 64)
INTEGERS(DEFINE_MEAN_OF_TWO)

#define MEAN_ENTRY(DTYPE, ...) [C10D_##DTYPE] = fold_##DTYPE##_AVG_of_two,
static pass_function *const means_of_two[DTYPE_LIMIT] = {INTEGERS(MEAN_ENTRY)};

/* ---- Passes. ---- */

#define DEFINE_LOOPS(K, name, inputs, ranks)                                                       \
  LOOP_FUNCTION K##_##name(const struct pass *pass) {                                              \
    K(pass, 0, inputs, false, 0);                                                                  \
  }                                                                                                \
  LOOP_FUNCTION K##_##name##_final(const struct pass *pass) {                                      \
    K(pass, 0, inputs, true, ranks);                                                               \
  }

#define RUN_LOOP(loop) (pass->group_size ? loop##_final(pass) : loop(pass))

/* Raw sources that finish are the whole group. Knowing its size, the compiler need not divide. A
 * plain kernel needs one loop instead of eight. */
#define DEFINE_PASS(DTYPE, KIND, format, ...)                                                      \
  DEFINE_PASS_OF(fold_##DTYPE##_##KIND, DTYPE, KIND, format)
#define DEFINE_PASS_OF(K, DTYPE, KIND, format)                                                     \
  DEFINE_LOOPS(K, raw, ONE_RAW, 1)                                                                 \
  DEFINE_LOOPS(K, raw_raw, RAW_RAW, 2)                                                             \
  DEFINE_LOOPS(K, partial_raw, PARTIAL_RAW, pass->group_size)                                      \
  DEFINE_LOOPS(K, partial_partial, PARTIAL_PARTIAL, pass->group_size)                              \
  LOOP_FUNCTION K##_partial_final(const struct pass *pass) {                                       \
    K(pass, 0, ONE_PARTIAL, true, pass->group_size);                                               \
  }                                                                                                \
  static void K##_pass(const struct pass *pass) {                                                  \
    if (IS_PLAIN(C10D_##DTYPE, C10D_OP_##KIND, format)) {                                          \
      if (HAS_RIGHT(pass->inputs))                                                                 \
        K##_raw_raw_final(pass);                                                                   \
      else if (pass->out != pass->left)                                                            \
        memcpy(pass->out, pass->left, pass->count * sizeof(format##_raw));                         \
    } else if (pass->inputs == ONE_RAW) {                                                          \
      RUN_LOOP(K##_raw);                                                                           \
    } else if (pass->inputs == ONE_PARTIAL) {                                                      \
      K##_partial_final(pass);                                                                     \
    } else if (pass->inputs == PARTIAL_RAW) {                                                      \
      RUN_LOOP(K##_partial_raw);                                                                   \
    } else if (pass->inputs == PARTIAL_PARTIAL) {                                                  \
      RUN_LOOP(K##_partial_partial);                                                               \
    } else if (!pass->group_size) {                                                                \
      K##_raw_raw(pass);                                                                           \
    } else if (C10D_OP_##KIND == C10D_OP_AVG && means_of_two[C10D_##DTYPE]) {                      \
      means_of_two[C10D_##DTYPE](pass);                                                            \
    } else {                                                                                       \
      K##_raw_raw_final(pass);                                                                     \
    }                                                                                              \
  }
FOLD_KERNELS(DEFINE_PASS)

#define TABLE_ENTRY(DTYPE, KIND, ...)                                                              \
  [C10D_##DTYPE][OP_INDEX_##KIND] = fold_##DTYPE##_##KIND##_pass,
#define DEFINE_TABLE(ISA) DEFINE_TABLE_EXPANDED(ISA)
#define DEFINE_TABLE_EXPANDED(ISA)                                                                 \
  const struct cpu_kernels cpu_kernels_##ISA = {ISA_##ISA, {FOLD_KERNELS(TABLE_ENTRY)}};
DEFINE_TABLE(KERNEL_ISA)
