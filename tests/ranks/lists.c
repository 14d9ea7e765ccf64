/* Scaling, norms and clipping of lists, on either device. */
#include "ranks/support/sample.h"

#include "base/float_mode.h"
#include "base/numbers.h"
#include "tensor/small_float.h"

#include <fenv.h>
#include <math.h>
#include <stdlib.h>

#define FOR_EACH_NORM(kind) for (c10d_norm_kind kind = C10D_NORM_2; kind <= C10D_NORM_MAX; kind++)

/* Around a run, a pack and a tile, and most of them misaligned in a buffer. */
static const size_t lengths[] = {3, 0, 32, 1, 33, 255, 2048, 2049};
enum { PIECES = LENGTH(lengths), ELEMENTS = 4421 };

static void cut(c10d_tensor whole, c10d_tensor *pieces) {
  for (size_t i = 0, start = 0; i < PIECES; start += lengths[i++])
    pieces[i] = slice_tensor(whole, start, lengths[i]);
}

static c10d_dtype part_of(c10d_dtype dtype) {
  return dtype == C10D_COMPLEX64 ? C10D_FLOAT32 : dtype == C10D_COMPLEX128 ? C10D_FLOAT64 : dtype;
}

static c10d_tensor put_double(const struct rank *self, double value) {
  return put_tensor(self, &value, 1, C10D_FLOAT64);
}

static double read_real(const struct rank *self, c10d_tensor tensor) {
  char element[sizeof(double)];
  read_tensor(self, tensor, element);
  return model_decode(tensor.dtype, element);
}

/* ---- A list of every dtype from `first` on, interleaved, beside the host's copy of it. ---- */

struct mixture {
  c10d_dtype first;
  c10d_tensor wholes[C10D_COMPLEX128 + 1], list[PIECES * C10D_COMPLEX128];
  char *data[C10D_COMPLEX128 + 1];
  size_t count;
};

#define FOR_EACH_IN(mixture, dtype)                                                                \
  for (c10d_dtype dtype = (mixture)->first; (dtype) <= C10D_COMPLEX128; (dtype)++)

static size_t parts_in(c10d_dtype dtype) {
  return ELEMENTS * c10d_dtype_size(dtype) / c10d_dtype_size(part_of(dtype));
}

static char *part_at(const struct mixture *mixture, c10d_dtype dtype, size_t index) {
  return mixture->data[dtype] + index * c10d_dtype_size(part_of(dtype));
}

/* A tame one has no extremes, infinities or NaNs. */
static struct mixture mix(const struct rank *self, c10d_dtype first, bool tame, uint64_t seed) {
  struct mixture mixture = {.first = first};
  size_t dtypes = C10D_COMPLEX128 + 1 - first;
  FOR_EACH_IN(&mixture, dtype) {
    mixture.data[dtype] = must_allocate(ELEMENTS * c10d_dtype_size(dtype));
    if (!tame)
      model_fill(dtype, seed, ELEMENTS, mixture.data[dtype]);
    for (size_t i = 0; tame && i < parts_in(dtype); i++)
      model_encode(part_of(dtype), (double)(int64_t)random_next(&seed) * 0x1p-61,
                   part_at(&mixture, dtype, i));
    c10d_tensor pieces[PIECES];
    mixture.wholes[dtype] = put_tensor(self, mixture.data[dtype], ELEMENTS, dtype);
    cut(mixture.wholes[dtype], pieces);
    for (size_t i = 0; i < PIECES; i++)
      mixture.list[i * dtypes + dtype - first] = pieces[i];
  }
  mixture.count = PIECES * dtypes;
  return mixture;
}

static void model_multiply(struct mixture *mixture, double factor) {
  FOR_EACH_IN(mixture, dtype) {
    char *product = must_allocate(ELEMENTS * c10d_dtype_size(dtype));
    model_reduce(C10D_OP_PREMUL_SUM, dtype, 1, (const void *[]){mixture->data[dtype]}, &factor,
                 ELEMENTS, product);
    free(mixture->data[dtype]);
    mixture->data[dtype] = product;
  }
}

