/* DLPack, against its real header. */
#include "base/numbers.h"
#include "support/expect.h"
#include "support/jobs.h"
#include "tensor/dlpack_abi.h"

#include <c10d/dlpack.h>

#ifndef DLPACK_MAJOR_VERSION /* 0.6 lacks this */
enum { kDLBool = 6 };
#endif
#if !defined DLPACK_MAJOR_VERSION || (DLPACK_MAJOR_VERSION == 1 && DLPACK_MINOR_VERSION == 0)
enum { kDLFloat8_e4m3 = 8, kDLFloat8_e4m3fn = 10, kDLFloat8_e5m2 = 12 };
#endif

#define SIZES(...) ((int64_t[]){__VA_ARGS__})
#define HUGE_SIZE (INT64_C(1) << 32)

static _Alignas(16) float memory[64];

static DLTensor floats(int ndim, int64_t *shape, int64_t *strides) {
  return (DLTensor){memory, {kDLCPU, 0}, ndim, {kDLFloat, 32, 1}, shape, strides, 0};
}

static c10d_tensor view(DLTensor from) {
  c10d_tensor tensor = {0};
  ASSERT_OK(c10d_tensor_from_dlpack(&from, &tensor));
  return tensor;
}

static void expect_refusal(DLTensor from, c10d_status status, const char *cause) {
  c10d_tensor tensor = {.count = 77};
  ck_assert_int_eq(c10d_tensor_from_dlpack(&from, &tensor), status);
  ck_assert_msg(strstr(c10d_last_error(), cause), "no \"%s\" in \"%s\"", cause, c10d_last_error());
  ck_assert(tensor.count == 77 && !tensor.dtype);
}

#define EXPECT_SAME_PLACE(member)                                                                  \
  ck_assert(offsetof(struct dl_tensor, member) == offsetof(DLTensor, member) &&                    \
            sizeof((struct dl_tensor){0}.member) == sizeof((DLTensor){0}.member))

START_TEST(the_layout_is_dlpacks) {
  ck_assert_uint_eq(sizeof(struct dl_tensor), sizeof(DLTensor));
  EXPECT_SAME_PLACE(data);
  EXPECT_SAME_PLACE(device.device_type);
  EXPECT_SAME_PLACE(device.device_id);
  EXPECT_SAME_PLACE(ndim);
  EXPECT_SAME_PLACE(dtype.code);
  EXPECT_SAME_PLACE(dtype.bits);
  EXPECT_SAME_PLACE(dtype.lanes);
  EXPECT_SAME_PLACE(shape);
  EXPECT_SAME_PLACE(strides);
  EXPECT_SAME_PLACE(byte_offset);
}

START_TEST(every_dtype_goes_both_ways_and_no_other_comes) {
  static const DLDataType types[] = {
      [C10D_BOOL] = {kDLBool, 8, 1},
      [C10D_INT8] = {kDLInt, 8, 1},
      [C10D_UINT8] = {kDLUInt, 8, 1},
      [C10D_INT16] = {kDLInt, 16, 1},
      [C10D_UINT16] = {kDLUInt, 16, 1},
      [C10D_INT32] = {kDLInt, 32, 1},
      [C10D_UINT32] = {kDLUInt, 32, 1},
      [C10D_INT64] = {kDLInt, 64, 1},
      [C10D_UINT64] = {kDLUInt, 64, 1},
      [C10D_FLOAT8_E4M3] = {kDLFloat8_e4m3fn, 8, 1},
      [C10D_FLOAT8_E5M2] = {kDLFloat8_e5m2, 8, 1},
      [C10D_FLOAT16] = {kDLFloat, 16, 1},
      [C10D_BFLOAT16] = {kDLBfloat, 16, 1},
      [C10D_FLOAT32] = {kDLFloat, 32, 1},
      [C10D_FLOAT64] = {kDLFloat, 64, 1},
      [C10D_COMPLEX64] = {kDLComplex, 64, 1},
      [C10D_COMPLEX128] = {kDLComplex, 128, 1},
  };
  DLTensor described;
  for (c10d_dtype dtype = C10D_BOOL; c10d_dtype_size(dtype); dtype++) {
    ck_assert(dtype < LENGTH(types));
    c10d_tensor tensor = c10d_tensor_wrap(memory, 1, dtype, C10D_CPU);
    ASSERT_OK(c10d_tensor_to_dlpack(tensor, 0, NULL, NULL, &described));
    ck_assert_mem_eq(&described.dtype, &types[dtype], sizeof(DLDataType));
    ck_assert_int_eq(view(described).dtype, dtype);
  }
  size_t accepted = 0;
  for (int pair = 0; pair < 1 << 16; pair++) {
    described.dtype = (DLDataType){(uint8_t)(pair >> 8), (uint8_t)pair, 1};
    accepted += c10d_tensor_from_dlpack(&described, &(c10d_tensor){0}) == C10D_OK;
  }
  ck_assert_uint_eq(accepted, LENGTH(types) - 1);
  described.dtype = (DLDataType){kDLFloat8_e4m3, 8, 1}; /* has infinities, unlike c10d's */
  expect_refusal(described, C10D_E_TYPE, "no dtype for DLPack's type code 8 with 8 bits");
  described.dtype = (DLDataType){kDLFloat, 32, 4};
  expect_refusal(described, C10D_E_TYPE, "4 lanes");
  described.dtype.lanes = 0;
  expect_refusal(described, C10D_E_TYPE, "0 lanes");
}

