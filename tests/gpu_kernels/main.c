/* Holds every GPU kernel to the bits of the CPU's, on the first GPU, real or simulated. It needs
 * neither NCCL nor Check, and is what scripts/gpu-check gives to compute-sanitizer. */
#include "base/numbers.h"
#include "kernels/gpu_launch.h"
#include "tensor/small_float.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define DEADLINE_SECONDS 200
#define MAX_SOURCES 300
#define ARENA_BYTES (4 * MIB)

static struct gpu_kernels kernels;
static const struct cpu_kernels *cpu;
static char *host, *device, *fetched; /* arenas with one layout */
static int checks, failures;

static void must(c10d_status status) {
  if (status == C10D_OK)
    return;
  (void)fprintf(stderr, "%s\n", c10d_last_error());
  exit(EXIT_FAILURE);
}

static void upload(size_t bytes) {
  must(CUDA(cuMemcpy, (uintptr_t)device, (uintptr_t)host, bytes));
}

static void download(size_t bytes) {
  must(CUDA(cuMemcpy, (uintptr_t)fetched, (uintptr_t)device, bytes));
}

static uint64_t random_bits(void) {
  static uint64_t state;
  return state = hash_add(state, 1);
}

/* ---- Elements ---- */

/* Of a real float dtype, or of a part of a complex one. */
static double read_float(const char *element, c10d_dtype dtype) {
  uint64_t bits = 0;
  memcpy(&bits, element, dtype_size(dtype));
  switch (dtype) {
  case C10D_FLOAT8_E4M3: return e4m3_widen((uint8_t)bits);
  case C10D_FLOAT8_E5M2: return e5m2_widen((uint8_t)bits);
  case C10D_FLOAT16: return float16_widen((uint16_t)bits);
  case C10D_BFLOAT16: return bfloat16_widen((uint16_t)bits);
  case C10D_FLOAT32: return float_from_bits((uint32_t)bits);
  default: return double_from_bits(bits);
  }
}

/* The float dtype that a kernel's elements consist of, or 0 if they are exact. */
static c10d_dtype float_parts(const struct reduction *reduction, bool partial) {
  c10d_dtype dtype = reduction->kernel_dtype;
  if (dtype_family(dtype) == FAMILY_COMPLEX)
    return dtype == C10D_COMPLEX64 ? C10D_FLOAT32 : C10D_FLOAT64;
  if (dtype_family(dtype) != FAMILY_FLOAT)
    return 0;
  return partial && dtype != C10D_FLOAT64 ? C10D_FLOAT32 : dtype;
}

/* Random bits reach the special values. Floats are mostly kept near one, as only those of like
 * size show the order of a sum. */
static void fill(char *to, size_t bytes, c10d_dtype parts, int sources) {
  size_t size = parts ? dtype_size(parts) : 1;
  for (char *element = to; element < to + bytes; element += size) {
    uint64_t bits = random_bits();
    memcpy(element, &bits, size);
    if (parts && random_bits() % (2 * (unsigned)sources) != 0)
      element[size - 1] = (char)((element[size - 1] & 0x87) | (size == 1 ? 0x38 : 0x3f));
  }
}

/* A NaN's payload is unspecified, so NaNs in both results are made alike. */
static void match_nans(size_t offset, size_t bytes, c10d_dtype parts) {
  for (size_t at = offset; parts && at < offset + bytes; at += dtype_size(parts))
    if (isnan(read_float(host + at, parts)) && isnan(read_float(fetched + at, parts)))
      memcpy(fetched + at, host + at, dtype_size(parts));
}

/* ---- Folds ---- */

struct shape {
  const char *name;
  size_t count;
  int sources;
  int partial_ranks[4]; /* of the first sources; 0 for a raw one */
  bool partial_result, in_place;
  int shift; /* elements by which every buffer is off its alignment */
};

static const struct shape shapes[] = {
    {"one source", 531, 1, .in_place = true},
    {"one source, widened", 67, 1, .partial_result = true},
    {"one element", 1, 2, .shift = 3},
    {"two sources", 4099, 2, .in_place = true},
    {"three misaligned sources", 131, 3, .shift = 1},
    {"seven sources, left partial", 77, 7, .partial_result = true, .shift = 2},
    {"many sources", 35, MAX_SOURCES, .in_place = true},
    {"two partial results", 259, 2, {4, 3}, .partial_result = true, .in_place = true},
    {"raw among partial", 101, 6, {8, 0, 0, 2}, .shift = 1},
};

