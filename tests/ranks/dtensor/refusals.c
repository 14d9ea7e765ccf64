/* What is refused, and questions that need no other rank. */
#include "ranks/dtensor/value.h"

#include <math.h>

static void expect_all_refuse(c10d_dtensor *out, const c10d_dtensor *pair, c10d_status status,
                              const char *reason) {
  const c10d_dtensor *second = pair ? pair + 1 : NULL;
  c10d_tensor norm = c10d_tensor_wrap(&(float){0}, 1, C10D_FLOAT32, C10D_CPU);
  EXPECT_ERROR(c10d_dtensor_add(out, pair, second, NULL), status, reason);
  EXPECT_MESSAGE("c10d_dtensor_add");
  EXPECT_ERROR(c10d_dtensor_redistribute(pair, second, NULL), status, reason);
  EXPECT_MESSAGE("c10d_dtensor_redistribute");
  EXPECT_ERROR(c10d_dtensor_scale(pair, pair ? 2 : 0, C10D_FACTOR(2), NULL), status, reason);
  EXPECT_MESSAGE("c10d_dtensor_scale");
  EXPECT_ERROR(c10d_dtensor_norm(norm, pair, 2, C10D_NORM_2, NULL), status, reason);
  EXPECT_MESSAGE("c10d_dtensor_norm");
}

CASE(dtensor_validation_tells_its_errors_apart) {
  c10d_shape shape = {1, {4}};
  c10d_dtensor tensor = make_dtensor(self, shape, C10D_FLOAT32, REPLICATE, 0), foreign = tensor;
  c10d_dtensor plain = c10d_dtensor_plain(tensor.local, shape), out = tensor, damaged = tensor;
  EXPECT_OK(c10d_group_split(self->group, 0, 0, &foreign.group));
  damaged.shape.sizes[0] = 5;
  expect_all_refuse(&out, NULL, C10D_E_ARGUMENT, "there is no input");
  expect_all_refuse(&out, (c10d_dtensor[]){plain, plain}, C10D_E_TYPE, "no distributed tensor");
  expect_all_refuse(&out, (c10d_dtensor[]){tensor, foreign}, C10D_E_ARGUMENT, "different groups");
  expect_all_refuse(&out, (c10d_dtensor[]){tensor, damaged}, C10D_E_ARGUMENT,
                    "has 4 elements, but Replicate of [5] gives this rank [5]");
  damaged = tensor;
  damaged.reserved[4] = 1;
  expect_all_refuse(&out, (c10d_dtensor[]){tensor, damaged}, C10D_E_ARGUMENT, "reserved");
  damaged = plain;
  damaged.placement = SHARD(0);
  expect_all_refuse(&out, (c10d_dtensor[]){tensor, damaged}, C10D_E_ARGUMENT,
                    "Shard(0), but the group is NULL");
  EXPECT_ERROR(c10d_dtensor_copy(&out, NULL, NULL), C10D_E_ARGUMENT,
               "c10d_dtensor_copy: there is no");
  EXPECT_ERROR(c10d_dtensor_copy(&out, &plain, NULL), C10D_E_TYPE, "no distributed tensor");
  EXPECT_ERROR(c10d_dtensor_add(&out, &tensor, NULL, NULL), C10D_E_ARGUMENT, "`b`: it is NULL");
  EXPECT_ERROR(c10d_dtensor_add(NULL, &tensor, &tensor, NULL), C10D_E_ARGUMENT, "`out` is NULL");
  EXPECT_OK(c10d_barrier(self->group, NULL));
  EXPECT_OK(c10d_group_destroy(foreign.group));
  drop_tensor(tensor.local);
}

