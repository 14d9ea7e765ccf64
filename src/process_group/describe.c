#include "process_group/describe.h"

#include "process_group/procedure.h"

static c10d_status check_alike(const c10d_tensor *out, const c10d_tensor *in) {
  TRY(tensor_check(in, "`in`"));
  TRY(tensor_check(out, "`out`"));
  return tensors_check_alike(out, "`out`", in, "`in`");
}

static c10d_status check_apart(const c10d_tensor *out, const c10d_tensor *in, bool in_place) {
  if (in_place || !tensors_overlap(out, in))
    return C10D_OK;
  return FAIL(C10D_E_ARGUMENT, "`out` and `in` overlap, but not as an in-place call needs");
}

c10d_status check_same_shape_in_full(const c10d_tensor *out, const c10d_tensor *in) {
  TRY(check_alike(out, in));
  if (out->count != in->count)
    return FAIL(C10D_E_ARGUMENT, "`out` has %zu elements, but `in` has %zu", out->count, in->count);
  return check_apart(out, in, out->data == in->data);
}

/* The same, but for the dtype, if `out` is wide. */
static c10d_status check_alike_or_wide(const c10d_tensor *out, const c10d_tensor *in) {
  c10d_tensor narrowed = *out;
  if (!is_widened(out->dtype, in->dtype))
    return check_alike(out, in);
  narrowed.dtype = in->dtype;
  TRY(check_alike(&narrowed, in));
  TRY(tensor_check(out, "`out`"));
  return check_apart(out, in, false);
}

c10d_status check_wide_shape(const c10d_tensor *out, const c10d_tensor *in) {
  TRY(check_alike_or_wide(out, in));
  return out->dtype != in->dtype && out->count == in->count
             ? C10D_OK
             : check_same_shape_in_full(
                   &(c10d_tensor){out->data, out->count, in->dtype, out->device}, in);
}

static void stay_wide(struct call *call) {
  call->signature.op_kind |= OP_STAYS_WIDE;
  reduction_stay_wide(&call->reduction);
}

/* Only the root knows its output's dtype, and tells the others. */
static c10d_status reduce_as_the_root_says(struct request *request) {
  struct call inner = call_within(&request->call, request->call);
  uint8_t is_wide = inner.reduction.out_shift;
  TRY(request_broadcast(request, &is_wide, sizeof is_wide));
  if (is_wide)
    stay_wide(&inner);
  return backend_run(request->group->backends[C10D_DEVICE_CPU], &inner);
}

c10d_status describe_unusual_reduction(struct request *request, const struct arguments *arguments) {
  struct call *call = &request->call;
  const c10d_tensor *out = arguments->out, *in = arguments->in;
  if (reduction_is_users(&call->reduction))
    return call_adopt_user_op(call, request->group->mesh.size);
  bool is_wide = is_widened(out->dtype, in->dtype) && device_equal(out->device, in->device);
  if (arguments->collective == COLLECTIVE_REDUCE && in->device.type == C10D_DEVICE_CPU &&
      is_widened(C10D_FLOAT32, in->dtype)) {
    if (is_wide && is_root(request, arguments))
      reduction_stay_wide(&call->reduction);
    request->perform = reduce_as_the_root_says;
    request->overlaps = request_call_overlaps;
  } else if (is_wide) {
    stay_wide(call);
  }
  return C10D_OK;
}

static c10d_status even_parts(const c10d_tensor *part, size_t size, struct partition *out) {
  if (part->count > TENSOR_MAX_COUNT / size)
    return FAIL(C10D_E_ARGUMENT, "%zu elements a rank are more than any memory holds", part->count);
  *out = (struct partition){NULL, part->count, part->count * size};
  return C10D_OK;
}

static c10d_status find_parts(struct request *request, const struct arguments *arguments,
                              const c10d_tensor *part) {
  size_t size = (size_t)request->group->mesh.size;
  if (arguments->uneven) {
    TRY(request_space(request, (size + 1) * sizeof(size_t)));
    return partition_from_counts(arguments->counts, (int)size, request->arguments,
                                 &request->call.parts);
  }
  return even_parts(part, size, &request->call.parts);
}

uint32_t hash_counts(const size_t *counts, int size) {
  uint64_t hash = 0;
  for (int rank = 0; rank < size; rank++)
    hash = hash_add(hash, counts[rank]);
  return (uint32_t)hash | 1; /* never the 0 of an even call */
}

