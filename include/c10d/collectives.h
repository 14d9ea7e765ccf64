/* Collectives. Every rank of the group makes the same ones in the same order.
 *
 * The output comes before the input, as in memcpy. In place means the same tensor twice; any other
 * overlap is refused. A call that this rank can see is wrong returns C10D_E_ARGUMENT or C10D_E_TYPE
 * before anything is sent. Ranks whose calls differ get C10D_E_MISMATCH. */
#ifndef C10D_COLLECTIVES_H
#define C10D_COLLECTIVES_H

#include <c10d/group.h>
#include <c10d/reduce_op.h>

typedef struct c10d_work c10d_work;

/* A call on CPU tensors blocks. A call on CUDA tensors is enqueued on `stream` and returns. Zero
 * means "default", and a NULL pointer to the options means "all defaults". */
typedef struct c10d_call {
  c10d_work **work;     /* must be NULL */
  void *stream;         /* a cudaStream_t */
  int64_t timeout_ms;   /* from when the call starts to run; default: the group's */
  uint64_t reserved[5]; /* must be zero */
} c10d_call;

C10D_STATIC_ASSERT(sizeof(c10d_call) == 64 && offsetof(c10d_call, stream) == 8 &&
                   offsetof(c10d_call, timeout_ms) == 16);

/* Every rank gets, in `out`, all ranks' `in` combined element by element. */
C10D_API c10d_status c10d_allreduce(c10d_group *group, c10d_tensor out, c10d_tensor in,
                                    c10d_reduce_op op, const c10d_call *call);

/* Ends on no rank before all have called it. It does not wait for GPUs: c10d_group_sync does. */
C10D_API c10d_status c10d_barrier(c10d_group *group, const c10d_call *call);

#endif
