/* The public redistributions. One tensor is a list of one, which keeps its own signature. */
#include "dtensor/redistribution.h"
#include "process_group/lists/overlap.h"
#include "process_group/submit.h"

/* A request's arguments. The arrays that it points to follow it. */
struct pair_list {
  size_t count;
  struct call allreduces; /* of the pairs that need only that, where there are several */
  struct redistribution pairs[];
};

static bool joins_allreduces(const struct pair_list *list, const struct redistribution *pair) {
  return list->count > 1 && pair->call.signature.collective == COLLECTIVE_ALLREDUCE;
}

static c10d_status run(struct backend *backend, const struct call *call, const void *arguments) {
  const struct pair_list *list = arguments;
  struct call allreduces = call_within(call, list->allreduces);
  if (allreduces.signature.count > 0)
    TRY(backend_run(backend, &allreduces));
  for (const struct redistribution *pair = list->pairs; pair < list->pairs + list->count; pair++)
    if (!joins_allreduces(list, pair))
      TRY(redistribution_run(pair, backend, call));
  return C10D_OK;
}

static c10d_status run_on_cpu(struct request *request) {
  return run(request->group->backends[C10D_DEVICE_CPU], &request->call, request->arguments);
}

static const struct gpu_procedure run_on_gpu = {NULL, run};

static bool pairs_overlap(const struct request *request, const c10d_tensor *tensor) {
  const struct pair_list *list = request->arguments;
  for (const struct redistribution *pair = list->pairs; pair < list->pairs + list->count; pair++)
    if (tensors_overlap(&pair->in.local, tensor) || tensors_overlap(&pair->out.local, tensor))
      return true;
  return false;
}

/* ---- What a list adds. ---- */

enum { EXTENTS_EACH = 3 }; /* at most, a pair's output and two factors */

/* A bucket of small tensors has one factor, and ranks must agree on which share a bucket. */
static c10d_status check_like_first(const struct pair_list *list, const c10d_dtensor *in,
                                    const c10d_placement **partial) {
  c10d_device device = list->pairs->in.local.device;
  if (!device_equal(in->local.device, device))
    return FAIL(C10D_E_TYPE, "it is on %s, but the first is on %s",
                device_name(in->local.device).text, device_name(device).text);
  if (!is_partial(&in->placement))
    return C10D_OK;
  if (*partial && !placement_equal(*partial, &in->placement))
    return FAIL(C10D_E_ARGUMENT, "its op is not that of the partial inputs before it");
  *partial = &in->placement;
  return C10D_OK;
}

static c10d_status check_pairs_apart(const struct pair_list *list, struct extent *extents) {
  size_t used = 0;
  struct extent clash[2];
  for (size_t i = 0; i < list->count; i++) {
    const c10d_tensor *out = &list->pairs[i].out.local, *in = &list->pairs[i].in.local;
    bool in_place = tensors_overlap(out, in);
    extents[used++] = extent_of(in_place && in->count > out->count ? in : out, i, true);
    if (!in_place)
      extents[used++] = extent_of(in, i, false);
  }
  if (extents_clash(extents, used, clash))
    return FAIL(C10D_E_ARGUMENT, "pairs %zu and %zu overlap", clash[0].index, clash[1].index);
  return C10D_OK;
}

/* A CUDA factor is read when its pair runs, by when another pair may have written over it. The
 * plans have made every other factor a scalar. */
static c10d_status check_factors_apart(const struct pair_list *list, struct extent *extents) {
  size_t used = 0;
  struct extent clash[2];
  for (size_t i = 0; i < list->count; i++) {
    const c10d_placement sides[] = {list->pairs[i].out.placement, list->pairs[i].in.placement};
    for (size_t side = 0; side < LENGTH(sides); side++) {
      const struct factor *factor = &reduce_op_inside(&sides[side].op)->factor;
      if (is_partial(&sides[side]) && factor->kind == C10D_FACTOR_TENSOR)
        extents[used++] = extent_of(&factor->tensor, i, false);
    }
  }
  if (used == 0)
    return C10D_OK;
  for (size_t i = 0; i < list->count; i++)
    extents[used++] = extent_of(&list->pairs[i].out.local, i, true);
  if (!extents_clash(extents, used, clash))
    return C10D_OK;
  return FAIL(C10D_E_ARGUMENT,
              "the CUDA factor of pair %zu lies inside the output of pair %zu; give it its own "
              "memory",
              clash[clash[0].written].index, clash[clash[1].written].index);
}

