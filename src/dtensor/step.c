#include "dtensor/step.h"

/* Lists need parts of one length. Up to here, padding costs less than messages of its own. */
#define MOST_PADDED_BYTES (256 * KIB)

/* ---- Pieces. ---- */

static int ranks_of(const struct step *step, const c10d_mesh *mesh) {
  return c10d_group_size(mesh->groups[step->place]);
}

static struct box own_box(const struct step *step, const c10d_mesh *mesh,
                          const struct layout *layout) {
  return layout_box(layout, mesh, &step->shape, mesh_own_rank(mesh));
}

static struct stored_box memory_of(const struct step *step, const c10d_mesh *mesh, bool sending) {
  return (struct stored_box){own_box(step, mesh, sending ? &step->from : &step->stored),
                             sending ? step->in : step->out};
}

static c10d_tensor bytes_of(const struct step *step, struct stored_box memory) {
  return (c10d_tensor){memory.data, box_count(&memory.box) * step->call.element_size, C10D_UINT8,
                       C10D_CPU};
}

c10d_tensor step_in(const struct step *step, const c10d_mesh *mesh) {
  return bytes_of(step, memory_of(step, mesh, true));
}

c10d_tensor step_out(const struct step *step, const c10d_mesh *mesh) {
  return bytes_of(step, memory_of(step, mesh, false));
}

/* Between two ranks of the step's group. */
static struct box piece_between(const struct step *step, const c10d_mesh *mesh, int sender,
                                int receiver) {
  sender = mesh_peer(mesh, step->place, sender);
  receiver = mesh_peer(mesh, step->place, receiver);
  for (int along = 0; along < mesh->ndim; along++)
    if (!(step->exchanges >> along & 1) &&
        mesh_coordinate(mesh, sender, along) != mesh_coordinate(mesh, receiver, along))
      return (struct box){.ndim = 1};
  struct box has = layout_box(&step->from, mesh, &step->shape, sender);
  struct box wants = layout_box(&step->to, mesh, &step->shape, receiver);
  return box_intersection(&has, &wants);
}

static int part_count(const struct step *step, const c10d_mesh *mesh, bool sending) {
  return collective_has(step->call.signature.collective, sending ? SPLITS : JOINS)
             ? ranks_of(step, mesh)
             : 1;
}

static struct box piece_of(const struct step *step, const c10d_mesh *mesh, bool sending, int part) {
  int own = c10d_group_rank(mesh->groups[step->place]);
  int peer = part_count(step, mesh, sending) > 1 ? part : own;
  return piece_between(step, mesh, sending ? own : peer, sending ? peer : own);
}

/* ---- Preparing. ---- */

static struct partition measure_parts(const struct step *step, const c10d_mesh *mesh, bool sending,
                                      size_t *starts) {
  struct partition parts = {starts, 0, 0};
  starts[0] = 0;
  for (int part = 0; part < part_count(step, mesh, sending); part++) {
    struct box piece = piece_of(step, mesh, sending, part);
    parts.longest = max_size(parts.longest, box_count(&piece));
    starts[part + 1] = parts.total += box_count(&piece);
  }
  return parts;
}

/* Along one mesh dimension, a piece's size is a factor of the sender's times one of the receiver's.
 * So all ranks can tell from rank 0's pieces. */
static bool alltoall_is_even(const struct step *step, const c10d_mesh *mesh) {
  struct box first = piece_between(step, mesh, 0, 0);
  bool even = step->place != ALL_DIMS && box_count(&first) > 0;
  for (int rank = 1; even && rank < ranks_of(step, mesh); rank++) {
    struct box sent = piece_between(step, mesh, 0, rank), got = piece_between(step, mesh, rank, 0);
    even = box_count(&sent) == box_count(&first) && box_count(&got) == box_count(&first);
  }
  return even;
}

static void locate_flow(const struct step *step, const c10d_mesh *mesh, bool sending,
                        struct flow *flow) {
  struct stored_box memory = memory_of(step, mesh, sending);
  size_t first = 0, offset;
  flow->lies_flat = true;
  for (int part = 0; part < part_count(step, mesh, sending); part++) {
    struct box piece = piece_of(step, mesh, sending, part);
    if (box_count(&piece) == 0)
      continue;
    flow->lies_flat &= box_is_contiguous_in(&piece, &memory.box, &offset);
    first = flow->count ? first : offset;
    flow->lies_flat &=
        offset == first + flow->count && partition_part(&flow->parts, part).start == flow->count;
    flow->count += box_count(&piece);
  }
  flow->data = first ? memory.data + first * step->call.element_size : memory.data;
  flow->is_staged = flow->parts.total > 0 && (!flow->lies_flat || flow->count < flow->parts.total);
}

