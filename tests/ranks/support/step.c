#include "ranks/support/step.h"

#include <stdio.h>
#include <stdlib.h>

struct step {
  struct rank self;
  struct recipe recipe;
  size_t counts[MODEL_MOST_RANKS], in_counts[MODEL_MOST_RANKS];
  char *input, *expected; /* NULL where this rank has no such tensor */
  c10d_tensor in, out;
  c10d_tensor owned[2];
};

static size_t element_size(const struct step *step) {
  return c10d_dtype_size(step->recipe.dtype);
}

/* The elements in part `part` of rank `from`. An alltoall's counts are symmetric for even seeds,
 * which lets it run in place. */
static size_t part_count(const struct recipe *recipe, int from, int part) {
  if (!recipe->uneven)
    return recipe->count;
  uint64_t pair = recipe->kind != STEP_ALLTOALL ? (uint64_t)part
                  : recipe->seed % 2            ? (uint64_t)from * 1000 + (uint64_t)part
                                                : (uint64_t)(from + 1) * (uint64_t)(part + 1);
  uint64_t state = recipe->seed * 7919 + pair;
  return random_below(&state, 4) == 0 ? 0 : random_below(&state, 2 * recipe->count + 1);
}

static size_t part_start(const struct recipe *recipe, int from, int part) {
  size_t start = 0;
  for (int before = 0; before < part; before++)
    start += part_count(recipe, from, before);
  return start;
}

static size_t input_count(const struct step *step, int rank) {
  const struct recipe *recipe = &step->recipe;
  switch (recipe->kind) {
  case STEP_ALLGATHER:
  case STEP_GATHER: return part_count(recipe, rank, rank);
  case STEP_REDUCE_SCATTER:
  case STEP_SCATTER:
  case STEP_ALLTOALL: return part_start(recipe, rank, step->self.size);
  default: return recipe->count;
  }
}

/* What this rank gets of `from`'s input, or of the reduction of all inputs. */
static struct window share_of(const struct step *step, int from) {
  const struct recipe *recipe = &step->recipe;
  int rank = step->self.rank;
  if (recipe->kind == STEP_REDUCE_SCATTER || recipe->kind == STEP_SCATTER ||
      recipe->kind == STEP_ALLTOALL)
    return (struct window){part_start(recipe, from, rank), part_count(recipe, from, rank), NULL};
  return (struct window){0, input_count(step, from), NULL};
}

static void work_out_result(struct step *step) {
  const struct recipe *recipe = &step->recipe;
  enum step_kind kind = recipe->kind;
  if ((kind == STEP_REDUCE || kind == STEP_GATHER) && step->self.rank != recipe->root)
    return;
  bool from_each = kind == STEP_ALLGATHER || kind == STEP_GATHER || kind == STEP_ALLTOALL;
  int first = from_each ? 0 : recipe->root, end = from_each ? step->self.size : first + 1;
  for (int from = first; from < end; from++)
    step->out.count += share_of(step, from).count;
  char *out = step->expected = must_allocate(step->out.count * element_size(step));
  for (int from = first; from < end; from++) {
    struct window share = share_of(step, from);
    share.out = out;
    out += share.count * element_size(step);
    if (kind <= STEP_REDUCE_SCATTER)
      sample_write_reduced(recipe->op, recipe->dtype, recipe->seed, step->self.size, share);
    else
      sample_write_input(recipe->dtype, recipe->seed, from, share);
  }
}

static void place_tensors(struct step *step) {
  struct recipe *recipe = &step->recipe;
  size_t in_count = step->in.count, out_count = step->out.count;
  bool grows = recipe->kind == STEP_ALLGATHER || recipe->kind == STEP_GATHER;
  bool shrinks = recipe->kind == STEP_REDUCE_SCATTER || recipe->kind == STEP_SCATTER;
  size_t slot = grows || shrinks ? part_start(recipe, 0, step->self.rank) : 0;
  recipe->in_place |= recipe->kind == STEP_BROADCAST;
  recipe->in_place &= step->input && step->expected &&
                      !(recipe->kind == STEP_ALLTOALL && recipe->uneven && recipe->seed % 2);
  step->in = step->out = (c10d_tensor){0}; /* what only the root uses must be ignored elsewhere */
  if (step->expected && (!recipe->in_place || grows))
    step->out = step->owned[0] = put_garbage(&step->self, out_count, recipe->dtype);
  if (recipe->in_place && grows) {
    step->in = slice_tensor(step->out, slot, in_count);
    EXPECT_OK(c10d_tensor_copy(step->in,
                               c10d_tensor_wrap(step->input, in_count, recipe->dtype, C10D_CPU)));
  } else if (step->input) {
    step->in = step->owned[1] = put_tensor(&step->self, step->input, in_count, recipe->dtype);
  }
  if (recipe->in_place && !grows)
    step->out = slice_tensor(step->in, slot, out_count);
}

