#include "reduce_op/user_op.h"

#include "base/numbers.h"

#include <stdatomic.h>
#include <stdlib.h>

static const struct user_op *_Atomic latest;

/* In place of a factor it has the address, and a check word that stray bytes will not match. */
static c10d_reduce_op op_for(const struct user_op *user) {
  uint64_t address = (uintptr_t)user;
  return (c10d_reduce_op){{(uint64_t)REDUCE_OP_TAG << 32 | C10D_OP_USER, 0, address,
                           hash_add(address, (uintptr_t)&latest), 0}};
}

const struct user_op *user_op_of(const struct reduce_op *op) {
  const struct user_op *user = (const struct user_op *)(uintptr_t)op->factor.words[0];
  c10d_reduce_op genuine = op_for(user);
  return memcmp((const char *)op, &genuine, sizeof genuine) == 0 ? user : NULL;
}

static const struct user_op *latest_named(struct span name) {
  const struct user_op *user = latest;
  while (user &&
         (strlen(user->name) != name.length || memcmp(user->name, name.start, name.length) != 0))
    user = user->earlier;
  return user;
}

c10d_status user_op_find(struct span name, c10d_reduce_op *out) {
  const struct user_op *user = latest_named(name);
  if (!user)
    return FAIL(C10D_E_FORMAT,
                "this process has no op named \"%.*s\"; call c10d_reduce_op_define first",
                SPAN_ARGUMENTS(name));
  *out = op_for(user);
  return C10D_OK;
}

const char *user_op_name_of(uint32_t hash) {
  const struct user_op *user = latest;
  while (user && user->hash != hash)
    user = user->earlier;
  return user ? user->name : NULL;
}

static c10d_status check_name(const char *name) {
  size_t length = name ? strnlen(name, C10D_USER_OP_MAX_NAME + 1) : 0;
  if (length == 0 || length > C10D_USER_OP_MAX_NAME ||
      strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.") < length)
    return FAIL(C10D_E_ARGUMENT, "the name must be 1 to %d letters, digits, \"_\", \"-\" and \".\"",
                C10D_USER_OP_MAX_NAME);
  return C10D_OK;
}

static c10d_status complete(c10d_user_op *definition) {
  TRY(options_check_reserved(definition->reserved, LENGTH(definition->reserved)));
  TRY(check_name(definition->name));
  if (!definition->function)
    return FAIL(C10D_E_ARGUMENT, "the function is NULL");
  definition->dtype = definition->dtype ? definition->dtype : C10D_UINT8;
  TRY(tensor_check_type(definition->dtype, C10D_CPU, "the op"));
  size_t element = dtype_size(definition->dtype);
  definition->record_size = definition->record_size ? definition->record_size : element;
  if (definition->record_size % element != 0 || definition->record_size > C10D_USER_OP_MAX_RECORD)
    return FAIL(C10D_E_ARGUMENT, "record_size is %zu, but must be a multiple of %zu, up to %d",
                definition->record_size, element, C10D_USER_OP_MAX_RECORD);
  return C10D_OK;
}

static c10d_status define(c10d_user_op definition, c10d_reduce_op *out) {
  TRY(complete(&definition));
  const struct user_op *known = latest_named(span_of(definition.name));
  if (known && known->definition.function == definition.function &&
      known->definition.context == definition.context &&
      known->definition.dtype == definition.dtype &&
      known->definition.record_size == definition.record_size) {
    *out = op_for(known);
    return C10D_OK;
  }
  struct user_op *user = calloc(1, sizeof *user);
  if (!user)
    return FAIL_MEMORY("an op");
  memcpy(user->name, definition.name, strlen(definition.name));
  user->definition = definition;
  user->definition.name = user->name;
  user->hash = (uint32_t)hash_add_text(definition.record_size, user->name) | 1;
  while (!atomic_compare_exchange_weak(&latest, &user->earlier, user))
    continue;
  *out = op_for(user);
  return C10D_OK;
}

c10d_status c10d_reduce_op_define(const c10d_user_op *definition, c10d_reduce_op *out) {
  if (!definition || !out)
    return FAIL(C10D_E_ARGUMENT, "%s: `%s` is NULL", __func__, out ? "definition" : "out");
  return error_within(__func__, define(*definition, out));
}

c10d_status c10d_reduce_op_get_definition(c10d_reduce_op op, c10d_user_op *out) {
  const struct user_op *user = user_op_of(reduce_op_inside(&op));
  if (!out)
    return FAIL(C10D_E_ARGUMENT, "%s: `out` is NULL", __func__);
  if (!user)
    return FAIL(C10D_E_TYPE, "%s: the op is not from c10d_reduce_op_define", __func__);
  *out = user->definition;
  return C10D_OK;
}