static void model_divide(struct mixture *mixture, double divisor) {
  FOR_EACH_IN(mixture, dtype) {
    c10d_dtype part = part_of(dtype);
    for (size_t i = 0; i < parts_in(dtype); i++) {
      double value = model_decode(part, part_at(mixture, dtype, i));
      model_encode(part, part == C10D_FLOAT64 ? value / divisor : (float)value / (float)divisor,
                   part_at(mixture, dtype, i));
    }
  }
}

static double model_norm(const struct mixture *mixture, c10d_norm_kind kind) {
  long double total = 0;
  FOR_EACH_IN(mixture, dtype) {
    size_t parts = parts_in(dtype) / ELEMENTS;
    for (size_t i = 0; i < ELEMENTS; i++) {
      long double square = 0;
      for (size_t part = 0; part < parts; part++) {
        long double value = model_decode(part_of(dtype), part_at(mixture, dtype, i * parts + part));
        square += value * value;
      }
      total = kind == C10D_NORM_2 ? total + square : fmaxl(total, square);
    }
  }
  return (double)sqrtl(total);
}

static void expect_and_free(const struct rank *self, struct mixture *mixture, const char *what) {
  FOR_EACH_IN(mixture, dtype) {
    EXPECT_TENSOR(self, mixture->wholes[dtype], mixture->data[dtype], what);
    drop_tensor(mixture->wholes[dtype]);
    free(mixture->data[dtype]);
  }
}

#define EXPECT_CLOSE(got, expected)                                                                \
  EXPECT_THAT((got) == (expected) || fabs((got) / (expected)-1) < 1e-14, "%a is not %a", got,      \
              expected)

/* ---- Scaling. ---- */

CASE(lists_scale_as_the_model_does) {
  struct mixture mixture = mix(self, C10D_INT8, false, 1);
  c10d_tensor factor = put_tensor(self, &(int16_t){-7}, 1, C10D_INT16);
  EXPECT_OK(c10d_foreach_mul(mixture.list, mixture.count, C10D_FACTOR(3), NULL));
  model_multiply(&mixture, 3);
  EXPECT_OK(c10d_foreach_mul(mixture.list, mixture.count, C10D_FACTOR(factor), NULL));
  model_multiply(&mixture, -7);
  expect_and_free(self, &mixture, "products");

  mixture = mix(self, C10D_FLOAT8_E4M3, false, 2);
  c10d_tensor on_host = c10d_tensor_wrap(&(double){0.3}, 1, C10D_FLOAT64, C10D_CPU);
  EXPECT_OK(c10d_foreach_div(mixture.list, mixture.count, C10D_FACTOR(on_host), NULL));
  model_divide(&mixture, 0.3);
  EXPECT_OK(c10d_foreach_div(mixture.list, mixture.count, C10D_FACTOR(factor), NULL));
  model_divide(&mixture, -7);
  expect_and_free(self, &mixture, "quotients");
  drop_tensor(factor);
  EXPECT_OK(c10d_foreach_mul(NULL, 0, C10D_FACTOR(2), NULL));
}

/* ---- Norms. ---- */

CASE(lists_clip_as_the_model_does) {
  c10d_tensor norms[] = {put_double(self, 0), put_tensor(self, &(float){0}, 1, C10D_FLOAT32)};
  FOR_EACH_NORM(kind) {
    struct mixture mixture = mix(self, C10D_FLOAT8_E4M3, true, kind);
    EXPECT_OK(c10d_foreach_clip(norms[0], mixture.list, mixture.count, kind, 1e6, NULL));
    double norm = read_real(self, norms[0]), expected = model_norm(&mixture, kind);
    EXPECT_CLOSE(norm, expected);
    EXPECT_OK(c10d_foreach_clip(norms[1], mixture.list, mixture.count, kind, 1.5, NULL));
    EXPECT(read_real(self, norms[1]) == (float)norm);
    model_multiply(&mixture, 1.5 / ((float)norm + 1e-6));
    expect_and_free(self, &mixture, "the clipped list");
  }
  drop_tensor(norms[0]);
  drop_tensor(norms[1]);
}

/* The order that docs/lists.md gives, slowly. */
static double join_in_lanes(const double *values, size_t count) {
  double lanes[32] = {0};
  for (size_t i = 0; i < count; i++)
    lanes[i % 32] += values[i];
  for (int half = 16; half > 0; half /= 2)
    for (int lane = 0; lane < half; lane++)
      lanes[lane] += lanes[lane + half];
  return lanes[0];
}

