/* Copy, add, scale, norm and clip: which placements each takes, and what it gives. */
#include "dtensor/plan.h"
#include "process_group/lists/sharded.h"
#include "process_group/submit.h"

#include <stdlib.h>

#define REDISTRIBUTE_FIRST "; use c10d_dtensor_redistribute first"

static c10d_status check_linear(const struct dtensor *tensor) {
  for (int along = 0; along < tensor->mesh->ndim; along++)
    if (!placement_is_linear(&tensor->placements[along], tensor->local.dtype))
      return error_along(tensor->mesh, along,
                         FAIL(C10D_E_TYPE,
                              "%s of %s is not linear in its local tensors" REDISTRIBUTE_FIRST,
                              placement_name(&tensor->placements[along]).text,
                              c10d_dtype_name(tensor->local.dtype)));
  return C10D_OK;
}

/* ---- Copy and add. ---- */

/* Gives `result`, which starts as an input with the right placements, the memory of `out`. */
static c10d_status adopt_memory(const c10d_dtensor *out, struct dtensor *result, void *stream) {
  struct dtensor model = *result;
  if (!out)
    return FAIL(C10D_E_ARGUMENT, "`out` is NULL");
  result->local = out->local;
  TRY(error_within("`out`", dtensor_check_local(result)));
  TRY(dtensors_check_alike(result, "`out`", &model, "the result"));
  return site_check(&(struct site){result->local.device, stream}, &result->local, "`out`");
}

/* The one step that gives `result` the value of `in`, if that needs no other rank. */
static c10d_status plan_local_step(struct dtensor result, struct dtensor in, const char *name,
                                   void *stream, struct step *out) {
  struct step steps[C10D_MAX_MESH_DIMS + 1];
  TRY(site_check(&(struct site){in.local.device, stream}, &in.local, name));
  TRY(plan_steps(&result, &in, stream, steps, &(size_t){0}));
  *out = steps[0];
  if (step_is_local(out))
    return C10D_OK;
  return FAIL(C10D_E_TYPE,
              "%s is %s, which does not hold this rank's part of %s" REDISTRIBUTE_FIRST, name,
              placements_name(&in).text, placements_name(&result).text);
}

static c10d_status copy(c10d_dtensor *out, const c10d_dtensor *in, void *stream) {
  c10d_mesh mesh;
  struct step step;
  TRY(operands_check(&(struct operands){.arguments = {{"in", in}}}, &mesh));
  struct dtensor source = dtensor_of(in, &mesh), result = source;
  TRY(adopt_memory(out, &result, stream));
  TRY(plan_local_step(result, source, "`in`", stream, &step));
  TRY(step_run_locally(&step, &mesh, &(struct site){source.local.device, stream}));
  *out = dtensor_packed(&result);
  return C10D_OK;
}

c10d_status c10d_dtensor_copy(c10d_dtensor *out, const c10d_dtensor *in, void *stream) {
  return error_within(__func__, copy(out, in, stream));
}

/* A sum's terms take in their factors, as no one factor need suit both. */
static c10d_placement placement_of_term(const c10d_placement *term) {
  return is_partial_sum(term) ? c10d_placement_partial(C10D_SUM) : *term;
}

static c10d_status place_sum(const struct dtensor terms[2], int along, c10d_placement *out) {
  const c10d_placement *given[] = {&terms[0].placements[along], &terms[1].placements[along]};
  c10d_placement a = placement_of_term(given[0]), b = placement_of_term(given[1]);
  *out = is_replicated(&a) ? b : a;
  if (is_replicated(&a) || is_replicated(&b) || placement_equal(&a, &b))
    return C10D_OK;
  return FAIL(C10D_E_TYPE,
              "`a` is %s and `b` is %s, whose elements do not pair up" REDISTRIBUTE_FIRST,
              placement_name(given[0]).text, placement_name(given[1]).text);
}

/* Gives the term the result's placements, in `space` if it has others. That is what counts a
 * replicated term once in a partial sum. */
static c10d_status conform(const struct site *site, const struct dtensor *result,
                           struct dtensor *term, struct step *step, void **space) {
  bool is_placed_so = true;
  for (int along = 0; along < result->mesh->ndim; along++)
    is_placed_so &= placement_equal(&term->placements[along], &result->placements[along]);
  if (is_placed_so)
    return C10D_OK;
  TRY(site_borrow(site, tensor_bytes(&result->local), space));
  term->local.data = step->out = *space;
  return step_run_locally(step, result->mesh, site);
}

