/* The folds that no kernel does alone: those of a user's function, and those that stay wide. */
#include "base/float_mode.h"
#include "base/numbers.h"
#include "kernels/fold.h"

/* Not inlined, so that its arithmetic stays inside the caller's float mode. */
__attribute__((noinline)) static void divide(float *values, size_t count, int ranks) {
  for (size_t i = 0; i < count; i++)
    values[i] /= (float)ranks;
}

static void fold_wide(const struct cpu_kernels *kernels, const struct reduction *reduction,
                      const struct fold *fold, void *second_out) {
  struct fold unfinished = *fold;
  unfinished.final = false;
  fold_with_kernel(kernels, reduction, &unfinished, fold->out);
  if (fold->final && reduction->kernel_kind == OP_INDEX_AVG) {
    uint64_t mode = float_mode_enter();
    divide(fold->out, fold->count, fold_ranks(fold));
    float_mode_leave(mode);
  }
  copy_bytes(second_out, fold->out, fold->count * sizeof(float));
}

enum { BLOCK_BYTES = C10D_USER_OP_MAX_RECORD };

/* A walk of the tree for one block of records. */
struct walk {
  const struct user_op *user;
  const struct fold_source *next;
  size_t offset, count;
};

/* Sets *result to the subtree of the next `ranks` ranks: to its one source, or else to `space`. */
static c10d_status walk_subtree(struct walk *walk, int ranks, char *space, const char **result) {
  if (walk->next->ranks == ranks) {
    *result = (const char *)walk->next++->data + walk->offset;
    return C10D_OK;
  }
  _Alignas(CACHE_LINE) char spaces[2][BLOCK_BYTES];
  const c10d_user_op *op = &walk->user->definition;
  int left_ranks = (int)power_of_two_within((size_t)ranks - 1);
  const char *left, *right;
  TRY(walk_subtree(walk, left_ranks, spaces[0], &left));
  TRY(walk_subtree(walk, ranks - left_ranks, spaces[1], &right));
  *result = space;
  c10d_status status = op->function(space, left, right, walk->count, op->context);
  if (status == C10D_OK)
    return C10D_OK;
  return FAIL(C10D_E_ARGUMENT, "the function of the op \"%s\" failed with %s", op->name,
              c10d_status_name(status));
}

static bool is_a_source(const struct fold *fold, const void *data) {
  for (int i = 0; i < fold->source_count; i++)
    if (fold->sources[i].data == data)
      return true;
  return false;
}

static c10d_status fold_by_user(const struct reduction *reduction, const struct fold *fold,
                                char *second_out) {
  _Alignas(CACHE_LINE) char space[BLOCK_BYTES];
  bool is_direct = !is_a_source(fold, fold->out);
  size_t size = reduction->raw_size;
  size_t block = is_direct && fold->source_count <= 2 ? fold->count : BLOCK_BYTES / size;
  for (size_t start = 0; start < fold->count; start += block) {
    struct walk walk = {reduction->user, fold->sources, start * size,
                        min_size(block, fold->count - start)};
    char *out = (char *)fold->out + walk.offset;
    const char *result;
    TRY(walk_subtree(&walk, fold_ranks(fold), is_direct ? out : space, &result));
    copy_bytes(out, result, walk.count * size);
    copy_bytes(second_out + walk.offset, out, walk.count * size);
  }
  return C10D_OK;
}

c10d_status fold_unusually(const struct cpu_kernels *kernels, const struct reduction *reduction,
                           const struct fold *fold, void *second_out) {
  if (reduction_is_users(reduction))
    return fold_by_user(reduction, fold, second_out);
  fold_wide(kernels, reduction, fold, second_out);
  return C10D_OK;
}
