/* Tensors to and from DLPack's DLTensor, of version 0.6 or 1.x. Nothing is copied, allocated or
 * owned, and no stream is waited for. docs/dlpack.md lists the dtypes and devices.
 *
 * c10d.h leaves this header out, as it needs DLPack's. To use another copy of that, such as
 * PyTorch's <ATen/dlpack.h>, include it first. */
#ifndef C10D_DLPACK_H
#define C10D_DLPACK_H

#include <c10d/tensor.h>

#ifndef DLPACK_DLPACK_H_
#include <dlpack/dlpack.h>
#endif

C10D_STATIC_ASSERT(sizeof(DLTensor) == 48 && offsetof(DLTensor, device) == 8 &&
                   offsetof(DLTensor, ndim) == 16 && offsetof(DLTensor, dtype) == 20 &&
                   offsetof(DLTensor, shape) == 24 && offsetof(DLTensor, strides) == 32 &&
                   offsetof(DLTensor, byte_offset) == 40);

/* A view of all the elements of `from`. Pinned memory gives a CPU tensor, and managed memory a CUDA
 * one.
 * Local; does not block. Fails: C10D_E_ARGUMENT unless the elements lie in row-major order without
 * gaps; C10D_E_TYPE for a dtype or device that c10d lacks. */
C10D_API c10d_status c10d_tensor_from_dlpack(const DLTensor *from, c10d_tensor *out);

/* Describes `tensor` as a row-major array with the `ndim` sizes in `shape`, whose product must be
 * its count. Writes `ndim` values to `strides`. `out` borrows both arrays, which may be NULL if
 * `ndim` is 0.
 * Local; does not block. Fails: argument errors. */
C10D_API c10d_status c10d_tensor_to_dlpack(c10d_tensor tensor, int ndim, const int64_t *shape,
                                           int64_t *strides, DLTensor *out);

#endif