static c10d_status add_locally(const struct site *site, const struct dtensor *result,
                               struct dtensor terms[2], struct step steps[2]) {
  void *spaces[2] = {NULL, NULL};
  c10d_status status = C10D_OK;
  for (int i = 0; i < 2 && status == C10D_OK; i++)
    status = conform(site, result, &terms[i], &steps[i], &spaces[i]);
  if (status == C10D_OK)
    status = site_add(site, &result->local, terms[0].local.data, terms[1].local.data);
  for (int i = 0; i < 2; i++)
    site_return(site, spaces[i]);
  return status;
}

static c10d_status add(c10d_dtensor *out, const c10d_dtensor *a, const c10d_dtensor *b,
                       void *stream) {
  c10d_mesh mesh;
  struct step steps[2];
  TRY(operands_check(&(struct operands){.arguments = {{"a", a}, {"b", b}}}, &mesh));
  struct dtensor terms[] = {dtensor_of(a, &mesh), dtensor_of(b, &mesh)}, result = terms[0];
  TRY(dtensors_check_alike(&terms[0], "`a`", &terms[1], "`b`"));
  TRY(error_within("`a`", check_linear(&terms[0])));
  TRY(error_within("`b`", check_linear(&terms[1])));
  for (int along = 0; along < mesh.ndim; along++)
    TRY(error_along(&mesh, along, place_sum(terms, along, &result.placements[along])));
  TRY(dtensor_settle(&result));
  TRY(adopt_memory(out, &result, stream));
  for (int i = 0; i < 2; i++)
    TRY(plan_local_step(result, terms[i], i ? "`b`" : "`a`", stream, &steps[i]));
  if (result.local.count > 0)
    TRY(add_locally(&(struct site){result.local.device, stream}, &result, terms, steps));
  *out = dtensor_packed(&result);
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
                               c10d_status (*check)(const struct dtensor *), c10d_mesh *mesh,
                               c10d_tensor **locals) {
  *locals = NULL;
  TRY(operands_check(&(struct operands){{{"tensors", tensors}}, true, n}, mesh));
  *locals = calloc(2 * n, sizeof **locals);
  if (!*locals)
    return FAIL_MEMORY("the list");
  for (size_t i = 0; i < n; i++) {
    struct dtensor tensor = dtensor_of(&tensors[i], mesh);
    c10d_status status = check(&tensor);
    if (status != C10D_OK)
      return FAIL(status, "tensors[%zu]: %s", i, c10d_last_error());
    (*locals)[i] = tensors[i].local;
  }
  return C10D_OK;
}

c10d_status c10d_dtensor_scale(const c10d_dtensor *tensors, size_t n, c10d_factor factor,
                               void *stream) {
  c10d_mesh mesh;
  c10d_tensor *locals;
  c10d_status status = list_locals(tensors, n, check_linear, &mesh, &locals);
  if (status == C10D_OK)
    status = c10d_foreach_mul(locals, n, factor, stream);
  free(locals);
  return error_within(__func__, status);
}

static c10d_status check_not_partial(const struct dtensor *tensor) {
  for (int along = 0; along < tensor->mesh->ndim; along++)
    if (is_partial(&tensor->placements[along]))
      return error_along(
          tensor->mesh, along,
          FAIL(C10D_E_TYPE,
               "the norm of %s does not follow from its local tensors" REDISTRIBUTE_FIRST,
               placement_name(&tensor->placements[along]).text));
  return C10D_OK;
}

/* Of the ranks that have the same elements, the first measures them for all. */
static bool is_spare_replica(const c10d_dtensor *tensor, const c10d_mesh *mesh) {
  for (int along = 0; along < mesh->ndim; along++)
    if (c10d_dtensor_placement(tensor, along).kind == C10D_PLACEMENT_REPLICATE &&
        c10d_group_rank(mesh->groups[along]) != 0)
      return true;
  return false;
}

static c10d_status measure(const c10d_dtensor *tensors, size_t n, struct norm_task task,
                           const c10d_call *call, const char *function) {
  c10d_mesh mesh;
  c10d_tensor *locals;
  c10d_status status = list_locals(tensors, n, check_not_partial, &mesh, &locals);
  c10d_group *group = mesh.groups[ALL_DIMS];
  if (status == C10D_OK) {
    for (size_t i = 0; i < n; i++) {
      locals[n + i] = locals[i];
      if (is_spare_replica(&tensors[i], &mesh))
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