CASE(dtensor_refuses_with_the_reason) {
  c10d_shape shape = {2, {4, 4}};
  c10d_dtensor rows = make_dtensor(self, shape, C10D_INT32, SHARD(0), 0), out = rows;
  c10d_dtensor columns = make_dtensor(self, shape, C10D_INT32, SHARD(1), 0);
  c10d_dtensor sum = make_dtensor(self, shape, C10D_INT32, PARTIAL(C10D_SUM), 0), other = sum;
  EXPECT_ERROR(c10d_dtensor_add(&out, &rows, &columns, NULL), C10D_E_TYPE,
               "`a` is Shard(0) and `b` is Shard(1)");
  EXPECT_ERROR(c10d_dtensor_add(&out, &sum, &rows, NULL), C10D_E_TYPE, "Partial(SUM)");
  EXPECT_ERROR(c10d_dtensor_norm(sum.local, &sum, 1, C10D_NORM_2, NULL), C10D_E_TYPE,
               "tensors[0]: the norm of Partial(SUM)");
  other.placement = PARTIAL(C10D_AVG);
  EXPECT_ERROR(c10d_dtensor_add(&out, &sum, &other, NULL), C10D_E_TYPE, "Partial(AVG) of int32");
  other.placement = PARTIAL(C10D_MAX);
  EXPECT_ERROR(c10d_dtensor_scale(&other, 1, C10D_FACTOR(2), NULL), C10D_E_TYPE, "not linear");
  other.placement = PARTIAL(C10D_PREMUL_SUM(2));
  EXPECT_ERROR(c10d_dtensor_redistribute(&other, &sum, NULL), C10D_E_TYPE, "divided by the factor");
  other.local.dtype = C10D_FLOAT32;
  EXPECT_ERROR(c10d_dtensor_redistribute(&other, &sum, NULL), C10D_E_TYPE, "float32");
  sum.local.dtype = C10D_FLOAT32;
  other.placement = PARTIAL(C10D_PREMUL_SUM(0));
  EXPECT_ERROR(c10d_dtensor_redistribute(&other, &sum, NULL), C10D_E_ARGUMENT, "zero");
  other.placement = PARTIAL(C10D_PREMUL_SUM(-1e-60));
  EXPECT_ERROR(c10d_dtensor_redistribute(&other, &sum, NULL), C10D_E_ARGUMENT, "zero as a float32");
  static const double not_finite[] = {1e60, -INFINITY, NAN};
  for (size_t i = 0; i < LENGTH(not_finite); i++) {
    other.placement = PARTIAL(C10D_PREMUL_SUM(not_finite[i]));
    EXPECT_ERROR(c10d_dtensor_redistribute(&other, &sum, NULL), C10D_E_ARGUMENT, "not finite");
  }
  other.shape = (c10d_shape){2, {2, 8}};
  EXPECT_ERROR(c10d_dtensor_redistribute(&other, &sum, NULL), C10D_E_ARGUMENT, "[2, 8]");
  out = columns;
  out.local = slice_tensor(sum.local, 1, columns.local.count);
  EXPECT_ERROR(c10d_dtensor_redistribute(&out, &sum, NULL), C10D_E_ARGUMENT, "overlap");

  c10d_group *group = self->group;
  EXPECT_ERROR(c10d_dtensor_wrap(NULL, sum.local, shape, REPLICATE, &out), C10D_E_ARGUMENT, "NULL");
  EXPECT_ERROR(c10d_dtensor_wrap(group, sum.local, shape, SHARD(2), &out), C10D_E_ARGUMENT,
               "[4, 4] has no dimension 2");
  EXPECT_ERROR(c10d_dtensor_wrap(group, sum.local, shape, (c10d_placement){0}, &out),
               C10D_E_ARGUMENT, "no kind of placement");
  EXPECT_ERROR(c10d_dtensor_wrap(group, sum.local, shape, PARTIAL(C10D_BOR), &out), C10D_E_TYPE,
               "BOR");
  EXPECT_ERROR(c10d_dtensor_wrap(group, sum.local, (c10d_shape){9, {0}}, REPLICATE, &out),
               C10D_E_ARGUMENT, "C10D_MAX_DIMS");
  EXPECT_ERROR(c10d_dtensor_wrap(group, sum.local, (c10d_shape){3, {0, 1UL << 40, 1UL << 40}},
                                 REPLICATE, &out),
               C10D_E_ARGUMENT, "more than any memory holds");
  EXPECT_OK(c10d_barrier(group, NULL));
  drop_tensor(rows.local);
  drop_tensor(columns.local);
  drop_tensor(sum.local);
}

/* Only the last rank asks, and of a group that has failed: neither could work with communication.
 */
CASE(dtensor_questions_are_local) {
  static const size_t rows[] = {2, 2, 1, 0}, starts[] = {0, 2, 4, 5}; /* as torch.chunk cuts 5 */
  EXPECT(self->size == 4);
  c10d_group_abort(self->group);
  if (self->rank != 3)
    return;
  c10d_dtensor tensor = make_dtensor(self, (c10d_shape){2, {3, 5}}, C10D_FLOAT32, SHARD(1), 0);
  for (int rank = 0; rank < 4; rank++) {
    c10d_shape shape;
    size_t start;
    EXPECT_OK(c10d_dtensor_part(&tensor, rank, &shape, &start));
    EXPECT(shape.ndim == 2 && shape.sizes[0] == 3 && shape.sizes[1] == rows[rank]);
    EXPECT(start == starts[rank]);
  }
  size_t start = 1;
  tensor.placement = REPLICATE;
  EXPECT_OK(c10d_dtensor_part(&tensor, 3, NULL, &start));
  EXPECT(start == 0);
  EXPECT_ERROR(c10d_dtensor_part(&tensor, 4, NULL, NULL), C10D_E_ARGUMENT, "ranks are 0 to 3");
  drop_tensor(tensor.local);
}