START_TEST(devices) {
  const struct {
    DLDevice theirs;
    c10d_device ours;
  } pairs[] = {{{kDLCPU, 0}, C10D_CPU},
               {{kDLCPU, 3}, C10D_CPU},
               {{kDLCUDAHost, 0}, C10D_CPU},
               {{kDLROCMHost, 0}, C10D_CPU},
               {{kDLCUDA, 5}, C10D_CUDA(5)},
               {{kDLCUDAManaged, 0}, C10D_CUDA(0)},
               {{kDLCUDAManaged, 2}, C10D_CUDA(2)}};
  DLTensor from = floats(0, NULL, NULL), back;
  for (size_t i = 0; i < LENGTH(pairs); i++) {
    from.device = pairs[i].theirs;
    c10d_tensor tensor = view(from);
    ck_assert_int_eq(tensor.device.type, pairs[i].ours.type);
    ck_assert_int_eq(tensor.device.index, pairs[i].ours.index);
    ASSERT_OK(c10d_tensor_to_dlpack(tensor, 0, NULL, NULL, &back));
    ck_assert_int_eq(back.device.device_type, tensor.device.type ? kDLCUDA : kDLCPU);
    ck_assert_int_eq(back.device.device_id, tensor.device.index);
  }
  from.device = (DLDevice){kDLROCM, 0};
  expect_refusal(from, C10D_E_TYPE, "device type 10");
  from.device = (DLDevice){kDLCUDA, -1};
  expect_refusal(from, C10D_E_TYPE, "id is -1");
  from.device.device_id = 65536;
  expect_refusal(from, C10D_E_TYPE, "id is 65536");
}

/* Walks the elements in row-major order, as a consumer would. */
static bool is_contiguous(const int64_t shape[3], const int64_t strides[3]) {
  for (int64_t at = 0; at < shape[0] * shape[1] * shape[2]; at++) {
    int64_t i = at / shape[2] / shape[1], j = at / shape[2] % shape[1], k = at % shape[2];
    if (i * strides[0] + j * strides[1] + k * strides[2] != at)
      return false;
  }
  return true;
}

START_TEST(exactly_the_contiguous_strides_are_viewed) {
  for (int sizes = 0; sizes < 4 * 4 * 4; sizes++) {
    int64_t shape[] = {sizes / 16, sizes / 4 % 4, sizes % 4};
    size_t count = (size_t)(shape[0] * shape[1] * shape[2]);
    int wrong = 0;
    for (int steps = 0; steps < 11 * 11 * 11; steps++) {
      int64_t strides[] = {steps / 121 - 1, steps / 11 % 11 - 1, steps % 11 - 1};
      DLTensor from = floats(3, shape, strides);
      bool viewed = c10d_tensor_from_dlpack(&from, &(c10d_tensor){0}) == C10D_OK;
      wrong += viewed != is_contiguous(shape, strides);
    }
    ck_assert_int_eq(wrong, 0);
    c10d_tensor tensor = view(floats(3, shape, NULL));
    ck_assert(tensor.count == count && tensor.data == (count ? memory : NULL));

    int64_t strides[3];
    DLTensor back;
    tensor.data = memory;
    ASSERT_OK(c10d_tensor_to_dlpack(tensor, 3, shape, strides, &back));
    ck_assert(back.ndim == 3 && back.shape == shape && back.strides == strides);
    ck_assert(back.data == (count ? memory : NULL) && back.byte_offset == 0);
    ck_assert(is_contiguous(shape, strides));
  }
  expect_refusal(floats(2, SIZES(2, 3), SIZES(8, 1)), C10D_E_ARGUMENT,
                 "dimension 0 has stride 8, but row-major order without gaps needs 3");
}

