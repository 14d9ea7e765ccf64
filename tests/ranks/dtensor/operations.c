/* Add, copy, scale, norm and clip. */
#include "ranks/dtensor/value.h"

#include <math.h>

static void expect_sum(const struct rank *self, c10d_placement left, c10d_placement right,
                       c10d_placement result) {
  c10d_shape shape = {2, {3, 5}};
  for (int swapped = 0; swapped < 2; swapped++) {
    c10d_dtensor a = make_dtensor(self, shape, C10D_FLOAT32, swapped ? right : left, 0);
    c10d_dtensor b = make_dtensor(self, shape, C10D_FLOAT32, swapped ? left : right, 1);
    c10d_dtensor storage = make_dtensor(self, shape, C10D_FLOAT32, result, 2);
    double sum[MOST] = {0}, other[MOST] = {0};
    whole_value(self, &a, 0, sum);
    whole_value(self, &b, 1, other);
    for (size_t i = 0; i < count_of(&shape); i++)
      sum[i] += other[i];
    c10d_dtensor out = {.local = swapped ? b.local : storage.local}; /* `b` has the result's size */
    EXPECT_OK(c10d_dtensor_add(&out, &a, &b, NULL));
    EXPECT(out.group == self->group && out.placement.kind == result.kind &&
           out.placement.dim == result.dim &&
           memcmp(&out.placement.op, &result.op, sizeof result.op) == 0);
    expect_value(self, &out, sum, "the sum");
    drop_tensor(a.local);
    drop_tensor(b.local);
    drop_tensor(storage.local);
  }
}

CASE(dtensor_add_counts_each_term_once) {
  c10d_placement sum = PARTIAL(C10D_SUM), mean = PARTIAL(C10D_AVG);
  expect_sum(self, REPLICATE, REPLICATE, REPLICATE);
  expect_sum(self, SHARD(1), SHARD(1), SHARD(1));
  expect_sum(self, SHARD(1), REPLICATE, SHARD(1));
  expect_sum(self, sum, sum, sum);
  expect_sum(self, sum, REPLICATE, sum);
  expect_sum(self, mean, REPLICATE, mean);
  expect_sum(self, mean, mean, mean);
  expect_sum(self, PARTIAL(own_premul(self, 0)), REPLICATE, sum);
  expect_sum(self, PARTIAL(own_premul(self, 0)), PARTIAL(own_premul(self, 1)), sum);
}

CASE(dtensor_copy_scale_and_norm) {
  c10d_shape shape = {2, {2, 5}};
  c10d_dtensor list[] = {make_dtensor(self, shape, C10D_FLOAT32, SHARD(0), 0),
                         make_dtensor(self, shape, C10D_FLOAT64, REPLICATE, 0),
                         make_dtensor(self, shape, C10D_FLOAT32, PARTIAL(own_premul(self, 0)), 0)};
  double expected[LENGTH(list)][MOST] = {{0}};
  for (size_t i = 0; i < LENGTH(list); i++) {
    whole_value(self, &list[i], 0, expected[i]);
    for (size_t element = 0; element < count_of(&shape); element++)
      expected[i][element] *= -2;
  }
  list[1] = c10d_dtensor_plain(list[1].local, shape);
  EXPECT_OK(c10d_dtensor_scale(list, LENGTH(list), C10D_FACTOR(-2), NULL));
  for (size_t i = 0; i < LENGTH(list); i++)
    expect_value(self, &list[i], expected[i], "scaled");

  c10d_dtensor copy = make_dtensor(self, shape, C10D_FLOAT32, REPLICATE, 5);
  EXPECT_OK(c10d_dtensor_copy(&copy, &list[2], NULL));
  expect_value(self, &copy, expected[2], "copied");

  double norm = 0;
  c10d_tensor result = put_tensor(self, &norm, 1, C10D_FLOAT64);
  EXPECT_OK(c10d_dtensor_norm(result, list, 2, C10D_NORM_2, NULL));
  read_tensor(self, result, &norm);
  EXPECT(norm == sqrt(2 * 4 * 385)); /* 385 is the sum of the squares up to 10 */
  EXPECT_OK(c10d_dtensor_norm(result, list, 2, C10D_NORM_MAX, NULL));
  read_tensor(self, result, &norm);
  EXPECT(norm == 20);
  EXPECT_OK(c10d_dtensor_clip(result, list, 2, C10D_NORM_2, (sqrt(2 * 4 * 385) + 1e-6) / 2, NULL));
  take_tensor(self, result, &norm);
  for (size_t i = 0; i < 2; i++) {
    for (size_t element = 0; element < c10d_shape_count(shape); element++)
      expected[i][element] /= 2;
    expect_value(self, &list[i], expected[i], "clipped");
  }
  for (size_t i = 0; i < LENGTH(list); i++)
    drop_tensor(list[i].local);
  drop_tensor(copy.local);
}
