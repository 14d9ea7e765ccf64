#include "arithmetic.h"

#include <math.h>
#include <string.h>

struct type_facts {
  size_t size;
  bool is_signed;
  int mantissa_bits, bias; /* floats only */
  double largest;          /* floats below 32 bits only */
};

static const struct type_facts types[ncclNumTypes] = {
    [ncclInt8] = {.size = 1, .is_signed = true},
    [ncclUint8] = {.size = 1},
    [ncclInt32] = {.size = 4, .is_signed = true},
    [ncclUint32] = {.size = 4},
    [ncclInt64] = {.size = 8, .is_signed = true},
    [ncclUint64] = {.size = 8},
    [ncclFloat16] = {.size = 2, .mantissa_bits = 10, .bias = 15, .largest = 65504},
    [ncclFloat32] = {.size = 4, .mantissa_bits = 23},
    [ncclFloat64] = {.size = 8, .mantissa_bits = 52},
    [ncclBfloat16] = {.size = 2, .mantissa_bits = 7, .bias = 127, .largest = 0x1.fep127},
    [ncclFloat8e4m3] = {.size = 1, .mantissa_bits = 3, .bias = 7, .largest = 448},
    [ncclFloat8e5m2] = {.size = 1, .mantissa_bits = 2, .bias = 15, .largest = 57344},
};

size_t type_size(ncclDataType_t type) {
  return types[type].size;
}

bool type_is_float(ncclDataType_t type) {
  return types[type].mantissa_bits > 0;
}

bool type_is_float8(ncclDataType_t type) {
  return type_is_float(type) && type_size(type) == 1;
}

static uint64_t sign_bit(ncclDataType_t type) {
  return (uint64_t)1 << (8 * type_size(type) - 1);
}

/* The bits of a small float's infinity. E4M3 has none. */
static uint64_t infinity_bits(ncclDataType_t type) {
  return sign_bit(type) - ((uint64_t)1 << types[type].mantissa_bits);
}

static double decode_small_magnitude(ncclDataType_t type, uint64_t bits) {
  const struct type_facts *facts = &types[type];
  if (type == ncclFloat8e4m3 ? bits == 0x7f : bits > infinity_bits(type))
    return NAN;
  if (type != ncclFloat8e4m3 && bits == infinity_bits(type))
    return INFINITY;
  uint64_t hidden_bit = (uint64_t)1 << facts->mantissa_bits;
  int exponent = (int)(bits >> facts->mantissa_bits);
  uint64_t significand = bits % hidden_bit + (exponent ? hidden_bit : 0);
  return ldexp((double)significand, (exponent ? exponent : 1) - facts->bias - facts->mantissa_bits);
}

/* Rounds to nearest even. float8 saturates, even from infinity. */
static uint64_t encode_small_magnitude(ncclDataType_t type, double value) {
  const struct type_facts *facts = &types[type];
  if (isnan(value))
    return sign_bit(type) - 1;
  if (type_is_float8(type))
    value = fmin(value, facts->largest);
  if (value >= 2 * facts->largest)
    return infinity_bits(type);
  int lowest = 1 - facts->bias;
  int exponent = value < ldexp(1, lowest) ? lowest : ilogb(value);
  uint64_t significand = (uint64_t)nearbyint(ldexp(value, facts->mantissa_bits - exponent));
  uint64_t bits = ((uint64_t)(exponent - lowest) << facts->mantissa_bits) + significand;
  return type_is_float8(type) || bits < infinity_bits(type) ? bits : infinity_bits(type);
}

union float_bits {
  uint64_t bits;
  float single;
  double wide;
};

static double decode_float(ncclDataType_t type, uint64_t bits) {
  union float_bits view = {bits};
  if (type == ncclFloat64)
    return view.wide;
  if (type == ncclFloat32)
    return view.single;
  double magnitude = decode_small_magnitude(type, bits & ~sign_bit(type));
  return bits & sign_bit(type) ? -magnitude : magnitude;
}

uint64_t encode_float(ncclDataType_t type, double value) {
  union float_bits view = {0};
  if (type == ncclFloat64)
    view.wide = value;
  else if (type == ncclFloat32)
    view.single = (float)value;
  else
    view.bits = encode_small_magnitude(type, fabs(value)) | (signbit(value) ? sign_bit(type) : 0);
  return view.bits;
}

static double lesser(double a, double b) {
  return a == b && signbit(a) ? a : a == b ? b : fmin(a, b);
}

/* A double holds enough bits that rounding twice gives what rounding once would. */
static uint64_t combine_floats(ncclDataType_t type, ncclRedOp_t op, uint64_t left, uint64_t right) {
  double a = decode_float(type, left);
  double b = decode_float(type, right);
  double result = 0;
  switch (op) {
  case ncclSum: result = a + b; break;
  case ncclProd: result = a * b; break;
  case ncclMin: result = lesser(a, b); break;
  default: result = -lesser(-a, -b); break;
  }
  if (type_is_float8(type))
    result = decode_float(ncclFloat16, encode_float(ncclFloat16, result));
  return encode_float(type, result);
}

static uint64_t combine(ncclDataType_t type, ncclRedOp_t op, uint64_t a, uint64_t b) {
  if (type_is_float(type))
    return combine_floats(type, op, a, b);
  uint64_t flip = types[type].is_signed ? sign_bit(type) : 0;
  switch (op) {
  case ncclSum: return a + b;
  case ncclProd: return a * b;
  case ncclMin: return (a ^ flip) < (b ^ flip) ? a : b;
  default: return (a ^ flip) > (b ^ flip) ? a : b;
  }
}

static uint64_t load(ncclDataType_t type, const void *data, size_t index) {
  uint64_t element = 0;
  memcpy(&element, (const char *)data + index * type_size(type), type_size(type));
  return element;
}

static void store(ncclDataType_t type, void *data, size_t index, uint64_t element) {
  memcpy((char *)data + index * type_size(type), &element, type_size(type));
}

void combine_elements(ncclDataType_t type, ncclRedOp_t op, void *to, const void *from,
                      size_t count) {
  for (size_t i = 0; i < count; i++)
    store(type, to, i, combine(type, op, load(type, to, i), load(type, from, i)));
}

void multiply_elements(ncclDataType_t type, void *to, const void *from, uint64_t factor,
                       size_t count) {
  for (size_t i = 0; i < count; i++)
    store(type, to, i, combine(type, ncclProd, load(type, from, i), factor));
}

void divide_elements(ncclDataType_t type, void *data, int divisor, size_t count) {
  uint64_t mask = sign_bit(type) * 2 - 1;
  for (size_t i = 0; i < count; i++) {
    uint64_t element = load(type, data, i);
    bool negative = types[type].is_signed && (element & sign_bit(type));
    uint64_t quotient = (negative ? -element & mask : element) / (uint64_t)divisor;
    store(type, data, i, negative ? -quotient : quotient);
  }
}
