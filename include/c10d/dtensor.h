/* Distributed tensors: a row-major tensor of any shape, spread over a group or a mesh.
 *
 * A c10d_dtensor is a plain value that borrows its memory and its group or mesh. Read its shape,
 * dtype and device from its members. */
#ifndef C10D_DTENSOR_H
#define C10D_DTENSOR_H

#include <c10d/foreach.h>
#include <c10d/mesh.h>

/* ---- Shapes and placements. Both are checked where they are used. ---- */

#define C10D_MAX_DIMS 8

/* For example {2, {rows, columns}}. No dimensions make a scalar. */
typedef struct c10d_shape {
  size_t ndim;
  size_t sizes[C10D_MAX_DIMS];
} c10d_shape;

/* The number of elements, or 0 for an invalid shape.
 * Local; does not block; cannot fail. */
C10D_API size_t c10d_shape_count(c10d_shape shape);

typedef enum c10d_placement_kind {
  C10D_PLACEMENT_REPLICATE = 1,   /* every rank has all of it */
  C10D_PLACEMENT_SHARD = 2,       /* cut along `dim` as by torch.chunk; some parts may be empty */
  C10D_PLACEMENT_PARTIAL = 3,     /* its value is the ranks' local tensors, reduced with `op` */
  C10D_PLACEMENT_SHARD_SIZES = 4, /* cut along `dim` into parts of chosen sizes */
} c10d_placement_kind;

typedef struct c10d_placement {
  c10d_placement_kind kind;
  int dim; /* a negative one counts from the last */
  c10d_reduce_op op;
} c10d_placement;

/* The placements. `sizes` has one for each of the `n` ranks, and is borrowed for as long as a
 * tensor has the placement or a call uses it. A Partial takes the ops up to PREMUL_SUM. Local; does
 * not block; cannot fail. */
C10D_API c10d_placement c10d_placement_replicate(void);
C10D_API c10d_placement c10d_placement_shard(int dim);
C10D_API c10d_placement c10d_placement_shard_sizes(int dim, const size_t *sizes, size_t n);
C10D_API c10d_placement c10d_placement_partial(c10d_reduce_op op);

/* ---- The tensor. ---- */

typedef struct c10d_dtensor {
  c10d_tensor local;        /* this rank's elements, with the dtype and the device */
  c10d_shape shape;         /* of the whole */
  c10d_group *group;        /* of all its ranks, or NULL for a plain tensor */
  c10d_placement placement; /* on a mesh, along its first dimension */
  uint64_t reserved[5];     /* zero, except on a mesh */
} c10d_dtensor;

C10D_STATIC_ASSERT(sizeof(c10d_shape) == 72 && offsetof(c10d_shape, sizes) == 8);
C10D_STATIC_ASSERT(sizeof(c10d_placement_kind) == 4 && C10D_PLACEMENT_PARTIAL == 3);
C10D_STATIC_ASSERT(sizeof(c10d_placement) == 48 && offsetof(c10d_placement, op) == 8);
C10D_STATIC_ASSERT(sizeof(c10d_dtensor) == 192 && offsetof(c10d_dtensor, shape) == 24 &&
                   offsetof(c10d_dtensor, group) == 96 && offsetof(c10d_dtensor, placement) == 104);

/* A distributed tensor on the caller's memory. `local` has exactly the elements that the placement
 * gives this rank.
 * Local; does not block. Fails: argument errors. */
C10D_API c10d_status c10d_dtensor_wrap(c10d_group *group, c10d_tensor local, c10d_shape shape,
                                       c10d_placement placement, c10d_dtensor *out);

/* A distributed tensor on new, uninitialised memory. Free it with c10d_tensor_free(out->local).
 * Local; may block on the GPU. Fails: argument errors, and as c10d_tensor_alloc does. */
C10D_API c10d_status c10d_dtensor_alloc(c10d_group *group, c10d_shape shape, c10d_dtype dtype,
                                        c10d_device device, c10d_placement placement,
                                        c10d_dtensor *out);

/* The same two on a mesh, with a placement for each of its `n` dimensions. They apply in that
 * order, as in PyTorch: a second Shard of one tensor dimension cuts each part that the first has
 * left. Local; may block on the GPU. Fails: as those do. */
C10D_API c10d_status c10d_dtensor_wrap_on_mesh(const c10d_mesh *mesh, c10d_tensor local,
                                               c10d_shape shape, const c10d_placement *placements,
                                               size_t n, c10d_dtensor *out);
C10D_API c10d_status c10d_dtensor_alloc_on_mesh(const c10d_mesh *mesh, c10d_shape shape,
                                                c10d_dtype dtype, c10d_device device,
                                                const c10d_placement *placements, size_t n,
                                                c10d_dtensor *out);

