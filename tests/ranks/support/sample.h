/* Every rank's input to a reduction, and the model's result. Long tensors repeat a short sample, so
 * that the slow model stays quick. */
#pragma once

#include "ranks/support/model.h"
#include "ranks/support/rank.h"

struct sample {
  c10d_op_kind kind;
  c10d_dtype dtype;
  size_t count;
  c10d_reduce_op op;   /* with this rank's factor */
  char *own, *reduced; /* `count` elements each */
};

struct sample sample_make(const struct rank *self, c10d_op_kind kind, c10d_dtype dtype,
                          size_t count, uint64_t seed);

/* What `rank` has as its input for the same seed. The caller frees it. */
char *sample_input(c10d_dtype dtype, size_t count, uint64_t seed, int rank);

void sample_free(struct sample *sample);

/* Some of a tensor's elements, and where to write them. Under a sanitizer, making whole tensors to
 * take parts from costs more than the call that is being tested. */
struct window {
  size_t start, count;
  char *out;
};

void sample_write_input(c10d_dtype dtype, uint64_t seed, int rank, struct window window);
void sample_write_reduced(c10d_op_kind kind, c10d_dtype dtype, uint64_t seed, int ranks,
                          struct window window);

/* Expects the tensor to hold the bits of `expected`. `what` goes into the message. */
#define EXPECT_TENSOR(self, tensor, expected, what)                                                \
  expect_tensor(__FILE__, __LINE__, self, tensor, expected, what)
void expect_tensor(const char *file, int line, const struct rank *self, c10d_tensor tensor,
                   const void *expected, const char *what);

#define FOR_EACH_DTYPE(dtype) for (c10d_dtype dtype = C10D_BOOL; dtype <= C10D_COMPLEX128; dtype++)
#define FOR_EACH_KIND(kind)                                                                        \
  for (c10d_op_kind kind = C10D_OP_SUM; kind <= C10D_OP_LXOR;                                      \
       kind = kind == C10D_OP_PREMUL_SUM ? C10D_OP_LAND : kind + 1)
