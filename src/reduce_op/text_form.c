/* The text form of docs/reduce-ops.md. */
#include "base/float_mode.h"
#include "base/text.h"
#include "reduce_op/user_op.h"
#include "tensor/small_float.h"

#include <errno.h>
#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* strtod and printf follow the thread's locale and rounding mode; the text form follows neither. */
struct plain_numbers {
  locale_t plain, callers_locale;
  uint64_t callers_mode;
  uint16_t callers_x87_mode;
};

/* On x86 the C library takes its rounding mode from the x87 unit. */
static uint16_t swap_x87_mode(uint16_t mode) {
  uint16_t before = 0;
#ifdef __x86_64__
  __asm__ volatile("fnstcw %0; fldcw %1" : "=m"(before) : "m"(mode) : "memory");
#else
  (void)mode;
#endif
  return before;
}

static c10d_status plain_numbers_enter(struct plain_numbers *saved) {
  enum { X87_DEFAULT_MODE = 0x37f };
  saved->plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
  if (!saved->plain)
    return FAIL_MEMORY("the C locale");
  saved->callers_locale = uselocale(saved->plain);
  saved->callers_mode = float_mode_enter();
  saved->callers_x87_mode = swap_x87_mode(X87_DEFAULT_MODE);
  return C10D_OK;
}

static void plain_numbers_leave(const struct plain_numbers *saved) {
  swap_x87_mode(saved->callers_x87_mode);
  float_mode_leave(saved->callers_mode);
  uselocale(saved->callers_locale);
  freelocale(saved->plain);
}

/* Digits alone are an integer, kept exactly. Beyond 64 bits they are refused, and not rounded. */
static c10d_status parse_integer(struct span digits, bool negative, c10d_factor *out) {
  uint64_t magnitude;
  if (!span_to_unsigned(digits, negative ? UINT64_C(1) << 63 : UINT64_MAX, &magnitude))
    return FAIL(C10D_E_FORMAT, "the factor does not fit in 64 bits; write it as a real, with .0");
  if (!negative)
    *out = c10d_factor_unsigned(magnitude);
  else
    *out = magnitude ? c10d_factor_integer((int64_t)-magnitude) : c10d_factor_real(-0.0);
  return C10D_OK;
}

/* `text` is followed by a space or a parenthesis, so strtod has somewhere to stop. */
static c10d_status parse_factor(struct span text, c10d_factor *out) {
  struct span digits = text;
  bool negative = span_take_prefix(&digits, "-");
  if (!negative)
    span_take_prefix(&digits, "+");
  if (digits.length > 0 && strspn(digits.start, "0123456789") == digits.length)
    return parse_integer(digits, negative, out);

  char *end;
  errno = 0;
  double value = strtod(text.start, &end);
  if (text.length == 0 || end != text.start + text.length)
    return FAIL(C10D_E_FORMAT, "the factor \"%.*s\" is not a number", SPAN_ARGUMENTS(text));
  if (errno == ERANGE && (value == 0 || isinf(value)))
    return FAIL(C10D_E_FORMAT, "the factor %.*s is beyond a double's range", SPAN_ARGUMENTS(text));
  *out = c10d_factor_real(value);
  return C10D_OK;
}

static c10d_status parse_premul_sum(struct span rest, c10d_reduce_op *out) {
  if (!span_take_prefix(&rest, "(") || !span_take_suffix(&rest, ")"))
    return FAIL(C10D_E_FORMAT, "PREMUL_SUM needs a factor, as in \"premul_sum(0.5)\"");
  struct plain_numbers saved;
  c10d_factor factor;
  TRY(plain_numbers_enter(&saved));
  c10d_status status = parse_factor(span_trim(rest), &factor);
  plain_numbers_leave(&saved);
  if (status == C10D_OK)
    *out = c10d_reduce_op_of(C10D_OP_PREMUL_SUM, factor);
  return status;
}

static c10d_status parse_user_op(struct span rest, c10d_reduce_op *out) {
  if (!span_take_prefix(&rest, "(") || !span_take_suffix(&rest, ")"))
    return FAIL(C10D_E_FORMAT, "a user's op needs its name, as in \"user(gcd)\"");
  return user_op_find(span_trim(rest), out);
}

