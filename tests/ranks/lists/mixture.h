/* A list of every dtype from `first` on, interleaved, beside the host's copy of it. */
#pragma once

#include "ranks/support/sample.h"

#include "base/numbers.h"

#include <math.h>

#define FOR_EACH_NORM(kind) for (c10d_norm_kind kind = C10D_NORM_2; kind <= C10D_NORM_MAX; kind++)

#define EXPECT_CLOSE(got, expected)                                                                \
  EXPECT_THAT((got) == (expected) || fabs((got) / (expected)-1) < 1e-14, "%a is not %a", got,      \
              expected)

enum { PIECES = 8 }; /* tensors of each dtype */

struct mixture {
  c10d_dtype first;
  c10d_tensor wholes[C10D_COMPLEX128 + 1], list[PIECES * C10D_COMPLEX128];
  char *data[C10D_COMPLEX128 + 1];
  size_t count;
};

/* A tame one has no extremes, infinities or NaNs. */
struct mixture mix(const struct rank *self, c10d_dtype first, bool tame, uint64_t seed);

/* These work on the host's copy. */
void model_multiply(struct mixture *mixture, double factor);
void model_divide(struct mixture *mixture, double divisor);
double model_norm(const struct mixture *mixture, c10d_norm_kind kind);

/* Expects the list to have the bits of the host's copy. */
void expect_and_free(const struct rank *self, struct mixture *mixture, const char *what);

/* The dtype of a complex number's parts, or any other itself. */
c10d_dtype part_of(c10d_dtype dtype);

/* Tensors of one element, such as norms. */
c10d_tensor put_double(const struct rank *self, double value);
double read_real(const struct rank *self, c10d_tensor tensor);
void expect_norm(const struct rank *self, c10d_tensor norm, double expected);
