#include "dtensor/redistribution.h"

/* ---- Running it, on the CPU or on a GPU's stream. ---- */

static char *part_at(char *packed, const struct cut *cut, int rank, size_t size) {
  return packed + cut_start(cut, rank) * size;
}

static c10d_status run_packed(struct backend *backend, struct call call, const struct site *site,
                              const struct redistribution *self, char *packed_in,
                              char *packed_out) {
  size_t size = call.element_size;
  for (int rank = 0; rank < backend->size && packed_in; rank++)
    TRY(take_shard(site, &self->sent, size, rank, part_at(packed_in, &self->sent, rank, size),
                   self->in.local.data));
  call.in = packed_in ? packed_in : call.in;
  call.out = packed_out ? packed_out : call.out;
  TRY(backend_run(backend, &call));
  for (int rank = 0; rank < backend->size && packed_out; rank++)
    TRY(put_shard(site, &self->received, size, rank, self->out.local.data,
                  part_at(packed_out, &self->received, rank, size)));
  return C10D_OK;
}

static c10d_status communicate(struct backend *backend, const struct call *call,
                               const struct site *site, const struct redistribution *self) {
  void *packed_in = NULL, *packed_out = NULL;
  c10d_status status = C10D_OK;
  if (self->packs)
    status = site_borrow(site, tensor_bytes(&self->in.local), &packed_in);
  if (self->unpacks && status == C10D_OK)
    status = site_borrow(site, tensor_bytes(&self->out.local), &packed_out);
  if (status == C10D_OK)
    status = run_packed(backend, *call, site, self, packed_in, packed_out);
  site_return(site, packed_in);
  site_return(site, packed_out);
  return status;
}

c10d_status redistribution_run(const struct redistribution *self, struct backend *backend,
                               const struct call *outer) {
  struct site site = {self->in.local.device, outer->stream};
  struct call call = call_within(outer, self->call);
  if (call.signature.collective == COLLECTIVE_REDISTRIBUTE)
    return convert_locally(&site, &self->out, &self->in);
  TRY(communicate(backend, &call, &site, self));
  if (call.signature.collective != COLLECTIVE_REDUCE)
    return C10D_OK;
  c10d_dtensor reduced = self->out; /* only rank 0 has it, and only rank 0 reads it */
  reduced.placement = c10d_placement_replicate();
  return convert_locally(&site, &self->out, &reduced);
}

/* ---- Planning it. ---- */

static bool divides_evenly(const c10d_dtensor *tensor) {
  return !is_sharded(&tensor->placement) ||
         tensor->shape.sizes[tensor->placement.dim] % (size_t)c10d_group_size(tensor->group) == 0;
}

static enum collective choose_collective(const c10d_dtensor *out, const c10d_dtensor *in) {
  const c10d_placement *to = &out->placement, *from = &in->placement;
  if (converts_locally(to, from))
    return COLLECTIVE_REDISTRIBUTE;
  if (is_sharded(from) && is_sharded(to))
    return divides_evenly(out) && divides_evenly(in) ? COLLECTIVE_ALLTOALL
                                                     : COLLECTIVE_ALLTOALL_UNEVEN;
  if (is_sharded(from))
    return COLLECTIVE_ALLGATHER;
  if (is_sharded(to))
    return COLLECTIVE_REDUCE_SCATTER;
  return placement_repeats(to) ? COLLECTIVE_ALLREDUCE : COLLECTIVE_REDUCE;
}

/* Cuts the local tensor of `tensor` as `other` is sharded. */
static struct cut cut_as(const c10d_dtensor *tensor, const c10d_dtensor *other) {
  c10d_shape own = dtensor_local_shape(tensor, c10d_group_rank(tensor->group));
  return cut_of(&own, other->placement.dim, c10d_group_size(tensor->group));
}

/* Even parts have no `starts`, which lets a backend use its own collective. */
static struct partition parts_of(const struct cut *cut, int size, size_t *starts) {
  for (int rank = 0; rank <= size && starts; rank++)
    starts[rank] = cut_start(cut, rank);
  return (struct partition){starts, cut_count(cut, 0), cut_start(cut, size)};
}

static void plan_parts(struct redistribution *self, size_t *starts) {
  struct call *call = &self->call;
  int size = c10d_group_size(self->in.group);
  const c10d_dtensor *out = &self->out, *in = &self->in;
  bool even = divides_evenly(out) && divides_evenly(in);
  if (is_sharded(&out->placement)) {
    self->sent = cut_as(in, out);
    self->packs =
        in->local.count > 0 && (!cut_is_contiguous(&self->sent) ||
                                (is_sharded(&in->placement) && in->local.data == out->local.data));
    call->parts = call->sent_parts = parts_of(&self->sent, size, even ? NULL : starts);
  }
  if (is_sharded(&in->placement)) {
    self->received = cut_as(out, in);
    self->unpacks = out->local.count > 0 && !cut_is_contiguous(&self->received);
    call->parts = parts_of(&self->received, size, even ? NULL : starts + size + 1);
  }
  if (even && call->signature.collective == COLLECTIVE_ALLTOALL)
    call->signature.count = call->parts.total;
  else if (even)
    call->signature.count = call->parts.longest;
}

static uint32_t hash_layout(const struct redistribution *self) {
  uint64_t hash =
      hash_add(placement_code(&self->in.placement), placement_code(&self->out.placement));
  for (size_t dim = 0; dim < self->in.shape.ndim; dim++)
    hash = hash_add(hash, self->in.shape.sizes[dim]);
  return (uint32_t)hash | 1;
}

static c10d_status plan(struct redistribution *self, size_t *starts) {
  struct call *call = &self->call;
  const c10d_tensor *in = &self->in.local;
  enum collective collective = choose_collective(&self->out, &self->in);
  *call = (struct call){.signature = {.count = shape_count(&self->in.shape),
                                      .layout = hash_layout(self),
                                      .collective = (uint8_t)collective,
                                      .dtype = (uint8_t)in->dtype},
                        .out = self->out.local.data,
                        .in = in->data,
                        .element_size = dtype_size(in->dtype)};
  if (collective == COLLECTIVE_REDISTRIBUTE)
    return C10D_OK;
  if (is_sharded(&self->in.placement) || is_sharded(&self->out.placement))
    plan_parts(self, starts);
  if (!is_partial(&self->in.placement))
    return C10D_OK;
  call->signature.op_kind = (uint8_t)reduce_op_inside(&self->in.placement.op)->kind;
  return reduction_lower(&self->in.placement.op, in->dtype, in->device, &call->reduction);
}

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

c10d_status redistribution_plan(struct redistribution *self, void *stream, size_t *starts) {
  struct site site = {self->in.local.device, stream};
  TRY(dtensors_check_alike(&self->out, "`out`", &self->in, "`in`"));
  TRY(site_check(&site, &self->in.local, "`in`"));
  TRY(site_check(&site, &self->out.local, "`out`"));
  TRY(take_factor(&site, &self->out.placement, &self->out.local));
  TRY(take_factor(&site, &self->in.placement, &self->out.local));
  TRY(conversion_check(&self->out, &self->in));
  return plan(self, starts);
}