static c10d_status call_uneven(const struct step *step, c10d_reduce_op op, const c10d_call *call) {
  c10d_group *group = step->self.group;
  c10d_tensor out = step->out, in = step->in;
  const size_t *counts = step->counts;
  switch (step->recipe.kind) {
  case STEP_REDUCE_SCATTER: return c10d_reduce_scatter_uneven(group, out, in, counts, op, call);
  case STEP_ALLGATHER: return c10d_allgather_uneven(group, out, in, counts, call);
  case STEP_GATHER: return c10d_gather_uneven(group, out, in, counts, step->recipe.root, call);
  case STEP_SCATTER: return c10d_scatter_uneven(group, out, in, counts, step->recipe.root, call);
  default: return c10d_alltoall_uneven(group, out, in, counts, step->in_counts, call);
  }
}

static c10d_status call_even(const struct step *step, c10d_reduce_op op, const c10d_call *call) {
  c10d_group *group = step->self.group;
  c10d_tensor out = step->out, in = step->in;
  switch (step->recipe.kind) {
  case STEP_ALLREDUCE: return c10d_allreduce(group, out, in, op, call);
  case STEP_REDUCE: return c10d_reduce(group, out, in, op, step->recipe.root, call);
  case STEP_REDUCE_SCATTER: return c10d_reduce_scatter(group, out, in, op, call);
  case STEP_BROADCAST: return c10d_broadcast(group, out, step->recipe.root, call);
  case STEP_ALLGATHER: return c10d_allgather(group, out, in, call);
  case STEP_GATHER: return c10d_gather(group, out, in, step->recipe.root, call);
  case STEP_SCATTER: return c10d_scatter(group, out, in, step->recipe.root, call);
  default: return c10d_alltoall(group, out, in, call);
  }
}

struct step *step_try(const struct rank *self, struct recipe recipe, const c10d_call *call,
                      c10d_status *status) {
  struct step *step = must_allocate(sizeof *step);
  recipe.uneven &= recipe.kind > STEP_REDUCE && recipe.kind != STEP_BROADCAST;
  *step = (struct step){.self = *self, .recipe = recipe};
  for (int rank = 0; rank < self->size; rank++) {
    step->in_counts[rank] = part_count(&recipe, self->rank, rank);
    step->counts[rank] = recipe.kind == STEP_ALLTOALL ? part_count(&recipe, rank, self->rank)
                                                      : step->in_counts[rank];
  }
  step->in.count = input_count(step, self->rank);
  if (recipe.kind != STEP_SCATTER || self->rank == recipe.root)
    step->input = sample_input(recipe.dtype, step->in.count, recipe.seed, self->rank);
  work_out_result(step);
  place_tensors(step);
  c10d_reduce_op op = model_op(recipe.op, recipe.dtype, self->rank);
  *status = (recipe.uneven ? call_uneven : call_even)(step, op, call);
  memset(step->counts, 0xff, sizeof step->counts); /* the call has its own copy */
  memset(step->in_counts, 0xff, sizeof step->in_counts);
  return step;
}

struct step *step_start(const struct rank *self, struct recipe recipe, const c10d_call *call) {
  c10d_status status;
  struct step *step = step_try(self, recipe, call, &status);
  EXPECT_OK(status);
  return step;
}

void step_finish(struct step *step) {
  const struct recipe *recipe = &step->recipe;
  char what[160];
  snprintf(what, sizeof what, "kind %d, %s, count %zu, root %d of %d%s%s", recipe->kind,
           c10d_op_kind_name(recipe->op), recipe->count, recipe->root, step->self.size,
           recipe->uneven ? ", uneven" : "", recipe->in_place ? ", in place" : "");
  if (step->expected)
    EXPECT_TENSOR(&step->self, step->out, step->expected, what);
  if (step->input && !recipe->in_place)
    EXPECT_TENSOR(&step->self, step->in, step->input, "the input");
  step_abandon(step);
}

void step_finish_alone(struct step *step) {
  step->self.group = NULL;
  step_finish(step);
}

void step_abandon(struct step *step) {
  for (int i = 0; i < 2; i++)
    if (step->owned[i].data)
      drop_tensor(step->owned[i]);
  free(step->input);
  free(step->expected);
  free(step);
}

struct recipe random_recipe(uint64_t *state, int size, size_t most_bytes) {
  struct recipe recipe = {.kind = random_below(state, STEP_KINDS)};
  do {
    recipe.dtype = C10D_BOOL + random_below(state, C10D_COMPLEX128);
    recipe.op = random_below(state, C10D_OP_PREMUL_SUM + 1);
  } while (!model_suits(recipe.op, recipe.dtype));
  size_t bytes = random_below(state, most_bytes);
  recipe.count = (bytes >> random_below(state, 18)) / c10d_dtype_size(recipe.dtype);
  recipe.root = (int)random_below(state, (size_t)size);
  recipe.uneven = random_below(state, 2);
  recipe.seed = random_below(state, 1 << 20);
  return recipe;
}
