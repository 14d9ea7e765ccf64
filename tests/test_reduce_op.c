/* The ReduceOp value: making, checking and comparing. */
#include "ranks/support/sample.h"
#include "support/expect.h"
#include "support/jobs.h"

#include <math.h>

static c10d_tensor one(const void *data, c10d_dtype dtype) {
  return c10d_tensor_wrap(data, 1, dtype, C10D_CPU);
}

START_TEST(each_macro_makes_its_kind) {
  const c10d_reduce_op ops[] = {
      C10D_SUM,  C10D_AVG, C10D_PRODUCT, C10D_MIN,           C10D_MAX,
      C10D_BAND, C10D_BOR, C10D_BXOR,    C10D_PREMUL_SUM(2), [C10D_OP_LAND] = C10D_LAND,
      C10D_LOR,  C10D_LXOR};
  FOR_EACH_KIND(kind) {
    c10d_op_kind got;
    ck_assert(c10d_reduce_op_valid(&ops[kind]));
    ASSERT_OK(c10d_reduce_op_get_kind(ops[kind], &got));
    ck_assert_int_eq(got, kind);
    FOR_EACH_KIND(other) {
      ck_assert(c10d_reduce_op_is(ops[kind], other) == (kind == other));
      ck_assert(c10d_reduce_op_equal(ops[kind], ops[other]) == (kind == other));
    }
  }
}

START_TEST(only_premul_sum_takes_a_factor_and_needs_it) {
  c10d_reduce_op op;
  float pair[2] = {1, 2};
  ASSERT_ERROR(c10d_reduce_op_make(C10D_OP_PREMUL_SUM, C10D_NO_FACTOR, &op), C10D_E_TYPE,
               "needs a factor");
  ASSERT_ERROR(c10d_reduce_op_make(C10D_OP_MAX, C10D_FACTOR(2), &op), C10D_E_TYPE, "MAX takes no");
  ASSERT_ERROR(c10d_reduce_op_make(9, C10D_NO_FACTOR, &op), C10D_E_TYPE, "9 is not a kind");
  ASSERT_ERROR(c10d_reduce_op_make(C10D_OP_SUM, c10d_factor_none(), NULL), C10D_E_ARGUMENT, "NULL");
  for (size_t count = 0; count <= 2; count += 2) {
    c10d_factor factor = C10D_FACTOR(c10d_tensor_wrap(pair, count, C10D_FLOAT32, C10D_CPU));
    ASSERT_ERROR(c10d_reduce_op_make(C10D_OP_PREMUL_SUM, factor, &op), C10D_E_TYPE, "exactly one");
  }
  ASSERT_ERROR(c10d_reduce_op_make(C10D_OP_PREMUL_SUM, C10D_FACTOR(one(pair, C10D_COMPLEX64)), &op),
               C10D_E_TYPE, "complex64");
  ASSERT_ERROR(c10d_reduce_op_make(C10D_OP_PREMUL_SUM, C10D_FACTOR(one(NULL, C10D_FLOAT32)), &op),
               C10D_E_ARGUMENT, "NULL");
  ASSERT_OK(c10d_reduce_op_make(C10D_OP_PREMUL_SUM, C10D_FACTOR(one(pair, C10D_FLOAT32)), &op));
}

START_TEST(stray_memory_is_no_op) {
  uint64_t seed = 1;
  c10d_reduce_op stray = {{0}};
  c10d_op_kind kind;
  ck_assert(!c10d_reduce_op_valid(NULL));
  for (int round = 0; round < 1000; round++) {
    ck_assert(!c10d_reduce_op_valid(&stray) && !c10d_reduce_op_is(stray, C10D_OP_SUM));
    ck_assert(!c10d_reduce_op_equal(stray, stray) && !c10d_reduce_op_equal(C10D_SUM, stray));
    ASSERT_ERROR(c10d_reduce_op_get_kind(stray, &kind), C10D_E_TYPE, "not a ReduceOp");
    for (size_t word = 0; word < 5; word++)
      stray.opaque[word] = random_next(&seed) >> random_below(&seed, 64);
  }
}

START_TEST(check_follows_the_table_of_dtypes) {
  FOR_EACH_DTYPE(dtype) {
    FOR_EACH_KIND(kind) {
      c10d_reduce_op op = model_op(kind, dtype, 0);
      if (model_suits(kind, dtype)) {
        ASSERT_OK(c10d_reduce_op_check(op, dtype, C10D_CPU));
        ASSERT_OK(c10d_reduce_op_check(op, dtype, C10D_CUDA(3)));
      } else {
        ASSERT_ERROR(c10d_reduce_op_check(op, dtype, C10D_CPU), C10D_E_TYPE,
                     c10d_dtype_name(dtype));
        ck_assert(strstr(c10d_last_error(), c10d_op_kind_name(kind)));
      }
    }
  }
  ASSERT_ERROR(c10d_reduce_op_check(C10D_SUM, 0, C10D_CPU), C10D_E_TYPE, "dtype");
  ASSERT_ERROR(c10d_reduce_op_check(C10D_SUM, C10D_INT8, (c10d_device){7, 0}), C10D_E_TYPE,
               "device");
}

