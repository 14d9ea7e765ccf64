#include "ranks/support/sample.h"

#include <stdlib.h>

enum { PERIOD = 331 }; /* prime, so that a misplaced chunk does not look right */

static size_t period_of(size_t count) {
  return count < PERIOD ? count : PERIOD;
}

static void repeat(char *data, size_t count, size_t size) {
  for (size_t i = PERIOD; i < count; i += PERIOD)
    memcpy(data + i * size, data, period_of(count - i) * size);
}

char *sample_input(c10d_dtype dtype, size_t count, uint64_t seed, int rank) {
  char *data = must_allocate(count * c10d_dtype_size(dtype));
  model_fill(dtype, seed * 1000 + (uint64_t)rank, period_of(count), data);
  repeat(data, count, c10d_dtype_size(dtype));
  return data;
}

struct sample sample_make(const struct rank *self, c10d_op_kind kind, c10d_dtype dtype,
                          size_t count, uint64_t seed) {
  size_t size = c10d_dtype_size(dtype);
  struct sample sample = {kind,
                          dtype,
                          count,
                          model_op(kind, dtype, self->rank),
                          sample_input(dtype, count, seed, self->rank),
                          must_allocate(count * size)};
  void *inputs[MODEL_MOST_RANKS];
  double factors[MODEL_MOST_RANKS];
  int ranks = self->size;
  EXPECT(ranks <= MODEL_MOST_RANKS);
  for (int rank = 0; rank < ranks; rank++) {
    inputs[rank] = sample_input(dtype, period_of(count), seed, rank);
    factors[rank] = model_factor(dtype, rank);
  }
  model_reduce(kind, dtype, ranks, (const void *const *)inputs, factors, period_of(count),
               sample.reduced);
  repeat(sample.reduced, count, size);
  for (int rank = 0; rank < ranks; rank++)
    free(inputs[rank]);
  return sample;
}

void sample_free(struct sample *sample) {
  free(sample->own);
  free(sample->reduced);
}

void expect_tensor(const char *file, int line, const struct rank *self, c10d_tensor tensor,
                   const void *expected, const char *what) {
  size_t size = c10d_dtype_size(tensor.dtype);
  char *got = must_allocate(tensor.count * size);
  read_tensor(self, tensor, got);
  size_t index = model_compare(tensor.dtype, got, expected, tensor.count);
  if (index < tensor.count)
    rank_fail(file, line, "%s: element %zu of %zu %s is %.17g, and should be %.17g", what, index,
              tensor.count, c10d_dtype_name(tensor.dtype),
              model_decode(tensor.dtype, got + index * size),
              model_decode(tensor.dtype, (const char *)expected + index * size));
  free(got);
}
