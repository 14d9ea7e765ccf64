/* Copy, add, scale, norm and clip: which placements each takes, and what it gives. */
#include "dtensor/convert.h"
#include "process_group/lists/sharded.h"
#include "process_group/submit.h"

#include <stdlib.h>

#define REDISTRIBUTE_FIRST "; use c10d_dtensor_redistribute first"

/* Whether sums and multiples of the local tensors stand for those of the value. A mean of integers
 * is truncated, so it is not. */
static bool is_linear(const c10d_dtensor *tensor) {
  const c10d_placement *placement = &tensor->placement;
  return !is_partial(placement) || is_partial_sum(placement) ||
         (is_partial_of(placement, C10D_OP_AVG) && !dtype_is_integer(tensor->local.dtype));
}

static c10d_status check_linear(const c10d_dtensor *tensor) {
  if (is_linear(tensor))
    return C10D_OK;
  return FAIL(C10D_E_TYPE, "%s of %s is not linear in its local tensors" REDISTRIBUTE_FIRST,
              placement_name(&tensor->placement).text, c10d_dtype_name(tensor->local.dtype));
}

/* ---- Copy and add. ---- */

/* The memory of `out`, with the shape and group of `model`, and this placement. */
static c10d_status describe_result(const c10d_dtensor *out, const c10d_dtensor *model,
                                   c10d_placement placement, c10d_dtensor *result) {
  if (!out)
    return FAIL(C10D_E_ARGUMENT, "`out` is NULL");
  *result = (c10d_dtensor){out->local, model->shape, model->group, placement, {0}};
  TRY(error_within("`out`", dtensor_check_local(result)));
  return dtensors_check_alike(result, "`out`", model, "the result");
}

static c10d_status copy(c10d_dtensor *out, const c10d_dtensor *in, void *stream) {
  c10d_group *group;
  TRY(operands_check(&(struct operands){.arguments = {{"in", in}}}, &group));
  c10d_dtensor source = dtensor_settled(in, group), result;
  TRY(describe_result(out, &source, source.placement, &result));
  TRY(conversion_check(&result, &source));
  struct site site = {source.local.device, stream};
  TRY(site_check(&site, &source.local, "`in`"));
  TRY(site_check(&site, &result.local, "`out`"));
  TRY(convert_locally(&site, &result, &source));
  *out = result;
  return C10D_OK;
}

c10d_status c10d_dtensor_copy(c10d_dtensor *out, const c10d_dtensor *in, void *stream) {
  return error_within(__func__, copy(out, in, stream));
}

/* A sum's terms take in their factors, as no one factor need suit both. */
static c10d_placement placement_of_term(const c10d_dtensor *term) {
  return is_partial_sum(&term->placement) ? c10d_placement_partial(C10D_SUM) : term->placement;
}

static c10d_status place_sum(const c10d_dtensor terms[2], c10d_placement *out) {
  TRY(error_within("`a`", check_linear(&terms[0])));
  TRY(error_within("`b`", check_linear(&terms[1])));
  c10d_placement a = placement_of_term(&terms[0]), b = placement_of_term(&terms[1]);
  *out = is_replicated(&a) ? b : a;
  if (is_replicated(&a) || is_replicated(&b) || placement_equal(&a, &b))
    return C10D_OK;
  return FAIL(C10D_E_TYPE,
              "`a` is %s and `b` is %s, whose elements do not pair up" REDISTRIBUTE_FIRST,
              placement_name(&terms[0].placement).text, placement_name(&terms[1].placement).text);
}

/* Gives the term the result's placement, in `space` if it has another. That is what counts a
 * replicated term once in a partial sum. */
static c10d_status conform(const struct site *site, const c10d_dtensor *result, c10d_dtensor *term,
                           void **space) {
  if (placement_equal(&term->placement, &result->placement))
    return C10D_OK;
  TRY(site_borrow(site, tensor_bytes(&result->local), space));
  c10d_dtensor converted = *result;
  converted.local.data = *space;
  TRY(convert_locally(site, &converted, term));
  *term = converted;
  return C10D_OK;
}

static c10d_status add_locally(const struct site *site, const c10d_dtensor *result,
                               c10d_dtensor terms[2]) {
  void *spaces[2] = {NULL, NULL};
  c10d_status status = C10D_OK;
  for (int i = 0; i < 2 && status == C10D_OK; i++)
    status = conform(site, result, &terms[i], &spaces[i]);
  if (status == C10D_OK)
    status = site_add(site, &result->local, terms[0].local.data, terms[1].local.data);
  for (int i = 0; i < 2; i++)
    site_return(site, spaces[i]);
  return status;
}