START_TEST(integer_data_needs_a_whole_factor) {
  const double whole[] = {2.0, -0.0, 1e30, -0x1p63}, other[] = {0.5, 5e-324, NAN, INFINITY};
  for (size_t i = 0; i < 4; i++) {
    ASSERT_OK(c10d_reduce_op_check(C10D_PREMUL_SUM(whole[i]), C10D_INT16, C10D_CPU));
    ASSERT_ERROR(c10d_reduce_op_check(C10D_PREMUL_SUM(other[i]), C10D_INT16, C10D_CPU), C10D_E_TYPE,
                 "whole number");
  }
  ASSERT_ERROR(
      c10d_reduce_op_check(C10D_PREMUL_SUM(one(whole, C10D_FLOAT64)), C10D_INT16, C10D_CPU),
      C10D_E_TYPE, "integer factor");
}

/* The address is not mapped, so reading it would crash. */
START_TEST(a_cuda_factor_must_be_on_the_datas_gpu_and_is_not_read) {
  c10d_reduce_op op = C10D_PREMUL_SUM(c10d_tensor_wrap((void *)64, 1, C10D_FLOAT32, C10D_CUDA(1)));
  char text[C10D_REDUCE_OP_MAX_TEXT];
  ASSERT_OK(c10d_reduce_op_check(op, C10D_FLOAT16, C10D_CUDA(1)));
  ASSERT_ERROR(c10d_reduce_op_check(op, C10D_FLOAT16, C10D_CUDA(0)), C10D_E_TYPE, "cuda:1");
  ASSERT_ERROR(c10d_reduce_op_check(op, C10D_FLOAT16, C10D_CPU), C10D_E_TYPE, "cpu");
  ck_assert(c10d_reduce_op_equal(op, op));
  ck_assert(c10d_reduce_op_hash(op) != c10d_reduce_op_hash(C10D_SUM));
  ASSERT_OK(c10d_reduce_op_format(op, text, sizeof text));
  ck_assert_str_eq(text, "premul_sum(float32 tensor on cuda:1)");
}

/* Ops in one row are equal, and ops in different rows are not. */
START_TEST(factors_compare_exactly_by_value) {
  static const float a = 2, b = 2;
#define OP C10D_PREMUL_SUM
  const c10d_reduce_op rows[][2] = {
      {OP(2), OP(2.0)},
      {OP(0), OP(0.0F)},
      {OP(-0.0), OP(-0.0F)},
      {OP(NAN), OP(-nan("7"))},
      {OP(INT64_C(1) << 53), OP(0x1p53)},
      {OP((INT64_C(1) << 53) + 1), OP((UINT64_C(1) << 53) + 1)},
      {OP(INT64_MIN), OP(-0x1p63)},
      {OP(UINT64_C(1) << 63), OP(0x1p63)},
      {OP(UINT64_MAX), OP(UINT64_MAX)},
      {OP(-1), OP(-1.0)},
      {OP(0x1p64), OP(0x1p64F)},
      {OP(0.1), OP(0.1)},
      {OP(0.1F), OP((double)0.1F)},
      {OP(one(&a, C10D_FLOAT32)), OP(one(&a, C10D_FLOAT32))},
      {OP(one(&a, C10D_INT32)), OP(one(&a, C10D_INT32))},
      {OP(one(&b, C10D_FLOAT32)), OP(one(&b, C10D_FLOAT32))},
  };
  size_t count = sizeof rows / sizeof *rows;
  for (size_t i = 0; i < count; i++) {
    for (size_t j = 0; j < count; j++) {
      ck_assert_msg(c10d_reduce_op_equal(rows[i][0], rows[j][1]) == (i == j), "%zu, %zu", i, j);
      ck_assert((c10d_reduce_op_hash(rows[i][0]) == c10d_reduce_op_hash(rows[j][1])) == (i == j));
    }
  }
}

