/* Tensors: borrowed, contiguous views, passed by value. */
#ifndef C10D_TENSOR_H
#define C10D_TENSOR_H

#include <c10d/status.h>

typedef enum c10d_dtype {
  C10D_BOOL = 1, /* one byte. No dtype is 0, so a zeroed tensor is refused */
  C10D_INT8 = 2,
  C10D_UINT8 = 3,
  C10D_INT16 = 4,
  C10D_UINT16 = 5,
  C10D_INT32 = 6,
  C10D_UINT32 = 7,
  C10D_INT64 = 8,
  C10D_UINT64 = 9,
  C10D_FLOAT8_E4M3 = 10, /* the "fn" form: no infinity, largest value 448 */
  C10D_FLOAT8_E5M2 = 11,
  C10D_FLOAT16 = 12,
  C10D_BFLOAT16 = 13,
  C10D_FLOAT32 = 14,
  C10D_FLOAT64 = 15,
  C10D_COMPLEX64 = 16,  /* two float32: real, imaginary */
  C10D_COMPLEX128 = 17, /* two float64 */
} c10d_dtype;

/* Bytes in one element, or 0 for an invalid dtype.
 * Local; does not block; cannot fail. */
C10D_API size_t c10d_dtype_size(c10d_dtype dtype);

/* A name such as "bfloat16". Never NULL.
 * Local; does not block; cannot fail. */
C10D_API const char *c10d_dtype_name(c10d_dtype dtype);

typedef enum c10d_device_type { C10D_DEVICE_CPU = 0, C10D_DEVICE_CUDA = 1 } c10d_device_type;

typedef struct c10d_device {
  uint16_t type;  /* a c10d_device_type */
  uint16_t index; /* the CUDA device's ordinal; 0 for the CPU */
} c10d_device;

#ifdef __cplusplus
#define C10D_CPU (c10d_device{0, 0})
#define C10D_CUDA(index) (c10d_device{1, static_cast<uint16_t>(index)})
#else
#define C10D_CPU ((c10d_device){0, 0})
#define C10D_CUDA(index) ((c10d_device){1, (uint16_t)(index)})
#endif

/* C10D_CPU and C10D_CUDA as functions, for bindings to other languages.
 * Local; does not block; cannot fail. */
C10D_API c10d_device c10d_device_cpu(void);
C10D_API c10d_device c10d_device_cuda(uint16_t index);

typedef struct c10d_tensor {
  void *data;   /* aligned to an element (to one part, if complex); may be NULL if count is 0 */
  size_t count; /* elements */
  c10d_dtype dtype;
  c10d_device device;
} c10d_tensor;

C10D_STATIC_ASSERT(sizeof(c10d_dtype) == 4 && C10D_COMPLEX128 == 17);
C10D_STATIC_ASSERT(sizeof(c10d_device) == 4 && offsetof(c10d_device, index) == 2);
C10D_STATIC_ASSERT(sizeof(c10d_tensor) == 24 && offsetof(c10d_tensor, count) == 8 &&
                   offsetof(c10d_tensor, dtype) == 16 && offsetof(c10d_tensor, device) == 20);

/* A view of the caller's memory. It is checked where it is used.
 * Local; does not block; cannot fail. */
C10D_API c10d_tensor c10d_tensor_wrap(const void *data, size_t count, c10d_dtype dtype,
                                      c10d_device device) C10D_NOT_READ(1);

/* C10D_TENSOR(data, count) is a CPU tensor whose dtype is that of the typed pointer, and
 * C10D_TENSOR_ON takes a device too. Any other pointer, such as a void *, does not compile. */
/* clang-format off */
#define C10D_TENSOR(data, count) C10D_TENSOR_ON(data, count, C10D_CPU)
#define C10D_TENSOR_ON(data, count, device) c10d_tensor_wrap(data, count, C10D_DTYPE_OF(data), device)

/* Names with "detail" are not part of the API. */
#define C10D_DETAIL_TYPES(X)                                                                       \
  X(bool, C10D_BOOL) X(char, (char)-1 < 1 ? C10D_INT8 : C10D_UINT8)                                \
  X(signed char, C10D_INT8) X(unsigned char, C10D_UINT8) X(short, C10D_INT16)                      \
  X(unsigned short, C10D_UINT16) X(int, C10D_INT32) X(unsigned, C10D_UINT32) X(long, C10D_INT64)   \
  X(unsigned long, C10D_UINT64) X(long long, C10D_INT64) X(unsigned long long, C10D_UINT64)        \
  X(float, C10D_FLOAT32) X(double, C10D_FLOAT64)

#ifdef __cplusplus
extern "C++" {
struct __half; /* NOLINT: CUDA's */
struct __nv_bfloat16; /* NOLINT: CUDA's */
#define C10D_DETAIL_OVERLOAD(type, dtype) constexpr c10d_dtype c10d_detail_dtype_of(const type *) { return dtype; }
C10D_DETAIL_TYPES(C10D_DETAIL_OVERLOAD) C10D_DETAIL_OVERLOAD(__half, C10D_FLOAT16) C10D_DETAIL_OVERLOAD(__nv_bfloat16, C10D_BFLOAT16)
#undef C10D_DETAIL_OVERLOAD
/* For std::complex, without its header. */
template <template <class> class Complex, class = decltype(Complex<float>().imag())>
constexpr c10d_dtype c10d_detail_dtype_of(const Complex<float> *) { return C10D_COMPLEX64; }
template <template <class> class Complex, class = decltype(Complex<double>().imag())>
constexpr c10d_dtype c10d_detail_dtype_of(const Complex<double> *) { return C10D_COMPLEX128; }
}
#define C10D_DTYPE_OF(data) c10d_detail_dtype_of(static_cast<decltype(&*(data))>(nullptr))
#else
#define C10D_DETAIL_CASE(type, dtype) type: (dtype),
#ifdef __FLT16_MAX__
#define C10D_DETAIL_FLOAT16_CASE _Float16: C10D_FLOAT16,
#else
#define C10D_DETAIL_FLOAT16_CASE
#endif
#define C10D_DTYPE_OF(data)                                                                        \
  (__extension__ (c10d_dtype)_Generic(*(data), C10D_DETAIL_TYPES(C10D_DETAIL_CASE) C10D_DETAIL_FLOAT16_CASE    \
                          float _Complex: C10D_COMPLEX64, double _Complex: C10D_COMPLEX128))
#endif
/* clang-format on */

/* Allocates uninitialised elements, for c10d_tensor_free to release.
 * Local; may block on the GPU. Fails: argument errors; C10D_E_MEMORY. */
C10D_API c10d_status c10d_tensor_alloc(size_t count, c10d_dtype dtype, c10d_device device,
                                       c10d_tensor *out);

/* Copies between any two devices. Dtypes and counts must be equal.
 * Local; blocks, and first waits for all work on the GPUs involved. Fails: argument errors. */
C10D_API c10d_status c10d_tensor_copy(c10d_tensor to, c10d_tensor from);

/* Frees a tensor from c10d_tensor_alloc, c10d_dtensor_alloc or a _bytes collective. Only its
 * address and device matter.
 * Local; may block on the GPU. Fails: C10D_E_ARGUMENT for any other tensor, a zeroed one
 * included, or a second free. */
C10D_API c10d_status c10d_tensor_free(c10d_tensor tensor);

#endif
