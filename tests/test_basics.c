/* Tensors, statuses, the log and the settings. */
#include "base/rank_list.h"
#include "base/settings.h"
#include "support/expect.h"
#include "support/jobs.h"
#include "tensor/tensor.h"
#include "transport/reach.h"

#include <stdio.h>
#include <stdlib.h>

START_TEST(free_refuses_what_it_did_not_allocate) {
  c10d_tensor tensor, empty;
  int own;
  ASSERT_OK(c10d_tensor_alloc(10, C10D_INT32, C10D_CPU, &tensor));
  ASSERT_OK(c10d_tensor_alloc(0, C10D_INT32, C10D_CPU, &empty));
  ASSERT_ERROR(c10d_tensor_free(c10d_tensor_wrap(&own, 1, C10D_INT32, C10D_CPU)), C10D_E_ARGUMENT,
               "did not come from");
  ASSERT_ERROR(c10d_tensor_free(c10d_tensor_wrap((int *)tensor.data + 1, 9, C10D_INT32, C10D_CPU)),
               C10D_E_ARGUMENT, "did not come from");
  ASSERT_OK(c10d_tensor_free(tensor));
  ASSERT_OK(c10d_tensor_free(empty));
  ASSERT_ERROR(c10d_tensor_free(tensor), C10D_E_ARGUMENT, "is freed");
}

START_TEST(alloc_refuses_the_impossible) {
  c10d_tensor tensor;
  ASSERT_ERROR(c10d_tensor_alloc(SIZE_MAX / 8 + 2, C10D_INT64, C10D_CPU, &tensor), C10D_E_MEMORY,
               "more than");
#ifndef SANITIZED /* whose allocators end the program instead */
  ASSERT_ERROR(c10d_tensor_alloc((size_t)1 << 56, C10D_INT64, C10D_CPU, &tensor), C10D_E_MEMORY,
               "out of memory");
#endif
  ASSERT_ERROR(c10d_tensor_alloc(1, 18, C10D_CPU, &tensor), C10D_E_TYPE, "dtype");
  ASSERT_ERROR(c10d_tensor_alloc(1, C10D_BOOL, C10D_CPU, NULL), C10D_E_ARGUMENT, "NULL");
}

START_TEST(copy_needs_like_tensors) {
  int16_t data[4] = {1, 2, 3, 4};
  c10d_tensor low = c10d_tensor_wrap(data, 2, C10D_INT16, c10d_device_cpu());
  ASSERT_ERROR(c10d_tensor_copy(low, c10d_tensor_wrap(data + 2, 1, C10D_INT16, C10D_CPU)),
               C10D_E_ARGUMENT, "2 elements");
  ASSERT_ERROR(c10d_tensor_copy(low, c10d_tensor_wrap(data + 2, 2, C10D_FLOAT16, C10D_CPU)),
               C10D_E_TYPE, "float16");
  ASSERT_ERROR(c10d_tensor_copy(low, c10d_tensor_wrap(data + 1, 2, C10D_INT16, C10D_CPU)),
               C10D_E_ARGUMENT, "overlap");
  ASSERT_OK(c10d_tensor_copy(low, c10d_tensor_wrap(data + 2, 2, C10D_INT16, C10D_CPU)));
  ck_assert(data[0] == 3 && data[1] == 4);
}

START_TEST(unlike_devices_are_named) {
  c10d_tensor here = c10d_tensor_wrap(NULL, 0, C10D_INT8, c10d_device_cpu());
  c10d_tensor there = c10d_tensor_wrap(NULL, 0, C10D_INT8, c10d_device_cuda(3));
  ASSERT_ERROR(tensors_check_alike(&here, "one", &there, "another"), C10D_E_TYPE,
               "one is on cpu, but another is on cuda:3");
}

START_TEST(a_long_list_of_ranks_is_cut) {
  struct rank_list list = {0};
  for (int rank = 0; rank < 100; rank++)
    rank_list_add(&list, rank);
  ck_assert_ptr_nonnull(strstr(rank_list_text(&list), "rank 10, rank 11 and 88 more"));
}

