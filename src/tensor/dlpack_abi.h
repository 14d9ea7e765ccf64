/* The part of DLPack's ABI that c10d uses, so that the library builds without DLPack's header.
 * tests/test_dlpack.c holds it to that header. */
#pragma once

#include <stdint.h>

enum dl_device_type {
  DL_CPU = 1,
  DL_CUDA = 2,
  DL_CUDA_HOST = 3,
  DL_ROCM_HOST = 11,
  DL_CUDA_MANAGED = 13,
};

enum dl_type_code {
  DL_INT = 0,
  DL_UINT = 1,
  DL_FLOAT = 2,
  DL_BFLOAT = 4,
  DL_COMPLEX = 5,
  DL_BOOL = 6,
  DL_FLOAT8_E4M3FN = 10,
  DL_FLOAT8_E5M2 = 12,
};

struct dl_device {
  int32_t device_type, device_id;
};

struct dl_dtype {
  uint8_t code, bits;
  uint16_t lanes;
};

struct dl_tensor {
  void *data;
  struct dl_device device;
  int32_t ndim;
  struct dl_dtype dtype;
  const int64_t *shape, *strides;
  uint64_t byte_offset;
};
