#include "dtensor/convert.h"

#include "kernels/element.h"

#include <math.h>

/* ---- Shards within the whole. ---- */

static struct rows rows_of(const struct cut *cut, size_t size, struct range range, char *whole) {
  size_t unit = cut->inner * size;
  return (struct rows){.to = range.start ? whole + range.start * unit : whole, /* it may be NULL */
                       .to_stride = cut->length * unit,
                       .bytes = range.count * unit,
                       .count = cut->outer};
}

c10d_status take_shard(const struct site *site, const struct cut *cut, size_t size, int rank,
                       void *shard, const void *whole) {
  if (cut_count(cut, rank) == 0)
    return C10D_OK;
  struct rows place = rows_of(cut, size, cut_range(cut, rank), (char *)whole);
  return site_copy(
      site, (struct rows){shard, place.to, place.bytes, place.to_stride, place.bytes, place.count});
}

c10d_status put_shard(const struct site *site, const struct cut *cut, size_t size, int rank,
                      void *whole, const void *shard) {
  if (cut_count(cut, rank) == 0)
    return C10D_OK;
  struct rows rows = rows_of(cut, size, cut_range(cut, rank), whole);
  rows.from = shard;
  rows.from_stride = rows.bytes;
  return site_copy(site, rows);
}

/* ---- Identities. ---- */

#define PUT_REAL(DTYPE, format)                                                                    \
  case C10D_##DTYPE: {                                                                             \
    format##_raw raw = format##_narrow(value);                                                     \
    memcpy(element, &raw, sizeof raw);                                                             \
    break;                                                                                         \
  }

/* Of a value that every dtype holds exactly. `element` is zeroed. */
static void put_number(char *element, c10d_dtype dtype, float value) {
  switch (dtype) {
    PUT_REAL(FLOAT8_E4M3, e4m3)
    PUT_REAL(FLOAT8_E5M2, e5m2)
    PUT_REAL(FLOAT16, float16)
    PUT_REAL(BFLOAT16, bfloat16)
  case C10D_COMPLEX64: PUT_REAL(FLOAT32, float32)
  case C10D_COMPLEX128: PUT_REAL(FLOAT64, float64)
  default: element[0] = (char)value;
  }
}

/* The identity of a floating-point sum is -0: adding +0 would turn a -0 into +0. */
static struct pattern identity_of(const c10d_dtensor *tensor) {
  c10d_dtype dtype = tensor->local.dtype;
  size_t size = dtype_size(dtype);
  bool product = is_partial_of(&tensor->placement, C10D_OP_PRODUCT);
  struct pattern pattern = {{0}};
  put_number(pattern.bytes, dtype, product ? 1.0F : -0.0F);
  size_t period = product ? size : dtype_table[dtype].alignment;
  for (size_t i = period; i < sizeof pattern.bytes; i++)
    pattern.bytes[i] = pattern.bytes[i - period];
  return pattern;
}

/* ---- Checks. ---- */

bool converts_locally(const c10d_placement *to, const c10d_placement *from) {
  if (is_replicated(from) || placement_code(to) == placement_code(from))
    return true;
  if (is_sharded(from))
    return is_partial(to) && !placement_repeats(to);
  return is_partial_sum(from) && is_partial_sum(to);
}

static c10d_factor factor_of(const c10d_dtensor *tensor) {
  c10d_factor factor = C10D_NO_FACTOR;
  c10d_reduce_op_get_factor(tensor->placement.op, &factor);
  return factor;
}

static bool gains_factor(const c10d_dtensor *out, const c10d_dtensor *in) {
  return is_partial_of(&out->placement, C10D_OP_PREMUL_SUM) &&
         !placement_equal(&out->placement, &in->placement);
}

/* Whether this rank's part of `out` will hold more than the identity. */
static bool holds_value(const c10d_dtensor *out, const c10d_dtensor *in) {
  return in->local.count > 0 && (is_sharded(&in->placement) || is_partial_sum(&in->placement) ||
                                 c10d_group_rank(out->group) == 0);
}

