/* What NCCL's reductions compute. Elements are written as their bits. */
#include "contract.h"

/* Older headers lack the names of the float8 types. */
#define FLOAT8_E4M3 ((ncclDataType_t)10)
#define FLOAT8_E5M2 ((ncclDataType_t)11)

#define BFLOAT16_HALF 0x3f00
#define BFLOAT16_ONE 0x3f80
#define BFLOAT16_TWO 0x4000
#define BFLOAT16_FOUR 0x4080

struct row {
  const char *claim;
  ncclDataType_t type;
  ncclRedOp_t op;
  uint64_t inputs[MAX_CASE_RANKS];
  uint64_t result;
};

/* Reduces the one element in the low bytes of `bits`. */
static uint64_t reduce(ncclComm_t communicator, uint64_t bits, ncclDataType_t type,
                       ncclRedOp_t op) {
  void *data = device_copy_of(&bits, sizeof bits);
  SUCCEEDS(settle(communicator, ncclAllReduce(data, data, 1, type, op, communicator, NULL)));
  read_device(&bits, data, sizeof bits);
  free_device(data);
  return bits;
}

static void check_rows(const struct row *rows, size_t count) {
  ncclComm_t communicator = open_communicator();
  for (const struct row *each = rows; each < rows + count; each++) {
    if (each->type >= FLOAT8_E4M3 && !gpu_reduces_float8())
      continue;
    expect_equal(reduce(communicator, each->inputs[this_rank], each->type, each->op), each->result,
                 each->claim, __FILE__, __LINE__);
  }
  close_communicator(communicator);
}

static void values_of_two_ranks(void) {
  static const struct row rows[] = {
      {"2 + 4", ncclFloat32, ncclSum, {0x40000000, 0x40800000}, 0x40c00000},
      {"the mean of 2 and 4", ncclFloat32, ncclAvg, {0x40000000, 0x40800000}, 0x40400000},
      {"a product that wraps", ncclUint8, ncclProd, {16, 17}, 16},
      {"the signed minimum", ncclInt8, ncclMin, {0xff, 1}, 0xff},
      {"the unsigned minimum", ncclUint8, ncclMin, {0xff, 1}, 1},
      {"a signed mean that wraps first", ncclInt8, ncclAvg, {100, 100}, (uint8_t)-28},
      {"an unsigned mean that wraps first", ncclUint8, ncclAvg, {200, 200}, 72},
      {"a mean truncated toward zero", ncclInt32, ncclAvg, {(uint32_t)-3, 0}, (uint32_t)-1},
      {"a mean that underflows", ncclFloat16, ncclAvg, {1, 1}, 0},
      {"a mean that does not overflow", ncclFloat16, ncclAvg, {0x7b53, 0x7b53}, 0x7b53},
      {"a sum that overflows", ncclFloat16, ncclSum, {0x7b53, 0x7b53}, 0x7c00},
      {"256 + 1, rounded to even", ncclBfloat16, ncclSum, {0x4380, BFLOAT16_ONE}, 0x4380},
      {"a minimum without the NaN", ncclFloat32, ncclMin, {0x7fc00000, 0x3f800000}, 0x3f800000},
      {"a maximum without the NaN", ncclFloat16, ncclMax, {0x3c00, 0x7e00}, 0x3c00},
      {"the lesser zero", ncclFloat32, ncclMin, {0, 0x80000000}, 0x80000000},
      {"a sum that saturates", FLOAT8_E4M3, ncclSum, {0x7e, 0x7e}, 0x7e},
      {"an infinity that saturates", FLOAT8_E5M2, ncclMax, {0x7c, 0}, 0x7b},
  };
  check_rows(rows, sizeof rows / sizeof *rows);
}

static void values_of_three_ranks(void) {
  static const struct row rows[] = {
      {"5 times a rounded third", ncclBfloat16, ncclAvg, {0x40a0, 0, 0}, 0x3fd6},
      {"1 + 2 + 3", ncclInt64, ncclSum, {1, 2, 3}, 6},
  };
  check_rows(rows, sizeof rows / sizeof *rows);
}

static ncclRedOp_t premul_sum(ncclComm_t communicator, void *factor, ncclDataType_t type,
                              ncclScalarResidence_t residence) {
  ncclRedOp_t op = ncclSum;
  SUCCEEDS(ncclRedOpCreatePreMulSum(&op, factor, type, residence, communicator));
  return op;
}

