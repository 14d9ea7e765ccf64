#include "tensor/dlpack_abi.h"
#include "tensor/tensor.h"

#include <inttypes.h>

/* Stands in for DLPack's header. */
#define DLPACK_DLPACK_H_
typedef struct dl_tensor DLTensor;
#include <c10d/dlpack.h>

static struct dl_dtype dtype_to_dlpack(c10d_dtype dtype) {
  static const uint8_t family_codes[] = {[FAMILY_BOOL] = DL_BOOL,
                                         [FAMILY_SIGNED] = DL_INT,
                                         [FAMILY_UNSIGNED] = DL_UINT,
                                         [FAMILY_FLOAT] = DL_FLOAT,
                                         [FAMILY_COMPLEX] = DL_COMPLEX};
  struct dl_dtype result = {.bits = (uint8_t)(8 * dtype_size(dtype)), .lanes = 1};
  switch (dtype) {
  case C10D_FLOAT8_E4M3: result.code = DL_FLOAT8_E4M3FN; break;
  case C10D_FLOAT8_E5M2: result.code = DL_FLOAT8_E5M2; break;
  case C10D_BFLOAT16: result.code = DL_BFLOAT; break;
  default: result.code = family_codes[dtype_family(dtype)];
  }
  return result;
}

static c10d_status dtype_from_dlpack(struct dl_dtype from, c10d_dtype *out) {
  if (from.lanes != 1)
    return FAIL(C10D_E_TYPE, "the dtype has %d lanes, but must have 1; make the lanes a dimension",
                from.lanes);
  for (c10d_dtype dtype = C10D_BOOL; dtype_valid(dtype); dtype++) {
    struct dl_dtype candidate = dtype_to_dlpack(dtype);
    if (candidate.code == from.code && candidate.bits == from.bits) {
      *out = dtype;
      return C10D_OK;
    }
  }
  return FAIL(C10D_E_TYPE, "c10d has no dtype for DLPack's type code %d with %d bits", from.code,
              from.bits);
}

static c10d_status device_from_dlpack(struct dl_device from, c10d_device *out) {
  switch (from.device_type) {
  case DL_CPU:
  case DL_CUDA_HOST:
  case DL_ROCM_HOST: *out = C10D_CPU; return C10D_OK;
  case DL_CUDA:
  case DL_CUDA_MANAGED:
    if (from.device_id < 0 || from.device_id > UINT16_MAX)
      return FAIL(C10D_E_TYPE, "the CUDA device's id is %d, but must be from 0 to %d",
                  from.device_id, UINT16_MAX);
    *out = C10D_CUDA(from.device_id);
    return C10D_OK;
  default:
    return FAIL(C10D_E_TYPE, "DLPack's device type %d is neither host nor CUDA memory",
                from.device_type);
  }
}

static c10d_status count_elements(int ndim, const int64_t *shape, size_t *out) {
  if (ndim < 0)
    return FAIL(C10D_E_ARGUMENT, "ndim is %d, but must not be negative", ndim);
  if (ndim > 0 && !shape)
    return FAIL(C10D_E_ARGUMENT, "ndim is %d, but the shape is NULL", ndim);
  size_t count = 1;
  for (int dim = 0; dim < ndim; dim++) {
    if (shape[dim] < 0)
      return FAIL(C10D_E_ARGUMENT, "dimension %d has the negative size %" PRId64, dim, shape[dim]);
    if (__builtin_mul_overflow(count, (size_t)shape[dim], &count))
      count = SIZE_MAX; /* a later size of 0 still empties it */
  }
  if (count > TENSOR_MAX_COUNT)
    return FAIL(C10D_E_ARGUMENT, "the shape has more elements than any memory holds");
  *out = count;
  return C10D_OK;
}

/* For a tensor that has elements. No step is ever taken along a dimension of size 1, so producers
 * give those any stride. */
static c10d_status check_row_major(const DLTensor *from) {
  int64_t expected = 1;
  for (int dim = from->ndim - 1; from->strides && dim >= 0; dim--) {
    if (from->shape[dim] != 1 && from->strides[dim] != expected)
      return FAIL(C10D_E_ARGUMENT,
                  "dimension %d has stride %" PRId64 ", but row-major order without gaps needs "
                  "%" PRId64 "; pass a contiguous copy",
                  dim, from->strides[dim], expected);
    expected *= from->shape[dim];
  }
  return C10D_OK;
}

static c10d_status locate_elements(const DLTensor *from, c10d_tensor *tensor) {
  uintptr_t start, end;
  if (__builtin_add_overflow((uintptr_t)from->data, from->byte_offset, &start) ||
      __builtin_add_overflow(start, tensor_bytes(tensor), &end))
    return FAIL(C10D_E_ARGUMENT, "with a byte_offset of %" PRIu64 ", the data ends beyond memory",
                from->byte_offset);
  tensor->data = from->data ? (void *)start : NULL;
  return tensor_check(tensor, "the tensor");
}

static c10d_status from_dlpack(const DLTensor *from, c10d_tensor *out) {
  if (!from || !out)
    return FAIL(C10D_E_ARGUMENT, "`%s` is NULL", from ? "out" : "from");
  c10d_tensor tensor = {0};
  TRY(dtype_from_dlpack(from->dtype, &tensor.dtype));
  TRY(device_from_dlpack(from->device, &tensor.device));
  TRY(count_elements(from->ndim, from->shape, &tensor.count));
  if (tensor.count > 0) {
    TRY(check_row_major(from));
    TRY(locate_elements(from, &tensor));
  }
  *out = tensor;
  return C10D_OK;
}

c10d_status c10d_tensor_from_dlpack(const DLTensor *from, c10d_tensor *out) {
  return error_within(__func__, from_dlpack(from, out));
}

static c10d_status to_dlpack(c10d_tensor tensor, int ndim, const int64_t *shape, int64_t *strides,
                             DLTensor *out) {
  if (!out)
    return FAIL(C10D_E_ARGUMENT, "`out` is NULL");
  TRY(tensor_check(&tensor, "the tensor"));
  size_t count;
  TRY(count_elements(ndim, shape, &count));
  if (count != tensor.count)
    return FAIL(C10D_E_ARGUMENT, "the shape has %zu elements, but the tensor has %zu", count,
                tensor.count);
  if (ndim > 0 && (!strides || strides == shape))
    return FAIL(C10D_E_ARGUMENT, "`strides` needs room of its own for %d values", ndim);
  int64_t stride = 1;
  for (int dim = ndim - 1; dim >= 0; dim--) {
    strides[dim] = stride;
    if (count > 0) /* else the other sizes have no bound */
      stride *= shape[dim];
  }
  *out = (DLTensor){
      .data = count > 0 ? tensor.data : NULL,
      .device = {tensor.device.type == C10D_DEVICE_CUDA ? DL_CUDA : DL_CPU, tensor.device.index},
      .ndim = ndim,
      .dtype = dtype_to_dlpack(tensor.dtype),
      .shape = shape,
      .strides = strides,
  };
  return C10D_OK;
}

c10d_status c10d_tensor_to_dlpack(c10d_tensor tensor, int ndim, const int64_t *shape,
                                  int64_t *strides, DLTensor *out) {
  return error_within(__func__, to_dlpack(tensor, ndim, shape, strides, out));
}