/* Longer than the simulated GPU's grid, and so too slow for every kernel. */
static const struct shape long_shape = {"a long tensor", 70001, 2, .in_place = false};

/* The factors come first in the arena, then each source and the output in a slot of its own. The
 * second source trades places with the last, which breaks the sources into runs. */
struct layout {
  const struct shape *shape;
  const struct reduction *reduction;
  size_t slot_bytes;
};

static size_t element_size(const struct layout *layout, bool partial) {
  return partial ? layout->reduction->partial_size : layout->reduction->raw_size;
}

static int partial_ranks(const struct shape *shape, int source) {
  return source < (int)LENGTH(shape->partial_ranks) ? shape->partial_ranks[source] : 0;
}

static size_t slot_offset(const struct layout *layout, int slot, bool partial) {
  return MAX_SOURCES * sizeof(union wide_factor) + (size_t)slot * layout->slot_bytes +
         (size_t)layout->shape->shift * element_size(layout, partial);
}

static size_t source_offset(const struct layout *layout, int source) {
  int last = layout->shape->sources - 1;
  int slot = source == 0 ? 0 : source == 1 ? last : source == last ? 1 : source;
  return slot_offset(layout, slot, partial_ranks(layout->shape, source) != 0);
}

static struct fold fold_in(char *arena, const struct layout *layout, struct fold_source *sources) {
  const struct shape *shape = layout->shape;
  for (int i = 0; i < shape->sources; i++) {
    int ranks = partial_ranks(shape, i);
    sources[i] = (struct fold_source){arena + source_offset(layout, i), ranks ? ranks : 1, ranks};
  }
  size_t out = slot_offset(layout, shape->in_place ? 0 : shape->sources, shape->partial_result);
  return (struct fold){arena + out,    !shape->partial_result,     sources,
                       shape->sources, (union wide_factor *)arena, shape->count};
}

/* A partial source is the CPU's own partial result, as not all bits are a possible one. */
static void fill_source(const struct layout *layout, int source) {
  const struct reduction *reduction = layout->reduction;
  const struct shape *shape = layout->shape;
  bool partial = partial_ranks(shape, source) != 0;
  char *place = host + source_offset(layout, source);
  char *raw = partial ? fetched : place;
  union wide_factor *factor = (union wide_factor *)host + source;
  fill((char *)factor, sizeof *factor, float_parts(reduction, true), MAX_SOURCES);
  fill(raw, shape->count * reduction->raw_size, float_parts(reduction, false), shape->sources);
  struct fold_source only = {raw, 1, false};
  if (partial)
    fold_on_cpu(cpu, reduction, &(struct fold){place, false, &only, 1, factor, shape->count});
}

/* The whole arena is compared, which also finds a stray write. */
static bool fold_matches(const struct reduction *reduction, const struct shape *shape) {
  static struct fold_source sources[MAX_SOURCES];
  struct layout layout = {shape, reduction,
                          round_up((shape->count + 4) * reduction->partial_size, CACHE_LINE)};
  size_t bytes = slot_offset(&layout, shape->sources + 1, false);
  for (int source = 0; source < shape->sources; source++)
    fill_source(&layout, source);
  upload(bytes);
  struct fold fold = fold_in(device, &layout, sources);
  must(gpu_fold(&kernels, reduction, &fold, NULL));
  download(bytes);
  fold = fold_in(host, &layout, sources);
  fold_on_cpu(cpu, reduction, &fold);
  match_nans((size_t)((char *)fold.out - host),
             shape->count * element_size(&layout, shape->partial_result),
             float_parts(reduction, shape->partial_result));
  return memcmp(host, fetched, bytes) == 0;
}

static void record(bool passed, c10d_dtype dtype, c10d_op_kind kind, const char *what) {
  checks++;
  failures += !passed;
  if (!passed)
    printf("FAILED %s, op %d: %s\n", c10d_dtype_name(dtype), (int)kind, what);
}

static void check_folds(c10d_dtype dtype, c10d_op_kind kind) {
  c10d_factor factor = kind == C10D_OP_PREMUL_SUM ? c10d_factor_integer(2) : C10D_NO_FACTOR;
  c10d_reduce_op op = c10d_reduce_op_of(kind, factor);
  struct reduction reduction;
  if (reduction_lower(&op, dtype, C10D_CUDA(0), &reduction) != C10D_OK)
    return;
  for (size_t i = 0; i < LENGTH(shapes); i++)
    record(fold_matches(&reduction, &shapes[i]), dtype, kind, shapes[i].name);
  if (kind == C10D_OP_AVG && dtype_size(dtype) <= 4)
    record(fold_matches(&reduction, &long_shape), dtype, kind, long_shape.name);
}

