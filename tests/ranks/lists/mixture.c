#include "ranks/lists/mixture.h"

#include "tensor/small_float.h"

#include <stdlib.h>

/* Around a run, a pack and a tile, and most of them misaligned in a buffer. */
static const size_t lengths[PIECES] = {3, 0, 32, 1, 33, 255, 2048, 2049};
enum { ELEMENTS = 4421 };

static void cut(c10d_tensor whole, c10d_tensor *pieces) {
  for (size_t i = 0, start = 0; i < PIECES; start += lengths[i++])
    pieces[i] = slice_tensor(whole, start, lengths[i]);
}

c10d_dtype part_of(c10d_dtype dtype) {
  return dtype == C10D_COMPLEX64 ? C10D_FLOAT32 : dtype == C10D_COMPLEX128 ? C10D_FLOAT64 : dtype;
}

c10d_tensor put_double(const struct rank *self, double value) {
  return put_tensor(self, &value, 1, C10D_FLOAT64);
}

double read_real(const struct rank *self, c10d_tensor tensor) {
  char element[sizeof(double)];
  read_tensor(self, tensor, element);
  return model_decode(tensor.dtype, element);
}

#define FOR_EACH_IN(mixture, dtype)                                                                \
  for (c10d_dtype dtype = (mixture)->first; (dtype) <= C10D_COMPLEX128; (dtype)++)

static size_t parts_in(c10d_dtype dtype) {
  return ELEMENTS * c10d_dtype_size(dtype) / c10d_dtype_size(part_of(dtype));
}

static char *part_at(const struct mixture *mixture, c10d_dtype dtype, size_t index) {
  return mixture->data[dtype] + index * c10d_dtype_size(part_of(dtype));
}

struct mixture mix(const struct rank *self, c10d_dtype first, bool tame, uint64_t seed) {
  struct mixture mixture = {.first = first};
  size_t dtypes = C10D_COMPLEX128 + 1 - first;
  FOR_EACH_IN(&mixture, dtype) {
    mixture.data[dtype] = must_allocate(ELEMENTS * c10d_dtype_size(dtype));
    if (!tame)
      model_fill(dtype, seed, ELEMENTS, mixture.data[dtype]);
    for (size_t i = 0; tame && i < parts_in(dtype); i++)
      model_encode(part_of(dtype), (double)(int64_t)random_next(&seed) * 0x1p-61,
                   part_at(&mixture, dtype, i));
    c10d_tensor pieces[PIECES];
    mixture.wholes[dtype] = put_tensor(self, mixture.data[dtype], ELEMENTS, dtype);
    cut(mixture.wholes[dtype], pieces);
    for (size_t i = 0; i < PIECES; i++)
      mixture.list[i * dtypes + dtype - first] = pieces[i];
  }
  mixture.count = PIECES * dtypes;
  return mixture;
}

void model_multiply(struct mixture *mixture, double factor) {
  FOR_EACH_IN(mixture, dtype) {
    char *product = must_allocate(ELEMENTS * c10d_dtype_size(dtype));
    model_reduce(C10D_OP_PREMUL_SUM, dtype, 1, (const void *[]){mixture->data[dtype]}, &factor,
                 ELEMENTS, product);
    free(mixture->data[dtype]);
    mixture->data[dtype] = product;
  }
}

void model_divide(struct mixture *mixture, double divisor) {
  FOR_EACH_IN(mixture, dtype) {
    c10d_dtype part = part_of(dtype);
    for (size_t i = 0; i < parts_in(dtype); i++) {
      double value = model_decode(part, part_at(mixture, dtype, i));
      model_encode(part, part == C10D_FLOAT64 ? value / divisor : (float)value / (float)divisor,
                   part_at(mixture, dtype, i));
    }
  }
}

double model_norm(const struct mixture *mixture, c10d_norm_kind kind) {
  long double total = 0;
  FOR_EACH_IN(mixture, dtype) {
    size_t parts = parts_in(dtype) / ELEMENTS;
    for (size_t i = 0; i < ELEMENTS; i++) {
      long double square = 0;
      for (size_t part = 0; part < parts; part++) {
        long double value = model_decode(part_of(dtype), part_at(mixture, dtype, i * parts + part));
        square += value * value;
      }
      total = kind == C10D_NORM_2 ? total + square : fmaxl(total, square);
    }
  }
  return (double)sqrtl(total);
}

void expect_and_free(const struct rank *self, struct mixture *mixture, const char *what) {
  FOR_EACH_IN(mixture, dtype) {
    EXPECT_TENSOR(self, mixture->wholes[dtype], mixture->data[dtype], what);
    drop_tensor(mixture->wholes[dtype]);
    free(mixture->data[dtype]);
  }
}

void expect_norm(const struct rank *self, c10d_tensor norm, double expected) {
  double got = read_real(self, norm);
  EXPECT_THAT(double_to_bits(got) == double_to_bits(expected), "%a is not %a", got, expected);
}
