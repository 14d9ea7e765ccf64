/* Scans, wide outputs, indexed reductions, pieces and users' ops. */
#include "support/jobs.h"

#include <c10d/c10d.h>

#include <stdio.h>

#define CASES                                                                                      \
  "scans_follow_the_tree outputs_can_stay_wide winners_come_with_their_indices "                   \
  "pieces_are_leaves_of_the_tree user_ops_keep_the_ranks_order "

static const struct job jobs[] = {
    {1, CASES "more_reductions_refuse_mistakes", .settings = NULL},
    {2, CASES "more_reductions_refuse_mistakes", .settings = NULL},
    {6, CASES, .settings = NULL},
    {3, CASES "user_ops_fail_clearly", .settings = "C10D_ALGORITHM=shm_sliced"},
    {4, CASES, .settings = "C10D_ALGORITHM=shm_whole"},
    {7, CASES "user_ops_fail_clearly", .settings = "C10D_TRANSPORT=tcp"},
    {3, CASES, .settings = "C10D_TRANSPORT=tcp C10D_ALGORITHM=doubling"},
    {5, "--bare " CASES, .settings = "C10D_ALGORITHM=sliced"},
    {6, "--bare " CASES, .settings = "C10D_ALGORITHM=halving"},
};

START_TEST(match_the_model) {
  expect_job(jobs[_i]);
}

static c10d_status keep_left(void *out, const void *left, const void *right, size_t count,
                             void *context) {
  (void)right, (void)context;
  memcpy(out, left, count);
  return C10D_OK;
}

START_TEST(a_users_op_is_a_value_that_is_stored_by_name) {
  unsigned char sample[C10D_REDUCE_OP_MAX_BYTES], bytes[C10D_REDUCE_OP_MAX_BYTES];
  char text[C10D_REDUCE_OP_MAX_TEXT];
  c10d_reduce_op op, same, other;
  FILE *file = fopen(SOURCE_DIR "/tests/samples/reduce_op_v2.bin", "rb");
  ck_assert_ptr_nonnull(file);
  size_t length = fread(sample, 1, sizeof sample, file), size;
  fclose(file);
  ck_assert_int_eq(c10d_reduce_op_deserialize(sample, length, NULL, &op), C10D_E_FORMAT);
  ck_assert_ptr_nonnull(strstr(c10d_last_error(), "no op named \"Keep-left.1\""));
  c10d_user_op definition = {"Keep-left.1", .function = keep_left};
  ck_assert_int_eq(c10d_reduce_op_define(&definition, &op), C10D_OK);
  ck_assert_int_eq(c10d_reduce_op_deserialize(sample, length, NULL, &same), C10D_OK);
  ck_assert(c10d_reduce_op_equal(op, same) && c10d_reduce_op_hash(op) == c10d_reduce_op_hash(same));
  ck_assert_int_eq(c10d_reduce_op_serialize(op, bytes, sizeof bytes, &size), C10D_OK);
  ck_assert(size == length && memcmp(bytes, sample, size) == 0);
  for (size_t bit = 0; bit < 8 * size; bit++) {
    bytes[bit / 8] ^= 1 << bit % 8;
    ck_assert_int_eq(c10d_reduce_op_deserialize(bytes, size, NULL, &other), C10D_E_FORMAT);
    bytes[bit / 8] ^= 1 << bit % 8;
  }
  ck_assert_int_eq(c10d_reduce_op_format(op, text, sizeof text), C10D_OK);
  ck_assert_str_eq(text, "user(Keep-left.1)");
  ck_assert(c10d_reduce_op_parse(text, &same) == C10D_OK && c10d_reduce_op_equal(op, same));
  ck_assert(c10d_reduce_op_copy(op, NULL, &same) == C10D_OK &&
            c10d_reduce_op_is(same, C10D_OP_USER));
  definition.context = text;
  ck_assert(c10d_reduce_op_define(&definition, &other) == C10D_OK &&
            !c10d_reduce_op_equal(op, other));
  definition.name = "two words";
  ck_assert_int_eq(c10d_reduce_op_define(&definition, &other), C10D_E_ARGUMENT);
  ck_assert_int_eq(c10d_reduce_op_make(C10D_OP_USER, C10D_NO_FACTOR, &other), C10D_E_TYPE);
}

START_TEST(a_pointer_gives_its_dtype) {
  const double reals[2] = {0};
  ck_assert(C10D_TENSOR(reals, 2).dtype == C10D_FLOAT64 && C10D_TENSOR(reals, 2).count == 2);
  ck_assert_int_eq(C10D_TENSOR_ON((size_t *)NULL, 0, C10D_CUDA(1)).dtype, C10D_UINT64);
  ck_assert_int_eq(C10D_DTYPE_OF((float _Complex *)NULL), C10D_COMPLEX64);
#define COMPILE                                                                                    \
  "-fsyntax-only -Wall -Wextra -pedantic -Werror -I'" SOURCE_DIR "/include' -include c10d/c10d.h " \
  "-"
  EXPECT_SHELL(0, "",
               "echo 'extern std::complex<double> z[]; static_assert(C10D_DTYPE_OF(z) == "
               "C10D_COMPLEX128, \"\");"
               "c10d_tensor f(const long *p) { return C10D_TENSOR(p, 1); }' | c++ -std=c++11 -xc++ "
               "-include complex " COMPILE);
  for (int is_cpp = 0; is_cpp < 2; is_cpp++)
    EXPECT_SHELL(
        1, "error",
        "echo 'c10d_tensor f(long double *p) { return C10D_TENSOR(p, 1); }' | cc -x%s " COMPILE,
        is_cpp ? "c++" : "c");
}

void add_tests(TCase *tests) {
  tcase_add_loop_test(tests, match_the_model, 0, sizeof jobs / sizeof *jobs);
  tcase_add_test(tests, a_users_op_is_a_value_that_is_stored_by_name);
  tcase_add_test(tests, a_pointer_gives_its_dtype);
}