static c10d_status check_factor(const c10d_dtensor *out, const c10d_dtensor *in) {
  if (!gains_factor(out, in))
    return C10D_OK;
  if (dtype_is_integer(out->local.dtype))
    return FAIL(C10D_E_TYPE,
                "to become Partial(PREMUL_SUM) a value is divided by the factor, which %s cannot "
                "be; use Partial(SUM)",
                c10d_dtype_name(out->local.dtype));
  struct reduction reduction; /* has the factor as the kernels get it, perhaps narrowed */
  TRY(reduction_lower(&out->placement.op, out->local.dtype, out->local.device, &reduction));
  if (reduction.device_factor)
    return C10D_OK;
  bool is_double = reduction.kernel_dtype == C10D_FLOAT64;
  uint64_t magnitude = is_double ? double_to_bits(reduction.factor.as_double) & INT64_MAX
                                 : float_to_bits(reduction.factor.as_float) & INT32_MAX;
  uint64_t infinity = is_double ? double_to_bits(INFINITY) : float_to_bits(INFINITY);
  if (magnitude >= infinity || (magnitude == 0 && holds_value(out, in)))
    return FAIL(C10D_E_ARGUMENT,
                "to become Partial(PREMUL_SUM) a value is divided by the factor, which is %s as a "
                "%s on this rank",
                magnitude ? "not finite" : "zero", is_double ? "float64" : "float32");
  return C10D_OK;
}

static bool is_in_place(const c10d_dtensor *out, const c10d_dtensor *in) {
  if (is_sharded(&out->placement) == is_sharded(&in->placement))
    return out->local.data == in->local.data;
  const c10d_dtensor *shard = is_sharded(&in->placement) ? in : out;
  const c10d_dtensor *whole = shard == in ? out : in;
  struct cut cut = dtensor_cut(shard);
  size_t offset = cut_start(&cut, c10d_group_rank(shard->group)) * dtype_size(shard->local.dtype);
  return cut_is_contiguous(&cut) &&
         (uintptr_t)shard->local.data == (uintptr_t)whole->local.data + offset;
}

c10d_status conversion_check(const c10d_dtensor *out, const c10d_dtensor *in) {
  if (tensors_overlap(&out->local, &in->local) && !is_in_place(out, in))
    return FAIL(C10D_E_ARGUMENT, "`out` and an input overlap, but not as an in-place call needs");
  return check_factor(out, in);
}

/* ---- Converting. ---- */

static c10d_status pad_shard(const struct site *site, const c10d_dtensor *out,
                             const c10d_dtensor *in) {
  int rank = c10d_group_rank(in->group);
  size_t size = dtype_size(in->local.dtype);
  struct cut cut = dtensor_cut(in);
  struct range own = cut_range(&cut, rank), before = {0, own.start};
  struct range after = {own.start + own.count, cut.length - own.start - own.count};
  TRY(site_fill(site, rows_of(&cut, size, before, out->local.data), identity_of(out)));
  TRY(site_fill(site, rows_of(&cut, size, after, out->local.data), identity_of(out)));
  return put_shard(site, &cut, size, rank, out->local.data, in->local.data);
}

static c10d_status move_elements(const struct site *site, const c10d_dtensor *out,
                                 const c10d_dtensor *in) {
  const c10d_placement *to = &out->placement, *from = &in->placement;
  int rank = c10d_group_rank(out->group);
  struct rows all = {out->local.data, in->local.data, 0, 0, tensor_bytes(&out->local), 1};
  if (is_sharded(to) && !is_sharded(from)) {
    struct cut cut = dtensor_cut(out);
    return take_shard(site, &cut, dtype_size(in->local.dtype), rank, all.to, all.from);
  }
  if (is_sharded(from) && !is_sharded(to))
    return pad_shard(site, out, in);
  if (is_replicated(from) && !placement_repeats(to) && rank != 0)
    return site_fill(site, all, identity_of(out));
  return site_copy(site, all);
}

c10d_status convert_locally(const struct site *site, const c10d_dtensor *out,
                            const c10d_dtensor *in) {
  if (out->local.count == 0)
    return C10D_OK;
  TRY(move_elements(site, out, in));
  if (is_partial_of(&in->placement, C10D_OP_PREMUL_SUM) &&
      !placement_equal(&out->placement, &in->placement))
    TRY(c10d_foreach_mul(&out->local, 1, factor_of(in), site->stream));
  if (gains_factor(out, in) && holds_value(out, in))
    TRY(c10d_foreach_div(&out->local, 1, factor_of(out), site->stream));
  return C10D_OK;
}