static void a_host_factor_is_copied_at_once_as_raw_bytes(void) {
  ncclComm_t communicator = open_communicator();
  uint16_t factor = this_rank == 0 ? BFLOAT16_HALF : BFLOAT16_ONE;
  ncclRedOp_t op = premul_sum(communicator, &factor, ncclBfloat16, ncclScalarHostImmediate);
  factor = 0;
  EXPECT_EQUAL(reduce(communicator, BFLOAT16_FOUR, ncclBfloat16, op), 0x40c0 /* 6 */);
  SUCCEEDS(ncclRedOpDestroy(op, communicator));

  op = premul_sum(communicator, &(float){0.5F}, ncclBfloat16, ncclScalarHostImmediate);
  EXPECT_EQUAL(reduce(communicator, BFLOAT16_FOUR, ncclBfloat16, op), 0);
  SUCCEEDS(ncclRedOpDestroy(op, communicator));
  close_communicator(communicator);
}

static void a_device_factor_is_read_by_the_kernel_and_the_op_may_go_first(void) {
  static atomic_bool gate;
  ncclComm_t communicator = open_communicator();
  uint16_t value = BFLOAT16_ONE;
  void *data = device_copy_of(&value, sizeof value);
  void *factor = device_copy_of(&value, sizeof value);
  void *later_factor = device_copy_of(&(uint16_t){BFLOAT16_TWO}, sizeof value);
  ncclRedOp_t op = premul_sum(communicator, factor, ncclBfloat16, ncclScalarDevice);
  /* The first use loads the kernel, which may wait for the GPU. */
  EXPECT_EQUAL(reduce(communicator, BFLOAT16_ONE, ncclBfloat16, op), BFLOAT16_TWO);

  close_gate(NULL, &gate);
  SUCCEEDS(cuMemcpyAsync((uintptr_t)factor, (uintptr_t)later_factor, sizeof value, NULL));
  SUCCEEDS(
      settle(communicator, ncclAllReduce(data, data, 1, ncclBfloat16, op, communicator, NULL)));
  SUCCEEDS(ncclRedOpDestroy(op, communicator));
  gate = true;
  read_device(&value, data, sizeof value);
  EXPECT_EQUAL(value, BFLOAT16_FOUR);
  free_device(data);
  free_device(factor);
  free_device(later_factor);
  close_communicator(communicator);
}

static void an_op_serves_only_its_own_type(void) {
  ncclComm_t communicator = open_communicator();
  void *data = device_copy_of(&(float){1}, sizeof(float));
  ncclRedOp_t op = premul_sum(communicator, &(float){2}, ncclFloat32, ncclScalarHostImmediate);
  EXPECT_EQUAL(ncclAllReduce(data, data, 1, ncclInt32, op, communicator, NULL),
               ncclInvalidArgument);
  SUCCEEDS(ncclRedOpDestroy(op, communicator));
  SUCCEEDS(ncclCommAbort(communicator));
  free_device(data);
}

static void one_rank_loses_the_tail_in_some_versions(void) {
  enum { COUNT = 4097 };
  static int32_t values[COUNT];
  ncclComm_t communicator = open_communicator();
  for (int i = 0; i < COUNT; i++)
    values[i] = 1;
  void *data = device_copy_of(values, sizeof values);
  ncclRedOp_t op = premul_sum(communicator, &(int32_t){2}, ncclInt32, ncclScalarHostImmediate);
  SUCCEEDS(
      settle(communicator, ncclAllReduce(data, data, COUNT, ncclInt32, op, communicator, NULL)));
  SUCCEEDS(ncclRedOpDestroy(op, communicator));
  read_device(values, data, sizeof values);
  bool affected =
      nccl_version() >= NCCL_VERSION(2, 19, 1) && nccl_version() < NCCL_VERSION(2, 29, 7);
  EXPECT_EQUAL(values[COUNT - 2], 2);
  EXPECT_EQUAL(values[COUNT - 1], affected ? 1 : 2);
  free_device(data);
  close_communicator(communicator);
}

static void one_rank_cannot_average_float8(void) {
  ncclComm_t communicator = open_communicator();
  void *data = device_copy_of(&(uint8_t){0}, 1);
  EXPECT_EQUAL(ncclAllReduce(data, data, 1, FLOAT8_E4M3, ncclAvg, communicator, NULL),
               ncclInvalidArgument);
  SUCCEEDS(ncclCommAbort(communicator));
  free_device(data);
}

const struct contract_case reduction_cases[] = {
    CASE(values_of_two_ranks, 2),
    CASE(values_of_three_ranks, 3),
    CASE(a_host_factor_is_copied_at_once_as_raw_bytes, 2),
    CASE(a_device_factor_is_read_by_the_kernel_and_the_op_may_go_first, 2),
    CASE(an_op_serves_only_its_own_type, 1),
    CASE(one_rank_loses_the_tail_in_some_versions, 1),
    CASE(one_rank_cannot_average_float8, 1),
    {0},
};
