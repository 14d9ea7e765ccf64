/* Collectives. docs/collectives.md has a picture of each.
 *
 * In place means the same tensor twice, or the smaller one at this rank's slot of the larger; any
 * other overlap is refused. Inputs are otherwise left unchanged. A tensor that only the root uses
 * is ignored elsewhere. Ranks whose calls differ get C10D_E_MISMATCH. */
#ifndef C10D_COLLECTIVES_H
#define C10D_COLLECTIVES_H

#include <c10d/group.h>
#include <c10d/reduce_op.h>
#include <c10d/work.h>

/* ---- Reductions. On the CPU, or in a reproducible group, all give the same bits. ----
 *
 * In the first three, and their uneven form, `out` may be float32 where `in` has 8-bit or 16-bit
 * floats. The result is then not narrowed. */

/* Every rank gets, in `out`, all ranks' `in` combined element by element.
 * Collective; blocks as `call` says. Fails: argument and group errors. */
C10D_API c10d_status c10d_allreduce(c10d_group *group, c10d_tensor out, c10d_tensor in,
                                    c10d_reduce_op op, const c10d_call *call);

/* As c10d_allreduce, but only the root gets the result. For a float32 result of narrower CUDA
 * tensors, the other ranks pass a float32 `out` on their GPU too, which may be empty.
 * Collective; blocks as `call` says. Fails: argument and group errors. */
C10D_API c10d_status c10d_reduce(c10d_group *group, c10d_tensor out, c10d_tensor in,
                                 c10d_reduce_op op, int root, const c10d_call *call);

/* Rank r gets part r of the result. `in` has one part for each rank, as long as `out`.
 * Collective; blocks as `call` says. Fails: argument and group errors. */
C10D_API c10d_status c10d_reduce_scatter(c10d_group *group, c10d_tensor out, c10d_tensor in,
                                         c10d_reduce_op op, const c10d_call *call);

/* An allreduce of each of `n` pairs of tensors, with small ones sharing messages. Dtypes may be
 * mixed; the device may not. The whole list is checked before any of it changes.
 * Collective; blocks as `call` says. Fails: argument and group errors. */
C10D_API c10d_status c10d_allreduce_many(c10d_group *group, const c10d_tensor *outs,
                                         const c10d_tensor *ins, size_t n, c10d_reduce_op op,
                                         const c10d_call *call);

/* A reduce_scatter of each of `n` pairs of tensors, in the manner of c10d_allreduce_many.
 * Collective; blocks as `call` says. Fails: argument and group errors. */
C10D_API c10d_status c10d_reduce_scatter_many(c10d_group *group, const c10d_tensor *outs,
                                              const c10d_tensor *ins, size_t n, c10d_reduce_op op,
                                              const c10d_call *call);

/* Rank r gets the reduction over ranks 0 to r. With c10d_exscan it gets that over ranks 0 to r - 1,
 * and rank 0's `out` stays as it is.
 * Collective; blocks as `call` says. Fails: argument and group errors. */
C10D_API c10d_status c10d_scan(c10d_group *group, c10d_tensor out, c10d_tensor in,
                               c10d_reduce_op op, const c10d_call *call);
C10D_API c10d_status c10d_exscan(c10d_group *group, c10d_tensor out, c10d_tensor in,
                                 c10d_reduce_op op, const c10d_call *call);

/* An allreduce with C10D_MIN or C10D_MAX that also gives the int64 index that came with each
 * winner. A NaN wins, and so does the lowest index in a tie. Collective; blocks as `call` says.
 * Fails: argument and group errors. */
C10D_API c10d_status c10d_allreduce_indexed(c10d_group *group, c10d_tensor out,
                                            c10d_tensor out_index, c10d_tensor in,
                                            c10d_tensor in_index, c10d_reduce_op op,
                                            const c10d_call *call);

/* ---- Moving data. A tensor of parts has one for each rank, all of one length. ---- */

/* Every rank gets the root's tensor.
 * Collective; blocks as `call` says. Fails: argument and group errors. */
C10D_API c10d_status c10d_broadcast(c10d_group *group, c10d_tensor tensor, int root,
                                    const c10d_call *call);

/* Every rank gets rank r's `in` as part r of `out`.
 * Collective; blocks as `call` says. Fails: argument and group errors. */
C10D_API c10d_status c10d_allgather(c10d_group *group, c10d_tensor out, c10d_tensor in,
                                    const c10d_call *call);

/* An allgather of each of `n` pairs of tensors, in the manner of c10d_allreduce_many.
 * Collective; blocks as `call` says. Fails: argument and group errors. */
C10D_API c10d_status c10d_allgather_many(c10d_group *group, const c10d_tensor *outs,
                                         const c10d_tensor *ins, size_t n, const c10d_call *call);

