/* Loops over list_element.h, for the compiler to vectorize. The build compiles this file once for
 * each instruction set, and names the set in KERNEL_ISA. */
#include "kernels/cpu_list_kernels.h"

#include "base/numbers.h"
#include "kernels/cpu_runs.h"

_Static_assert((int)RUN == NORM_LANES, "a run has an element for each lane of a norm");

#define FOR_EACH_TENSOR(list, wanted, tensor)                                                      \
  for (const c10d_tensor *tensor = (list)->tensors, *end = (tensor) + (list)->count;               \
       (tensor) < end; (tensor)++)                                                                 \
    if ((tensor)->dtype == (wanted))

/* The CPU cannot guess where a later tensor starts. */
ELEMENT_FUNCTION void prefetch_ahead(const c10d_tensor *tensor, const c10d_tensor *end) {
  enum { TENSORS_AHEAD = 2, LINES = 4 };
  for (uintptr_t line = 0; line < LINES && end - tensor > TENSORS_AHEAD; line++)
    __builtin_prefetch((const void *)((uintptr_t)tensor[TENSORS_AHEAD].data + line * CACHE_LINE));
}

/* ---- Scaling. ---- */

#define DEFINE_SCALE(DTYPE, WAY, format, operation)                                                \
  DEFINE_SCALE_LOOPS(scale_##DTYPE##_##WAY, C10D_##DTYPE, format, operation)

/* Little-endian, so a narrow factor is the first bytes of the union. */
#define DEFINE_SCALE_LOOPS(K, kernel_dtype, format, operation)                                     \
  ELEMENT_FUNCTION void K##_run(format##_raw *data, format##_wide factor) {                        \
    if (HAS_RUNS(kernel_dtype, true)) {                                                            \
      float wide[RUN];                                                                             \
      widen_run(kernel_dtype, wide, data);                                                         \
      VECTOR_LOOP for (int i = 0; i < RUN; i++) wide[i] = operation(wide[i], (float)factor);       \
      narrow_run(kernel_dtype, data, wide);                                                        \
    } else {                                                                                       \
      VECTOR_LOOP for (int i = 0; i < RUN; i++) data[i] = K##_element(data[i], factor);            \
    }                                                                                              \
  }                                                                                                \
  static void K(const struct tensor_list *list, c10d_dtype dtype,                                  \
                const struct reduction *reduction) {                                               \
    format##_wide factor;                                                                          \
    memcpy(&factor, &reduction->factor, sizeof factor);                                            \
    size_t parts = reduction->lanes;                                                               \
    FOR_EACH_TENSOR(list, dtype, tensor) {                                                         \
      prefetch_ahead(tensor, end);                                                                 \
      format##_raw *data = tensor->data;                                                           \
      size_t left = tensor->count * parts;                                                         \
      for (; left >= RUN; left -= RUN, data += RUN)                                                \
        K##_run(data, factor);                                                                     \
      for (size_t i = 0; i < left; i++)                                                            \
        data[i] = K##_element(data[i], factor);                                                    \
    }                                                                                              \
  }
SCALE_KERNELS(DEFINE_SCALE)

/* ---- Norms. ---- */

/* As a loop this becomes a memset, which takes longer than a small tile does. */
ELEMENT_FUNCTION void clear_lanes(double *lanes) {
#pragma GCC unroll 32
  for (int i = 0; i < NORM_LANES; i++)
    lanes[i] = 0;
}

ELEMENT_FUNCTION void add_tile(c10d_norm_kind kind, struct slots *slots, struct squares tile) {
  struct squares *slot = &slots->squares[slots->tiles % NORM_SLOTS];
  *slot = slots->tiles++ < NORM_SLOTS ? tile : squares_join(kind, *slot, tile);
}

