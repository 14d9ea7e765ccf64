/* The collectives of pieces.h: each checks and copies its lists. */
#include "kernels/site.h"
#include "process_group/accumulator.h"
#include "process_group/describe.h"
#include "process_group/procedure.h"

/* The arguments of either form. */
struct given {
  enum collective collective;
  c10d_tensor out;
  const size_t *counts;
  c10d_reduce_op op;
  const c10d_tensor *pieces;
  c10d_accumulator *accumulator; /* in their place */
};

/* Its lists follow it. */
struct pieces_task {
  struct pieces pieces;
  c10d_tensor out, like;
  size_t source_count;
};

static c10d_tensor source_tensor(const struct pieces_task *task, size_t index) {
  c10d_tensor tensor = task->like;
  tensor.data = (void *)task->pieces.sources[index].data;
  return tensor;
}

static c10d_status check_addresses(const void *arguments) {
  const struct pieces_task *task = arguments;
  const struct reduction *reduction = &task->pieces.reduction;
  struct site site = {task->out.device, NULL};
  c10d_tensor factor = {(void *)reduction->device_factor, reduction->device_factor != NULL,
                        reduction->device_factor_dtype, site.device};
  for (size_t i = 0; i < task->source_count; i++) {
    c10d_tensor piece = source_tensor(task, i);
    TRY(site_check(&site, &piece, "a piece"));
  }
  if (tensors_overlap(&factor, &task->out))
    return FAIL(C10D_E_ARGUMENT, "the CUDA factor lies inside the output; give it its own memory");
  TRY(site_check(&site, &factor, "the factor"));
  return site_check(&site, &task->out, "`out`");
}

static bool overlaps(const struct request *request, const c10d_tensor *tensor) {
  const struct pieces_task *task = request->arguments;
  for (size_t i = 0; i < task->source_count; i++) {
    c10d_tensor piece = source_tensor(task, i);
    if (tensors_overlap(&piece, tensor))
      return true;
  }
  return tensors_overlap(&task->out, tensor);
}

static c10d_status enqueue(struct backend *backend, const struct call *call,
                           const void *arguments) {
  return reduce_pieces(backend, call, &((const struct pieces_task *)arguments)->pieces);
}

static c10d_status check_like(const struct mesh *mesh, const struct given *given,
                              const c10d_tensor *like) {
  c10d_tensor out = given->out;
  size_t parts = given->collective == COLLECTIVE_ALLREDUCE_PIECES ? 1 : (size_t)mesh->size;
  out.dtype = is_widened(out.dtype, like->dtype) ? like->dtype : out.dtype;
  TRY(tensors_check_alike(&out, "`out`", like, "a piece"));
  if (like->count / parts != out.count || like->count % parts != 0)
    return FAIL(C10D_E_ARGUMENT, "a piece has %zu elements, but `out` has %zu, and so needs %zu",
                like->count, out.count, parts * out.count);
  return C10D_OK;
}

static c10d_status check_piece(const struct mesh *mesh, const struct given *given, size_t index) {
  const c10d_tensor *piece = &given->pieces[index], *out = &given->out;
  size_t slot = given->collective == COLLECTIVE_ALLREDUCE_PIECES ? 0 : (size_t)mesh->rank;
  TRY(tensor_check(piece, "it"));
  TRY(tensors_check_alike(piece, "it", given->pieces, "the first"));
  TRY(check_like(mesh, given, piece));
  if (tensors_overlap(piece, out) &&
      (out->dtype != piece->dtype ||
       (char *)out->data != (char *)piece->data + slot * tensor_bytes(out)))
    return FAIL(C10D_E_ARGUMENT, "it overlaps `out`, but not as an in-place call needs");
  return C10D_OK;
}

static c10d_status list_pieces(const struct mesh *mesh, const struct given *given,
                               struct pieces_task *task, struct fold_source *sources) {
  if (task->source_count > 0 && !given->pieces)
    return FAIL(C10D_E_ARGUMENT, "`pieces` is NULL");
  for (size_t i = 0; i < task->source_count; i++) {
    c10d_status status = check_piece(mesh, given, i);
    if (status != C10D_OK)
      return FAIL(status, "piece %zu: %s", i, c10d_last_error());
    task->like = given->pieces[i];
    sources[i] = (struct fold_source){given->pieces[i].data, 1, false};
  }
  return C10D_OK;
}

static c10d_status list_subtrees(const struct mesh *mesh, const struct given *given,
                                 struct pieces_task *task, struct fold_source *sources) {
  const c10d_accumulator *accumulator = given->accumulator;
  if (accumulator->added < accumulator->own.count)
    return FAIL(C10D_E_ARGUMENT, "the accumulator has only %zu of its %zu pieces",
                accumulator->added, accumulator->own.count);
  task->like = accumulator->like;
  memcpy(sources, accumulator->subtrees, task->source_count * sizeof *sources);
  return check_like(mesh, given, &accumulator->like);
}

