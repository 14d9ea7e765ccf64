/* Lists and factors that are refused, on either device. */
#include "ranks/lists/mixture.h"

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