/* The list has more tiles than there are slots, and more tensors than a launch takes. A root can
 * hide a difference in the last place, so several of its beginnings are tried. */
CASE(lists_norms_have_one_order) {
  enum { COUNT = 2300, LONGEST = 4200, TILE = 2048, SLOTS = 2048 };
  static double values[LONGEST], squares[LONGEST];
  static c10d_tensor list[COUNT];
  uint64_t seed = 1;
  for (size_t i = 0; i < LONGEST; i++) {
    values[i] = (double)random_next(&seed) * 0x1p-64;
    squares[i] = values[i] * values[i];
  }
  c10d_tensor whole = put_tensor(self, values, LONGEST, C10D_FLOAT64), norm = put_double(self, 0);
  double slots[SLOTS] = {0};
  for (size_t i = 0, tiles = 0; i < COUNT; i++) {
    size_t start = random_below(&seed, 64), count = i % 500 ? i % 70 : LONGEST - start;
    list[i] = slice_tensor(whole, start, count);
    for (size_t done = 0; done < count; done += TILE)
      slots[tiles++ % SLOTS] += join_in_lanes(squares + start + done, min_size(count - done, TILE));
    if (i > 8 && i < COUNT - 4)
      continue;
    EXPECT_OK(c10d_foreach_norm(norm, list, i + 1, C10D_NORM_2, NULL));
    EXPECT(read_real(self, norm) == sqrt(join_in_lanes(slots, SLOTS)));
  }
  drop_tensor(whole);
  drop_tensor(norm);
}

static const struct extreme {
  c10d_dtype dtype;
  double values[2], norms[2];
} extremes[] = {
    {C10D_FLOAT64, {0x3p1020, -0x4p1020}, {0x5p1020, 0x4p1020}},
    {C10D_FLOAT64, {0x3p-1074, 0x4p-1074}, {0x5p-1074, 0x4p-1074}},
    {C10D_FLOAT64, {0x5p297, 0xcp297}, {0xdp297, 0xcp297}},
    {C10D_FLOAT64, {0x3p-302, 0x4p-302}, {0x5p-302, 0x4p-302}},
    {C10D_FLOAT64, {0.1, 1e-200}, {0.1, 0.1}},
    {C10D_FLOAT64, {0x1.8p1023, 0x1.8p1023}, {INFINITY, 0x1.8p1023}},
    {C10D_FLOAT64, {-0.0, -0.0}, {0, 0}},
    {C10D_FLOAT64, {1e300, NAN}, {NAN, NAN}},
    {C10D_FLOAT64, {-INFINITY, 1}, {INFINITY, INFINITY}},
    {C10D_FLOAT32, {0x3p125, 0x4p125}, {0x5p125, 0x4p125}},
    {C10D_FLOAT32, {0x3p-149, 0x4p-149}, {0x5p-149, 0x4p-149}},
    {C10D_FLOAT32, {-NAN, INFINITY}, {NAN, NAN}},
    {C10D_FLOAT16, {1, NAN}, {NAN, NAN}},
    {C10D_BFLOAT16, {-INFINITY, 2}, {INFINITY, INFINITY}},
    {C10D_COMPLEX64, {0x3p125, -0x4p125}, {0x5p125, 0x5p125}},
    {C10D_COMPLEX128, {0x3p1020, 0x4p1020}, {0x5p1020, 0x5p1020}},
    {C10D_COMPLEX128, {0x3p-1074, 0x4p-1074}, {0x5p-1074, 0x5p-1074}},
    {C10D_COMPLEX128, {INFINITY, NAN}, {NAN, NAN}},
};

static void expect_norm(const struct rank *self, c10d_tensor norm, double expected) {
  double got = read_real(self, norm);
  EXPECT_THAT(double_to_bits(got) == double_to_bits(expected), "%a is not %a", got, expected);
}

