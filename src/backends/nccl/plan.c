#include "backends/nccl/plan.h"

#include "base/float_mode.h"
#include "tensor/small_float.h"

/* Headers before 2.24 lack these names. */
#define NCCL_FLOAT8_E4M3 ((ncclDataType_t)10)
#define NCCL_FLOAT8_E5M2 ((ncclDataType_t)11)

static const struct nccl_type {
  bool exists;
  ncclDataType_t type;
  uint64_t one;
  float lowest_normal, highest; /* for the floats that are narrower than their factors */
} nccl_types[DTYPE_LIMIT] = {
    [C10D_INT8] = {true, ncclInt8, 1, 0, 0},
    [C10D_UINT8] = {true, ncclUint8, 1, 0, 0},
    [C10D_INT32] = {true, ncclInt32, 1, 0, 0},
    [C10D_UINT32] = {true, ncclUint32, 1, 0, 0},
    [C10D_INT64] = {true, ncclInt64, 1, 0, 0},
    [C10D_UINT64] = {true, ncclUint64, 1, 0, 0},
    [C10D_FLOAT8_E4M3] = {true, NCCL_FLOAT8_E4M3, 0x38, 0x1p-6F, 448},
    [C10D_FLOAT8_E5M2] = {true, NCCL_FLOAT8_E5M2, 0x3c, 0x1p-14F, 57344},
    [C10D_FLOAT16] = {true, ncclFloat16, 0x3c00, 0x1p-14F, 65504},
    [C10D_BFLOAT16] = {true, ncclBfloat16, 0x3f80, 0x1p-126F, 0x1.fep127F},
    [C10D_FLOAT32] = {true, ncclFloat32, 0x3f800000, 0, 0},
    [C10D_FLOAT64] = {true, ncclFloat64, 0x3ff0000000000000, 0, 0},
};

static bool has_type(const struct gpu_facts *facts, c10d_dtype dtype) {
  if (facts->reproducible && dtype_family(dtype) == FAMILY_FLOAT)
    return false;
  if (dtype == C10D_FLOAT8_E4M3 || dtype == C10D_FLOAT8_E5M2)
    return nccl.version >= NCCL_VERSION(2, 24, 0) && facts->compute_capability >= 90;
  return nccl_types[dtype].exists;
}

/* Whether the dtype is narrower than its factors. */
static bool is_small_float(c10d_dtype dtype) {
  return float_to_bits(nccl_types[dtype].highest) != 0;
}

bool plan_exists(const struct gpu_facts *facts, const struct signature *signature,
                 c10d_dtype dtype) {
  if (!has_type(facts, dtype))
    return false;
  switch (signature->op_kind) {
  case C10D_OP_SUM:
  case C10D_OP_PRODUCT:
  case C10D_OP_MIN:
  case C10D_OP_MAX: return true;
  case C10D_OP_AVG: return !dtype_is_integer(dtype); /* NCCL lets the sum wrap */
  case C10D_OP_PREMUL_SUM:
    /* With one rank, NCCL's kernel for PreMulSum and AVG refuses float8, and from 2.19.1 to 2.29.3
     * it skips up to 31 trailing elements. And any rank may have to scale a small float first, for
     * which only an allreduce's output has room. */
    return facts->size > 1 && (!is_small_float(dtype) ||
                               collective_of_items(signature->collective) == COLLECTIVE_ALLREDUCE);
  default: return false;
  }
}

/* NCCL numbers its ops in another order than we do. */
static ncclRedOp_t op_for(c10d_op_kind kind, int ranks) {
  switch (kind) {
  case C10D_OP_PRODUCT: return ncclProd;
  case C10D_OP_MIN: return ncclMin;
  case C10D_OP_MAX: return ncclMax;
  case C10D_OP_AVG: return ranks == 1 ? ncclSum : ncclAvg; /* see plan_exists */
  default: return ncclSum;
  }
}

/* Writes `factor` as an element of a small float dtype, and says whether that is exact. Not
 * inlined, so that its arithmetic stays inside the caller's float mode. */
__attribute__((noinline)) static bool narrow_factor(const volatile float *factor, c10d_dtype dtype,
                                                    uint64_t *element) {
#define NARROW(format)                                                                             \
  (*element = format##_narrow(*factor), format##_widen((uint16_t)*element) == *factor)
  switch (dtype) {
  case C10D_FLOAT8_E4M3: return NARROW(e4m3);
  case C10D_FLOAT8_E5M2: return NARROW(e5m2);
  case C10D_FLOAT16: return NARROW(float16);
  default: return NARROW(bfloat16);
  }
}

/* NCCL takes a factor as raw bytes of the data's dtype. False if that loses more of it than the
 * rounding of a normal number does. */
static bool encode_factor(union wide_factor factor, c10d_dtype dtype, uint64_t *element) {
  const struct nccl_type *type = &nccl_types[dtype];
  if (!is_small_float(dtype)) {
    *element = factor.as_integer; /* its first bytes are the element, for a float too */
    return true;
  }
  uint64_t mode = float_mode_enter();
  bool exact = narrow_factor(&factor.as_float, dtype, element);
  float_mode_leave(mode);
  uint32_t magnitude = float_to_bits(factor.as_float) & ~FLOAT_SIGN;
  return exact || (magnitude >= float_to_bits(type->lowest_normal) &&
                   magnitude <= float_to_bits(type->highest));
}

static void place_factor(const struct reduction *reduction, c10d_dtype dtype, struct plan *plan) {
  plan->premultiply = true;
  if (!reduction->device_factor)
    plan->scale_first = !encode_factor(reduction->factor, dtype, &plan->host_factor);
  else if (reduction->device_factor_dtype == dtype)
    plan->device_factor = reduction->device_factor;
  else if (is_small_float(dtype))
    plan->scale_first = true;
  else
    plan->convert_factor = true;
  /* A rank that scales first still joins the others' PreMulSum: a SUM would be another kernel. */
  if (plan->scale_first)
    plan->host_factor = nccl_types[dtype].one;
}

struct plan plan_reduction(const struct gpu_facts *facts, c10d_op_kind kind,
                           const struct list_item *item) {
  struct plan plan = {.type = nccl_types[item->dtype].type, .op = op_for(kind, facts->size)};
  if (reduction_is_scaled(&item->reduction))
    place_factor(&item->reduction, item->dtype, &plan);
  return plan;
}
