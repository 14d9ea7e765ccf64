/* ReduceOp: a plain value that says how to combine the ranks' elements. It owns nothing, `=` copies
 * it, and nothing frees it. No function here communicates. */
#ifndef C10D_REDUCE_OP_H
#define C10D_REDUCE_OP_H

#include <c10d/tensor.h>

/* The first nine have PyTorch's numbers. */
typedef enum c10d_op_kind {
  C10D_OP_SUM = 0,
  C10D_OP_AVG = 1,
  C10D_OP_PRODUCT = 2,
  C10D_OP_MIN = 3,
  C10D_OP_MAX = 4,
  C10D_OP_BAND = 5,
  C10D_OP_BOR = 6,
  C10D_OP_BXOR = 7,
  C10D_OP_PREMUL_SUM = 8,
  C10D_OP_LAND = 64,
  C10D_OP_LOR = 65,
  C10D_OP_LXOR = 66,
  C10D_OP_USER = 96, /* from c10d_reduce_op_define */
} c10d_op_kind;

/* A name such as "PREMUL_SUM". Never NULL.
 * Local; does not block; cannot fail. */
C10D_API const char *c10d_op_kind_name(c10d_op_kind kind);

/* ---- Factors: what PREMUL_SUM multiplies this rank's elements by. ---- */

/* None (all zero), a real, an integer, or a borrowed one-element tensor. */
typedef struct c10d_factor {
  uint64_t opaque[4];
} c10d_factor;

typedef enum c10d_factor_kind {
  C10D_FACTOR_NONE = 0,
  C10D_FACTOR_REAL = 1,
  C10D_FACTOR_INTEGER = 2,
  C10D_FACTOR_UNSIGNED = 3, /* an integer above INT64_MAX */
  C10D_FACTOR_TENSOR = 4,
} c10d_factor_kind;

/* The empty factor, which is C10D_NO_FACTOR, and the scalar ones. Integers are kept exactly.
 * Local; does not block; cannot fail. */
C10D_API c10d_factor c10d_factor_none(void);
C10D_API c10d_factor c10d_factor_real(double value);
C10D_API c10d_factor c10d_factor_integer(int64_t value);
C10D_API c10d_factor c10d_factor_unsigned(uint64_t value);

/* A factor that borrows one element of an integer or floating-point dtype. On the CPU it is read
 * during each call that uses it. On a GPU it is read there, in stream order, and never by the host.
 * It is checked where it is used.
 * Local; does not block; cannot fail. */
C10D_API c10d_factor c10d_factor_tensor(c10d_tensor one_element);

/* What a factor holds. c10d_factor_get_real also takes an integer, which it rounds, and
 * c10d_factor_get_unsigned any that is not negative. None reads a tensor's memory.
 * Local; does not block. Fails: C10D_E_TYPE for an invalid factor, or one of another kind. */
C10D_API c10d_status c10d_factor_get_kind(c10d_factor factor, c10d_factor_kind *out);
C10D_API c10d_status c10d_factor_get_real(c10d_factor factor, double *out);
C10D_API c10d_status c10d_factor_get_integer(c10d_factor factor, int64_t *out);
C10D_API c10d_status c10d_factor_get_unsigned(c10d_factor factor, uint64_t *out);
C10D_API c10d_status c10d_factor_get_tensor(c10d_factor factor, c10d_tensor *out);

/* C10D_FACTOR(x) picks the constructor by the type of x. Other types do not compile. */
/* clang-format off */
#ifdef __cplusplus
extern "C++" {
inline c10d_factor c10d_factor_from(c10d_tensor x) { return c10d_factor_tensor(x); }
inline c10d_factor c10d_factor_from(double x) { return c10d_factor_real(x); }
inline c10d_factor c10d_factor_from(int x) { return c10d_factor_integer(x); }
inline c10d_factor c10d_factor_from(long x) { return c10d_factor_integer(x); }
inline c10d_factor c10d_factor_from(long long x) { return c10d_factor_integer(x); }
inline c10d_factor c10d_factor_from(unsigned x) { return c10d_factor_unsigned(x); }
inline c10d_factor c10d_factor_from(unsigned long x) { return c10d_factor_unsigned(x); }
inline c10d_factor c10d_factor_from(unsigned long long x) { return c10d_factor_unsigned(x); }
}
#define C10D_FACTOR(x) c10d_factor_from(x)
#define C10D_NO_FACTOR (c10d_factor{})
#else
#define C10D_FACTOR(x)                                                                             \
  _Generic((x),                                                                                    \
           c10d_tensor: c10d_factor_tensor,                                                        \
           float: c10d_factor_real, double: c10d_factor_real,                                      \
           signed char: c10d_factor_integer, unsigned char: c10d_factor_unsigned,                  \
           short: c10d_factor_integer, unsigned short: c10d_factor_unsigned,                       \
           int: c10d_factor_integer, unsigned: c10d_factor_unsigned,                               \
           long: c10d_factor_integer, unsigned long: c10d_factor_unsigned,                         \
           long long: c10d_factor_integer, unsigned long long: c10d_factor_unsigned)(x)
