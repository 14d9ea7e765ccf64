#include "tensor/dtype.h"

const struct dtype_info dtype_table[DTYPE_LIMIT] = {
    [C10D_BOOL] = {"bool", 1, 1, FAMILY_BOOL},
    [C10D_INT8] = {"int8", 1, 1, FAMILY_SIGNED},
    [C10D_UINT8] = {"uint8", 1, 1, FAMILY_UNSIGNED},
    [C10D_INT16] = {"int16", 2, 2, FAMILY_SIGNED},
    [C10D_UINT16] = {"uint16", 2, 2, FAMILY_UNSIGNED},
    [C10D_INT32] = {"int32", 4, 4, FAMILY_SIGNED},
    [C10D_UINT32] = {"uint32", 4, 4, FAMILY_UNSIGNED},
    [C10D_INT64] = {"int64", 8, 8, FAMILY_SIGNED},
    [C10D_UINT64] = {"uint64", 8, 8, FAMILY_UNSIGNED},
    [C10D_FLOAT8_E4M3] = {"float8_e4m3", 1, 1, FAMILY_FLOAT},
    [C10D_FLOAT8_E5M2] = {"float8_e5m2", 1, 1, FAMILY_FLOAT},
    [C10D_FLOAT16] = {"float16", 2, 2, FAMILY_FLOAT},
    [C10D_BFLOAT16] = {"bfloat16", 2, 2, FAMILY_FLOAT},
    [C10D_FLOAT32] = {"float32", 4, 4, FAMILY_FLOAT},
    [C10D_FLOAT64] = {"float64", 8, 8, FAMILY_FLOAT},
    [C10D_COMPLEX64] = {"complex64", 8, 4, FAMILY_COMPLEX},
    [C10D_COMPLEX128] = {"complex128", 16, 8, FAMILY_COMPLEX},
};

size_t c10d_dtype_size(c10d_dtype dtype) {
  return dtype_valid(dtype) ? dtype_size(dtype) : 0;
}

const char *c10d_dtype_name(c10d_dtype dtype) {
  return dtype_valid(dtype) ? dtype_table[dtype].name : "no dtype";
}
