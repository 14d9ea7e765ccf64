/* Folds on the CPU. Two sources take one pass of a kernel. More are folded block by block, so that
 * the tree's partial results stay in the L1 cache and each source is read from memory once. */
#include "kernels/fold.h"

#include "base/float_mode.h"
#include "base/numbers.h"
#include "kernels/cpu_kernels.h"

enum { BLOCK_BYTES = 2048 };

/* A walk of the tree for one block of elements. */
struct walk {
  pass_function *run;
  const struct reduction *reduction;
  const struct fold *fold;
  size_t start, count;
  int next_source;
};

struct operand {
  const void *data;
  union wide_factor factor;
  bool partial;
};

/* A source, from element `start` on. */
static inline struct operand operand_at(const struct reduction *reduction, const struct fold *fold,
                                        int index, size_t start) {
  const struct fold_source *source = &fold->sources[index];
  size_t size = source->partial ? reduction->partial_size : reduction->raw_size;
  struct operand operand = {(const char *)source->data + start * size, {0}, source->partial};
  if (reduction_is_scaled(reduction) && !source->partial)
    operand.factor = fold->factors ? fold->factors[index] : reduction->factor;
  return operand;
}

static struct operand take_source(struct walk *walk) {
  return operand_at(walk->reduction, walk->fold, walk->next_source++, walk->start);
}

/* `count` is in kernel elements. */
static inline void combine(pass_function *run, size_t count, void *out, void *second_out,
                           struct operand left, struct operand right, int group_size) {
  enum pass_inputs inputs = right.partial ? PARTIAL_PARTIAL : left.partial ? PARTIAL_RAW : RAW_RAW;
  struct pass pass = {out,   left.data, right.data, left.factor, right.factor,
                      count, inputs,    group_size, second_out};
  run(&pass);
}

/* Folds the subtree of the next `ranks` ranks into `out`. Its left half may go through `work`. */
static void fold_subtree(struct walk *walk, int ranks, void *out, void *work, int group_size);

static struct operand subtree_operand(struct walk *walk, int ranks, void *space) {
  if (walk->fold->sources[walk->next_source].ranks == ranks)
    return take_source(walk);
  fold_subtree(walk, ranks, space, space, 0);
  return (struct operand){space, {0}, true};
}

static void fold_subtree(struct walk *walk, int ranks, void *out, void *work, int group_size) {
  _Alignas(CACHE_LINE) char right_space[BLOCK_BYTES];
  int left_ranks = (int)power_of_two_within((size_t)ranks - 1);
  struct operand left = subtree_operand(walk, left_ranks, work);
  struct operand right = subtree_operand(walk, ranks - left_ranks, right_space);
  combine(walk->run, walk->count * walk->reduction->lanes, out, out, left, right, group_size);
}

OUT_OF_LINE void fold_in_blocks(pass_function *run, const struct reduction *reduction,
                                const struct fold *fold, char *second_out) {
  _Alignas(CACHE_LINE) char work[BLOCK_BYTES];
  size_t block = BLOCK_BYTES / reduction->partial_size;
  size_t out_size = fold->final ? reduction->raw_size : reduction->partial_size;
  int ranks = fold_ranks(fold);
  for (size_t start = 0; start < fold->count; start += block) {
    struct walk walk = {run, reduction, fold, start, min_size(block, fold->count - start), 0};
    char *out = (char *)fold->out + start * out_size;
    fold_subtree(&walk, ranks, out, work, fold->final ? ranks : 0);
    copy_bytes(second_out + start * out_size, out, walk.count * out_size);
  }
}

OUT_OF_LINE void fold_two(pass_function *run, const struct reduction *reduction,
                          const struct fold *fold, void *second_out) {
  int ranks = fold->sources[0].ranks + fold->sources[1].ranks;
  combine(run, fold->count * reduction->lanes, fold->out, second_out,
          operand_at(reduction, fold, 0, 0), operand_at(reduction, fold, 1, 0),
          fold->final ? ranks : 0);
}

static void fold_one(pass_function *run, const struct reduction *reduction,
                     const struct fold *fold) {
  struct pass pass; /* it has no right side */
  pass.out = fold->out;
  pass.left = fold->sources->data;
  pass.left_factor =
      fold->factors && reduction_is_scaled(reduction) ? *fold->factors : reduction->factor;
  pass.count = fold->count * reduction->lanes;
  pass.inputs = fold->sources->partial ? ONE_PARTIAL : ONE_RAW;
  pass.group_size = fold->final ? fold->sources->ranks : 0;
  if (fold->final || pass.inputs == ONE_RAW)
    run(&pass);
  else
    copy_bytes(pass.out, pass.left, fold->count * reduction->partial_size);
}

__attribute__((cold)) OUT_OF_LINE void fold_in_default_mode(const struct cpu_kernels *kernels,
                                                            const struct reduction *reduction,
                                                            const struct fold *fold,
                                                            void *second_out) {
  uint64_t mode = float_mode_enter();
  fold_with_kernel(kernels, reduction, fold, second_out);
  float_mode_leave(mode);
}

void fold_with_kernel(const struct cpu_kernels *kernels, const struct reduction *reduction,
                      const struct fold *fold, void *second_out) {
  if (fold->count == 0)
    return;
  if ((float_mode_read() & FLOAT_MODE_CONTROLS) != FLOAT_MODE_DEFAULT) {
    fold_in_default_mode(kernels, reduction, fold, second_out);
    return;
  }
  pass_function *run = kernels->passes[reduction->kernel_dtype][reduction->kernel_kind];
  if (fold->source_count == 1)
    fold_one(run, reduction, fold);
  else if (fold->source_count == 2)
    fold_two(run, reduction, fold, second_out);
  else
    fold_in_blocks(run, reduction, fold, second_out);
}
