#include "ranks/support/model.h"

#include <math.h>
#include <string.h>

__extension__ typedef __int128 exact;
__extension__ typedef unsigned __int128 wrapping;

bool model_is_integer(c10d_dtype dtype) {
  return dtype >= C10D_INT8 && dtype <= C10D_UINT64;
}

static bool is_complex(c10d_dtype dtype) {
  return dtype == C10D_COMPLEX64 || dtype == C10D_COMPLEX128;
}

static c10d_dtype part_dtype(c10d_dtype dtype) {
  return dtype == C10D_COMPLEX64 ? C10D_FLOAT32 : dtype == C10D_COMPLEX128 ? C10D_FLOAT64 : dtype;
}

static bool is_logical(c10d_op_kind kind) {
  return kind == C10D_OP_LAND || kind == C10D_OP_LOR || kind == C10D_OP_LXOR;
}

bool model_suits(c10d_op_kind kind, c10d_dtype dtype) {
  if (kind == C10D_OP_BAND || kind == C10D_OP_BOR || kind == C10D_OP_BXOR || is_logical(kind))
    return dtype == C10D_BOOL || model_is_integer(dtype);
  if (kind == C10D_OP_MIN || kind == C10D_OP_MAX)
    return !is_complex(dtype);
  return dtype != C10D_BOOL || kind == C10D_OP_SUM || kind == C10D_OP_PRODUCT;
}

/* ---- Small floats. ---- */

struct format {
  int mantissa_bits, bias;
  unsigned sign, largest; /* the sign's bit, and the code of the largest finite value */
};

static struct format format_of(c10d_dtype dtype) {
  switch (dtype) {
  case C10D_FLOAT8_E4M3: return (struct format){3, 7, 0x80, 0x7e};
  case C10D_FLOAT8_E5M2: return (struct format){2, 15, 0x80, 0x7b};
  case C10D_FLOAT16: return (struct format){10, 15, 0x8000, 0x7bff};
  default: return (struct format){7, 127, 0x8000, 0x7f7f};
  }
}

/* Goes on past the largest code as if there were more exponents. */
static double magnitude_of(struct format format, unsigned code) {
  int exponent = (int)(code >> format.mantissa_bits), one = 1 << format.mantissa_bits;
  int mantissa = (int)code % one + (exponent ? one : 0);
  return ldexp(mantissa, (exponent ? exponent : 1) - format.bias - format.mantissa_bits);
}

static double decode_small(c10d_dtype dtype, unsigned code) {
  struct format format = format_of(dtype);
  unsigned magnitude = code & ~format.sign;
  double value = magnitude_of(format, magnitude);
  if (magnitude > format.largest)
    value = magnitude == format.largest + 1 && dtype != C10D_FLOAT8_E4M3 ? INFINITY : NAN;
  return code & format.sign ? -value : value;
}

static unsigned encode_small(c10d_dtype dtype, double value) {
  struct format format = format_of(dtype);
  double target = fabs(value);
  if (isnan(value) || (isinf(value) && dtype == C10D_FLOAT8_E4M3))
    return format.sign - 1;
  unsigned below = 0, above = format.largest + 1; /* the latter is infinity's code */
  while (above - below > 1) {
    unsigned middle = (below + above) / 2;
    *(magnitude_of(format, middle) <= target ? &below : &above) = middle;
  }
  double halfway = (magnitude_of(format, below) + magnitude_of(format, above)) / 2;
  unsigned code = target > halfway || (target == halfway && below % 2) ? above : below;
  if (dtype == C10D_FLOAT8_E4M3 && code > format.largest)
    code = format.largest;
  return code | (signbit(value) ? format.sign : 0);
}

/* ---- Elements. ---- */

static exact decode_integer(c10d_dtype dtype, const void *element) {
  size_t size = c10d_dtype_size(dtype);
  uint64_t bits = 0;
  memcpy(&bits, element, size);
  bool is_signed =
      dtype == C10D_INT8 || dtype == C10D_INT16 || dtype == C10D_INT32 || dtype == C10D_INT64;
  return is_signed && bits >> (8 * size - 1) ? (exact)bits - ((exact)1 << 8 * size) : (exact)bits;
}

double model_decode(c10d_dtype dtype, const void *element) {
  float single;
  double value;
  if (dtype == C10D_BOOL || model_is_integer(dtype))
    return (double)decode_integer(dtype, element);
  switch (part_dtype(dtype)) {
  case C10D_FLOAT32: memcpy(&single, element, sizeof single); return single;
  case C10D_FLOAT64: memcpy(&value, element, sizeof value); return value;
  default: return decode_small(dtype, (unsigned)decode_integer(dtype, element));
  }
}

