/* How NCCL is to do a reduction: with which type and op, and where the factor is applied. */
#pragma once

#include "backends/nccl/communicator.h"

struct plan {
  ncclDataType_t type;
  ncclRedOp_t op; /* unless `premultiply` */

  /* Our kernel applies the factor, from the input to the output, and NCCL reduces in place. */
  bool scale_first;

  /* NCCL's op is a PreMulSum by `device_factor`, or else by `host_factor`: one element of `type`.
   */
  bool premultiply;
  const void *device_factor;
  uint64_t host_factor;
};

/* C10D_E_UNSUPPORTED where NCCL has no op with the right result. Whether it has one, and which,
 * never rests on the factor, as ranks' factors differ. */
c10d_status plan_reduction(const struct communicator *communicator, const struct call *call,
                           struct plan *out);
