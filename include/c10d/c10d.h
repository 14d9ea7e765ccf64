/* c10d: collective communications for C. This header brings in all but dlpack.h and mpi.h.
 *
 * Each function's comment ends with who calls it, whether it blocks, and how it fails:
 *
 *   Local            No other rank takes part.
 *   Pairwise         Only the sender and the receiver do.
 *   Collective       Every rank of the group calls it, in the same order among the group's
 *                    collectives, and from one thread at a time.
 *   as `call` says   On CPU tensors it blocks, unless `call` has a work. On CUDA tensors it is
 *                    enqueued on a stream, and returns. See work.h.
 *   argument errors  C10D_E_ARGUMENT and C10D_E_TYPE, before anything is sent or changed. If only
 *                    some ranks refuse a collective, that is a mismatch.
 *   group errors     C10D_E_MISMATCH, C10D_E_TIMEOUT, C10D_E_PEER and C10D_E_ABORTED; for CUDA
 *                    tensors also C10D_E_DEVICE and those of c10d_group_bind. The group has then
 *                    failed, and each later call returns that first error at once. Only shrink and
 *                    destroy still work.
 *
 * Whatever returns a status also gives C10D_E_ARGUMENT for a NULL that it does not allow, and may
 * give C10D_E_MEMORY or C10D_E_SYSTEM. c10d_last_error has the message.
 *
 * Arguments come in one order: the group or store, the tensor to write, the one to read, the rest,
 * and last `call`, `stream` or the place for a result. `count` is in elements, `size` in bytes, and
 * `n` is the length of a list. Tensors, ops and placements are plain values that own nothing. Each
 * function that allocates names the one that frees. */
#ifndef C10D_C10D_H
#define C10D_C10D_H

#include <c10d/collectives.h>
#include <c10d/dtensor.h>
#include <c10d/foreach.h>
#include <c10d/group.h>
#include <c10d/reduce_op.h>
#include <c10d/send_recv.h>
#include <c10d/status.h>
#include <c10d/store.h>
#include <c10d/tensor.h>
#include <c10d/version.h>
#include <c10d/work.h>

#endif
