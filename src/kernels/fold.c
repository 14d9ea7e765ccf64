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

static struct operand take_source(struct walk *walk) {
  int index = walk->next_source++;
  const struct fold_source *source = &walk->fold->sources[index];
  size_t size = source->partial ? walk->reduction->partial_size : walk->reduction->raw_size;
  struct operand operand = {(const char *)source->data + walk->start * size, {0}, source->partial};
  if (!source->partial && reduction_is_scaled(walk->reduction))
    operand.factor = walk->fold->factors[index];
  return operand;
}

static inline void combine(const struct walk *walk, void *out, struct operand left,
                           struct operand right, int group_size) {
  struct pass pass = {out,         left.data,    right.data,
                      left.factor, right.factor, walk->count * walk->reduction->lanes,
                      RAW_RAW,     group_size};
  if (left.partial) {
    pass.inputs = right.partial ? PARTIAL_PARTIAL : PARTIAL_RAW;
  } else if (right.partial) {
    pass.inputs = PARTIAL_RAW;
    pass.left = right.data;
    pass.right = left.data;
    pass.right_factor = left.factor;
  }
  walk->run(&pass);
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
  combine(walk, out, left, right, group_size);
}

static void fold_in_blocks(struct walk *walk) {
  const struct fold *fold = walk->fold;
  _Alignas(CACHE_LINE) char work[BLOCK_BYTES];
  size_t block = BLOCK_BYTES / walk->reduction->partial_size;
  size_t out_size = fold->final ? walk->reduction->raw_size : walk->reduction->partial_size;
  int ranks = 0;
  for (int i = 0; i < fold->source_count; i++)
    ranks += fold->sources[i].ranks;
  for (walk->start = 0; walk->start < fold->count; walk->start += block) {
    walk->count = min_size(block, fold->count - walk->start);
    walk->next_source = 0;
    fold_subtree(walk, ranks, (char *)fold->out + walk->start * out_size, work,
                 fold->final ? ranks : 0);
  }
}

void fold_on_cpu(const struct cpu_kernels *kernels, const struct reduction *reduction,
                 const struct fold *fold) {
  if (fold->count == 0)
    return;
  struct walk walk = {kernels->passes[reduction->kernel_dtype][reduction->kernel_kind],
                      reduction,
                      fold,
                      0,
                      fold->count,
                      0};
  uint64_t mode = float_mode_enter();
  if (fold->source_count == 1) {
    struct operand only = take_source(&walk);
    walk.run(&(struct pass){fold->out,
                            only.data,
                            NULL,
                            only.factor,
                            {0},
                            fold->count * reduction->lanes,
                            ONE_RAW,
                            fold->final});
  } else if (fold->source_count == 2) {
    struct operand left = take_source(&walk), right = take_source(&walk);
    int ranks = fold->sources[0].ranks + fold->sources[1].ranks;
    combine(&walk, fold->out, left, right, fold->final ? ranks : 0);
  } else {
    fold_in_blocks(&walk);
  }
  float_mode_leave(mode);
}
