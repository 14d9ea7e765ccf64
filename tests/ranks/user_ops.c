/* Ops that users define. The one here neither commutes nor associates, so only the tree's order
 * gives the expected words. */
#include "ranks/support/model.h"
#include "ranks/support/rank.h"

#include <stdlib.h>

static uint32_t mix(uint32_t left, uint32_t right) {
  return (left * 2654435761U ^ left >> 13) + 3 * right;
}

/* The context is the number of words in a record, each of which takes its right's next. */
static c10d_status mix_records(void *out, const void *left, const void *right, size_t count,
                               void *context) {
  size_t words = (uintptr_t)context;
  EXPECT(out != left && out != right);
  for (size_t i = 0; i < count * words; i++)
    ((uint32_t *)out)[i] = mix(((const uint32_t *)left)[i],
                               ((const uint32_t *)right)[i - i % words + (i + 1) % words]);
  return C10D_OK;
}

static uint32_t word_of(int first, int leaves, size_t i, size_t words) {
  if (leaves == 1)
    return (uint32_t)(i * 31) + (uint32_t)first;
  int half = 1;
  while (2 * half < leaves)
    half *= 2;
  return mix(word_of(first, half, i, words),
             word_of(first + half, leaves - half, i - i % words + (i + 1) % words, words));
}

static c10d_reduce_op define(const char *name, c10d_reduce_callback *function, size_t words) {
  c10d_reduce_op op;
  EXPECT_OK(c10d_reduce_op_define(
      &(c10d_user_op){name, function, (void *)words, 4 * words, .dtype = C10D_UINT32}, &op));
  return op;
}

static void expect_words(const uint32_t *got, size_t start, size_t count, int leaves,
                         size_t words) {
  for (size_t i = 0; i < count; i++)
    EXPECT_THAT(got[i] == word_of(0, leaves, start + i, words), "word %zu of %zu differs", i,
                count);
}

static void check_records(const struct rank *self, size_t words, size_t records) {
  c10d_reduce_op op = define("mix", mix_records, words);
  size_t part = words * records, count = part * (size_t)self->size, counts[MODEL_MOST_RANKS];
  uint32_t *own = must_allocate(4 * count), *got = must_allocate(4 * count);
  c10d_tensor in = C10D_TENSOR(own, count), out = C10D_TENSOR(got, count);
  for (size_t i = 0; i < count; i++)
    own[i] = word_of(self->rank, 1, i, words);
  EXPECT_OK(c10d_scan(self->group, out, in, op, NULL));
  expect_words(got, 0, count, self->rank + 1, words);
  for (int rank = 0; rank < self->size; rank++)
    counts[rank] = part;
  EXPECT_OK(c10d_reduce_scatter_uneven(self->group, C10D_TENSOR(got, part), in, counts, op, NULL));
  expect_words(got, part * (size_t)self->rank, part, self->size, words);
  for (int rank = 0; rank < self->size; rank++)
    counts[rank] = 1;
  EXPECT_OK(c10d_reduce_scatter_pieces(self->group, C10D_TENSOR(got, part), &in, counts, op, NULL));
  expect_words(got, part * (size_t)self->rank, part, self->size, words);
  EXPECT_OK(c10d_allreduce_pieces(self->group, out, &in, counts, op, NULL));
  expect_words(got, 0, count, self->size, words);
  c10d_tensor halves[] = {C10D_TENSOR(own, words), C10D_TENSOR(own + words, count - words)};
  EXPECT_OK(c10d_allreduce_many(self->group, halves, halves, 2, op, NULL));
  expect_words(own, 0, count, self->size, words);
  free(own);
  free(got);
}

CASE(user_ops_keep_the_ranks_order) {
  check_records(self, 1, 1);
  check_records(self, 3, 10);
  check_records(self, 25, 701);
  check_records(self, C10D_USER_OP_MAX_RECORD / 4, 9);
}

static c10d_status refuse(void *out, const void *left, const void *right, size_t count,
                          void *context) {
  (void)out, (void)left, (void)right, (void)count, (void)context;
  return C10D_E_MEMORY;
}

CASE(user_ops_fail_clearly) {
  uint32_t words[4] = {0};
  c10d_tensor four = C10D_TENSOR(words, 4);
  c10d_reduce_op three = define("three", mix_records, 3), op = C10D_SUM;
  c10d_group *copy;
  EXPECT_ERROR(c10d_allreduce(self->group, four, four, three, NULL), C10D_E_ARGUMENT,
               "records of 3");
  EXPECT_ERROR(c10d_reduce_op_check(three, C10D_INT32, C10D_CPU), C10D_E_TYPE,
               "defined for uint32");
  EXPECT_ERROR(c10d_reduce_op_check(three, C10D_UINT32, C10D_CUDA(0)), C10D_E_TYPE, "of the host");
  op = self->rank ? op : three;
  EXPECT_OK(c10d_broadcast_reduce_op(self->group, &op, NULL, 0, NULL));
  EXPECT(c10d_reduce_op_equal(op, three));
  EXPECT_OK(c10d_group_split(self->group, 0, 0, &copy));
  c10d_reduce_op named[] = {define("one", mix_records, 1), define("another", mix_records, 1)};
  EXPECT_OK(c10d_barrier(copy, NULL));
  EXPECT_ERROR(c10d_allreduce(self->group, four, four, named[self->rank == 1], NULL),
               C10D_E_MISMATCH, "another on rank 1");
  EXPECT(c10d_allreduce(copy, four, four, define("refuse", refuse, 1), NULL) != C10D_OK);
  EXPECT_MESSAGE("the op \"refuse\" failed with C10D_E_MEMORY");
  EXPECT_OK(c10d_group_destroy(copy));
}
