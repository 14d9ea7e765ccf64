#include "transport/signature.h"

#include "reduce_op/user_op.h"

#include <inttypes.h>
#include <stdio.h>

const char *collective_name(enum collective collective) {
#define NAME_CASE(NAME, name, traits)                                                              \
  case COLLECTIVE_##NAME: return #name;
  switch (collective) {
    COLLECTIVES(NAME_CASE)
    GROUP_CALLS(NAME_CASE)
  case COLLECTIVE_REFUSED: return "refused for bad arguments";
  default: return "unknown";
  }
}

static struct difference in_words(const char *field, const char *a, const char *b) {
  struct difference difference;
  snprintf(difference.field, sizeof difference.field, "%s", field);
  snprintf(difference.values[0], sizeof difference.values[0], "%s", a);
  snprintf(difference.values[1], sizeof difference.values[1], "%s", b);
  return difference;
}

static struct difference in_numbers(const char *field, uint64_t a, uint64_t b, bool hashes) {
  struct difference difference;
  snprintf(difference.field, sizeof difference.field, "%s", field);
  for (int i = 0; i < 2; i++)
    snprintf(difference.values[i], sizeof difference.values[i], hashes ? "#%08" PRIx64 : "%" PRIu64,
             i ? b : a);
  return difference;
}

static const char *norm_name(const struct signature *signature) {
  return signature->op_kind == C10D_OP_MAX ? "C10D_NORM_MAX" : "C10D_NORM_2";
}

static const char *output_name(const struct signature *signature) {
  return c10d_dtype_name(signature->op_kind & OP_STAYS_WIDE ? C10D_FLOAT32 : signature->dtype);
}

static const char *op_name(const struct signature *signature) {
  if (signature->op_kind != C10D_OP_USER)
    return c10d_op_kind_name(signature->op_kind & ~OP_STAYS_WIDE);
  const char *name = user_op_name_of(signature->layout);
  return name ? name : "a user's op of another name or record size";
}

static struct difference in_max_norms(double a, double b) {
  struct difference difference = {.field = "max_norm"};
  for (int i = 0; i < 2; i++)
    snprintf(difference.values[i], sizeof difference.values[i], "%.17g", i ? b : a);
  return difference;
}

struct difference signature_difference(const struct signature *a, const struct signature *b) {
  if (a->sequence != b->sequence)
    return in_numbers("the call's number", a->sequence, b->sequence, false);
  if (a->collective != b->collective)
    return in_words("the collective", collective_name(a->collective),
                    collective_name(b->collective));
  if (a->device_type != b->device_type)
    return in_words("the device type", a->device_type ? "cuda" : "cpu",
                    b->device_type ? "cuda" : "cpu");
  if (a->dtype != b->dtype)
    return in_words("the dtype", c10d_dtype_name(a->dtype), c10d_dtype_name(b->dtype));
  if (collective_has(a->collective, IS_NORM) && a->op_kind != b->op_kind)
    return in_words("the kind of norm", norm_name(a), norm_name(b));
  if (collective_has(a->collective, IS_NORM) && a->count != b->count)
    return in_max_norms(a->max_norm, b->max_norm);
  if ((a->op_kind ^ b->op_kind) == OP_STAYS_WIDE)
    return in_words("the output's dtype", output_name(a), output_name(b));
  if (a->op_kind != b->op_kind)
    return in_words("the op", op_name(a), op_name(b));
  if (a->op_kind == C10D_OP_USER && a->layout != b->layout &&
      (user_op_name_of(a->layout) || user_op_name_of(b->layout)))
    return in_words("the op", op_name(a), op_name(b));
  if (a->root != b->root)
    return in_numbers("the root", (uint32_t)a->root, (uint32_t)b->root, false);
  if (a->count != b->count)
    return in_numbers(collective_has(a->collective, ON_LIST) ? "the number of tensors"
                                                             : "the count",
                      a->count, b->count, false);
  if (a->collective == COLLECTIVE_FREE && a->allocation != b->allocation)
    return in_numbers("the call that allocated the memory", a->allocation, b->allocation, false);
  if (a->layout != b->layout)
    return in_numbers(a->device_type
                          ? "the hash of the counts, shapes, placements or window offsets"
                      : a->op_kind == C10D_OP_USER ? "the hash of the op's name and the counts"
                                                   : "the hash of the counts, shapes or placements",
                      a->layout, b->layout, true);
  return in_numbers("the hash of the earlier calls", a->history, b->history, true);
}

c10d_status signature_mismatch(const struct signature *mine, int my_rank,
                               const struct signature *theirs, int their_rank) {
  struct difference difference = signature_difference(mine, theirs);
  return FAIL(C10D_E_MISMATCH,
              "ranks differ in call %" PRIu64 ": %s is %s on rank %d, but %s on rank %d",
              mine->sequence, difference.field, difference.values[1], their_rank,
              difference.values[0], my_rank);
}