/* Its mesh, or NULL if it has none; and its placement along a dimension of that, which has the kind
 * 0 if there is no such dimension. A tensor on a group has dimension 0.
 * Local; does not block; cannot fail. */
C10D_API const c10d_mesh *c10d_dtensor_mesh(const c10d_dtensor *tensor);
C10D_API c10d_placement c10d_dtensor_placement(const c10d_dtensor *tensor, int mesh_dim);

/* A tensor of no group. Beside a distributed one, it counts as replicated. It is checked where it
 * is used.
 * Local; does not block; cannot fail. */
C10D_API c10d_dtensor c10d_dtensor_plain(c10d_tensor tensor, c10d_shape shape);

/* The part of whole's memory that this rank has under other placements. It must lie in one piece,
 * as Shard(0) of Replicate or Partial does. Redistributing between the two is in place; a view of a
 * Partial has its value only after that. The view is Partial only where `whole` is.
 * Local; does not block. Fails: argument errors. */
C10D_API c10d_status c10d_dtensor_view(const c10d_dtensor *whole, c10d_placement placement,
                                       c10d_dtensor *out);
C10D_API c10d_status c10d_dtensor_view_on_mesh(const c10d_dtensor *whole,
                                               const c10d_placement *placements, size_t n,
                                               c10d_dtensor *out);

/* The shape of `rank`'s local tensor, and where it starts along the dimension that is sharded
 * first, or 0. Either output may be NULL. Of `local` it reads only the dtype and the device. A
 * plain tensor is whole for any `rank`. Local; does not block. Fails: argument errors. */
C10D_API c10d_status c10d_dtensor_part(const c10d_dtensor *tensor, int rank, c10d_shape *shape,
                                       size_t *start);

/* Where `rank`'s local tensor starts in each of the tensor's dimensions.
 * Local; does not block. Fails: argument errors. */
C10D_API c10d_status c10d_dtensor_offsets(const c10d_dtensor *tensor, int rank,
                                          size_t offsets[C10D_MAX_DIMS]);

/* ---- Operations. Among the tensors of each, at least one is distributed, and all that are have
 * the same group or mesh. docs/dtensor.md has the rules for placements. `stream` is a cudaStream_t,
 * and is ignored on the CPU. If a collective's tensors have no group, or several, it is refused
 * without counting as a call of any group, so the other ranks are not told. ---- */

/* Writes the value of `in` to `out`, under out's placements, with at most one collective on a
 * group. On a mesh it is a call of each group that it needs. In place means the same memory twice,
 * or a whole and this rank's c10d_dtensor_view of it. Collective; blocks as `call` says. Fails:
 * argument and group errors. */
C10D_API c10d_status c10d_dtensor_redistribute(const c10d_dtensor *out, const c10d_dtensor *in,
                                               const c10d_call *call);

/* The same for each of `n` pairs on one device, as one call. Along each mesh dimension the
 * partial inputs have equal ops. Their allreduces, reduce_scatters and allgathers share messages.
 * The whole list is checked before any of it changes. Collective; blocks as `call` says. Fails:
 * argument and group errors. */
C10D_API c10d_status c10d_dtensor_redistribute_many(const c10d_dtensor *outs,
                                                    const c10d_dtensor *ins, size_t n,
                                                    const c10d_call *call);

/* A copy of `in`, and the sum of `a` and `b`. They write to out->local, which may be an input's,
 * and set the rest of *out to the result's shape, group and placement. Local, though the result is
 * whole only if all ranks do it; blocks only on the CPU. Fails: argument errors, with C10D_E_TYPE
 * for placements that do not go together. */
C10D_API c10d_status c10d_dtensor_copy(c10d_dtensor *out, const c10d_dtensor *in, void *stream);
C10D_API c10d_status c10d_dtensor_add(c10d_dtensor *out, const c10d_dtensor *a,
                                      const c10d_dtensor *b, void *stream);

/* c10d_foreach_mul for a list, whose placements stay. All ranks pass the same factor.
 * Local; blocks only on the CPU. Fails: as c10d_dtensor_add does. */
C10D_API c10d_status c10d_dtensor_scale(const c10d_dtensor *tensors, size_t n, c10d_factor factor,
                                        void *stream);

/* c10d_sharded_norm and c10d_sharded_clip for a list, in which each replicated tensor counts once.
 * None may be partial.
 * Collective; blocks as `call` says. Fails: argument and group errors. */
C10D_API c10d_status c10d_dtensor_norm(c10d_tensor norm, const c10d_dtensor *tensors, size_t n,
                                       c10d_norm_kind kind, const c10d_call *call);
C10D_API c10d_status c10d_dtensor_clip(c10d_tensor norm, const c10d_dtensor *tensors, size_t n,
                                       c10d_norm_kind kind, double max_norm, const c10d_call *call);

#endif