/* Whether the collective's two sides overlap in any way but its own in-place form. */
static bool flows_clash(const struct step *step, int rank) {
  const struct flow *sent = &step->sent, *received = &step->received;
  unsigned traits = collective_traits(step->call.signature.collective);
  size_t size = step->call.element_size;
  c10d_tensor in = {sent->data, sent->count * size, C10D_UINT8, C10D_CPU};
  c10d_tensor out = {received->data, received->count * size, C10D_UINT8, C10D_CPU};
  if (sent->is_staged || received->is_staged || !tensors_overlap(&in, &out))
    return false;
  size_t own_in = traits & SPLITS ? partition_part(&sent->parts, rank).start : 0;
  size_t own_out = traits & JOINS ? partition_part(&received->parts, rank).start : 0;
  return (traits & SPLITS && traits & JOINS) ||
         sent->data + own_in * size != received->data + own_out * size;
}

/* Even parts have no `starts`, which lets a backend use its own collective. */
static void make_parts_even(struct step *step, const c10d_mesh *mesh, size_t longest) {
  step->sent.parts =
      (struct partition){NULL, longest, longest * (size_t)part_count(step, mesh, true)};
  step->received.parts =
      (struct partition){NULL, longest, longest * (size_t)part_count(step, mesh, false)};
  step->call.signature.count =
      step->call.signature.collective == COLLECTIVE_ALLTOALL ? step->received.parts.total : longest;
}

void step_prepare(struct step *step, const c10d_mesh *mesh, bool has_company, size_t *starts) {
  struct signature *signature = &step->call.signature;
  if (step_is_local(step))
    return;
  size_t ranks = (size_t)ranks_of(step, mesh);
  step->sent.parts = measure_parts(step, mesh, true, starts);
  step->received.parts = measure_parts(step, mesh, false, starts + ranks + 1);
  bool joins = collective_has(signature->collective, JOINS);
  struct partition parts = joins ? step->received.parts : step->sent.parts;
  size_t padded = parts.longest * (size_t)part_count(step, mesh, !joins);
  bool even = padded == parts.total;
  if (signature->collective == COLLECTIVE_ALLTOALL_UNEVEN) {
    even = alltoall_is_even(step, mesh);
    signature->collective = even ? COLLECTIVE_ALLTOALL : COLLECTIVE_ALLTOALL_UNEVEN;
  } else if (signature->collective != COLLECTIVE_REDUCE) {
    step->joins = has_company && (even || padded * step->call.element_size <= MOST_PADDED_BYTES);
  }
  if (even || step->joins)
    make_parts_even(step, mesh, parts.longest);
  locate_flow(step, mesh, true, &step->sent);
  locate_flow(step, mesh, false, &step->received);
  step->sent.is_staged |= flows_clash(step, c10d_group_rank(mesh->groups[step->place]));
  step->call.sent_parts = step->sent.parts;
  step->call.parts = joins ? step->received.parts : step->sent.parts;
  step->call.in = step->sent.data;
  step->call.out = step->received.data;
}

/* ---- Running. ---- */

static c10d_status finish(const struct step *step, const c10d_mesh *mesh, const struct site *site) {
  if (!step->term_work.pads && step->term_work.scaling_count == 0)
    return C10D_OK;
  struct stored_box out = memory_of(step, mesh, false);
  struct box held = own_box(step, mesh, &step->to);
  return term_work_run(&step->term_work, site, step->call.signature.dtype, &out, &held);
}

c10d_status step_run_locally(const struct step *step, const c10d_mesh *mesh,
                             const struct site *site) {
  struct stored_box in = memory_of(step, mesh, true), out = memory_of(step, mesh, false);
  struct box held = own_box(step, mesh, &step->to);
  if (!step->term_work.holds_nothing)
    TRY(box_copy(site, &held, step->call.element_size, &out, &in));
  return finish(step, mesh, site);
}

static size_t staged_bytes(const struct step *step, const struct flow *flow) {
  return flow->is_staged ? round_up(flow->parts.total * step->call.element_size, CACHE_LINE) : 0;
}