/* The root gets rank r's `in` as part r of `out`.
 * Collective; blocks as `call` says. Fails: argument and group errors. */
C10D_API c10d_status c10d_gather(c10d_group *group, c10d_tensor out, c10d_tensor in, int root,
                                 const c10d_call *call);

/* Rank r gets part r of the root's `in`.
 * Collective; blocks as `call` says. Fails: argument and group errors. */
C10D_API c10d_status c10d_scatter(c10d_group *group, c10d_tensor out, c10d_tensor in, int root,
                                  const c10d_call *call);

/* Part r of `in` goes to rank r, and part r of `out` comes from rank r.
 * Collective; blocks as `call` says. Fails: argument and group errors. */
C10D_API c10d_status c10d_alltoall(c10d_group *group, c10d_tensor out, c10d_tensor in,
                                   const c10d_call *call);

/* Ends on no rank before all have called it. It counts as a call on CPU tensors, so it waits for no
 * GPU: c10d_group_sync does.
 * Collective; blocks as `call` says. Fails: argument and group errors. */
C10D_API c10d_status c10d_barrier(c10d_group *group, const c10d_call *call);

/* ---- Uneven forms. Part r has counts[r] elements, which may be 0, and the parts lie end to end.
 * `counts` has an entry for each rank, and every rank passes the same, root or not. ---- */

/* Rank r gets part r of the result, so its `out` has counts[r] elements.
 * Collective; blocks as `call` says. Fails: argument and group errors. */
C10D_API c10d_status c10d_reduce_scatter_uneven(c10d_group *group, c10d_tensor out, c10d_tensor in,
                                                const size_t *counts, c10d_reduce_op op,
                                                const c10d_call *call);

/* Every rank gets rank r's `in`, of counts[r] elements, as part r of `out`.
 * Collective; blocks as `call` says. Fails: argument and group errors. */
C10D_API c10d_status c10d_allgather_uneven(c10d_group *group, c10d_tensor out, c10d_tensor in,
                                           const size_t *counts, const c10d_call *call);

/* The root gets rank r's `in`, of counts[r] elements, as part r of `out`.
 * Collective; blocks as `call` says. Fails: argument and group errors. */
C10D_API c10d_status c10d_gather_uneven(c10d_group *group, c10d_tensor out, c10d_tensor in,
                                        const size_t *counts, int root, const c10d_call *call);

/* Rank r gets part r of the root's `in`, so its `out` has counts[r] elements.
 * Collective; blocks as `call` says. Fails: argument and group errors. */
C10D_API c10d_status c10d_scatter_uneven(c10d_group *group, c10d_tensor out, c10d_tensor in,
                                         const size_t *counts, int root, const c10d_call *call);

/* Sends in_counts[r] elements to rank r, and receives out_counts[r] from it. So each rank has
 * counts of its own, and rank a's in_counts[b] is rank b's out_counts[a]. In place needs a rank's
 * two lists to be equal. Collective; blocks as `call` says. Fails: argument and group errors. */
C10D_API c10d_status c10d_alltoall_uneven(c10d_group *group, c10d_tensor out, c10d_tensor in,
                                          const size_t *out_counts, const size_t *in_counts,
                                          const c10d_call *call);

/* ---- Values in host memory whose size the receivers do not know. With a work, `bytes` is
 * borrowed, and the results are written when the call ends. ---- */

/* The most bytes that one rank may give. */
#define C10D_BYTES_MAX_SIZE ((size_t)1 << 32)

/* Every rank gets the root's bytes as a new uint8 CPU tensor, for c10d_tensor_free. The other
 * ranks' `bytes` and `size` are ignored.
 * Collective; blocks as `call` says. Fails: argument and group errors. */
C10D_API c10d_status c10d_broadcast_bytes(c10d_group *group, c10d_tensor *out, const void *bytes,
                                          size_t size, int root, const c10d_call *call);

/* Every rank gets all ranks' bytes, end to end, as a new uint8 CPU tensor, for c10d_tensor_free,
 * and rank r's size in sizes[r].
 * Collective; blocks as `call` says. Fails: argument and group errors. */
C10D_API c10d_status c10d_allgather_bytes(c10d_group *group, c10d_tensor *out, size_t *sizes,
                                          const void *bytes, size_t size, const c10d_call *call);

/* Every other rank gets a copy of the root's *op. `storage` is as in c10d_reduce_op_copy, and is
 * ignored on the root.
 * Collective; blocks as `call` says, and on the GPU of a CUDA factor or storage. Fails: argument
 * and group errors. Unsuitable `storage` fails only its own rank's call, and not the group. */
C10D_API c10d_status c10d_broadcast_reduce_op(c10d_group *group, c10d_reduce_op *op,
                                              const c10d_tensor *storage, int root,
                                              const c10d_call *call);

#endif
