/* A ReduceOp as bytes and as text. */
#include "ranks/support/sample.h"
#include "support/crc32.h"
#include "support/expect.h"
#include "support/jobs.h"

#include <fenv.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

struct serialized {
  uint8_t bytes[C10D_REDUCE_OP_MAX_BYTES];
  size_t size;
};

static struct serialized serialize(c10d_reduce_op op) {
  struct serialized out = {{0}, 0};
  ASSERT_OK(c10d_reduce_op_serialize(op, out.bytes, sizeof out.bytes, &out.size));
  return out;
}

static c10d_reduce_op random_scalar_op(uint64_t *seed) {
  uint64_t bits = random_next(seed) >> (random_below(seed, 2) ? 0 : random_below(seed, 64));
  double real;
  model_fill(C10D_FLOAT64, bits, 1, &real);
  switch (random_below(seed, 5)) {
  case 0: return c10d_reduce_op_of(bits % C10D_OP_PREMUL_SUM, C10D_NO_FACTOR);
  case 1: return C10D_PREMUL_SUM((int64_t)bits);
  case 2: return C10D_PREMUL_SUM(bits);
  case 3: return C10D_PREMUL_SUM((double)bits);
  default: return C10D_PREMUL_SUM(real);
  }
}

START_TEST(scalar_ops_survive_both_forms) {
  uint64_t seed = 2;
  for (int round = 0; round < 5000; round++) {
    c10d_reduce_op op = random_scalar_op(&seed), again;
    struct serialized form = serialize(op);
    char text[C10D_REDUCE_OP_MAX_TEXT];
    ASSERT_OK(c10d_reduce_op_deserialize(form.bytes, form.size, NULL, &again));
    ck_assert_mem_eq(&op, &again, sizeof op);
    ASSERT_OK(c10d_reduce_op_format(op, text, sizeof text));
    ASSERT_OK(c10d_reduce_op_parse(text, &again));
    ck_assert_msg(c10d_reduce_op_equal(op, again), "%s", text);
    ck_assert(c10d_reduce_op_hash(op) == c10d_reduce_op_hash(again));
  }
}

START_TEST(a_tensor_factor_reduces_to_the_same_bits_after_a_round_trip) {
  c10d_group *group;
  ASSERT_OK(c10d_group_create(&(c10d_group_options){.size = 1}, &group));
  for (uint64_t seed = 0; seed < 2000; seed++) {
    c10d_dtype factor_dtype = C10D_INT8 + seed % (C10D_FLOAT64 - C10D_INT8 + 1);
    c10d_dtype dtype = seed % 3 ? C10D_FLOAT32 + seed % 3 - 1 : factor_dtype;
    uint64_t element = 0, stored = 0, input, results[3] = {0};
    model_fill(factor_dtype, seed, 1, &element);
    model_fill(dtype, ~seed, 1, &input);
    c10d_tensor storage = c10d_tensor_wrap(&stored, 1, factor_dtype, C10D_CPU);
    c10d_reduce_op ops[3] = {
        C10D_PREMUL_SUM(c10d_tensor_wrap(&element, 1, factor_dtype, C10D_CPU))};
    struct serialized form = serialize(ops[0]);
    ASSERT_OK(c10d_reduce_op_deserialize(form.bytes, form.size, &storage, &ops[1]));
    ASSERT_OK(c10d_reduce_op_deserialize(form.bytes, form.size, NULL, &ops[2]));
    ck_assert(stored == element);
    ck_assert_mem_eq(serialize(ops[1]).bytes, form.bytes, form.size); /* so it holds no address */
    for (int i = 0; i < 3; i++) {
      ASSERT_OK(c10d_allreduce(group, c10d_tensor_wrap(&results[i], 1, dtype, C10D_CPU),
                               c10d_tensor_wrap(&input, 1, dtype, C10D_CPU), ops[i], NULL));
      ck_assert(model_compare(dtype, &results[0], &results[i], 1) == 1);
    }
  }
  ASSERT_OK(c10d_group_destroy(group));
}

static void assert_refused(const uint8_t *bytes, size_t size) {
  uint8_t *exact = malloc(size + !size); /* so that ASan sees a read beyond it */
  c10d_reduce_op op = C10D_BOR;
  memcpy(exact, bytes, size);
  c10d_status status = c10d_reduce_op_deserialize(exact, size, NULL, &op);
  free(exact);
  ck_assert(status == C10D_E_FORMAT && c10d_reduce_op_is(op, C10D_OP_BOR));
}