void model_encode(c10d_dtype dtype, double value, void *element) {
  int64_t bits[2] = {0, 0};
  float single = (float)value;
  if (dtype == C10D_BOOL || model_is_integer(dtype))
    bits[0] = (int64_t)value;
  else if (part_dtype(dtype) == C10D_FLOAT32)
    memcpy(bits, &single, sizeof single);
  else if (part_dtype(dtype) == C10D_FLOAT64)
    memcpy(bits, &value, sizeof value);
  else
    bits[0] = encode_small(dtype, value);
  memcpy(element, bits, c10d_dtype_size(dtype));
}

/* ---- The definition. ---- */

struct problem {
  c10d_op_kind kind;
  c10d_dtype dtype;
  int ranks;
  const void *const *inputs;
  const double *factors;
  size_t offset; /* bytes */
};

static const char *element_of(const struct problem *problem, int rank) {
  return (const char *)problem->inputs[rank] + problem->offset;
}

static uint8_t reduce_truths(const struct problem *problem) {
  int trues = 0;
  for (int rank = 0; rank < problem->ranks; rank++)
    trues +=
        memcmp(element_of(problem, rank), &(uint64_t){0}, c10d_dtype_size(problem->dtype)) != 0;
  switch (problem->kind) {
  case C10D_OP_SUM:
  case C10D_OP_MAX:
  case C10D_OP_LOR:
  case C10D_OP_BOR: return trues > 0;
  case C10D_OP_LXOR:
  case C10D_OP_BXOR: return trues % 2;
  default: return trues == problem->ranks;
  }
}

static exact combine_integers(c10d_op_kind kind, exact a, exact b) {
  switch (kind) {
  case C10D_OP_PRODUCT: return (exact)((wrapping)a * (wrapping)b);
  case C10D_OP_MIN: return a < b ? a : b;
  case C10D_OP_MAX: return a > b ? a : b;
  case C10D_OP_BAND: return a & b;
  case C10D_OP_BOR: return a | b;
  case C10D_OP_BXOR: return a ^ b;
  default: return (exact)((wrapping)a + (wrapping)b);
  }
}

static exact reduce_integers(const struct problem *problem) {
  exact result = 0;
  for (int rank = 0; rank < problem->ranks; rank++) {
    exact value = decode_integer(problem->dtype, element_of(problem, rank));
    if (problem->kind == C10D_OP_PREMUL_SUM)
      value = combine_integers(C10D_OP_PRODUCT, value, (exact)problem->factors[rank]);
    result = rank ? combine_integers(problem->kind, result, value) : value;
  }
  return problem->kind == C10D_OP_AVG ? result / problem->ranks : result;
}

struct number {
  double real, imaginary;
};

/* Rounding a double's sum, product or quotient of two floats gives just what float arithmetic does.
 */
static double rounded(const struct problem *problem, double value) {
  volatile float single = (float)value;
  return part_dtype(problem->dtype) == C10D_FLOAT64 ? value : single;
}

static double choose(bool lesser, double a, double b) {
  if (isnan(a) || isnan(b))
    return NAN;
  bool a_is_less = a == b ? signbit(a) != 0 : a < b;
  return a_is_less == lesser ? a : b;
}

static struct number combine_numbers(const struct problem *p, struct number a, struct number b) {
  if (p->kind == C10D_OP_MIN || p->kind == C10D_OP_MAX)
    return (struct number){choose(p->kind == C10D_OP_MIN, a.real, b.real), 0};
  if (p->kind != C10D_OP_PRODUCT)
    return (struct number){rounded(p, a.real + b.real), rounded(p, a.imaginary + b.imaginary)};
  if (!is_complex(p->dtype))
    return (struct number){rounded(p, a.real * b.real), 0};
  return (struct number){
      rounded(p, rounded(p, a.real * b.real) - rounded(p, a.imaginary * b.imaginary)),
      rounded(p, rounded(p, a.real * b.imaginary) + rounded(p, a.imaginary * b.real))};
}

static struct number tree(const struct problem *p, int low, int ranks) {
  if (ranks > 1) {
    int half = 1;
    while (2 * half < ranks)
      half *= 2;
    return combine_numbers(p, tree(p, low, half), tree(p, low + half, ranks - half));
  }
  c10d_dtype part = part_dtype(p->dtype);
  struct number x = {model_decode(part, element_of(p, low)), 0};
  if (is_complex(p->dtype))
    x.imaginary = model_decode(part, element_of(p, low) + c10d_dtype_size(part));
  if (p->kind != C10D_OP_PREMUL_SUM)
    return x;
  double factor = rounded(p, p->factors[low]);
  return (struct number){rounded(p, factor * x.real), rounded(p, factor * x.imaginary)};
}

