#include "reduce_op/factor.h"

#include "base/float_mode.h"
#include "tensor/small_float.h"

#define DOUBLE_SIGN (UINT64_C(1) << 63)
#define DOUBLE_INFINITY (UINT64_C(0x7ff) << 52)
#define DOUBLE_NAN (UINT64_C(0xfff) << 51)

c10d_factor c10d_factor_none(void) {
  return C10D_NO_FACTOR;
}

c10d_factor c10d_factor_real(double value) {
  return (c10d_factor){{C10D_FACTOR_REAL, double_to_bits(value)}};
}

c10d_factor c10d_factor_integer(int64_t value) {
  return (c10d_factor){{C10D_FACTOR_INTEGER, (uint64_t)value}};
}

c10d_factor c10d_factor_unsigned(uint64_t value) {
  return (c10d_factor){{value > INT64_MAX ? C10D_FACTOR_UNSIGNED : C10D_FACTOR_INTEGER, value}};
}

c10d_factor c10d_factor_tensor(c10d_tensor one_element) {
  c10d_factor factor = {{C10D_FACTOR_TENSOR}};
  memcpy(&factor.opaque[1], &one_element, sizeof one_element);
  return factor;
}

static bool is_real_dtype(c10d_dtype dtype) {
  return dtype_is_integer(dtype) || dtype_family(dtype) == FAMILY_FLOAT;
}

bool factor_valid(const struct factor *factor) {
  if (factor->kind == C10D_FACTOR_TENSOR)
    return tensor_valid(&factor->tensor) && factor->tensor.count == 1 &&
           is_real_dtype(factor->tensor.dtype);
  if (factor->kind == C10D_FACTOR_NONE)
    return (factor->words[0] | factor->words[1] | factor->words[2]) == 0;
  return factor_is_scalar(factor);
}

c10d_status factor_check(const struct factor *factor) {
  if (factor_valid(factor))
    return C10D_OK;
  if (factor->kind != C10D_FACTOR_TENSOR)
    return FAIL(C10D_E_TYPE, "the factor is not one that C10D_FACTOR(x) made");
  if (factor->tensor.count != 1)
    return FAIL(C10D_E_TYPE, "a tensor factor must have exactly one element, but this one has %zu",
                factor->tensor.count);
  TRY(tensor_check(&factor->tensor, "the factor"));
  return FAIL(C10D_E_TYPE, "a tensor factor must be an integer or a real, but this one is %s",
              c10d_dtype_name(factor->tensor.dtype));
}

static c10d_factor_kind kind_of(c10d_factor factor) {
  uint64_t kind = factor_inside(&factor)->kind;
  return kind <= C10D_FACTOR_TENSOR ? (c10d_factor_kind)kind : C10D_FACTOR_NONE;
}

static c10d_status check_getter(const char *getter, const void *out, c10d_factor factor,
                                bool suits) {
  static const char *const holds[] = {"nothing", "a real", "a signed integer",
                                      "an integer above INT64_MAX", "a tensor"};
  if (!out)
    return FAIL(C10D_E_ARGUMENT, "%s: `out` is NULL", getter);
  if (!suits)
    return FAIL(C10D_E_TYPE, "%s: the factor holds %s", getter, holds[kind_of(factor)]);
  return C10D_OK;
}

c10d_status c10d_factor_get_kind(c10d_factor factor, c10d_factor_kind *out) {
  TRY(check_getter(__func__, out, factor, true));
  TRY(error_within(__func__, factor_check(factor_inside(&factor))));
  *out = kind_of(factor);
  return C10D_OK;
}

c10d_status c10d_factor_get_real(c10d_factor factor, double *out) {
  c10d_factor_kind kind = kind_of(factor);
  TRY(check_getter(__func__, out, factor, kind != C10D_FACTOR_NONE && kind != C10D_FACTOR_TENSOR));
  *out = factor_to_double(factor_inside(&factor));
  return C10D_OK;
}

c10d_status c10d_factor_get_integer(c10d_factor factor, int64_t *out) {
  TRY(check_getter(__func__, out, factor, kind_of(factor) == C10D_FACTOR_INTEGER));
  *out = factor_inside(&factor)->integer;
  return C10D_OK;
}

c10d_status c10d_factor_get_unsigned(c10d_factor factor, uint64_t *out) {
  const struct factor *inside = factor_inside(&factor);
  TRY(check_getter(__func__, out, factor,
                   inside->kind == C10D_FACTOR_UNSIGNED ||
                       (inside->kind == C10D_FACTOR_INTEGER && inside->integer >= 0)));
  *out = inside->bits;
  return C10D_OK;
}

