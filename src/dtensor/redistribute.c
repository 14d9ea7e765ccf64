/* The public redistributions, and the checks that a list adds. One tensor is a list of one. */
#include "dtensor/plan.h"
#include "dtensor/schedule.h"
#include "process_group/lists/overlap.h"

enum { EXTENTS_EACH = 1 + 2 * C10D_MAX_MESH_DIMS }; /* at most, a pair's output and its factors */

struct pair {
  struct dtensor out, in;
};

/* A bucket of small tensors has one factor, and ranks must agree on which share a bucket. */
static c10d_status check_like_first(const struct dtensor *in, c10d_device device,
                                    const c10d_placement *partials[C10D_MAX_MESH_DIMS]) {
  if (!device_equal(in->local.device, device))
    return FAIL(C10D_E_TYPE, "it is on %s, but the first is on %s",
                device_name(in->local.device).text, device_name(device).text);
  for (int along = 0; along < in->mesh->ndim; along++) {
    const c10d_placement *own = &in->placements[along];
    if (is_partial(own) && partials[along] && !placement_equal(partials[along], own))
      return error_along(
          in->mesh, along,
          FAIL(C10D_E_ARGUMENT, "its op is not that of the partial inputs before it"));
    partials[along] = is_partial(own) ? own : partials[along];
  }
  return C10D_OK;
}

static c10d_status check_pairs_apart(const struct pair *pairs, size_t n, struct extent *extents) {
  size_t used = 0;
  struct extent clash[2];
  for (size_t i = 0; i < n; i++) {
    const c10d_tensor *out = &pairs[i].out.local, *in = &pairs[i].in.local;
    bool in_place = tensors_overlap(out, in);
    extents[used++] = extent_of(in_place && in->count > out->count ? in : out, i, true);
    if (!in_place)
      extents[used++] = extent_of(in, i, false);
  }
  if (extents_clash(extents, used, clash))
    return FAIL(C10D_E_ARGUMENT, "pairs %zu and %zu overlap", clash[0].index, clash[1].index);
  return C10D_OK;
}

static size_t list_factors(const struct dtensor *tensor, size_t index, struct extent *extents) {
  size_t used = 0;
  for (int along = 0; along < tensor->mesh->ndim; along++) {
    const struct factor *factor = &reduce_op_inside(&tensor->placements[along].op)->factor;
    if (is_partial(&tensor->placements[along]) && factor->kind == C10D_FACTOR_TENSOR)
      extents[used++] = extent_of(&factor->tensor, index, false);
  }
  return used;
}

/* A CUDA factor is read when its pair runs, by when another pair may have written over it. The
 * plans have made every other factor a scalar. */
static c10d_status check_factors_apart(const struct pair *pairs, size_t n, struct extent *extents) {
  size_t used = 0;
  struct extent clash[2];
  for (size_t i = 0; i < n; i++) {
    used += list_factors(&pairs[i].out, i, extents + used);
    used += list_factors(&pairs[i].in, i, extents + used);
  }
  if (used == 0)
    return C10D_OK;
  for (size_t i = 0; i < n; i++)
    extents[used++] = extent_of(&pairs[i].out.local, i, true);
  if (!extents_clash(extents, used, clash))
    return C10D_OK;
  return FAIL(C10D_E_ARGUMENT,
              "the CUDA factor of pair %zu lies inside the output of pair %zu; give it its own "
              "memory",
              clash[clash[0].written].index, clash[clash[1].written].index);
}

static c10d_status plan_pair(struct schedule *schedule, struct pair *pair) {
  struct site site = {pair->in.local.device, schedule->options ? schedule->options->stream : NULL};
  size_t count;
  TRY(dtensors_check_alike(&pair->out, "`out`", &pair->in, "`in`"));
  TRY(site_check(&site, &pair->in.local, "`in`"));
  TRY(site_check(&site, &pair->out.local, "`out`"));
  TRY(plan_steps(&pair->out, &pair->in, site.stream, schedule->steps + schedule->count, &count));
  schedule->count += count;
  return C10D_OK;
}

static c10d_status plan_list(struct schedule *schedule, const struct operands *operands) {
  const c10d_dtensor *outs = operands->arguments[0].tensors, *ins = operands->arguments[1].tensors;
  const c10d_placement *partials[C10D_MAX_MESH_DIMS] = {0};
  size_t n = operands->length;
  TRY(call_options_check(schedule->options));
  c10d_group *group = schedule->mesh->groups[ALL_DIMS];
  TRY(space_reserve(&group->plan_space,
                    n * (sizeof(struct pair) + EXTENTS_EACH * sizeof(struct extent) +
                         most_steps(schedule->mesh) * sizeof(struct step))));
  struct pair *pairs = group->plan_space.memory;
  struct extent *extents = (struct extent *)(pairs + n);
  schedule->steps = (struct step *)(extents + EXTENTS_EACH * n);
  schedule->device = ins->local.device;
  for (size_t i = 0; i < n; i++) {
    pairs[i] =
        (struct pair){dtensor_of(&outs[i], schedule->mesh), dtensor_of(&ins[i], schedule->mesh)};
    c10d_status status = plan_pair(schedule, &pairs[i]);
    if (status == C10D_OK)
      status = check_like_first(&pairs[i].in, schedule->device, partials);
    if (status != C10D_OK)
      return n == 1 ? status : FAIL(status, "pair %zu: %s", i, c10d_last_error());
  }
  if (n == 1)
    return C10D_OK;
  TRY(check_pairs_apart(pairs, n, extents));
  return check_factors_apart(pairs, n, extents);
}

static c10d_status redistribute(const struct operands *operands, const c10d_call *call,
                                const char *function) {
  c10d_mesh mesh;
  struct schedule schedule = {&mesh, .options = call, .function = function};
  call_options_clear_work(call);
  c10d_status status = operands_check(operands, &mesh);
  if (status == C10D_OK)
    status = plan_list(&schedule, operands);
  return status == C10D_OK ? schedule_submit(&schedule)
                           : mesh_refuse(&mesh, call, function, status);
}

c10d_status c10d_dtensor_redistribute(const c10d_dtensor *out, const c10d_dtensor *in,
                                      const c10d_call *call) {
  return redistribute(&(struct operands){{{"out", out}, {"in", in}}, false, 1}, call, __func__);
}

c10d_status c10d_dtensor_redistribute_many(const c10d_dtensor *outs, const c10d_dtensor *ins,
                                           size_t n, const c10d_call *call) {
  return redistribute(&(struct operands){{{"outs", outs}, {"ins", ins}}, true, n}, call, __func__);
}
