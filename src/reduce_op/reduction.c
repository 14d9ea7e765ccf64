#include "reduce_op/reduction.h"

/* The entry for KIND, which runs the kernel of AS_DTYPE and AS_KIND. */
#define ENTRY(KIND, AS_DTYPE, AS_KIND, lanes, size, partial_size)                                  \
  [OP_INDEX_##                                                                                     \
      KIND] = {C10D_##AS_DTYPE, OP_INDEX_##AS_KIND, lanes, 0, size, partial_size, {{0}}, NULL, 0}
#define REAL(KIND, AS_DTYPE, size, partial_size) ENTRY(KIND, AS_DTYPE, KIND, 1, size, partial_size)
#define LOGICAL(KIND, AS_KIND) ENTRY(KIND, BOOL, AS_KIND, 1, 1, 1)
#define LOGICAL_8 LOGICAL(LAND, BAND), LOGICAL(LOR, BOR), LOGICAL(LXOR, BXOR)
#define LOGICAL_IN(DTYPE, size)                                                                    \
  REAL(LAND, DTYPE, size, size), REAL(LOR, DTYPE, size, size), REAL(LXOR, DTYPE, size, size)
#define LOGICAL_16 LOGICAL_IN(UINT16, 2)
#define LOGICAL_32 LOGICAL_IN(UINT32, 4)
#define LOGICAL_64 LOGICAL_IN(UINT64, 8)

/* AVG's partial result is a sum that cannot overflow. */
#define INTEGERS(bits)                                                                             \
  INTEGER(INT##bits, UINT##bits, bits / 8, LOGICAL_##bits),                                        \
      INTEGER(UINT##bits, UINT##bits, bits / 8, LOGICAL_##bits)
#define INTEGER(DTYPE, UNSIGNED, size, ...)                                                        \
  [C10D_##DTYPE] = {                                                                               \
      REAL(SUM, UNSIGNED, size, size),        REAL(AVG, DTYPE, size, (size) == 8 ? 16 : 8),        \
      REAL(PRODUCT, UNSIGNED, size, size),    REAL(MIN, DTYPE, size, size),                        \
      REAL(MAX, DTYPE, size, size),           REAL(BAND, UNSIGNED, size, size),                    \
      REAL(BOR, UNSIGNED, size, size),        REAL(BXOR, UNSIGNED, size, size),                    \
      REAL(PREMUL_SUM, UNSIGNED, size, size), __VA_ARGS__}

#define FLOAT(DTYPE, size, wide)                                                                   \
  [C10D_##DTYPE] = {REAL(SUM, DTYPE, size, wide),     REAL(AVG, DTYPE, size, wide),                \
                    REAL(PRODUCT, DTYPE, size, wide), REAL(MIN, DTYPE, size, wide),                \
                    REAL(MAX, DTYPE, size, wide),     REAL(PREMUL_SUM, DTYPE, size, wide)}

#define COMPLEX(DTYPE, PART, size)                                                                 \
  [C10D_##DTYPE] = {ENTRY(SUM, PART, SUM, 2, size, size), ENTRY(AVG, PART, AVG, 2, size, size),    \
                    ENTRY(PRODUCT, DTYPE, PRODUCT, 1, size, size),                                 \
                    ENTRY(PREMUL_SUM, PART, PREMUL_SUM, 2, size, size)}

const struct reduction reduction_table[DTYPE_LIMIT][OP_KIND_LIMIT] = {
    [C10D_BOOL] = {LOGICAL(SUM, BOR), LOGICAL(PRODUCT, BAND), LOGICAL(MIN, BAND), LOGICAL(MAX, BOR),
                   LOGICAL(BAND, BAND), LOGICAL(BOR, BOR), LOGICAL(BXOR, BXOR), LOGICAL_8},
    INTEGERS(8),
    INTEGERS(16),
    INTEGERS(32),
    INTEGERS(64),
    FLOAT(FLOAT8_E4M3, 1, 4),
    FLOAT(FLOAT8_E5M2, 1, 4),
    FLOAT(FLOAT16, 2, 4),
    FLOAT(BFLOAT16, 2, 4),
    FLOAT(FLOAT32, 4, 4),
    FLOAT(FLOAT64, 8, 8),
    COMPLEX(COMPLEX64, FLOAT32, 8),
    COMPLEX(COMPLEX128, FLOAT64, 16),
};