static struct call describe_list(struct pair_list *list, struct list_item *items) {
  struct signature *shared = &list->allreduces.signature;
  uint64_t layout = 0;
  list->allreduces.items = items;
  shared->collective = COLLECTIVE_ALLREDUCE_MANY;
  for (const struct redistribution *pair = list->pairs; pair < list->pairs + list->count; pair++) {
    const struct call *call = &pair->call;
    layout = hash_add(layout, (uint64_t)call->signature.dtype << 32 | call->signature.layout);
    if (!joins_allreduces(list, pair))
      continue;
    shared->op_kind = call->signature.op_kind;
    items[shared->count++] = (struct list_item){call->out, call->in, call->signature.count,
                                                call->signature.dtype, call->reduction};
  }
  return (struct call){.signature = {.count = list->count,
                                     .layout = (uint32_t)layout | 1,
                                     .collective = COLLECTIVE_REDISTRIBUTE}};
}

/* ---- The calls. ---- */

static c10d_status describe(struct request *request, const c10d_dtensor *outs,
                            const c10d_dtensor *ins, size_t n) {
  c10d_group *group = request->group;
  size_t starts_each = redistribution_starts(group->mesh.size);
  TRY(request_space(request,
                    sizeof(struct pair_list) +
                        n * (sizeof(struct redistribution) + sizeof(struct list_item) +
                             EXTENTS_EACH * sizeof(struct extent) + starts_each * sizeof(size_t))));
  struct pair_list *list = request->arguments;
  struct list_item *items = (struct list_item *)(list->pairs + n);
  struct extent *extents = (struct extent *)(items + n);
  size_t *starts = (size_t *)(extents + EXTENTS_EACH * n);
  const c10d_placement *partial = NULL;
  *list = (struct pair_list){.count = n};
  for (size_t i = 0; i < n; i++, starts += starts_each) {
    struct redistribution *pair = &list->pairs[i];
    *pair = (struct redistribution){.out = dtensor_settled(&outs[i], group),
                                    .in = dtensor_settled(&ins[i], group)};
    c10d_status status =
        redistribution_plan(pair, request->options ? request->options->stream : NULL, starts);
    if (status == C10D_OK)
      status = check_like_first(list, &pair->in, &partial);
    if (status != C10D_OK)
      return n == 1 ? status : FAIL(status, "pair %zu: %s", i, c10d_last_error());
  }
  request->device = ins->local.device;
  request->perform = run_on_cpu;
  request->overlaps = pairs_overlap;
  request->perform_on_gpu = &run_on_gpu;
  request->call = n == 1 ? list->pairs->call : describe_list(list, items);
  if (n == 1)
    return C10D_OK;
  TRY(check_pairs_apart(list, extents));
  return check_factors_apart(list, extents);
}

static c10d_status redistribute(const struct operands *operands, const c10d_call *call,
                                const char *function) {
  c10d_group *group;
  c10d_status verdict = operands_check(operands, &group);
  if (verdict != C10D_OK)
    return refuse_before_request(group, call, function, verdict);
  struct request request;
  TRY(request_start(&request, group, call, function));
  return submit(&request, describe(&request, operands->arguments[0].tensors,
                                   operands->arguments[1].tensors, operands->length));
}

c10d_status c10d_dtensor_redistribute(const c10d_dtensor *out, const c10d_dtensor *in,
                                      const c10d_call *call) {
  return redistribute(&(struct operands){{{"out", out}, {"in", in}}, false, 1}, call, __func__);
}

c10d_status c10d_dtensor_redistribute_many(const c10d_dtensor *outs, const c10d_dtensor *ins,
                                           size_t n, const c10d_call *call) {
  return redistribute(&(struct operands){{{"outs", outs}, {"ins", ins}}, true, n}, call, __func__);
}