static c10d_status add(c10d_dtensor *out, const c10d_dtensor *a, const c10d_dtensor *b,
                       void *stream) {
  c10d_group *group;
  TRY(operands_check(&(struct operands){.arguments = {{"a", a}, {"b", b}}}, &group));
  c10d_dtensor terms[] = {dtensor_settled(a, group), dtensor_settled(b, group)}, result;
  c10d_placement placement;
  TRY(dtensors_check_alike(&terms[0], "`a`", &terms[1], "`b`"));
  TRY(place_sum(terms, &placement));
  TRY(describe_result(out, &terms[0], placement, &result));
  struct site site = {result.local.device, stream};
  for (int i = 0; i < 2; i++) {
    TRY(conversion_check(&result, &terms[i]));
    TRY(site_check(&site, &terms[i].local, i ? "`b`" : "`a`"));
  }
  TRY(site_check(&site, &result.local, "`out`"));
  if (result.local.count > 0)
    TRY(add_locally(&site, &result, terms));
  *out = result;
  return C10D_OK;
}

c10d_status c10d_dtensor_add(c10d_dtensor *out, const c10d_dtensor *a, const c10d_dtensor *b,
                             void *stream) {
  return error_within(__func__, add(out, a, b, stream));
}

/* ---- Lists. ---- */

/* *locals gets the local tensors, and has room for as many again. The caller frees it, even if this
 * fails. */
static c10d_status list_locals(const c10d_dtensor *tensors, size_t n,
                               c10d_status (*check)(const c10d_dtensor *), c10d_group **group,
                               c10d_tensor **locals) {
  *locals = NULL;
  TRY(operands_check(&(struct operands){{{"tensors", tensors}}, true, n}, group));
  *locals = calloc(2 * n, sizeof **locals);
  if (!*locals)
    return FAIL_MEMORY("the list");
  for (size_t i = 0; i < n; i++) {
    c10d_status status = check(&tensors[i]);
    if (status != C10D_OK)
      return FAIL(status, "tensors[%zu]: %s", i, c10d_last_error());
    (*locals)[i] = tensors[i].local;
  }
  return C10D_OK;
}

c10d_status c10d_dtensor_scale(const c10d_dtensor *tensors, size_t n, c10d_factor factor,
                               void *stream) {
  c10d_group *group;
  c10d_tensor *locals;
  c10d_status status = list_locals(tensors, n, check_linear, &group, &locals);
  if (status == C10D_OK)
    status = c10d_foreach_mul(locals, n, factor, stream);
  free(locals);
  return error_within(__func__, status);
}

static c10d_status check_not_partial(const c10d_dtensor *tensor) {
  if (!is_partial(&tensor->placement))
    return C10D_OK;
  return FAIL(C10D_E_TYPE,
              "the norm of %s does not follow from its local tensors" REDISTRIBUTE_FIRST,
              placement_name(&tensor->placement).text);
}

/* Rank 0 measures the replicated tensors for all. */
static c10d_status measure(const c10d_dtensor *tensors, size_t n, struct norm_task task,
                           const c10d_call *call, const char *function) {
  c10d_group *group;
  c10d_tensor *locals;
  c10d_status status = list_locals(tensors, n, check_not_partial, &group, &locals);
  if (status == C10D_OK) {
    for (size_t i = 0; i < n; i++) {
      locals[n + i] = locals[i];
      if (is_replicated(&tensors[i].placement) && c10d_group_rank(group) != 0)
        locals[n + i].count = 0;
    }
    task.list = (struct tensor_list){.tensors = locals, .count = n};
    task.measured = locals + n;
    status = submit_norm_task(group, task, call, function);
  } else {
    status = refuse_before_request(group, call, function, status);
  }
  free(locals);
  return status;
}

c10d_status c10d_dtensor_norm(c10d_tensor norm, const c10d_dtensor *tensors, size_t n,
                              c10d_norm_kind kind, const c10d_call *call) {
  return measure(tensors, n, (struct norm_task){.norm = norm, .kind = kind}, call, __func__);
}

c10d_status c10d_dtensor_clip(c10d_tensor norm, const c10d_dtensor *tensors, size_t n,
                              c10d_norm_kind kind, double max_norm, const c10d_call *call) {
  struct norm_task task = {.norm = norm, .kind = kind, .clips = true, .max_norm = max_norm};
  return measure(tensors, n, task, call, __func__);
}