c10d_status c10d_factor_get_tensor(c10d_factor factor, c10d_tensor *out) {
  TRY(check_getter(__func__, out, factor, kind_of(factor) == C10D_FACTOR_TENSOR));
  *out = factor_inside(&factor)->tensor;
  return C10D_OK;
}

/* Not inlined, so that its conversions stay inside the caller's float mode. */
__attribute__((noinline)) static double real_element(const volatile uint64_t *element,
                                                     c10d_dtype dtype) {
  uint64_t bits = *element;
  switch (dtype) {
  case C10D_FLOAT8_E4M3: return e4m3_widen((uint8_t)bits);
  case C10D_FLOAT8_E5M2: return e5m2_widen((uint8_t)bits);
  case C10D_FLOAT16: return float16_widen((uint16_t)bits);
  case C10D_BFLOAT16: return bfloat16_widen((uint16_t)bits);
  case C10D_FLOAT32: return float_from_bits((uint32_t)bits);
  default: return double_from_bits(bits);
  }
}

c10d_factor factor_of_element(const void *element, c10d_dtype dtype) {
  uint64_t bits = 0;
  memcpy(&bits, element, dtype_size(dtype));
  if (dtype_family(dtype) == FAMILY_UNSIGNED)
    return c10d_factor_unsigned(bits);
  if (dtype_family(dtype) == FAMILY_SIGNED) {
    size_t unused = 64 - 8 * dtype_size(dtype);
    return c10d_factor_integer((int64_t)(bits << unused) >> unused);
  }
  uint64_t mode = float_mode_enter();
  double value = real_element(&bits, dtype);
  float_mode_leave(mode);
  return c10d_factor_real(value);
}

/* A real is `mantissa * 2^exponent`. Works on the bits, so no float mode can disturb it. */
static bool real_to_wrapped(uint64_t bits, uint64_t *out) {
  uint64_t magnitude = bits & ~DOUBLE_SIGN;
  uint64_t mantissa = (magnitude & ((UINT64_C(1) << 52) - 1)) | UINT64_C(1) << 52;
  int exponent = (int)(magnitude >> 52) - 1075;
  if (magnitude >= DOUBLE_INFINITY || (magnitude && exponent < -__builtin_ctzll(mantissa)))
    return false;
  uint64_t value = 0;
  if (magnitude && exponent < 64)
    value = exponent < 0 ? mantissa >> -exponent : mantissa << exponent;
  *out = bits & DOUBLE_SIGN ? -value : value;
  return true;
}

bool factor_to_wrapped(const struct factor *scalar, uint64_t *out) {
  if (scalar->kind == C10D_FACTOR_REAL)
    return real_to_wrapped(scalar->bits, out);
  *out = scalar->bits;
  return true;
}

struct factor factor_canonical(const struct factor *factor) {
  struct factor canonical = *factor;
  if (factor->kind != C10D_FACTOR_REAL)
    return canonical;
  uint64_t magnitude = factor->bits & ~DOUBLE_SIGN;
  bool negative = factor->bits & DOUBLE_SIGN;
  bool fits = negative ? magnitude && magnitude <= double_to_bits(0x1p63) /* -0 is no integer */
                       : magnitude < double_to_bits(0x1p64);
  if (magnitude > DOUBLE_INFINITY)
    canonical.bits = DOUBLE_NAN;
  else if (fits && real_to_wrapped(factor->bits, &canonical.bits))
    canonical.kind =
        !negative && canonical.bits > INT64_MAX ? C10D_FACTOR_UNSIGNED : C10D_FACTOR_INTEGER;
  return canonical;
}

/* The volatiles keep the conversion between the two changes of mode. */
#define DEFINE_ROUNDING(name, type)                                                                \
  type name(const struct factor *scalar) {                                                         \
    uint64_t mode = float_mode_enter();                                                            \
    const volatile struct factor *source = scalar;                                                 \
    volatile type value = scalar->kind == C10D_FACTOR_REAL      ? (type)source->real               \
                          : scalar->kind == C10D_FACTOR_INTEGER ? (type)source->integer            \
                                                                : (type)source->bits;              \
    float_mode_leave(mode);                                                                        \
    return value;                                                                                  \
  }
DEFINE_ROUNDING(factor_to_float, float)
DEFINE_ROUNDING(factor_to_double, double)
