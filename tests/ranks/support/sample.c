#include "ranks/support/sample.h"

#include <stdlib.h>

enum { PERIOD = 331 }; /* prime, so that a misplaced chunk does not look right */

static size_t period_of(size_t count) {
  return count < PERIOD ? count : PERIOD;
}

static void repeat(const char *period, size_t size, struct window window) {
  char *out = window.out;
  for (size_t at = window.start % PERIOD, left = window.count; left > 0; at = 0) {
    size_t run = left < PERIOD - at ? left : PERIOD - at;
    memcpy(out, period + at * size, run * size);
    out += run * size;
    left -= run;
  }
}

static char *input_period(c10d_dtype dtype, size_t length, uint64_t seed, int rank) {
  char *period = must_allocate(length * c10d_dtype_size(dtype));
  model_fill(dtype, seed * 1000 + (uint64_t)rank, length, period);
  return period;
}

void sample_write_input(c10d_dtype dtype, uint64_t seed, int rank, struct window window) {
  char *period = input_period(dtype, period_of(window.start + window.count), seed, rank);
  repeat(period, c10d_dtype_size(dtype), window);
  free(period);
}

void sample_write_reduced(c10d_op_kind kind, c10d_dtype dtype, uint64_t seed, int ranks,
                          struct window window) {
  size_t length = period_of(window.start + window.count);
  void *inputs[MODEL_MOST_RANKS];
  double factors[MODEL_MOST_RANKS];
  EXPECT(ranks <= MODEL_MOST_RANKS);
  for (int rank = 0; rank < ranks; rank++) {
    inputs[rank] = input_period(dtype, length, seed, rank);
    factors[rank] = model_factor(dtype, rank);
  }
  char *period = must_allocate(length * c10d_dtype_size(dtype));
  model_reduce(kind, dtype, ranks, (const void *const *)inputs, factors, length, period);
  repeat(period, c10d_dtype_size(dtype), window);
  free(period);
  for (int rank = 0; rank < ranks; rank++)
    free(inputs[rank]);
}

char *sample_input(c10d_dtype dtype, size_t count, uint64_t seed, int rank) {
  char *data = must_allocate(count * c10d_dtype_size(dtype));
  sample_write_input(dtype, seed, rank, (struct window){0, count, data});
  return data;
}

struct sample sample_make(const struct rank *self, c10d_op_kind kind, c10d_dtype dtype,
                          size_t count, uint64_t seed) {
  struct sample sample = {kind,
                          dtype,
                          count,
                          model_op(kind, dtype, self->rank),
                          sample_input(dtype, count, seed, self->rank),
                          must_allocate(count * c10d_dtype_size(dtype))};
  sample_write_reduced(kind, dtype, seed, self->size, (struct window){0, count, sample.reduced});
  return sample;
}

void sample_free(struct sample *sample) {
  free(sample->own);
  free(sample->reduced);
}

void expect_tensor(const char *file, int line, const struct rank *self, c10d_tensor tensor,
                   const void *expected, const char *what) {
  size_t size = c10d_dtype_size(tensor.dtype);
  char *copy = tensor.device.type == C10D_DEVICE_CPU ? NULL : must_allocate(tensor.count * size);
  if (copy)
    read_tensor(self, tensor, copy);
  const char *got = copy ? copy : tensor.data;
  size_t index = model_compare(tensor.dtype, got, expected, tensor.count);
  if (index < tensor.count)
    rank_fail(file, line, "%s: element %zu of %zu %s is %.17g, and should be %.17g", what, index,
              tensor.count, c10d_dtype_name(tensor.dtype),
              model_decode(tensor.dtype, got + index * size),
              model_decode(tensor.dtype, (const char *)expected + index * size));
  free(copy);
}