static c10d_status check_count(const c10d_tensor *tensor, const char *role, size_t expected,
                               const char *reason) {
  if (tensor->count == expected)
    return C10D_OK;
  return FAIL(C10D_E_ARGUMENT, "%s has %zu elements, but must have %zu: %s", role, tensor->count,
              expected, reason);
}

/* The two are alike. */
static c10d_status check_whole(const c10d_tensor *whole, const char *role, const c10d_tensor *part,
                               const struct partition *parts, int rank) {
  TRY(check_count(whole, role, parts->total, "one part for each rank"));
  uintptr_t slot =
      (uintptr_t)whole->data + partition_part(parts, rank).start * dtype_size(part->dtype);
  return check_apart(whole, part, (uintptr_t)part->data == slot);
}

c10d_status check_part_and_whole(const struct mesh *mesh, const c10d_tensor *out,
                                 const c10d_tensor *in, bool grows) {
  struct partition parts;
  TRY(check_alike(out, in));
  TRY(even_parts(grows ? in : out, (size_t)mesh->size, &parts));
  return grows ? check_whole(out, "`out`", in, &parts, mesh->rank)
               : check_whole(in, "`in`", out, &parts, mesh->rank);
}

c10d_status describe_parts(struct request *request, const struct arguments *arguments) {
  const struct mesh *mesh = &request->group->mesh;
  enum collective collective = arguments->collective;
  bool grows = collective_has(collective, JOINS);
  bool rooted = collective_has(collective, TO_ROOT | FROM_ROOT);
  const c10d_tensor *part = grows ? arguments->in : arguments->out;
  const c10d_tensor *whole = grows ? arguments->out : arguments->in;
  const char *part_role = grows ? "`in`" : "`out`", *whole_role = grows ? "`out`" : "`in`";
  const struct partition *parts = &request->call.parts;

  TRY(group_check_rank(request->group, arguments->root, "the root"));
  TRY(tensor_check(part, part_role));
  TRY(find_parts(request, arguments, part));
  struct range own = partition_part(parts, mesh->rank);
  TRY(check_count(part, part_role, own.count, "this rank's entry in the counts"));
  if (!rooted || is_root(request, arguments)) {
    TRY((arguments->op ? check_alike_or_wide : check_alike)(arguments->out, arguments->in));
    TRY(check_whole(whole, whole_role, part, parts, mesh->rank));
  }
  TRY(describe_shared(request, arguments, arguments->op ? whole : part,
                      arguments->uneven ? parts->total : part->count));
  if (arguments->uneven)
    request->call.signature.layout ^= hash_counts(arguments->counts, mesh->size);
  return C10D_OK;
}

static c10d_status describe_uneven_alltoall(struct request *request,
                                            const struct arguments *arguments) {
  const c10d_tensor *out = arguments->out, *in = arguments->in;
  const size_t *out_counts = arguments->counts, *in_counts = arguments->in_counts;
  int rank = request->group->mesh.rank, size = request->group->mesh.size;
  struct call *call = &request->call;
  TRY(check_alike(out, in));
  TRY(request_space(request, 2 * ((size_t)size + 1) * sizeof(size_t)));
  size_t *starts = request->arguments;
  TRY(partition_from_counts(out_counts, size, starts, &call->parts));
  TRY(partition_from_counts(in_counts, size, starts + size + 1, &call->sent_parts));
  TRY(check_count(out, "`out`", call->parts.total, "the sum of out_counts"));
  TRY(check_count(in, "`in`", call->sent_parts.total, "the sum of in_counts"));
  if (out_counts[rank] != in_counts[rank])
    return FAIL(C10D_E_ARGUMENT, "this rank sends itself %zu elements, but expects %zu",
                in_counts[rank], out_counts[rank]);
  TRY(check_apart(out, in,
                  out->data == in->data &&
                      memcmp(out_counts, in_counts, (size_t)size * sizeof(size_t)) == 0));
  return describe_shared(request, arguments, in, 0);
}

c10d_status describe_alltoall(struct request *request, const struct arguments *arguments) {
  if (arguments->uneven)
    return describe_uneven_alltoall(request, arguments);
  size_t size = (size_t)request->group->mesh.size, count = arguments->in->count;
  TRY(check_same_shape(arguments->out, arguments->in));
  if (count % size != 0)
    return FAIL(C10D_E_ARGUMENT,
                "%zu elements do not divide among %zu ranks; see c10d_alltoall_uneven", count,
                size);
  request->call.parts = request->call.sent_parts = (struct partition){NULL, count / size, count};
  return describe_shared(request, arguments, arguments->in, count);
}
