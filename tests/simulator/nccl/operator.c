/* PreMulSum handles, and what each op means for a type. */
#include "communicator.h"

#include <string.h>

static bool is_known_type(ncclDataType_t type) {
  if ((unsigned)type >= ncclNumTypes)
    return false;
  return !type_is_float8(type) || simulated_version() >= NCCL_VERSION(2, 24, 0);
}

ncclResult_t check_type(ncclDataType_t type) {
  return is_known_type(type) ? ncclSuccess
                             : warn(ncclInvalidArgument, "invalid type %d", (int)type);
}

/* Handles are scrambled with their communicator's address, so they mean nothing to another. */
static int first_handle(ncclComm_t communicator) {
  return (int)(((uintptr_t)communicator / sizeof *communicator) % 0x100000 + 1) * MAX_OPERATORS;
}

static struct reduction *find_operator(ncclComm_t communicator, ncclRedOp_t op) {
  unsigned slot = (unsigned)op - (unsigned)first_handle(communicator);
  if (slot >= MAX_OPERATORS || !communicator->operators[slot].premultiply)
    return NULL;
  return &communicator->operators[slot];
}

static ncclRedOp_t add_operator(ncclComm_t communicator, struct reduction added) {
  for (int slot = 0; slot < MAX_OPERATORS; slot++) {
    if (!communicator->operators[slot].premultiply) {
      communicator->operators[slot] = added;
      return (ncclRedOp_t)(first_handle(communicator) + slot);
    }
  }
  simulator_violation("%d PreMulSum operators were created and never destroyed", MAX_OPERATORS);
}

/* A host factor is copied now, as raw bytes of `type`. Of a device factor only the address is. */
ncclResult_t ncclRedOpCreatePreMulSum(ncclRedOp_t *op, void *scalar, ncclDataType_t type,
                                      ncclScalarResidence_t residence, ncclComm_t communicator) {
  if (!op || !scalar)
    simulator_violation("%s does not check for NULL", __func__);
  ncclResult_t result = communicator_enter(communicator, __func__);
  if (result == ncclSuccess && !is_known_type(type))
    result = warn(ncclInternalError, "%s: invalid type %d", __func__, (int)type);
  if (result == ncclSuccess) {
    struct reduction added = {.type = type, .combine = ncclSum, .premultiply = true};
    if (residence == ncclScalarHostImmediate)
      memcpy(&added.factor, scalar, type_size(type));
    else
      added.factor_address = scalar;
    *op = add_operator(communicator, added);
  }
  return communicator_leave(communicator, result);
}

/* Works on a communicator in any state. */
ncclResult_t ncclRedOpDestroy(ncclRedOp_t op, ncclComm_t communicator) {
  communicator_claim(communicator, __func__);
  struct reduction *found = find_operator(communicator, op);
  if (!found)
    return communicator_leave(communicator, warn(ncclInvalidArgument, "%s: unknown op", __func__));
  *found = (struct reduction){0};
  return communicator_leave(communicator, ncclSuccess);
}

/* Floats are multiplied by 1/n rounded to their own type. Integers wrap, and are divided last. */
static struct reduction average(ncclDataType_t type, int ranks) {
  struct reduction lowered = {.type = type, .combine = ncclSum};
  lowered.premultiply = type_is_float(type);
  lowered.divide = !lowered.premultiply;
  if (lowered.premultiply)
    lowered.factor = encode_float(type, 1.0 / ranks);
  return lowered;
}

ncclResult_t lower_operator(ncclComm_t communicator, ncclRedOp_t op, ncclDataType_t type,
                            struct reduction *out) {
  if (type_is_float8(type) && communicator->lowest_compute_capability < 90)
    return warn(ncclInvalidArgument, "FP8 reduction support begins with sm90 capable devices.");
  if ((unsigned)op < ncclNumOps) {
    *out = op == ncclAvg ? average(type, communicator->size)
                         : (struct reduction){.type = type, .combine = op};
    return ncclSuccess;
  }
  const struct reduction *found = find_operator(communicator, op);
  if (!found)
    return warn(ncclInvalidArgument, "operation %d is unknown to this communicator", (int)op);
  if (found->type != type)
    return warn(ncclInvalidArgument, "the type differs from the one that the op was created for");
  *out = *found;
  return ncclSuccess;
}
