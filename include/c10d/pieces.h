/* Reductions whose bits do not depend on the number of ranks, on the CPU or on GPUs.
 *
 * Rank r has counts[r] pieces, which may be 0, and all ranks pass the same `counts`. The pieces are
 * numbered in rank order and combined as if each were a rank, so AVG divides by their number. A
 * rank's have one count and dtype, which is that of `out`; but for a float32 `out` it may be any
 * 8-bit or 16-bit float. */
#ifndef C10D_PIECES_H
#define C10D_PIECES_H

#include <c10d/collectives.h>

/* Of all ranks together. */
#define C10D_MAX_PIECES (1 << 20)

/* Every rank gets the result. `out` may be one of the pieces.
 * Collective; blocks as `call` says. Fails: argument and group errors. */
C10D_API c10d_status c10d_allreduce_pieces(c10d_group *group, c10d_tensor out,
                                           const c10d_tensor *pieces, const size_t *counts,
                                           c10d_reduce_op op, const c10d_call *call);

/* Rank r gets part r of the result. A piece has one part for each rank, as long as `out`, which may
 * be this rank's part of one.
 * Collective; blocks as `call` says. Fails: argument and group errors. */
C10D_API c10d_status c10d_reduce_scatter_pieces(c10d_group *group, c10d_tensor out,
                                                const c10d_tensor *pieces, const size_t *counts,
                                                c10d_reduce_op op, const c10d_call *call);

/* ---- Folding pieces as they are produced. ---- */

typedef struct c10d_accumulator c10d_accumulator;

/* For this rank's pieces, each with the count, dtype and device of `like`, whose memory is not
 * used. For k of them it allocates about log2(k) buffers of the widened dtype, and at most twice
 * that. c10d_accumulator_destroy frees it. Local; may block on the GPU. Fails: argument errors;
 * C10D_E_MEMORY. */
C10D_API c10d_status c10d_accumulator_create(const c10d_group *group, c10d_tensor like,
                                             const size_t *counts, c10d_reduce_op op,
                                             c10d_accumulator **out);

/* Folds the next piece in, after which its memory is free for the one that follows. On a GPU that
 * is enqueued on the cudaStream_t `stream`. Local; does not block. Fails: argument errors, also
 * once it has all its pieces. */
C10D_API c10d_status c10d_accumulator_add(c10d_accumulator *accumulator, c10d_tensor piece,
                                          void *stream);

/* The two calls above, for an accumulator that has all its pieces. Other ranks may use either form.
 * It is borrowed until the call ends, and is then empty and ready for the next pieces.
 * Collective; blocks as `call` says. Fails: argument and group errors. */
C10D_API c10d_status c10d_allreduce_accumulated(c10d_group *group, c10d_tensor out,
                                                c10d_accumulator *accumulator,
                                                const c10d_call *call);
C10D_API c10d_status c10d_reduce_scatter_accumulated(c10d_group *group, c10d_tensor out,
                                                     c10d_accumulator *accumulator,
                                                     const c10d_call *call);

/* NULL is allowed.
 * Local; may block on the GPU; cannot fail. */
C10D_API void c10d_accumulator_destroy(c10d_accumulator *accumulator);

#endif