START_TEST(byte_offsets) {
  DLTensor from = floats(1, SIZES(4), NULL);
  from.byte_offset = 12;
  ck_assert_ptr_eq(view(from).data, memory + 3);
  from.byte_offset = 2;
  expect_refusal(from, C10D_E_ARGUMENT, "aligned to 4 bytes");
  from.byte_offset = UINT64_MAX - 3;
  expect_refusal(from, C10D_E_ARGUMENT, "byte_offset");
  from.byte_offset = UINT64_MAX - 3 - (uintptr_t)memory;
  expect_refusal(from, C10D_E_ARGUMENT, "byte_offset");
  from.data = NULL;
  from.byte_offset = 16;
  expect_refusal(from, C10D_E_ARGUMENT, "its data is NULL");
  from.shape[0] = 0;
  ck_assert_ptr_null(view(from).data);
}

START_TEST(shapes) {
  ck_assert_uint_eq(view(floats(0, NULL, NULL)).count, 1);
  expect_refusal(floats(-1, NULL, NULL), C10D_E_ARGUMENT, "ndim is -1");
  expect_refusal(floats(2, NULL, NULL), C10D_E_ARGUMENT, "the shape is NULL");
  expect_refusal(floats(2, SIZES(0, -3), NULL), C10D_E_ARGUMENT, "dimension 1 has the negative");
  expect_refusal(floats(2, SIZES(HUGE_SIZE, HUGE_SIZE), NULL), C10D_E_ARGUMENT, "more elements");
  expect_refusal(floats(1, SIZES(INT64_MAX), NULL), C10D_E_ARGUMENT, "more elements");

  int64_t empty[] = {HUGE_SIZE, HUGE_SIZE, 0, HUGE_SIZE, HUGE_SIZE}, strides[5];
  DLTensor back;
  ASSERT_OK(c10d_tensor_to_dlpack(view(floats(5, empty, NULL)), 5, empty, strides, &back));
  ck_assert_uint_eq(view(back).count, 0);
}

START_TEST(bad_arguments_change_nothing) {
  c10d_tensor six = c10d_tensor_wrap(memory, 6, C10D_FLOAT32, C10D_CPU);
  int64_t shape[] = {2, 3}, strides[] = {-7, -7};
  DLTensor out = {.ndim = 77};
  ASSERT_ERROR(c10d_tensor_to_dlpack(six, 1, shape, strides, &out), C10D_E_ARGUMENT,
               "c10d_tensor_to_dlpack: the shape has 2 elements, but the tensor has 6");
  ASSERT_ERROR(c10d_tensor_to_dlpack(six, 2, shape, NULL, &out), C10D_E_ARGUMENT, "`strides`");
  ASSERT_ERROR(c10d_tensor_to_dlpack(six, 2, shape, shape, &out), C10D_E_ARGUMENT, "`strides`");
  ASSERT_ERROR(c10d_tensor_to_dlpack(six, 2, shape, strides, NULL), C10D_E_ARGUMENT, "`out`");
  ASSERT_ERROR(c10d_tensor_to_dlpack((c10d_tensor){0}, 2, shape, strides, &out), C10D_E_TYPE,
               "no valid dtype");
  ck_assert(out.ndim == 77 && strides[0] == -7 && strides[1] == -7 && shape[1] == 3);
  ASSERT_ERROR(c10d_tensor_from_dlpack(NULL, &six), C10D_E_ARGUMENT,
               "c10d_tensor_from_dlpack: `from` is NULL");
  ASSERT_ERROR(c10d_tensor_from_dlpack(&out, NULL), C10D_E_ARGUMENT, "`out` is NULL");
}

void add_tests(TCase *tests) {
  tcase_add_test(tests, the_layout_is_dlpacks);
  tcase_add_test(tests, every_dtype_goes_both_ways_and_no_other_comes);
  tcase_add_test(tests, devices);
  tcase_add_test(tests, exactly_the_contiguous_strides_are_viewed);
  tcase_add_test(tests, byte_offsets);
  tcase_add_test(tests, shapes);
  tcase_add_test(tests, bad_arguments_change_nothing);
}