#define DEFINE_MEASURE(DTYPE, KIND, format, parts)                                                 \
  DEFINE_MEASURE_LOOPS(measure_##DTYPE##_##KIND, C10D_##DTYPE, C10D_NORM_##KIND, format, parts)

/* A tile's last run is padded with zeros, which change no lane. */
#define DEFINE_MEASURE_LOOPS(K, dtype, kind, format, parts)                                        \
  ELEMENT_FUNCTION void K##_run(double *lanes, int range, const format##_raw *data) {              \
    float wide[RUN];                                                                               \
    if (HAS_RUNS(dtype, false))                                                                    \
      widen_run(dtype, wide, data);                                                                \
    VECTOR_LOOP for (size_t i = 0; i < RUN; i++) {                                                 \
      double real = HAS_RUNS(dtype, false) ? wide[i] : format##_widen(data[i * (parts)]);          \
      double imaginary = (parts) == 2 ? format##_widen(data[i * (parts) + 1]) : 0;                 \
      lanes[i] =                                                                                   \
          norm_join(kind, lanes[i], square_in(range, RANGES_OF(format), real, imaginary, parts));  \
    }                                                                                              \
  }                                                                                                \
  ELEMENT_FUNCTION double K##_tile(int range, const format##_raw *data, size_t left) {             \
    double lanes[NORM_LANES];                                                                      \
    clear_lanes(lanes);                                                                            \
    for (; left >= RUN; left -= RUN, data += (size_t)RUN * (parts))                                \
      K##_run(lanes, range, data);                                                                 \
    if (left > 0) {                                                                                \
      format##_raw padded[RUN * (parts)] = {0};                                                    \
      memcpy(padded, data, left * sizeof *data * (parts));                                         \
      K##_run(lanes, range, padded);                                                               \
    }                                                                                              \
    return join_lanes(kind, lanes);                                                                \
  }                                                                                                \
  static void K(const struct tensor_list *list, struct slots *slots) {                             \
    FOR_EACH_TENSOR(list, dtype, tensor) {                                                         \
      prefetch_ahead(tensor, end);                                                                 \
      for (size_t start = 0; start < tensor->count; start += TILE_ELEMENTS) {                      \
        const format##_raw *data = (const format##_raw *)tensor->data + start * (parts);           \
        size_t count = min_size(tensor->count - start, TILE_ELEMENTS);                             \
        struct squares tile = {{K##_tile(RANGE_MIDDLE, data, count)}};                             \
        if (RANGES_OF(format) > 1) {                                                               \
          tile.in[RANGE_SMALL] = K##_tile(RANGE_SMALL, data, count);                               \
          tile.in[RANGE_LARGE] = K##_tile(RANGE_LARGE, data, count);                               \
        }                                                                                          \
        add_tile(kind, slots, tile);                                                               \
      }                                                                                            \
    }                                                                                              \
  }
NORM_KERNELS(DEFINE_MEASURE)

static struct squares total_of(c10d_norm_kind kind, const struct slots *slots) {
  struct squares total;
  for (int range = 0; range < RANGES; range++) {
    double lanes[NORM_LANES] = {0};
    for (size_t i = 0; i < min_size(slots->tiles, NORM_SLOTS); i++)
      lanes[i % NORM_LANES] = norm_join(kind, lanes[i % NORM_LANES], slots->squares[i].in[range]);
    total.in[range] = join_lanes(kind, lanes);
  }
  return total;
}

static struct norm_result finish(const struct norm_task *task, struct squares total) {
  return norm_finish(task->kind, total, task->norm.dtype, task->max_norm);
}

#define SCALE_ENTRY(DTYPE, WAY, ...) [C10D_##DTYPE][SCALE_##WAY] = scale_##DTYPE##_##WAY,
#define MEASURE_ENTRY(DTYPE, KIND, ...) [C10D_##DTYPE][C10D_NORM_##KIND] = measure_##DTYPE##_##KIND,
#define DEFINE_TABLE(ISA) DEFINE_TABLE_EXPANDED(ISA)
#define DEFINE_TABLE_EXPANDED(ISA)                                                                 \
  const struct cpu_list_kernels cpu_list_kernels_##ISA = {                                         \
      {SCALE_KERNELS(SCALE_ENTRY)}, {NORM_KERNELS(MEASURE_ENTRY)}, total_of, finish};
DEFINE_TABLE(KERNEL_ISA)