/* Packs the input, or spreads out the output. */
static c10d_status copy_staged(const struct runner *runner, const struct step *step, bool sending,
                               char *staged) {
  const struct flow *flow = sending ? &step->sent : &step->received;
  size_t size = step->call.element_size;
  if (!flow->is_staged)
    return C10D_OK;
  if (flow->lies_flat)
    return site_copy(&runner->site,
                     (struct rows){sending ? staged : flow->data, sending ? flow->data : staged, 0,
                                   0, flow->count * size, 1});
  struct stored_box memory = memory_of(step, runner->mesh, sending);
  for (int part = 0; part < part_count(step, runner->mesh, sending); part++) {
    struct stored_box packed = {piece_of(step, runner->mesh, sending, part),
                                staged + partition_part(&flow->parts, part).start * size};
    TRY(box_copy(&runner->site, &packed.box, size, sending ? &packed : &memory,
                 sending ? &memory : &packed));
  }
  return C10D_OK;
}

/* The steps of one collective: those from `first` to `end` that join, or just one that does not. */
struct company {
  const struct step *first, *end;
};

#define FOR_EACH_STEP(step, company)                                                               \
  for (const struct step *step = (company).first; (step) < (company).end; (step)++)                \
    if ((step)->joins == (company).first->joins)

static struct call call_of(const struct runner *runner, const struct step *first, size_t count) {
  struct call call = first->call;
  enum collective each = call.signature.collective;
  call.in = runner->items->in;
  call.out = runner->items->out;
  if (first->joins)
    call = (struct call){
        .signature = {.count = count,
                      .collective = each == COLLECTIVE_ALLREDUCE   ? COLLECTIVE_ALLREDUCE_MANY
                                    : each == COLLECTIVE_ALLGATHER ? COLLECTIVE_ALLGATHER_MANY
                                                                   : COLLECTIVE_REDUCE_SCATTER_MANY,
                      .op_kind = call.signature.op_kind},
        .items = runner->items};
  return call_within(runner->outer, call);
}

static c10d_status run_staged(const struct runner *runner, struct company company, char *staging) {
  struct list_item *item = runner->items;
  FOR_EACH_STEP(step, company) {
    char *in = step->sent.is_staged ? staging : step->sent.data;
    staging += staged_bytes(step, &step->sent);
    char *out = step->received.is_staged ? staging : step->received.data;
    staging += staged_bytes(step, &step->received);
    TRY(copy_staged(runner, step, true, in));
    *item++ = (struct list_item){out, in, step->call.signature.count, step->call.signature.dtype,
                                 step->call.reduction};
  }
  struct call call = call_of(runner, company.first, (size_t)(item - runner->items));
  TRY(backend_run(runner->backend, &call));
  item = runner->items;
  FOR_EACH_STEP(step, company) {
    TRY(copy_staged(runner, step, false, item++->out));
    TRY(finish(step, runner->mesh, &runner->site));
  }
  return C10D_OK;
}

static c10d_status run_company(const struct runner *runner, struct company company) {
  size_t bytes = 0;
  bool sends_padding = false;
  char none;
  void *staging = NULL;
  FOR_EACH_STEP(step, company) {
    bytes += staged_bytes(step, &step->sent) + staged_bytes(step, &step->received);
    sends_padding |= step->sent.count < step->sent.parts.total;
  }
  if (bytes == 0)
    return run_staged(runner, company, &none);
  TRY(site_borrow(&runner->site, bytes, &staging));
  struct rows all = {.to = staging, .bytes = sends_padding ? bytes : 0, .count = 1};
  c10d_status status = site_fill(&runner->site, all, (struct pattern){{0}});
  if (status == C10D_OK)
    status = run_staged(runner, company, staging);
  site_return(&runner->site, staging);
  return status;
}

c10d_status run_stage(const struct runner *runner, const struct step *steps, size_t count) {
  bool has_joined = false;
  for (const struct step *step = steps; step < steps + count; step++) {
    if (step_is_local(step))
      TRY(step_run_locally(step, runner->mesh, &runner->site));
    else if (!step->joins || !has_joined)
      TRY(run_company(runner, (struct company){step, step->joins ? steps + count : step + 1}));
    has_joined |= step->joins;
  }
  return C10D_OK;
}
