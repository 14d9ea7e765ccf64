/* Making, identifying and comparing ops. */
#include "reduce_op/reduce_op.h"

#include "base/numbers.h"
#include "reduce_op/user_op.h"

#include <string.h>

unsigned op_index_of(uint32_t kind) {
#define INDEX_CASE(KIND, objection)                                                                \
  case C10D_OP_##KIND: return OP_INDEX_##KIND;
  switch (kind) {
    OP_KINDS(INDEX_CASE)
  default: return OP_KIND_LIMIT;
  }
}

c10d_op_kind op_kind_at(unsigned index) {
#define KIND_ENTRY(KIND, objection) C10D_OP_##KIND,
  static const c10d_op_kind kinds[] = {OP_KINDS(KIND_ENTRY)};
  return kinds[index];
}

const char *c10d_op_kind_name(c10d_op_kind kind) {
#define NAME(KIND, objection) #KIND,
  static const char *const names[] = {OP_KINDS(NAME) "no op"};
  return names[op_index_of(kind)];
}

c10d_reduce_op c10d_reduce_op_of(c10d_op_kind kind, c10d_factor factor) {
  const uint64_t *words = factor.opaque;
  return (c10d_reduce_op){
      {(uint64_t)REDUCE_OP_TAG << 32 | (uint32_t)kind, words[0], words[1], words[2], words[3]}};
}

static bool is_valid(const struct reduce_op *op) {
  if (op->tag == REDUCE_OP_TAG && op->kind == C10D_OP_PREMUL_SUM)
    return op->factor.kind != C10D_FACTOR_NONE && factor_valid(&op->factor);
  return op->kind == C10D_OP_USER
             ? user_op_of(op) != NULL
             : op_index_of(op->kind) < OP_KIND_LIMIT && reduce_op_has_no_factor(op);
}

__attribute__((cold)) static c10d_status explain_invalid(const struct reduce_op *op) {
  if (op->tag != REDUCE_OP_TAG)
    return FAIL(C10D_E_TYPE, "the op is not a ReduceOp, but zeroed or stray memory; "
                             "use C10D_SUM or one of its siblings");
  if (op->kind == C10D_OP_USER)
    return FAIL(C10D_E_TYPE, "a user's op comes only from c10d_reduce_op_define");
  if (op_index_of(op->kind) == OP_KIND_LIMIT)
    return FAIL(C10D_E_TYPE, "%d is not a kind of ReduceOp", (int)op->kind);
  if (op->kind != C10D_OP_PREMUL_SUM)
    return FAIL(C10D_E_TYPE, "%s takes no factor; only PREMUL_SUM does",
                c10d_op_kind_name(op->kind));
  TRY(factor_check(&op->factor));
  return FAIL(C10D_E_TYPE, "PREMUL_SUM needs a factor, as in C10D_PREMUL_SUM(0.5)");
}

c10d_status reduce_op_check_value(const struct reduce_op *op) {
  return is_valid(op) ? C10D_OK : explain_invalid(op);
}

static c10d_status check_op_and_out(const char *function, c10d_reduce_op op, const void *out) {
  if (!out)
    return FAIL(C10D_E_ARGUMENT, "%s: `out` is NULL", function);
  return error_within(function, reduce_op_check_value(reduce_op_inside(&op)));
}

c10d_status c10d_reduce_op_make(c10d_op_kind kind, c10d_factor factor, c10d_reduce_op *out) {
  c10d_reduce_op op = c10d_reduce_op_of(kind, factor);
  TRY(check_op_and_out(__func__, op, out));
  *out = op;
  return C10D_OK;
}

c10d_status c10d_reduce_op_get_kind(c10d_reduce_op op, c10d_op_kind *out) {
  TRY(check_op_and_out(__func__, op, out));
  *out = reduce_op_inside(&op)->kind;
  return C10D_OK;
}

c10d_status c10d_reduce_op_get_factor(c10d_reduce_op op, c10d_factor *out) {
  TRY(check_op_and_out(__func__, op, out));
  memcpy(out, &reduce_op_inside(&op)->factor, sizeof *out);
  *out = user_op_of(reduce_op_inside(&op)) ? C10D_NO_FACTOR : *out;
  return C10D_OK;
}

bool c10d_reduce_op_valid(const c10d_reduce_op *op) {
  return op && is_valid(reduce_op_inside(op));
}

bool c10d_reduce_op_is(c10d_reduce_op op, c10d_op_kind kind) {
  return c10d_reduce_op_valid(&op) && reduce_op_inside(&op)->kind == (uint32_t)kind;
}

static c10d_reduce_op canonical(c10d_reduce_op op) {
  if (reduce_op_inside(&op)->kind == C10D_OP_USER)
    return op;
  struct factor factor = factor_canonical(&reduce_op_inside(&op)->factor);
  memcpy(&op.opaque[1], &factor, sizeof factor);
  return op;
}

bool c10d_reduce_op_equal(c10d_reduce_op a, c10d_reduce_op b) {
  if (!c10d_reduce_op_valid(&a) || !c10d_reduce_op_valid(&b))
    return false;
  a = canonical(a);
  b = canonical(b);
  return memcmp(&a, &b, sizeof a) == 0;
}

uint64_t c10d_reduce_op_hash(c10d_reduce_op op) {
  uint64_t hash = 0;
  op = canonical(op);
  for (size_t i = 0; i < LENGTH(op.opaque); i++)
    hash = hash_add(hash, op.opaque[i]);
  return hash;
}
