#include "dtensor/plan.h"

struct planner {
  const struct dtensor *out, *in;
  const c10d_mesh *mesh;
  struct layout stored; /* of `out` */
  struct layout held;   /* the same, without the identities that pad a Partial */
  struct layout now;
  struct step *steps;
  size_t count;
};

/* ---- Layouts. ---- */

static bool cuts_along(const struct layout *layout, int along) {
  for (int i = 0; i < layout->count; i++)
    if (layout->cuts[i].along == along)
      return true;
  return false;
}

/* Whether cutting `layout` so gives a part of what `goal` gives, or the other way round: that is,
 * whether the cut is the next one that `goal` has for its dimension. */
static bool is_next_cut(const struct planner *self, struct layout layout, const struct layout *goal,
                        struct cut cut) {
  struct layout same_dim = {0};
  for (int i = 0; i < layout.count; i++)
    if (layout.cuts[i].dim == cut.dim)
      same_dim.cuts[same_dim.count++] = layout.cuts[i];
  same_dim.cuts[same_dim.count++] = cut;
  return layout_exchanges(goal, &same_dim, self->mesh) == 0;
}

/* Chosen sizes fit only the range that they have in their own layout. */
static void add_cut(const struct planner *self, struct layout *layout, const struct layout *owner,
                    struct cut cut) {
  cut.sizes = is_next_cut(self, *layout, owner, cut) ? cut.sizes : NULL;
  layout->cuts[layout->count++] = cut;
}

/* A Shard that becomes an owned Partial stays a Shard, within what the other placements leave. */
static struct layout find_held(const struct planner *self) {
  struct layout held = self->stored;
  for (const struct cut *cut = self->now.cuts; cut < self->now.cuts + self->now.count; cut++)
    if (becomes_owned(&self->out->placements[cut->along], &self->in->placements[cut->along]))
      add_cut(self, &held, &self->now, *cut);
  return held;
}

/* The layout after reducing along `reduced`, a bit for each mesh dimension. What is replicated is
 * cut at once where it can be, as that leaves less to reduce. */
static struct layout layout_after(const struct planner *self, unsigned reduced) {
  struct layout next = self->now;
  for (const struct cut *cut = self->held.cuts; cut < self->held.cuts + self->held.count; cut++)
    if (reduced >> cut->along & 1 ||
        (is_replicated(&self->in->placements[cut->along]) && !cuts_along(&next, cut->along) &&
         is_next_cut(self, next, &self->held, *cut)))
      add_cut(self, &next, &self->held, *cut);
  return next;
}

/* ---- Steps. ---- */

static uint32_t hash_placements(const struct planner *self) {
  uint64_t hash = 0;
  for (int along = 0; along < self->mesh->ndim; along++)
    hash = hash_add(hash_add(hash, placement_code(&self->in->placements[along])),
                    placement_code(&self->out->placements[along]));
  for (size_t dim = 0; dim < self->in->shape.ndim; dim++)
    hash = hash_add(hash, self->in->shape.sizes[dim]);
  return (uint32_t)hash | 1;
}

static struct step *add_step(struct planner *self, enum collective collective, unsigned exchanges,
                             struct layout to) {
  c10d_dtype dtype = self->in->local.dtype;
  struct step *step = &self->steps[self->count++];
  *step = (struct step){.shape = self->in->shape,
                        .call = {.signature = {.count = shape_count(&self->in->shape),
                                               .layout = hash_placements(self),
                                               .collective = (uint8_t)collective,
                                               .dtype = (uint8_t)dtype},
                                 .element_size = dtype_size(dtype)},
                        .place = __builtin_popcount(exchanges) == 1 ? __builtin_ctz(exchanges)
                                                                    : ALL_DIMS,
                        .exchanges = exchanges,
                        .from = self->now,
                        .to = to,
                        .stored = to};
  self->now = to;
  return step;
}

static c10d_status add_reduction(struct planner *self, enum collective collective, unsigned reduced,
                                 const c10d_reduce_op *op) {
  const c10d_tensor *local = &self->in->local;
  struct call *call = &add_step(self, collective, reduced, layout_after(self, reduced))->call;
  call->signature.op_kind = (uint8_t)reduce_op_inside(op)->kind;
  return reduction_lower(op, local->dtype, local->device, &call->reduction);
}

/* The op that reduces along all mesh dimensions at once, or NULL. */
static const c10d_reduce_op *op_for_all_dims(const struct planner *self) {
  const c10d_placement *chosen = self->in->placements;
  for (int along = 1; along < self->mesh->ndim; along++) {
    const c10d_placement *next = &self->in->placements[along];
    if (is_partial_of(chosen, C10D_OP_SUM) && is_partial_sum(next))
      chosen = next;
    else if (is_partial_of(chosen, C10D_OP_PREMUL_SUM)
                 ? !is_partial_of(next, C10D_OP_SUM)
                 : placement_code(chosen) != placement_code(next))
      return NULL;
  }
  return &chosen->op;
}