/* Over the group, the first rank has one element and the last has the other. */
CASE(lists_norms_survive_extremes) {
  c10d_tensor norm = put_double(self, 1);
  for (const struct extreme *row = extremes; row < extremes + LENGTH(extremes); row++) {
    char data[2 * sizeof(double)];
    c10d_dtype part = part_of(row->dtype);
    model_encode(part, row->values[0], data);
    model_encode(part, row->values[1], data + c10d_dtype_size(part));
    c10d_tensor whole = put_tensor(self, data, part == row->dtype ? 2 : 1, row->dtype);
    c10d_tensor own[] = {slice_tensor(whole, 0, self->rank == 0),
                         slice_tensor(whole, 1, self->rank == self->size - 1 && whole.count == 2)};
    FOR_EACH_NORM(kind) {
      double expected = row->norms[kind == C10D_NORM_MAX];
      EXPECT_OK(c10d_foreach_norm(norm, &whole, 1, kind, NULL));
      expect_norm(self, norm, expected);
      EXPECT_OK(c10d_sharded_clip(self->group, norm, own, 2, kind,
                                  isfinite(expected) ? INFINITY : 1, NULL));
      expect_norm(self, norm, expected);
      EXPECT_TENSOR(self, whole, data, "a list that needs no clipping");
    }
    drop_tensor(whole);
  }
  EXPECT_OK(c10d_foreach_norm(norm, NULL, 0, C10D_NORM_2, NULL));
  expect_norm(self, norm, 0);
  drop_tensor(norm);
}

CASE(lists_stay_if_the_norm_overflows_its_dtype) {
  c10d_tensor norm = put_tensor(self, &(float){0}, 1, C10D_FLOAT32), big = put_double(self, 1e100);
  EXPECT_OK(c10d_foreach_clip(norm, &big, 1, C10D_NORM_2, 1, NULL));
  EXPECT(read_real(self, norm) == INFINITY && read_real(self, big) == 1e100);
  drop_tensor(norm);
  drop_tensor(big);
}

CASE(lists_ignore_the_float_mode) {
  struct mixture mixture = mix(self, C10D_FLOAT8_E4M3, true, 3);
  c10d_tensor norms[] = {put_double(self, 0), put_double(self, 0)};
  EXPECT_OK(c10d_foreach_norm(norms[0], mixture.list, mixture.count, C10D_NORM_2, NULL));
  double norm = read_real(self, norms[0]);
  fesetround(FE_UPWARD);
  feenableexcept(FE_INEXACT | FE_OVERFLOW);
  uint64_t controls = float_mode_read() & FLOAT_MODE_CONTROLS;
  EXPECT_OK(c10d_foreach_clip(norms[1], mixture.list, mixture.count, C10D_NORM_2, 100, NULL));
  EXPECT_OK(c10d_foreach_div(mixture.list, mixture.count, C10D_FACTOR(1e-3), NULL));
  EXPECT((float_mode_read() & FLOAT_MODE_CONTROLS) == controls);
  fesetenv(FE_DFL_ENV);
  expect_norm(self, norms[1], norm);
  model_multiply(&mixture, 100 / (norm + 1e-6));
  model_divide(&mixture, 1e-3);
  expect_and_free(self, &mixture, "the list");
  drop_tensor(norms[0]);
  drop_tensor(norms[1]);
}

/* ---- Over a group. ---- */

static double over_ranks(const struct rank *self, double value, c10d_reduce_op op) {
  c10d_tensor tensor = c10d_tensor_wrap(&value, 1, C10D_FLOAT64, C10D_CPU);
  EXPECT_OK(c10d_allreduce(self->group, tensor, tensor, op, NULL));
  return value;
}

/* Rank 1 holds nothing, and the array of a call with a work is gone before it runs. */
CASE(lists_clip_over_a_group) {
  c10d_tensor norm = put_double(self, 0);
  bool holds = self->rank != 1;
  FOR_EACH_NORM(kind) {
    struct mixture mixture = mix(self, C10D_BFLOAT16, true, (uint64_t)self->rank);
    double own = holds ? model_norm(&mixture, kind) : 0;
    double expected = sqrt(over_ranks(self, own * own, kind == C10D_NORM_2 ? C10D_SUM : C10D_MAX));
    size_t count = holds ? mixture.count : 0;
    EXPECT_OK(c10d_sharded_norm(self->group, norm, holds ? mixture.list : NULL, count, kind, NULL));
    double got = read_real(self, norm);
    EXPECT_CLOSE(got, expected);
    EXPECT(over_ranks(self, got, C10D_MAX) == got);
    c10d_work *work;
    EXPECT_OK(c10d_sharded_clip(self->group, norm, mixture.list, count, kind, 2,
                                &(c10d_call){.work = &work}));
    memset(mixture.list, 0, sizeof mixture.list);
    EXPECT_OK(c10d_work_wait(work));
    expect_norm(self, norm, got);
    model_multiply(&mixture, holds ? 2 / (got + 1e-6) : 1);
    expect_and_free(self, &mixture, "the clipped shard");
  }
  drop_tensor(norm);
}

