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

static c10d_status choose_type(const struct communicator *communicator, c10d_dtype dtype,
                               struct plan *plan) {
  if (!nccl_types[dtype].exists)
    return FAIL(C10D_E_UNSUPPORTED, "NCCL cannot reduce %s; use a CPU tensor",
                c10d_dtype_name(dtype));
  bool is_float8 = dtype == C10D_FLOAT8_E4M3 || dtype == C10D_FLOAT8_E5M2;
  if (is_float8 && (communicator->nccl_version < NCCL_VERSION(2, 24, 0) ||
                    communicator->compute_capability < 90))
    return FAIL(C10D_E_UNSUPPORTED,
                "reducing %s needs NCCL 2.24 and sm_90 on every rank, but the lowest here are NCCL "
                "%d.%d.%d and sm_%d; use a CPU tensor",
                c10d_dtype_name(dtype), VERSION_PARTS(communicator->nccl_version),
                communicator->compute_capability);
  plan->type = nccl_types[dtype].type;
  return C10D_OK;
}

/* NCCL numbers its ops in another order than we do. */
static c10d_status choose_op(c10d_op_kind kind, c10d_dtype dtype, int ranks, struct plan *plan) {
  switch (kind) {
  case C10D_OP_SUM:
  case C10D_OP_PREMUL_SUM: plan->op = ncclSum; return C10D_OK;
  case C10D_OP_PRODUCT: plan->op = ncclProd; return C10D_OK;
  case C10D_OP_MIN: plan->op = ncclMin; return C10D_OK;
  case C10D_OP_MAX: plan->op = ncclMax; return C10D_OK;
  case C10D_OP_AVG:
    if (dtype_is_integer(dtype))
      return FAIL(C10D_E_UNSUPPORTED, "NCCL's AVG of %s overflows; use SUM, or a CPU tensor",
                  c10d_dtype_name(dtype));
    plan->op = ranks == 1 ? ncclSum : ncclAvg; /* see place_factor */
    return C10D_OK;
  default: return FAIL(C10D_E_UNSUPPORTED, "NCCL has no bitwise ops; use a CPU tensor");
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
  if (!float_to_bits(type->highest)) {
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

static void place_factor(const struct reduction *reduction, c10d_dtype dtype, int ranks,
                         struct plan *plan) {
  /* With one rank, NCCL's kernel for PreMulSum and AVG refuses float8, and from 2.19.1 to 2.29.3 it
   * skips up to 31 trailing elements. */
  if (ranks == 1) {
    plan->scale_first = true;
    return;
  }
  plan->premultiply = true;
  if (reduction->device_factor)
    plan->scale_first = reduction->device_factor_dtype != dtype;
  else
    plan->scale_first = !encode_factor(reduction->factor, dtype, &plan->host_factor);
  /* A rank that scales first still joins the others' PreMulSum: a SUM would be another kernel. */
  if (plan->scale_first)
    plan->host_factor = nccl_types[dtype].one;
  else
    plan->device_factor = reduction->device_factor;
}

c10d_status plan_reduction(const struct communicator *communicator, const struct call *call,
                           struct plan *out) {
  c10d_dtype dtype = call->signature.dtype;
  int ranks = communicator->size;
  *out = (struct plan){0};
  TRY(choose_type(communicator, dtype, out));
  TRY(choose_op(call->signature.op_kind, dtype, ranks, out));
  if (reduction_is_scaled(&call->reduction))
    place_factor(&call->reduction, dtype, ranks, out);
  return C10D_OK;
}