static c10d_status make_task(struct request *request, const struct given *given) {
  const struct mesh *mesh = &request->group->mesh;
  size_t total, ranks = (size_t)mesh->size;
  TRY(pieces_total(given->counts, mesh->size, &total));
  size_t own = given->accumulator ? (size_t)given->accumulator->depth : given->counts[mesh->rank];
  size_t all = min_size(total, ranks * MOST_SUBTREES);
  TRY(request_space(request, sizeof(struct pieces_task) + (own + all) * sizeof(struct fold_source) +
                                 (ranks + 1) * sizeof(size_t)));
  struct pieces_task *task = request->arguments;
  struct fold_source *sources = (struct fold_source *)(task + 1);
  *task = (struct pieces_task){
      {.sources = sources, .partials = sources + own}, given->out, given->out, own};
  TRY(partition_from_counts(given->counts, mesh->size, (size_t *)(sources + own + all),
                            &task->pieces.leaves));
  pieces_count_subtrees(&task->pieces, mesh->size);
  TRY((given->accumulator ? list_subtrees : list_pieces)(mesh, given, task, sources));
  TRY(reduction_lower(&given->op, task->like.dtype, task->like.device, &task->pieces.reduction));
  if (task->like.dtype != given->out.dtype)
    reduction_stay_wide(&task->pieces.reduction);
  return C10D_OK;
}

static c10d_status describe(struct request *request, const struct given *given) {
  static const struct gpu_procedure steps = {check_addresses, enqueue};
  const struct arguments arguments = {given->collective, &given->out, &given->out,
                                      .op = &given->op};
  TRY(tensor_check(&given->out, "`out`"));
  TRY(make_task(request, given));
  TRY(describe_shared(request, &arguments, &given->out, given->out.count));
  request->call.signature.layout ^= hash_counts(given->counts, request->group->mesh.size);
  request->perform = request_enqueue_on_cpu;
  request->perform_on_gpu = &steps;
  request->overlaps = overlaps;
  return C10D_OK;
}

static c10d_status submit_pieces(c10d_group *group, struct given given, const c10d_call *options,
                                 const char *function) {
  struct request request;
  TRY(request_start(&request, group, options, function));
  return submit(&request, describe(&request, &given));
}

static c10d_status submit_accumulated(c10d_group *group, struct given given,
                                      const c10d_call *options, const char *function) {
  c10d_accumulator *accumulator = given.accumulator;
  if (!accumulator || accumulator->rank != c10d_group_rank(group) ||
      accumulator->size != c10d_group_size(group))
    return refuse_before_request(group, options, function,
                                 FAIL(C10D_E_ARGUMENT, "%s",
                                      !group ? "the group is NULL"
                                      : accumulator
                                          ? "the accumulator was made for another rank or size"
                                          : "`accumulator` is NULL"));
  given.counts = accumulator->counts;
  given.op = accumulator->op;
  TRY(submit_pieces(group, given, options, function));
  accumulator->added = 0;
  accumulator->depth = 0;
  return C10D_OK;
}

c10d_status c10d_allreduce_pieces(c10d_group *group, c10d_tensor out, const c10d_tensor *pieces,
                                  const size_t *counts, c10d_reduce_op op, const c10d_call *call) {
  struct given given = {COLLECTIVE_ALLREDUCE_PIECES, out, counts, op, pieces, NULL};
  return submit_pieces(group, given, call, __func__);
}

c10d_status c10d_reduce_scatter_pieces(c10d_group *group, c10d_tensor out,
                                       const c10d_tensor *pieces, const size_t *counts,
                                       c10d_reduce_op op, const c10d_call *call) {
  struct given given = {COLLECTIVE_REDUCE_SCATTER_PIECES, out, counts, op, pieces, NULL};
  return submit_pieces(group, given, call, __func__);
}

c10d_status c10d_allreduce_accumulated(c10d_group *group, c10d_tensor out,
                                       c10d_accumulator *accumulator, const c10d_call *call) {
  struct given given = {COLLECTIVE_ALLREDUCE_PIECES, out, .accumulator = accumulator};
  return submit_accumulated(group, given, call, __func__);
}

c10d_status c10d_reduce_scatter_accumulated(c10d_group *group, c10d_tensor out,
                                            c10d_accumulator *accumulator, const c10d_call *call) {
  struct given given = {COLLECTIVE_REDUCE_SCATTER_PIECES, out, .accumulator = accumulator};
  return submit_accumulated(group, given, call, __func__);
}