#define C10D_NO_FACTOR ((c10d_factor){{0}})
#endif
/* clang-format on */

/* ---- The op. ---- */

/* Carries a tag, so that zeroed or stray memory is not taken for an op. */
typedef struct c10d_reduce_op {
  uint64_t opaque[5];
} c10d_reduce_op;

C10D_STATIC_ASSERT(sizeof(c10d_op_kind) == 4 && C10D_OP_PREMUL_SUM == 8);
C10D_STATIC_ASSERT(sizeof(c10d_factor_kind) == 4 && C10D_FACTOR_TENSOR == 4);
C10D_STATIC_ASSERT(sizeof(c10d_factor) == 32 && sizeof(c10d_reduce_op) == 40);

/* An op that is checked where it is used. PREMUL_SUM needs a factor; no other kind takes one.
 * Local; does not block; cannot fail. */
C10D_API c10d_reduce_op c10d_reduce_op_of(c10d_op_kind kind, c10d_factor factor);

/* An int, or C10D_PREMUL_SUM without its factor, in an op's place does not compile. */
#define C10D_SUM c10d_reduce_op_of(C10D_OP_SUM, C10D_NO_FACTOR)
#define C10D_AVG c10d_reduce_op_of(C10D_OP_AVG, C10D_NO_FACTOR)
#define C10D_PRODUCT c10d_reduce_op_of(C10D_OP_PRODUCT, C10D_NO_FACTOR)
#define C10D_MIN c10d_reduce_op_of(C10D_OP_MIN, C10D_NO_FACTOR)
#define C10D_MAX c10d_reduce_op_of(C10D_OP_MAX, C10D_NO_FACTOR)
#define C10D_BAND c10d_reduce_op_of(C10D_OP_BAND, C10D_NO_FACTOR)
#define C10D_BOR c10d_reduce_op_of(C10D_OP_BOR, C10D_NO_FACTOR)
#define C10D_BXOR c10d_reduce_op_of(C10D_OP_BXOR, C10D_NO_FACTOR)
#define C10D_LAND c10d_reduce_op_of(C10D_OP_LAND, C10D_NO_FACTOR)
#define C10D_LOR c10d_reduce_op_of(C10D_OP_LOR, C10D_NO_FACTOR)
#define C10D_LXOR c10d_reduce_op_of(C10D_OP_LXOR, C10D_NO_FACTOR)
#define C10D_PREMUL_SUM(x) c10d_reduce_op_of(C10D_OP_PREMUL_SUM, C10D_FACTOR(x))

/* As c10d_reduce_op_of, but checked at once.
 * Local; does not block. Fails: C10D_E_TYPE if kind and factor do not go together. */
C10D_API c10d_status c10d_reduce_op_make(c10d_op_kind kind, c10d_factor factor,
                                         c10d_reduce_op *out);

/* False for NULL, and for whatever c10d_reduce_op_make would not have made.
 * Local; does not block; cannot fail. */
C10D_API bool c10d_reduce_op_valid(const c10d_reduce_op *op);

/* Whether `op` is valid and of this kind.
 * Local; does not block; cannot fail. */
C10D_API bool c10d_reduce_op_is(c10d_reduce_op op, c10d_op_kind kind);

/* Whether `op` can reduce such data.
 * Local; does not block. Fails: C10D_E_TYPE if it cannot, and c10d_last_error says why. */
C10D_API c10d_status c10d_reduce_op_check(c10d_reduce_op op, c10d_dtype dtype, c10d_device device);

/* The two parts of an op.
 * Local; does not block. Fails: C10D_E_TYPE if it is not valid. */
C10D_API c10d_status c10d_reduce_op_get_kind(c10d_reduce_op op, c10d_op_kind *out);
C10D_API c10d_status c10d_reduce_op_get_factor(c10d_reduce_op op, c10d_factor *out);

