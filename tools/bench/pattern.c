/* The benchmark's data, and what must come of it. Values are small whole numbers, exact in every
 * dtype. In a reduction one rank has the value at each position and the others have the op's
 * neutral one, so the result does not depend on the order or the precision. */
#include "bench/bench.h"

#include "base/numbers.h"
#include "kernels/element.h"
#include "tensor/dtype.h"

/* The values repeat. It is prime, so that a misplaced chunk does not look right. */
enum { PERIOD = 509 };

enum { LARGEST_ELEMENT = 16 }; /* complex128 */

static void encode(c10d_dtype dtype, double value, void *out) {
  uint64_t bits[2] = {(uint64_t)value, 0};
  switch (dtype) {
  case C10D_BOOL: bits[0] = value != 0; break;
  case C10D_FLOAT8_E4M3: bits[0] = e4m3_narrow((float)value); break;
  case C10D_FLOAT8_E5M2: bits[0] = e5m2_narrow((float)value); break;
  case C10D_FLOAT16: bits[0] = float16_narrow((float)value); break;
  case C10D_BFLOAT16: bits[0] = bfloat16_narrow((float)value); break;
  case C10D_FLOAT32:
  case C10D_COMPLEX64: bits[0] = float_to_bits((float)value); break;
  case C10D_FLOAT64:
  case C10D_COMPLEX128: bits[0] = double_to_bits(value); break;
  default: break;
  }
  memcpy(out, bits, dtype_size(dtype));
}

/* What rank `from` has for part `part`, from 2 to 7. */
static double value_at(size_t index, int round, int from, int part) {
  return 2 + (double)(hash_add(index, (uint64_t)round << 40 | (uint64_t)from << 20 | part) % 6);
}

static double contribution(const struct trial *trial, size_t index, int round, int part) {
  c10d_op_kind kind = trial->options->op_kind;
  size_t holder = benchmarks[trial->options->benchmark].scans
                      ? 0
                      : (index + (size_t)round) % (size_t)trial->size;
  if ((int)holder == trial->rank)
    return value_at(index, round, 0, part);
  return kind == C10D_OP_PRODUCT || kind == C10D_OP_LAND ? 1
         : kind == C10D_OP_MIN || kind == C10D_OP_BAND   ? 7
                                                         : 0;
}

static const struct benchmark_traits *traits_of(const struct trial *trial) {
  return &benchmarks[trial->options->benchmark];
}

static double input_value(const struct trial *trial, size_t index, int round, int part) {
  return traits_of(trial)->reduces ? contribution(trial, index, round, part)
                                   : value_at(index, round, trial->rank, part);
}

static double output_value(const struct trial *trial, size_t index, int round, int from) {
  from = traits_of(trial)->paired ? partner_of(trial) : from;
  double value = value_at(index, round, from, traits_of(trial)->splits ? trial->rank : 0);
  if (traits_of(trial)->reduces && trial->options->op_kind == C10D_OP_AVG)
    return value / (traits_of(trial)->scans
                        ? trial->rank + (trial->options->benchmark == BENCH_SCAN)
                        : trial->size);
  if (traits_of(trial)->reduces && trial->options->op_kind >= C10D_OP_LAND &&
      trial->options->op_kind <= C10D_OP_LXOR)
    return 1;
  if (traits_of(trial)->reduces && trial->options->op_kind == C10D_OP_PREMUL_SUM)
    return value * BENCH_FACTOR;
  return value;
}

void pattern_write(const struct trial *trial, int round) {
  int parts = traits_of(trial)->splits ? trial->size : 1;
  size_t size = dtype_size(trial->in.dtype), count = trial->in.count / (size_t)parts;
  char tile[PERIOD * LARGEST_ELEMENT], *data = trial->in.data;
  for (int part = 0; part < parts; part++, data += count * size) {
    for (size_t i = 0; i < min_size(PERIOD, count); i++)
      encode(trial->in.dtype, input_value(trial, i, round, part), tile + i * size);
    for (size_t i = 0; i < count; i += PERIOD)
      memcpy(data + i * size, tile, min_size(PERIOD, count - i) * size);
  }
}

/* NCCL's mean multiplies by a rounded reciprocal, and may be off in the last place or two. */
static bool is_close(const struct trial *trial, const char *got, const char *expected) {
  size_t size = dtype_size(trial->out.dtype);
  if (!trial->options->cuda || trial->options->op_kind != C10D_OP_AVG ||
      dtype_family(trial->out.dtype) != FAMILY_FLOAT)
    return memcmp(got, expected, size) == 0;
  uint64_t a = 0, b = 0;
  memcpy(&a, got, size);
  memcpy(&b, expected, size);
  return a - b + 2 <= 4;
}

static size_t count_wrong(const struct trial *trial, const char *got, const char *expected,
                          size_t count) {
  size_t size = dtype_size(trial->out.dtype), wrong = 0;
  if (memcmp(got, expected, count * size) == 0)
    return 0;
  for (size_t i = 0; i < count; i++)
    wrong += !is_close(trial, got + i * size, expected + i * size);
  return wrong;
}

size_t pattern_check(const struct trial *trial, int round) {
  if (trial->rank == 0 ? trial->options->benchmark == BENCH_EXSCAN : traits_of(trial)->to_root)
    return 0;
  int parts = traits_of(trial)->joins ? trial->size : 1;
  size_t size = dtype_size(trial->out.dtype), count = trial->out.count / (size_t)parts, wrong = 0;
  char tile[PERIOD * LARGEST_ELEMENT];
  const char *data = trial->out.data;
  for (int from = 0; from < parts; from++, data += count * size) {
    for (size_t i = 0; i < min_size(PERIOD, count); i++)
      encode(trial->out.dtype, output_value(trial, i, round, from), tile + i * size);
    for (size_t i = 0; i < count; i += PERIOD)
      wrong += count_wrong(trial, data + i * size, tile, min_size(PERIOD, count - i));
  }
  return wrong;
}