static void check_too_many_runs_are_refused(void) {
  struct fold_source sources[100];
  struct reduction reduction;
  c10d_reduce_op op = C10D_SUM;
  must(reduction_lower(&op, C10D_UINT8, C10D_CUDA(0), &reduction));
  for (size_t i = 0; i < LENGTH(sources); i++)
    sources[i] = (struct fold_source){device + i * i, 1, false};
  struct fold fold = {device, true, sources, LENGTH(sources), NULL, 1};
  record(gpu_fold(&kernels, &reduction, &fold, NULL) == C10D_E_UNSUPPORTED, C10D_UINT8, C10D_OP_SUM,
         "sources without a pattern");
}

/* ---- Factors ---- */

struct factor_arena {
  uint64_t element;
  union wide_factor from_host, from_device;
  uint64_t data[2], scaled[2];
};

static bool lower_factor(char *arena, c10d_device place, c10d_dtype factor_dtype, c10d_dtype dtype,
                         struct reduction *out) {
  c10d_reduce_op op = C10D_PREMUL_SUM(c10d_tensor_wrap(arena, 1, factor_dtype, place));
  return reduction_lower(&op, dtype, C10D_CUDA(0), out) == C10D_OK;
}

/* The same element must become the same factor, whether the host converts it or the GPU. */
static void check_factor(c10d_dtype dtype, c10d_dtype factor_dtype) {
  struct factor_arena *expected = (struct factor_arena *)host;
  struct factor_arena *actual = (struct factor_arena *)device;
  struct reduction on_host, on_device;
  *expected = (struct factor_arena){.element = random_bits()};
  if (!lower_factor(device, C10D_CUDA(0), factor_dtype, dtype, &on_device))
    return;
  if (!lower_factor(host, C10D_CPU, factor_dtype, dtype, &on_host))
    must(C10D_E_TYPE);
  fill((char *)expected->data, sizeof expected->data, float_parts(&on_host, false), MAX_SOURCES);
  upload(sizeof *expected);
  must(gpu_load_factor(&kernels, &on_host, &actual->from_host, NULL));
  must(gpu_load_factor(&kernels, &on_device, &actual->from_device, NULL));
  struct fold_source on_gpu = {actual->data, 1, false};
  must(gpu_fold(&kernels, &on_device, &(struct fold){actual->scaled, true, &on_gpu, 1, NULL, 1},
                NULL));
  download(sizeof *expected);

  expected->from_host = expected->from_device = on_host.factor;
  struct fold_source only = {expected->data, 1, false};
  fold_on_cpu(cpu, &on_host, &(struct fold){expected->scaled, true, &only, 1, &on_host.factor, 1});
  match_nans(offsetof(struct factor_arena, from_device), sizeof(union wide_factor),
             float_parts(&on_host, true));
  match_nans(offsetof(struct factor_arena, scaled), on_host.raw_size, float_parts(&on_host, false));
  record(memcmp(host, fetched, sizeof *expected) == 0, dtype, C10D_OP_PREMUL_SUM,
         c10d_dtype_name(factor_dtype));
}

int main(void) {
  CUdeviceptr address = 0;
  alarm(DEADLINE_SECONDS);
  host = calloc(1, ARENA_BYTES);
  fetched = calloc(1, ARENA_BYTES);
  must(host && fetched ? C10D_OK : FAIL_MEMORY("the arenas"));
  must(cpu_kernels_choose(ISA_AUTO, &cpu));
  must(gpu_enter(0));
  must(gpu_kernels_load(0, &kernels));
  must(CUDA(cuMemAlloc, &address, ARENA_BYTES));
  device = (char *)address;

  for (c10d_dtype dtype = C10D_BOOL; dtype <= C10D_COMPLEX128; dtype++) {
    for (c10d_op_kind kind = C10D_OP_SUM; kind <= C10D_OP_LXOR;
         kind = kind == C10D_OP_PREMUL_SUM ? C10D_OP_LAND : kind + 1)
      check_folds(dtype, kind);
    for (c10d_dtype factor_dtype = C10D_BOOL; factor_dtype <= C10D_FLOAT64; factor_dtype++)
      for (int sample = 0; sample < 4; sample++)
        check_factor(dtype, factor_dtype);
  }
  check_too_many_runs_are_refused();

  must(CUDA(cuMemFree, address));
  gpu_leave();
  printf("%d of %d checks passed\n", checks - failures, checks);
  return failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
