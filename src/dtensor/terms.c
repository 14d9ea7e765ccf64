#include "dtensor/terms.h"

#include "kernels/element.h"

#include <math.h>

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
static struct pattern identity_of(c10d_dtype dtype, bool product) {
  size_t size = dtype_size(dtype);
  struct pattern pattern = {{0}};
  put_number(pattern.bytes, dtype, product ? 1.0F : -0.0F);
  size_t period = product ? size : dtype_table[dtype].alignment;
  for (size_t i = period; i < sizeof pattern.bytes; i++)
    pattern.bytes[i] = pattern.bytes[i - period];
  return pattern;
}

/* ---- Factors. ---- */

static c10d_status check_divisor(const c10d_placement *placement, const c10d_tensor *local,
                                 bool holds_value) {
  if (dtype_is_integer(local->dtype))
    return FAIL(C10D_E_TYPE,
                "to become Partial(PREMUL_SUM) a value is divided by the factor, which %s cannot "
                "be; use Partial(SUM)",
                c10d_dtype_name(local->dtype));
  struct reduction reduction; /* has the factor as the kernels get it, perhaps narrowed */
  TRY(reduction_lower(&placement->op, local->dtype, local->device, &reduction));
  if (reduction.device_factor)
    return C10D_OK;
  bool is_double = reduction.kernel_dtype == C10D_FLOAT64;
  uint64_t magnitude = is_double ? double_to_bits(reduction.factor.as_double) & INT64_MAX
                                 : float_to_bits(reduction.factor.as_float) & INT32_MAX;
  uint64_t infinity = is_double ? double_to_bits(INFINITY) : float_to_bits(INFINITY);
  if (magnitude >= infinity || (magnitude == 0 && holds_value))
    return FAIL(C10D_E_ARGUMENT,
                "to become Partial(PREMUL_SUM) a value is divided by the factor, which is %s as a "
                "%s on this rank",
                magnitude ? "not finite" : "zero", is_double ? "float64" : "float32");
  return C10D_OK;
}

static void add_scaling(struct term_work *work, const c10d_placement *placement, bool divides) {
  struct term_scaling *scaling = &work->scalings[work->scaling_count++];
  scaling->divides = divides;
  c10d_reduce_op_get_factor(placement->op, &scaling->factor);
}

/* ---- The work. ---- */

bool stays_partial(const c10d_placement *to, const c10d_placement *from) {
  return is_partial(from) && (placement_code(to) == placement_code(from) ||
                              (is_partial_sum(to) && is_partial_sum(from)));
}

bool becomes_owned(const c10d_placement *to, const c10d_placement *from) {
  return is_partial(to) && !placement_repeats(to) && !stays_partial(to, from);
}

c10d_status term_work_plan(const struct dtensor *out, const struct dtensor *in,
                           const struct box *held, struct term_work *work) {
  const c10d_mesh *mesh = out->mesh;
  work->holds_nothing = box_count(held) == 0;
  for (int along = 0; along < mesh->ndim; along++) {
    const c10d_placement *to = &out->placements[along], *from = &in->placements[along];
    if (!becomes_owned(to, from))
      continue;
    work->pads = true;
    work->identity = identity_of(out->local.dtype, is_partial_of(to, C10D_OP_PRODUCT));
    work->holds_nothing |= !is_sharded(from) && c10d_group_rank(mesh->groups[along]) != 0;
  }
  for (int along = 0; along < mesh->ndim; along++) {
    const c10d_placement *to = &out->placements[along], *from = &in->placements[along];
    if (placement_equal(to, from))
      continue;
    if (is_partial_of(from, C10D_OP_PREMUL_SUM) && stays_partial(to, from))
      add_scaling(work, from, false);
    if (is_partial_of(to, C10D_OP_PREMUL_SUM)) {
      TRY(error_along(mesh, along, check_divisor(to, &out->local, !work->holds_nothing)));
      add_scaling(work, to, true);
    }
  }
  return C10D_OK;
}

c10d_status term_work_run(const struct term_work *work, const struct site *site, c10d_dtype dtype,
                          const struct stored_box *out, const struct box *held) {
  c10d_tensor local = {out->data, box_count(&out->box), dtype, site->device};
  if (work->pads)
    TRY(box_fill_around(site, work->holds_nothing ? &(struct box){.ndim = 1} : held,
                        dtype_size(dtype), out, work->identity));
  for (int i = 0; i < work->scaling_count && !work->holds_nothing; i++)
    TRY((work->scalings[i].divides ? c10d_foreach_div : c10d_foreach_mul)(
        &local, 1, work->scalings[i].factor, site->stream));
  return C10D_OK;
}