c10d_status c10d_reduce_op_parse(const char *text, c10d_reduce_op *out) {
  if (!text || !out)
    return FAIL(C10D_E_ARGUMENT, "%s: `%s` is NULL", __func__, text ? "out" : "text");
  struct span whole = span_of_setting(text), name = whole;
  span_take_prefix(&name, "dist.");
  span_take_prefix(&name, "torch.distributed.");
  span_take_prefix(&name, "ReduceOp.");
  if (span_take_prefix(&name, c10d_op_kind_name(C10D_OP_USER)))
    return error_within(__func__, parse_user_op(span_trim(name), out));
  if (span_take_prefix(&name, c10d_op_kind_name(C10D_OP_PREMUL_SUM)))
    return error_within(__func__, parse_premul_sum(span_trim(name), out));
  for (unsigned index = 0; index < OP_KIND_LIMIT; index++) {
    c10d_op_kind kind = op_kind_at(index);
    if (span_is(name, c10d_op_kind_name(kind))) {
      *out = c10d_reduce_op_of(kind, C10D_NO_FACTOR);
      return C10D_OK;
    }
  }
  return FAIL(C10D_E_FORMAT,
              "%s: \"%.*s\" is not one of sum, avg, product, min, max, band, bor, bxor, "
              "land, lor, lxor, premul_sum(NUMBER) and user(NAME)",
              __func__, SPAN_ARGUMENTS(whole));
}

/* The fewest digits that read back as `value`, and never in the form of an integer. */
static c10d_status append_real(char *text, size_t capacity, double value) {
  struct plain_numbers saved;
  char number[32];
  TRY(plain_numbers_enter(&saved));
  for (int digits = 1; digits <= 17; digits++) {
    snprintf(number, sizeof number, "%.*g", digits, value);
    bool short_with_exponent = digits < 15 && strstr(number, "e+0"); /* 100, not 1e+02 */
    if (!short_with_exponent && double_to_bits(strtod(number, NULL)) == double_to_bits(value))
      break;
  }
  plain_numbers_leave(&saved);
  text_append(text, capacity, "(%s%s)", number, strpbrk(number, ".en") ? "" : ".0");
  return C10D_OK;
}

static c10d_status append_factor(char *text, size_t capacity, const struct factor *factor) {
  if (factor->kind == C10D_FACTOR_REAL)
    return append_real(text, capacity, factor->real);
  if (factor->kind == C10D_FACTOR_INTEGER)
    text_append(text, capacity, "(%" PRId64 ")", factor->integer);
  else if (factor->kind == C10D_FACTOR_UNSIGNED)
    text_append(text, capacity, "(%" PRIu64 ")", factor->bits);
  else if (factor->kind == C10D_FACTOR_TENSOR)
    text_append(text, capacity, "(%s tensor on %s)", c10d_dtype_name(factor->tensor.dtype),
                device_name(factor->tensor.device).text);
  return C10D_OK;
}

c10d_status c10d_reduce_op_format(c10d_reduce_op op, char *text, size_t capacity) {
  const struct reduce_op *inside = reduce_op_inside(&op);
  char whole[C10D_REDUCE_OP_MAX_TEXT] = "";
  if (!text)
    return FAIL(C10D_E_ARGUMENT, "%s: `text` is NULL", __func__);
  if (capacity > 0)
    text[0] = '\0';
  TRY(error_within(__func__, reduce_op_check_value(inside)));
  const char *name = c10d_op_kind_name(inside->kind);
  for (size_t i = 0; name[i]; i++)
    whole[i] = (char)(name[i] == '_' ? '_' : name[i] - 'A' + 'a');
  TRY(append_factor(whole, sizeof whole, &inside->factor));
  if (user_op_of(inside))
    text_append(whole, sizeof whole, "(%s)", user_op_of(inside)->name);
  size_t size = strlen(whole) + 1;
  if (size > capacity)
    return FAIL(C10D_E_ARGUMENT, "%s: the text needs %zu bytes, but there is room for %zu",
                __func__, size, capacity);
  memcpy(text, whole, size);
  return C10D_OK;
}