START_TEST(every_truncation_and_flipped_bit_is_refused) {
  uint64_t seed = 3;
  float factor = 1.5F;
  for (int round = 0; round < 30; round++) {
    struct serialized form =
        serialize(round ? random_scalar_op(&seed)
                        : C10D_PREMUL_SUM(c10d_tensor_wrap(&factor, 1, C10D_FLOAT32, C10D_CPU)));
    for (size_t size = 0; size <= sizeof form.bytes; size++)
      if (size != form.size)
        assert_refused(form.bytes, size);
    for (size_t bit = 0; bit < 8 * form.size; bit++) {
      form.bytes[bit / 8] ^= 1 << bit % 8;
      assert_refused(form.bytes, form.size);
      form.bytes[bit / 8] ^= 1 << bit % 8;
    }
  }
}

START_TEST(nonsense_with_a_right_checksum_is_refused) {
  static const uint8_t fields[][5] = {
      /* kind, factor kind, dtype, and the value's first and last bytes */
      {9, 0, 0, 0, 0}, {0, 1, 0, 0, 0},  {8, 0, 0, 0, 0},  {8, 5, 0, 0, 0},
      {0, 0, 0, 1, 0}, {8, 1, 14, 0, 0}, {8, 3, 0, 1, 0},  {8, 4, 0, 0, 0},
      {8, 4, 1, 0, 0}, {8, 4, 17, 0, 0}, {8, 4, 14, 0, 1}, {8, 4, 200, 0, 0}};
  for (size_t i = 0; i < sizeof fields / sizeof *fields; i++) {
    struct serialized form = serialize(C10D_SUM);
    memcpy(form.bytes + 5, fields[i], 4);
    form.bytes[15] = fields[i][4];
    seal_with_crc32(form.bytes, form.size);
    assert_refused(form.bytes, form.size);
    ck_assert(strstr(c10d_last_error(), "no valid op"));
  }
}

START_TEST(stored_version_1_ops_open) {
  FILE *file = fopen(SOURCE_DIR "/tests/samples/reduce_ops_v1.txt", "r");
  char hex[64], expected[C10D_REDUCE_OP_MAX_TEXT], text[C10D_REDUCE_OP_MAX_TEXT];
  int count = 0;
  ck_assert(file);
  for (; fscanf(file, "%63s %95s", hex, expected) == 2; count++) {
    uint8_t bytes[32] = {0};
    size_t size = strlen(hex) / 2;
    for (size_t i = 0; i < size; i++)
      bytes[i] = (uint8_t)strtol((char[]){hex[2 * i], hex[2 * i + 1], 0}, NULL, 16);
    c10d_reduce_op op;
    ASSERT_OK(c10d_reduce_op_deserialize(bytes, size, NULL, &op));
    ASSERT_OK(c10d_reduce_op_format(op, text, sizeof text));
    ck_assert_str_eq(text, expected);
    if (bytes[6] != C10D_FACTOR_TENSOR)
      ck_assert_mem_eq(serialize(op).bytes, bytes, size);
  }
  fclose(file);
  ck_assert_int_eq(count, 15);
}

START_TEST(too_little_room_is_an_error) {
  char room[8] = "intact";
  size_t size = 0;
  ASSERT_ERROR(c10d_reduce_op_serialize(C10D_SUM, room, 8, &size), C10D_E_ARGUMENT, "20 bytes");
  ck_assert(size == 20 && strcmp(room, "intact") == 0);
  ASSERT_ERROR(c10d_reduce_op_format(C10D_PRODUCT, room, 7), C10D_E_ARGUMENT, "8 bytes");
  ck_assert_str_eq(room, "");
  ASSERT_OK(c10d_reduce_op_format(C10D_PRODUCT, room, 8));
}

static void assert_reads_as(const char *text, const char *expected) {
  char again[C10D_REDUCE_OP_MAX_TEXT];
  c10d_reduce_op op;
  ASSERT_OK(c10d_reduce_op_parse(text, &op));
  ASSERT_OK(c10d_reduce_op_format(op, again, sizeof again));
  ck_assert_str_eq(again, expected);
}

START_TEST(text_is_read_as_people_write_it) {
  assert_reads_as(" Sum\r\n", "sum");
  assert_reads_as("ReduceOp.BXOR", "bxor");
  assert_reads_as("reduceop.PREMUL_SUM ( +1E-3 )", "premul_sum(0.001)");
  assert_reads_as("premul_sum(100.)", "premul_sum(100.0)");
  assert_reads_as("premul_sum(1e30)", "premul_sum(1e+30)");
  assert_reads_as("premul_sum(9007199254740993)", "premul_sum(9007199254740993)");
  assert_reads_as("premul_sum(-9223372036854775808)", "premul_sum(-9223372036854775808)");
  assert_reads_as("premul_sum(-0)", "premul_sum(-0.0)");
  assert_reads_as("premul_sum(-Infinity)", "premul_sum(-inf)");
}