START_TEST(getters_return_what_went_in) {
  c10d_factor factor;
  c10d_tensor tensor;
  double real;
  int64_t integer;
  uint64_t large;
  ASSERT_OK(c10d_reduce_op_get_factor(C10D_MIN, &factor));
  c10d_factor_kind factor_kind;
  ASSERT_OK(c10d_factor_get_kind(factor, &factor_kind));
  ck_assert_int_eq(factor_kind, C10D_FACTOR_NONE);
  ASSERT_ERROR(c10d_factor_get_kind((c10d_factor){{77}}, &factor_kind), C10D_E_TYPE, "C10D_FACTOR");
  ASSERT_ERROR(c10d_factor_get_kind(factor, NULL), C10D_E_ARGUMENT, "NULL");
  ASSERT_ERROR(c10d_factor_get_real(factor, &real), C10D_E_TYPE, "nothing");

  ASSERT_OK(c10d_reduce_op_get_factor(C10D_PREMUL_SUM((short)-7), &factor));
  ASSERT_OK(c10d_factor_get_integer(factor, &integer));
  ASSERT_OK(c10d_factor_get_real(factor, &real));
  ck_assert(integer == -7 && real == -7);
  ASSERT_ERROR(c10d_factor_get_unsigned(factor, &large), C10D_E_TYPE, "signed");
  ASSERT_ERROR(c10d_factor_get_tensor(factor, &tensor), C10D_E_TYPE, "integer");

  ASSERT_OK(c10d_factor_get_unsigned(C10D_FACTOR(UINT64_MAX), &large));
  ck_assert(large == UINT64_MAX);
  ASSERT_ERROR(c10d_factor_get_integer(C10D_FACTOR(0.5), &integer), C10D_E_TYPE, "a real");
  ASSERT_OK(c10d_factor_get_tensor(C10D_FACTOR(one(&real, C10D_FLOAT64)), &tensor));
  ck_assert(tensor.data == &real && tensor.dtype == C10D_FLOAT64);
}

START_TEST(a_copy_is_independent_of_the_source) {
  float source = 0.25F, stored = 0;
  c10d_reduce_op op = C10D_PREMUL_SUM(one(&source, C10D_FLOAT32)), scalar, borrowed;
  c10d_tensor storage = one(&stored, C10D_FLOAT32), wrong = one(&stored, C10D_INT32);
  ASSERT_OK(c10d_reduce_op_copy(op, NULL, &scalar));
  ASSERT_ERROR(c10d_reduce_op_copy(op, &wrong, &borrowed), C10D_E_TYPE, "one element of float32");
  ck_assert(stored == 0);
  ASSERT_OK(c10d_reduce_op_copy(op, &storage, &borrowed));
  source = 9;
  ck_assert(c10d_reduce_op_equal(scalar, C10D_PREMUL_SUM(0.25)));
  ck_assert(stored == 0.25F && c10d_reduce_op_equal(borrowed, C10D_PREMUL_SUM(storage)));
  ASSERT_OK(c10d_reduce_op_copy(C10D_PREMUL_SUM(3), &storage, &scalar));
  ck_assert(stored == 0.25F && c10d_reduce_op_equal(scalar, C10D_PREMUL_SUM(3)));
}

static const struct {
  const char *op;
  bool compiles;
} spellings[] = {
    {"C10D_SUM", true},
    {"C10D_PREMUL_SUM(0.5f)", true},
    {"C10D_PREMUL_SUM(t.count)", true},
    {"C10D_PREMUL_SUM(c10d_tensor_wrap(0, 1, C10D_INT8, C10D_CUDA(argc)))", true},
    {"0", false},
    {"C10D_OP_SUM", false},
    {"C10D_PREMUL_SUM", false},
    {"C10D_PREMUL_SUM()", false},
    {"C10D_PREMUL_SUM(&t)", false},
    {"C10D_FACTOR(2)", false},
};

START_TEST(only_an_op_compiles_in_an_ops_place) {
  static const char *const compilers[] = {"cc -x c -std=c11", "c++ -x c++ -std=c++17"};
  for (size_t i = 0; i < 2; i++) {
    /* What must compile does so without a warning; what must not is an error even with none. */
    int status =
        shell("printf '#include <c10d/c10d.h>\\nint main(int argc, char **argv) { "
              "c10d_tensor t = c10d_tensor_wrap(argv, argc ? 1 : 0, C10D_INT8, C10D_CPU); "
              "return c10d_allreduce(0, t, t, %s, 0); }\\n' | "
              "%s %s -fsyntax-only -I'" SOURCE_DIR "/include' -",
              spellings[_i].op, compilers[i],
              spellings[_i].compiles ? "-Wall -Wextra -Wpedantic -Wconversion -Werror" : "-w");
    ck_assert_msg(status == !spellings[_i].compiles, "%s with %s: %.2000s", spellings[_i].op,
                  compilers[i], shell_output);
  }
}

void add_tests(TCase *tests) {
  tcase_add_test(tests, each_macro_makes_its_kind);
  tcase_add_test(tests, only_premul_sum_takes_a_factor_and_needs_it);
  tcase_add_test(tests, stray_memory_is_no_op);
  tcase_add_test(tests, check_follows_the_table_of_dtypes);
  tcase_add_test(tests, integer_data_needs_a_whole_factor);
  tcase_add_test(tests, a_cuda_factor_must_be_on_the_datas_gpu_and_is_not_read);
  tcase_add_test(tests, factors_compare_exactly_by_value);
  tcase_add_test(tests, getters_return_what_went_in);
  tcase_add_test(tests, a_copy_is_independent_of_the_source);
  tcase_add_loop_test(tests, only_an_op_compiles_in_an_ops_place, 0,
                      sizeof spellings / sizeof *spellings);
}
