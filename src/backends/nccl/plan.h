/* How NCCL is to do a reduction: with which type and op, and where the factor is applied. */
#pragma once

#include "backends/gpu/gpu_backend.h"
#include "backends/nccl/library.h"

struct plan {
  ncclDataType_t type;
  ncclRedOp_t op; /* unless `premultiply` */

  /* Our kernel applies the factor, from the input to the output, and NCCL reduces in place. */
  bool scale_first;

  /* Our kernel writes the CUDA factor in the data's dtype, and that is NCCL's device factor. */
  bool convert_factor;

  /* NCCL's op is a PreMulSum by `device_factor`, or else by `host_factor`: one element of `type`.
   */
  bool premultiply;
  const void *device_factor;
  uint64_t host_factor;
};

/* Whether NCCL has an op with the right result for this call's tensors of `dtype`. That never rests
 * on the factor, as ranks' factors differ. */
bool plan_exists(const struct gpu_facts *facts, const struct signature *signature,
                 c10d_dtype dtype);

struct plan plan_reduction(const struct gpu_facts *facts, c10d_op_kind kind,
                           const struct list_item *item);