static c10d_status add_reductions(struct planner *self, enum collective collective) {
  int ndim = self->mesh->ndim;
  unsigned reduced = 0;
  for (int along = 0; along < ndim; along++) {
    const c10d_placement *to = &self->out->placements[along], *from = &self->in->placements[along];
    if (is_partial(from) && !stays_partial(to, from) &&
        is_sharded(to) == (collective == COLLECTIVE_REDUCE_SCATTER))
      reduced |= 1U << along;
  }
  if (reduced == (1U << ndim) - 1 && op_for_all_dims(self))
    return add_reduction(self, collective, reduced, op_for_all_dims(self));
  for (int along = 0; along < ndim; along++)
    if (reduced >> along & 1)
      TRY(add_reduction(self, collective, 1U << along, &self->in->placements[along].op));
  return C10D_OK;
}

/* An allgather, if all ranks of the group send, and want the same. */
static enum collective collective_to_move(const struct planner *self, unsigned exchanges) {
  bool uses_whole_group = __builtin_popcount(exchanges) > 1;
  for (int along = 0; along < self->mesh->ndim; along++)
    if (exchanges >> along & 1 ? cuts_along(&self->held, along)
                               : uses_whole_group && self->mesh->sizes[along] > 1)
      return COLLECTIVE_ALLTOALL_UNEVEN;
  return COLLECTIVE_ALLGATHER;
}

static void add_last_step(struct planner *self) {
  unsigned exchanges = layout_exchanges(&self->held, &self->now, self->mesh);
  if (exchanges)
    add_step(self, collective_to_move(self, exchanges), exchanges, self->held);
  else if (self->count == 0 || layout_exchanges(&self->now, &self->held, self->mesh))
    add_step(self, COLLECTIVE_REDISTRIBUTE, 0, self->held);
  struct step *last = &self->steps[self->count - 1];
  last->stored = self->stored;
  last->is_last = true;
  if (last->call.signature.collective == COLLECTIVE_ALLREDUCE && last->place != ALL_DIMS &&
      becomes_owned(&self->out->placements[last->place], &self->in->placements[last->place]))
    last->call.signature.collective = COLLECTIVE_REDUCE;
}

/* ---- Checks. ---- */

/* A CPU factor is read before the call returns, and a CUDA one when it runs. */
static c10d_status take_factor(const struct site *site, c10d_placement *placement,
                               const c10d_tensor *out) {
  const struct factor *factor = &reduce_op_inside(&placement->op)->factor;
  if (!is_partial(placement) || factor->kind != C10D_FACTOR_TENSOR)
    return C10D_OK;
  if (factor->tensor.device.type == C10D_DEVICE_CPU)
    return c10d_reduce_op_copy(placement->op, NULL, &placement->op);
  if (tensors_overlap(&factor->tensor, out))
    return FAIL(C10D_E_ARGUMENT, "the CUDA factor lies inside the output; give it its own memory");
  return site_check(site, &factor->tensor, "the factor");
}

static bool is_view_of(const struct dtensor *part, const struct dtensor *whole) {
  struct box inner = dtensor_own_box(part), outer = dtensor_own_box(whole);
  size_t offset;
  return box_is_contiguous_in(&inner, &outer, &offset) &&
         (uintptr_t)part->local.data ==
             (uintptr_t)whole->local.data + offset * dtype_size(part->local.dtype);
}

/* A collective's input is packed first if it must be, so there two shards may share their start. */
static c10d_status check_overlap(const struct planner *self) {
  const struct dtensor *out = self->out, *in = self->in;
  bool swaps_shards = out->local.data == in->local.data && !step_is_local(self->steps) &&
                      self->stored.count > 0 && self->steps->from.count > 0;
  if (!tensors_overlap(&out->local, &in->local) || swaps_shards || is_view_of(out, in) ||
      is_view_of(in, out))
    return C10D_OK;
  return FAIL(C10D_E_ARGUMENT, "`out` and an input overlap, but not as an in-place call needs");
}

c10d_status plan_steps(struct dtensor *out, struct dtensor *in, void *stream, struct step *steps,
                       size_t *count) {
  const c10d_mesh *mesh = out->mesh;
  struct site site = {in->local.device, stream};
  for (int along = 0; along < mesh->ndim; along++) {
    TRY(take_factor(&site, &out->placements[along], &out->local));
    TRY(take_factor(&site, &in->placements[along], &out->local));
  }
  struct planner self = {out,
                         in,
                         mesh,
                         .stored = layout_of(mesh, out->placements),
                         .now = layout_of(mesh, in->placements),
                         .steps = steps};
  self.held = find_held(&self);
  TRY(add_reductions(&self, COLLECTIVE_REDUCE_SCATTER));
  TRY(add_reductions(&self, COLLECTIVE_ALLREDUCE));
  add_last_step(&self);
  TRY(check_overlap(&self));
  steps->in = in->local.data;
  steps[self.count - 1].out = out->local.data;
  *count = self.count;
  struct box held = layout_box(&self.held, mesh, &out->shape, mesh_own_rank(mesh));
  return term_work_plan(out, in, &held, &steps[self.count - 1].term_work);
}