START_TEST(names_exist_for_every_value) {
  ck_assert_str_eq(c10d_status_name(C10D_E_ABORTED), "C10D_E_ABORTED");
  ck_assert_str_eq(c10d_status_name(99), "unknown status");
  ck_assert_str_eq(c10d_dtype_name(C10D_BFLOAT16), "bfloat16");
  ck_assert_str_eq(c10d_dtype_name(0), "no dtype");
  ck_assert(c10d_dtype_size(C10D_COMPLEX128) == 16 && c10d_dtype_size(-1) == 0);
}

START_TEST(timeouts_are_read_as_people_write_them) {
  static const struct {
    const char *text;
    int64_t milliseconds; /* 0: refused */
  } rows[] = {{"", 600000},       {"30s", 30000}, {" 5M\r\n", 300000},
              {"2 min", 120000},  {"250ms", 250}, {"7", 7000},
              {"1.5h", 5400000},  {"0.25s", 250}, {"Forever", INT64_MAX},
              {"30 sec", 30000},  {".5", 500},    {"'2 Minutes'", 120000},
              {"1.500000", 1500}, {"0", 0},       {"-1s", 0},
              {"5 days", 0},      {"1.s", 0},     {"s", 0},
              {"99999999999h", 0}};
  struct settings settings;
  for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
    setenv("C10D_TIMEOUT", rows[i].text, 1);
    if (rows[i].milliseconds == 0) {
      ASSERT_ERROR(settings_read(&settings), C10D_E_ARGUMENT, "C10D_TIMEOUT");
    } else {
      ASSERT_OK(settings_read(&settings));
      ck_assert_int_eq(settings.timeout_ms, rows[i].milliseconds);
    }
  }
}

static void keep_warning(const char *message, void *kept) {
  snprintf(kept, 200, "%s", message);
}

START_TEST(bad_settings_are_named) {
  char warning[200] = "";
  c10d_group *group;
  c10d_log_set_callback(keep_warning, warning);
  setenv("C10D_TRANSPROT", "tcp", 1);
  setenv("C10D_TRANSPORT", "udp", 1);
  ASSERT_ERROR(c10d_group_create(NULL, &group), C10D_E_ARGUMENT, "C10D_TRANSPORT is \"udp\"");
  ck_assert_str_eq(warning, "C10D_TRANSPROT is not a setting, and is ignored");
  ck_assert_ptr_null(group);
}

START_TEST(a_services_variables_are_expected_only_in_kubernetes) {
  char warning[200] = "";
  c10d_log_set_callback(keep_warning, warning);
  setenv("C10D_PORT", "tcp://127.0.0.1:29500", 1);
  unsetenv("KUBERNETES_SERVICE_HOST");
  if (_i)
    setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1", 1);
  ASSERT_OK(settings_read(&(struct settings){0}));
  ck_assert_str_eq(warning, _i ? "" : "C10D_PORT is not a setting, and is ignored");
}

START_TEST(a_text_setting_has_a_limit) {
  char text[TEXT_CAPACITY + 1] = "";
  struct settings settings;
  setenv("C10D_JOB", memset(text, 'x', TEXT_CAPACITY - 1), 1);
  ASSERT_OK(settings_read(&settings));
  ck_assert_str_eq(settings.job, text);
  setenv("C10D_JOB", memset(text, 'x', TEXT_CAPACITY), 1);
  ASSERT_ERROR(settings_read(&settings), C10D_E_ARGUMENT, "C10D_JOB is longer than 1023 bytes");
}

START_TEST(an_unknown_interface_is_named) {
  struct reach reach;
  ASSERT_ERROR(reach_discover("no-such-card", NULL, &reach), C10D_E_ARGUMENT,
               "no network interface matches \"no-such-card\"");
}

void add_tests(TCase *tests) {
  tcase_add_test(tests, free_refuses_what_it_did_not_allocate);
  tcase_add_test(tests, alloc_refuses_the_impossible);
  tcase_add_test(tests, copy_needs_like_tensors);
  tcase_add_test(tests, names_exist_for_every_value);
  tcase_add_test(tests, timeouts_are_read_as_people_write_them);
  tcase_add_test(tests, bad_settings_are_named);
  tcase_add_loop_test(tests, a_services_variables_are_expected_only_in_kubernetes, 0, 2);
  tcase_add_test(tests, a_text_setting_has_a_limit);
  tcase_add_test(tests, an_unknown_interface_is_named);
  tcase_add_test(tests, unlike_devices_are_named);
  tcase_add_test(tests, a_long_list_of_ranks_is_cut);
}
