/* c10d: collective communications for C. This header brings in all but dlpack.h and mpi.h.
 *
 * Each function's comment ends with who calls it, whether it blocks, and how it fails:
 *
 *   Local            No other rank takes part.
 *   Pairwise         Only the sender and the receiver do.
 *   Collective       Every rank of the group calls it, in the same order among the group's
 *                    collectives, and from one thread at a time.
 *   as `call` says   On CPU tensors it blocks, unless `call` has a work. On CUDA tensors it is
 *                    enqueued on a stream, and returns; but a group's first such collective blocks
 *                    to bind it, and may fail as c10d_group_bind does. See work.h.
 *   argument errors  C10D_E_ARGUMENT and C10D_E_TYPE, before anything is sent or changed. If only
 *                    some ranks refuse a collective, the group fails with C10D_E_MISMATCH.
 *   group errors     C10D_E_MISMATCH, C10D_E_TIMEOUT, C10D_E_PEER and C10D_E_ABORTED. The group has
 *                    then failed, and each later call on it returns that first error at once,
 *                    whatever its other arguments. It can still be shrunk, destroyed, and asked
 *                    for its ranks, sizes and backend.
 *
 * Whatever returns a status may also give C10D_E_MEMORY or C10D_E_SYSTEM, and where a GPU is
 * involved C10D_E_DEVICE, or C10D_E_UNSUPPORTED if the build or the machine lacks something. Once a
 * call has begun to communicate these can fail its group too: c10d_group_error tells. Each failure
 * leaves a message in c10d_last_error.
 *
 * Arguments come in one order: the group or store, the tensor to write, the one to read, the rest,
 * and last `call`, `stream` or the place for a result. A tensor's `count` is in elements, a
 * buffer's `size` in bytes, and `n` is the length of a list. C10D_E_ARGUMENT is the answer to:
 *
 *   - NULL, unless the comment allows it, or it stands for default options or for an empty array;
 *   - a negative time. A `timeout_ms` of 0 is the default, and C10D_FOREVER is no limit;
 *   - a reserved member that is not zero;
 *   - a group, work or store that was made before this process was forked from its parent.
 *
 * Tensors, ops and placements are plain values that own nothing. Each function that allocates names
 * the one that frees, and if it fails leaves NULL or a zeroed tensor in the result's place. Other
 * results are then as they were, unless the comment says otherwise. After a failure that is no
 * argument error, the elements that the call was to write are undefined. */
#ifndef C10D_C10D_H
#define C10D_C10D_H

#include <c10d/collectives.h>
#include <c10d/dtensor.h>
#include <c10d/foreach.h>
#include <c10d/group.h>
#include <c10d/mesh.h>
#include <c10d/pieces.h>
#include <c10d/reduce_op.h>
#include <c10d/send_recv.h>
#include <c10d/status.h>
#include <c10d/store.h>
#include <c10d/tensor.h>
#include <c10d/version.h>
#include <c10d/work.h>

#endif
