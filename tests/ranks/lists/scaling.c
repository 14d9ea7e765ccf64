/* Scaling a list, on either device. */
#include "ranks/lists/mixture.h"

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