static void reduce_numbers(const struct problem *p, char *out) {
  c10d_dtype part = part_dtype(p->dtype);
  struct number x = tree(p, 0, p->ranks);
  if (p->kind == C10D_OP_AVG)
    x = (struct number){rounded(p, x.real / p->ranks), rounded(p, x.imaginary / p->ranks)};
  model_encode(part, x.real, out);
  if (is_complex(p->dtype))
    model_encode(part, x.imaginary, out + c10d_dtype_size(part));
}

void model_reduce(c10d_op_kind kind, c10d_dtype dtype, int ranks, const void *const *inputs,
                  const double *factors, size_t count, void *out) {
  struct problem problem = {kind, dtype, ranks, inputs, factors, 0};
  size_t size = c10d_dtype_size(dtype);
  for (; problem.offset < count * size; problem.offset += size) {
    char *element = (char *)out + problem.offset;
    if (dtype == C10D_BOOL || is_logical(kind)) {
      memset(element, 0, size);
      *element = (char)reduce_truths(&problem);
    } else if (model_is_integer(dtype)) {
      exact result = reduce_integers(&problem);
      memcpy(element, &result, size);
    } else {
      reduce_numbers(&problem, element);
    }
  }
}

size_t model_compare(c10d_dtype dtype, const void *a, const void *b, size_t count) {
  c10d_dtype part = part_dtype(dtype);
  size_t size = c10d_dtype_size(part), parts = is_complex(dtype) ? 2 : 1;
  if (count == 0 || memcmp(a, b, count * parts * size) == 0)
    return count;
  for (size_t i = 0; i < count * parts; i++) {
    const char *x = (const char *)a + i * size, *y = (const char *)b + i * size;
    if (memcmp(x, y, size) != 0 && !(isnan(model_decode(part, x)) && isnan(model_decode(part, y))))
      return i / parts;
  }
  return count;
}

/* ---- Test data. ---- */

uint64_t random_next(uint64_t *state) {
  uint64_t z = *state += UINT64_C(0x9e3779b97f4a7c15);
  z = (z ^ z >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
  z = (z ^ z >> 27) * UINT64_C(0x94d049bb133111eb);
  return z ^ z >> 31;
}

size_t random_below(uint64_t *state, size_t limit) {
  return random_next(state) % limit;
}

static void fill_real(c10d_dtype dtype, uint64_t *state, void *element) {
  static const double special[] = {0.0,     -0.0,     INFINITY, -INFINITY, NAN,    448,
                                   57344,   65504,    3e38,     -3e38,     0x1p-9, 0x1p-16,
                                   0x1p-24, 0x1p-133, 1e-45,    5e-324,    1.7e308};
  uint64_t bits = random_next(state);
  size_t choice = random_below(state, 32);
  if (choice == 0)
    model_encode(dtype, special[bits % (sizeof special / sizeof *special)], element);
  else if (choice == 1)
    model_encode(dtype, bits & 1 ? 0.0 : -0.0, element);
  else if (choice < 5)
    memcpy(element, &bits, c10d_dtype_size(dtype));
  else
    model_encode(dtype, ldexp((double)(int64_t)bits, (int)choice % 6 - 65), element);
}

void model_fill(c10d_dtype dtype, uint64_t seed, size_t count, void *out) {
  static const uint64_t edges[] = {0, 1, 2, UINT64_MAX, UINT64_MAX - 1};
  c10d_dtype part = part_dtype(dtype);
  size_t size = c10d_dtype_size(part);
  uint64_t state = random_next(&seed);
  for (size_t i = 0; i < count * (is_complex(dtype) ? 2 : 1); i++) {
    char *element = (char *)out + i * size;
    if (dtype != C10D_BOOL && !model_is_integer(dtype)) {
      fill_real(part, &state, element);
      continue;
    }
    uint64_t bits = random_next(&state);
    size_t choice = random_below(&state, 16);
    if (dtype == C10D_BOOL) /* at some positions nearly all ranks are true, at others few are */
      bits = (choice < 2) == (i % 2) ? bits : 0;
    else if (choice < 3)
      bits = edges[bits % 5] ^ (choice == 0 ? UINT64_C(1) << (8 * size - 1) : 0);
    memcpy(element, &bits, size);
  }
}

double model_factor(c10d_dtype dtype, int rank) {
  return model_is_integer(dtype) ? 3 - 1001.0 * rank : 0.3 + 0.7 * rank * (rank % 2 ? -1 : 1);
}

c10d_reduce_op model_op(c10d_op_kind kind, c10d_dtype dtype, int rank) {
  return kind == C10D_OP_PREMUL_SUM ? C10D_PREMUL_SUM(model_factor(dtype, rank))
                                    : c10d_reduce_op_of(kind, C10D_NO_FACTOR);
}