/* For a group that is reproducible or staged. */
CASE(lists_sharded_norms_have_the_cpus_bits) {
  struct rank host = *self;
  host.device = C10D_CPU;
  const struct rank *sides[] = {&host, self};
  FOR_EACH_NORM(kind) {
    double norms[2];
    for (int side = 0; side < 2; side++) {
      struct mixture mixture = mix(sides[side], C10D_FLOAT8_E4M3, true, (uint64_t)self->rank);
      c10d_tensor norm = put_double(sides[side], 0);
      EXPECT_OK(c10d_sharded_norm(self->group, norm, mixture.list, mixture.count, kind, NULL));
      take_tensor(sides[side], norm, &norms[side]);
      expect_and_free(sides[side], &mixture, "a list that was only measured");
    }
    EXPECT(norms[0] == norms[1]);
  }
}

/* The argument says how the last rank differs. */
CASE(lists_calls_must_agree) {
  c10d_tensor norm = put_double(self, 0), tensor = put_double(self, 9);
  const char *way = self->rank == self->size - 1 ? self->argument : "";
  c10d_norm_kind kind = strcmp(way, "kind") == 0 ? C10D_NORM_MAX : C10D_NORM_2;
  double max_norm = strcmp(way, "max_norm") == 0 ? 0.25 : 0;
  c10d_status status = strcmp(way, "collective") == 0
                           ? c10d_sharded_norm(self->group, norm, &tensor, 1, kind, NULL)
                           : c10d_sharded_clip(self->group, norm, &tensor, 1, kind, max_norm, NULL);
  EXPECT_STATUS(status == C10D_OK && self->device.type == C10D_DEVICE_CUDA
                    ? c10d_group_sync(self->group)
                    : status,
                C10D_E_MISMATCH);
  EXPECT_MESSAGE("ranks differ in call");
  EXPECT_MESSAGE(self->argument[0] == 'k'   ? "the kind of norm is C10D_NORM_MAX"
                 : self->argument[0] == 'm' ? "max_norm is 0.25"
                                            : "the collective is sharded_norm");
  c10d_group_destroy(self->group);
  self->group = NULL;
  drop_tensor(norm);
  drop_tensor(tensor);
}

/* ---- Refusals. ---- */

static void expect_scaling_refused(c10d_tensor good, c10d_tensor bad, c10d_factor factor,
                                   c10d_status status, const char *text) {
  EXPECT_ERROR(c10d_foreach_mul((c10d_tensor[]){good, bad}, 2, factor, NULL), status, text);
}

static c10d_tensor as_dtype(c10d_tensor tensor, c10d_dtype dtype) {
  tensor.dtype = dtype;
  return tensor;
}