START_TEST(other_text_is_refused) {
  static const char *const texts[] = {"",
                                      "0",
                                      "sums",
                                      "sum(2)",
                                      "sum max",
                                      "ReduceOp.",
                                      "premul_sum",
                                      "premul_sum()",
                                      "premul_sum(",
                                      "premul_sum(1",
                                      "premul_sum(0,5)",
                                      "premul_sum(1)x",
                                      "premul_sum(1 2)",
                                      "premul_sum(--1)",
                                      "premul_sum(1e999)",
                                      "premul_sum(1e-999)",
                                      "premul_sum(18446744073709551616)",
                                      "premul_sum(nan()",
                                      "premul_sum(float32 tensor on cpu)"};
  c10d_reduce_op op;
  for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
    ck_assert_msg(c10d_reduce_op_parse(texts[i], &op) == C10D_E_FORMAT, "%s", texts[i]);
  ASSERT_ERROR(c10d_reduce_op_parse("%s\033[2J\nx", &op), C10D_E_FORMAT, "\"%s?[2J?x\"");
  ASSERT_ERROR(c10d_reduce_op_parse(NULL, &op), C10D_E_ARGUMENT, "NULL");
}

START_TEST(null_pointers_are_refused) {
  char bytes[C10D_REDUCE_OP_MAX_BYTES];
  c10d_reduce_op op;
  ASSERT_ERROR(c10d_reduce_op_serialize(C10D_SUM, bytes, sizeof bytes, NULL), C10D_E_ARGUMENT,
               "`size` is NULL");
  ASSERT_ERROR(c10d_reduce_op_deserialize(NULL, sizeof bytes, NULL, &op), C10D_E_ARGUMENT,
               "`bytes` is NULL");
  ASSERT_ERROR(c10d_reduce_op_copy(C10D_SUM, NULL, NULL), C10D_E_ARGUMENT, "`out` is NULL");
  ASSERT_ERROR(c10d_reduce_op_format(C10D_SUM, NULL, 100), C10D_E_ARGUMENT, "`text` is NULL");
}

START_TEST(text_ignores_the_rounding_mode) {
  c10d_reduce_op expected = C10D_PREMUL_SUM(0.1), op;
  fesetround(FE_DOWNWARD);
  ASSERT_OK(c10d_reduce_op_parse("premul_sum(0.1)", &op));
  assert_reads_as("premul_sum(0.3)", "premul_sum(0.3)");
  ck_assert(c10d_reduce_op_equal(op, expected) && fegetround() == FE_DOWNWARD);
}

/* Turkish has a decimal comma, and its "I" is not a capital "i". */
START_TEST(text_ignores_the_locale) {
  if (shell("localedef -i tr_TR -f ISO-8859-9 '" BUILD_DIR "/tests/comma_locale'") != 0) {
    note_skipped("the test of locales needs localedef and the sources of tr_TR");
    return;
  }
  setenv("LOCPATH", BUILD_DIR "/tests", 1);
  ck_assert(setlocale(LC_ALL, "comma_locale"));
  unsetenv("LOCPATH");
  assert_reads_as("MIN", "min");
  assert_reads_as("premul_sum(0.5)", "premul_sum(0.5)");
  ck_assert_str_eq(localeconv()->decimal_point, ",");
}

void add_tests(TCase *tests) {
  tcase_add_test(tests, scalar_ops_survive_both_forms);
  tcase_add_test(tests, a_tensor_factor_reduces_to_the_same_bits_after_a_round_trip);
  tcase_add_test(tests, every_truncation_and_flipped_bit_is_refused);
  tcase_add_test(tests, nonsense_with_a_right_checksum_is_refused);
  tcase_add_test(tests, stored_version_1_ops_open);
  tcase_add_test(tests, too_little_room_is_an_error);
  tcase_add_test(tests, null_pointers_are_refused);
  tcase_add_test(tests, text_is_read_as_people_write_it);
  tcase_add_test(tests, other_text_is_refused);
  tcase_add_test(tests, text_ignores_the_rounding_mode);
  tcase_add_test(tests, text_ignores_the_locale);
}
