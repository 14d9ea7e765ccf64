/* Scaling, norms and clipping of a list of tensors.
 *
 * A list may mix dtypes and hold empty tensors, but is on one device. All of it is checked before
 * any of it changes, and tensors that a call changes must not overlap. On a GPU a call is
 * enqueued on the stream: the host waits for nothing, and a graph can capture it. */
#ifndef C10D_FOREACH_H
#define C10D_FOREACH_H

#include <c10d/group.h>
#include <c10d/reduce_op.h>
#include <c10d/work.h>

/* ---- A list that this rank holds whole. `stream` is a cudaStream_t, ignored on the CPU. ---- */

/* Multiplies or divides each element in place, under PREMUL_SUM's rules for the factor. Integers
 * cannot be divided.
 * Local; blocks only on the CPU. Fails: argument errors. */
C10D_API c10d_status c10d_foreach_mul(const c10d_tensor *tensors, size_t n, c10d_factor factor,
                                      void *stream);
C10D_API c10d_status c10d_foreach_div(const c10d_tensor *tensors, size_t n, c10d_factor factor,
                                      void *stream);

typedef enum c10d_norm_kind {
  C10D_NORM_2 = 1,   /* the root of the sum of squares */
  C10D_NORM_MAX = 2, /* the largest magnitude */
} c10d_norm_kind;

C10D_STATIC_ASSERT(sizeof(c10d_norm_kind) == 4 && C10D_NORM_MAX == 2);

/* Writes the norm of all the list's elements, which are floating-point or complex, to `norm`: one
 * float32 or float64 on the list's device. It is NaN if any element is NaN, and otherwise infinite
 * if any is infinite. An empty list gives 0.
 * Local; blocks only on the CPU. Fails: argument errors. */
C10D_API c10d_status c10d_foreach_norm(c10d_tensor norm, const c10d_tensor *tensors, size_t n,
                                       c10d_norm_kind kind, void *stream);

/* Writes the norm as above, and then multiplies the list by min(1, max_norm / (norm + 1e-6)), as
 * PyTorch's clip_grad_norm_ does. If the norm is not finite, the list is left as it is.
 * Local; blocks only on the CPU. Fails: argument errors. */
C10D_API c10d_status c10d_foreach_clip(c10d_tensor norm, const c10d_tensor *tensors, size_t n,
                                       c10d_norm_kind kind, double max_norm, void *stream);

/* ---- A list that is spread over a group. Each rank passes its part, which may be empty. ---- */

/* c10d_foreach_norm of all the ranks' lists together. All ranks get the same bits.
 * Collective; blocks as `call` says. Fails: argument and group errors. */
C10D_API c10d_status c10d_sharded_norm(c10d_group *group, c10d_tensor norm,
                                       const c10d_tensor *tensors, size_t n, c10d_norm_kind kind,
                                       const c10d_call *call);

/* c10d_foreach_clip of all the ranks' lists together. All ranks use the same coefficient.
 * Collective; blocks as `call` says. Fails: argument and group errors. */
C10D_API c10d_status c10d_sharded_clip(c10d_group *group, c10d_tensor norm,
                                       const c10d_tensor *tensors, size_t n, c10d_norm_kind kind,
                                       double max_norm, const c10d_call *call);

#endif
