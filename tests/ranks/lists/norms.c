/* Norms and clipping of a list, on either device. */
#include "ranks/lists/mixture.h"

#include "base/float_mode.h"

#include <fenv.h>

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
