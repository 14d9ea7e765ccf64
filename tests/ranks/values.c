/* Inputs that other libraries get wrong, with results written out by hand. Each case runs the rows
 * for its group size. */
#include "ranks/support/sample.h"

#include <math.h>
#include <stdlib.h>

static const struct row {
  c10d_dtype dtype;
  c10d_op_kind kind;
  int ranks;
  double values[4], result;
} rows[] = {
    {C10D_BFLOAT16, C10D_OP_PREMUL_SUM, 2, {1, 2}, 1.5},
    {C10D_INT32, C10D_OP_AVG, 2, {3, 4}, 3},
    {C10D_INT32, C10D_OP_AVG, 2, {-3, -4}, -3},
    {C10D_INT8, C10D_OP_AVG, 2, {100, 100}, 100},
    {C10D_INT64, C10D_OP_AVG, 2, {0x1.8p62, 0x1.8p62}, 0x1.8p62},
    {C10D_FLOAT16, C10D_OP_AVG, 2, {60000, 60000}, 60000},
    {C10D_FLOAT16, C10D_OP_AVG, 2, {0x1p-24, 0x1p-24}, 0x1p-24},
    {C10D_FLOAT16, C10D_OP_SUM, 2, {60000, 60000}, INFINITY},
    {C10D_FLOAT8_E4M3, C10D_OP_SUM, 2, {448, 448}, 448},
    {C10D_FLOAT8_E5M2, C10D_OP_SUM, 2, {57344, 57344}, INFINITY},
    {C10D_BFLOAT16, C10D_OP_SUM, 3, {256, 1, 1}, 258},
    {C10D_INT32, C10D_OP_BAND, 2, {12, 10}, 8},
    {C10D_INT32, C10D_OP_BOR, 2, {12, 10}, 14},
    {C10D_INT32, C10D_OP_BXOR, 2, {12, 10}, 6},
    {C10D_BOOL, C10D_OP_SUM, 2, {1, 1}, 1},
    {C10D_BOOL, C10D_OP_BAND, 2, {1, 2}, 1},
    {C10D_BOOL, C10D_OP_SUM, 1, {7}, 1},
    {C10D_FLOAT32, C10D_OP_MIN, 4, {NAN, 1, 3, 4}, NAN},
    {C10D_FLOAT32, C10D_OP_MIN, 4, {1, NAN, 3, 4}, NAN},
    {C10D_FLOAT32, C10D_OP_MIN, 4, {1, 3, NAN, 4}, NAN},
    {C10D_FLOAT32, C10D_OP_MIN, 4, {1, 3, 4, NAN}, NAN},
    {C10D_FLOAT32, C10D_OP_MIN, 2, {0.0, -0.0}, -0.0},
    {C10D_FLOAT32, C10D_OP_MAX, 2, {-0.0, 0.0}, 0.0},
    {C10D_FLOAT32, C10D_OP_AVG, 2, {2, 4}, 3},
    {C10D_FLOAT32, C10D_OP_SUM, 4, {1e8, 1, -1e8, 1}, 0},
    {C10D_BFLOAT16, C10D_OP_AVG, 1, {3}, 3},
};

static char *repeated(c10d_dtype dtype, double value, size_t count) {
  size_t size = c10d_dtype_size(dtype);
  char *data = must_allocate(count * size);
  model_encode(dtype, value, data);
  for (size_t done = 1; done < count; done *= 2)
    memcpy(data + done * size, data, (done < count - done ? done : count - done) * size);
  return data;
}

static void check_row(const struct rank *self, const struct row *row, size_t count) {
  char *data = repeated(row->dtype, row->values[self->rank], count);
  char *expected = repeated(row->dtype, row->result, count);
  c10d_tensor in = put_tensor(self, data, count, row->dtype);
  c10d_tensor out = put_garbage(self, count, row->dtype);
  c10d_reduce_op op = row->kind == C10D_OP_PREMUL_SUM
                          ? C10D_PREMUL_SUM(0.5)
                          : c10d_reduce_op_of(row->kind, C10D_NO_FACTOR);
  EXPECT_OK(c10d_allreduce(self->group, out, in, op, NULL));
  EXPECT_TENSOR(self, out, expected, c10d_op_kind_name(row->kind));
  drop_tensor(in);
  drop_tensor(out);
  free(data);
  free(expected);
}

static void check_complex_product(const struct rank *self) {
  float values[][2] = {{1, 2}, {3, 4}}, product[2];
  c10d_tensor tensor = put_tensor(self, values[self->rank], 1, C10D_COMPLEX64);
  EXPECT_OK(c10d_allreduce(self->group, tensor, tensor, C10D_PRODUCT, NULL));
  take_tensor(self, tensor, product);
  EXPECT(product[0] == -5 && product[1] == 10);
}

CASE(values_that_others_get_wrong) {
  static const size_t counts[] = {1, 1000, FULL_OR_SANITIZED(1 << 20, 1 << 17) + 8};
  for (const struct row *row = rows; row < rows + sizeof rows / sizeof *rows; row++)
    for (size_t i = 0; i < sizeof counts / sizeof *counts && row->ranks == self->size; i++)
      check_row(self, row, counts[i]);
  if (self->size == 2)
    check_complex_product(self);
}