CASE(lists_refuse_bad_arguments) {
  const float values[] = {1, 2, 3, 4};
  c10d_tensor whole = put_tensor(self, values, 4, C10D_FLOAT32), norm = put_double(self, 7);
  c10d_tensor a = slice_tensor(whole, 0, 2), b = slice_tensor(whole, 2, 2), elsewhere = b;
  c10d_tensor integers = as_dtype(b, C10D_INT32);
  elsewhere.device = C10D_CUDA(9);
  c10d_factor two = C10D_FACTOR(2);
  expect_scaling_refused(a, (c10d_tensor){0}, two, C10D_E_TYPE, "mul: tensor 1: it has no valid");
  c10d_tensor null = b, huge = b, misaligned = b;
  null.data = NULL;
  huge.count = SIZE_MAX;
  misaligned.data = (char *)b.data + 1;
  expect_scaling_refused(a, null, two, C10D_E_ARGUMENT, "its data is NULL");
  expect_scaling_refused(a, huge, two, C10D_E_ARGUMENT, "more than any memory");
  expect_scaling_refused(a, misaligned, two, C10D_E_ARGUMENT, "must be aligned");
  expect_scaling_refused(a, elsewhere, two, C10D_E_TYPE, "it is on cuda:9, but the first");
  expect_scaling_refused(a, as_dtype(b, C10D_BOOL), two, C10D_E_TYPE, "tensor 1: bool");
  expect_scaling_refused(a, integers, C10D_FACTOR(0.5), C10D_E_TYPE, "whole");
  expect_scaling_refused(a, b, C10D_NO_FACTOR, C10D_E_TYPE, "no factor");
  expect_scaling_refused(a, b, C10D_FACTOR(b), C10D_E_TYPE, "exactly one element");
  expect_scaling_refused(a, b, C10D_FACTOR(slice_tensor(elsewhere, 0, 1)), C10D_E_TYPE, "cuda:9");
  expect_scaling_refused(a, slice_tensor(whole, 1, 2), two, C10D_E_ARGUMENT, "0 and 1 overlap");
  EXPECT_ERROR(c10d_foreach_div((c10d_tensor[]){a, integers}, 2, two, NULL), C10D_E_TYPE,
               "tensor 1: int32 cannot be divided");
  EXPECT_ERROR(c10d_foreach_mul(NULL, 1, two, NULL), C10D_E_ARGUMENT, "NULL");
  EXPECT_ERROR(c10d_foreach_mul(&a, SIZE_MAX, two, NULL), C10D_E_ARGUMENT, "more than");

  c10d_norm_kind kind = C10D_NORM_2;
  EXPECT_ERROR(c10d_foreach_norm(norm, &a, 1, 0, NULL), C10D_E_ARGUMENT, "kind of norm");
  EXPECT_ERROR(c10d_foreach_norm(norm, &integers, 1, kind, NULL), C10D_E_TYPE, "it is int32");
  EXPECT_ERROR(c10d_foreach_norm(norm, &elsewhere, 1, kind, NULL), C10D_E_TYPE, "`norm` is on");
  EXPECT_ERROR(c10d_foreach_norm(b, &a, 1, kind, NULL), C10D_E_ARGUMENT, "must have one");
  EXPECT_ERROR(c10d_foreach_norm(as_dtype(norm, C10D_INT64), &a, 1, kind, NULL), C10D_E_TYPE,
               "float32 or float64");
  EXPECT_ERROR(c10d_foreach_norm(slice_tensor(a, 1, 1), &a, 1, kind, NULL), C10D_E_ARGUMENT,
               "`norm` lies inside tensor 0");
  EXPECT_ERROR(c10d_foreach_clip(norm, (c10d_tensor[]){a, a}, 2, kind, 1, NULL), C10D_E_ARGUMENT,
               "overlap");
  EXPECT_ERROR(c10d_foreach_clip(norm, &a, 1, kind, NAN, NULL), C10D_E_ARGUMENT, "max_norm");
  EXPECT_ERROR(c10d_sharded_clip(self->group, norm, &a, 1, kind, -1, NULL), C10D_E_ARGUMENT,
               "c10d_sharded_clip: max_norm is -1");
  EXPECT_TENSOR(self, whole, values, "a refused list");
  expect_norm(self, norm, 7);
  EXPECT_OK(c10d_sharded_norm(self->group, norm, &whole, 1, C10D_NORM_MAX, NULL));
  expect_norm(self, norm, 4);
  drop_tensor(whole);
  drop_tensor(norm);
}

/* The second call has the first's order kept, and so does the third, which must not trust it. */
CASE(lists_out_of_order_are_checked_each_time) {
  c10d_tensor whole = put_tensor(self, (const float[]){1, 1, 1, 1}, 4, C10D_FLOAT32);
  c10d_tensor list[] = {slice_tensor(whole, 3, 1), slice_tensor(whole, 0, 1),
                        slice_tensor(whole, 1, 0), slice_tensor(whole, 1, 2)};
  for (int i = 0; i < 2; i++)
    EXPECT_OK(c10d_foreach_mul(list, 4, C10D_FACTOR(2), NULL));
  list[3].count++;
  for (int i = 0; i < 2; i++)
    EXPECT_ERROR(c10d_foreach_mul(list, 4, C10D_FACTOR(2), NULL), C10D_E_ARGUMENT, "3 and 0");
  EXPECT_TENSOR(self, whole, ((const float[]){4, 4, 4, 4}), "the list");
  drop_tensor(whole);
}