/* Ops are equal when kind and factor are. Scalars compare exactly by value, tensors by address,
 * dtype and device. An invalid op equals nothing. Equal ops hash alike, but the hash may change
 * between releases. Neither function reads a tensor's memory.
 * Local; does not block; cannot fail. */
C10D_API bool c10d_reduce_op_equal(c10d_reduce_op a, c10d_reduce_op b);
C10D_API uint64_t c10d_reduce_op_hash(c10d_reduce_op op);

/* ---- A user's own op, for CPU tensors. ---- */

/* Sets out[i] to left[i] combined with right[i], for `count` elements or records. `left` stands for
 * the lower ranks, so the op need not commute. `out` overlaps neither. It may run on any thread,
 * and must make no call of a group. Any status but C10D_OK fails the call and its group. */
typedef c10d_status c10d_reduce_callback(void *out, const void *left, const void *right,
                                         size_t count, void *context);

#define C10D_USER_OP_MAX_NAME 63
#define C10D_USER_OP_MAX_RECORD 4096

typedef struct c10d_user_op {
  const char *name; /* letters, digits, "_", "-" and "."; the same on all ranks */
  c10d_reduce_callback *function;
  void *context;
  size_t record_size; /* bytes, a multiple of the dtype's; default one element */
  c10d_dtype dtype;   /* of its tensors; default C10D_UINT8 */
  int reserved[7];    /* must be zero */
} c10d_user_op;

C10D_STATIC_ASSERT(sizeof(c10d_user_op) == 64 && offsetof(c10d_user_op, dtype) == 32);

/* Makes an op that is good for the life of the process. Repeating a name's latest definition gives
 * an equal op. Its bytes and its text hold only the name, and are read as the latest definition of
 * that name. Local; does not block. Fails: C10D_E_ARGUMENT or C10D_E_TYPE for a bad member;
 * C10D_E_MEMORY. */
C10D_API c10d_status c10d_reduce_op_define(const c10d_user_op *definition, c10d_reduce_op *out);

/* What such an op was defined with, with the defaults filled in.
 * Local; does not block. Fails: C10D_E_TYPE for any other op. */
C10D_API c10d_status c10d_reduce_op_get_definition(c10d_reduce_op op, c10d_user_op *out);

/* ---- Copies, bytes and text. docs/reduce-ops.md specifies both forms. ---- */

/* Enough for any op of today's kinds. The text's limit includes its terminator. */
#define C10D_REDUCE_OP_MAX_BYTES 96
#define C10D_REDUCE_OP_MAX_TEXT 96

/* Makes a copy that does not depend on op's tensor. A tensor factor's value goes into `storage`
 * (one element of the factor's dtype, on any device), which the new op then borrows; with NULL it
 * becomes a scalar factor. Other ops leave `storage` alone.
 * Local; blocks only on the GPU of a CUDA factor or storage. Fails: argument errors. */
C10D_API c10d_status c10d_reduce_op_copy(c10d_reduce_op op, const c10d_tensor *storage,
                                         c10d_reduce_op *out);

/* Writes the op, with a tensor factor's dtype and present value, and sets *size.
 * Local; blocks only on the GPU of a CUDA factor. Fails: argument errors; C10D_E_ARGUMENT if
 * `capacity` is too small, with *size set to what is needed. */
C10D_API c10d_status c10d_reduce_op_serialize(c10d_reduce_op op, void *bytes, size_t capacity,
                                              size_t *size);

/* Reads exactly `size` bytes; `storage` is as in c10d_reduce_op_copy.
 * Local; blocks only on the GPU of a CUDA storage. Fails: argument errors; C10D_E_FORMAT for
 * damaged bytes, or for a user's op that this process has not defined. */
C10D_API c10d_status c10d_reduce_op_deserialize(const void *bytes, size_t size,
                                                const c10d_tensor *storage, c10d_reduce_op *out);

/* Reads "sum", "ReduceOp.MAX", "premul_sum(0.5)" or "user(name)", in any case and locale, but for
 * the case of the name.
 * Local; does not block. Fails: C10D_E_FORMAT for other text. */
C10D_API c10d_status c10d_reduce_op_parse(const char *text, c10d_reduce_op *out);

/* Writes text that parses to an equal op. A tensor factor is described and not read, and that text
 * does not parse.
 * Local; does not block. Fails: C10D_E_TYPE for an invalid op; C10D_E_ARGUMENT if `capacity` is too
 * small. The text is then empty. */
C10D_API c10d_status c10d_reduce_op_format(c10d_reduce_op op, char *text, size_t capacity);

#endif
