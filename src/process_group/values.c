/* Collectives on values whose size the receivers do not know: byte strings and ReduceOps. */
#include "process_group/procedure.h"

struct strings {
  c10d_tensor *out;
  size_t *sizes;
  const void *bytes;
  size_t size;
};

/* After the arguments there is room for a partition's starts. */
static size_t *starts_of(struct strings *strings) {
  return (size_t *)(strings + 1);
}

static bool bytes_overlap(const void *data, size_t bytes, const c10d_tensor *tensor) {
  return data && tensors_overlap(&(c10d_tensor){(void *)data, bytes, C10D_UINT8, C10D_CPU}, tensor);
}

static bool strings_overlap(const struct request *request, const c10d_tensor *tensor) {
  const struct strings *strings = request->arguments;
  return bytes_overlap(strings->bytes, strings->size, tensor) ||
         bytes_overlap(strings->out, sizeof *strings->out, tensor) ||
         bytes_overlap(strings->sizes, (size_t)request->group->mesh.size * sizeof(size_t), tensor);
}

static c10d_status describe_strings(struct request *request, struct strings strings) {
  if (!strings.out)
    return FAIL(C10D_E_ARGUMENT, "`out` is NULL");
  if (!strings.bytes && strings.size > 0)
    return FAIL(C10D_E_ARGUMENT, "`bytes` is NULL, but `size` is %zu", strings.size);
  if (strings.size > C10D_BYTES_MAX_SIZE)
    return FAIL(C10D_E_ARGUMENT, "%zu bytes are more than C10D_BYTES_MAX_SIZE", strings.size);
  size_t ranks = (size_t)request->group->mesh.size;
  TRY(request_space(request, sizeof strings + (ranks + 1) * sizeof(size_t)));
  *(struct strings *)request->arguments = strings;
  request->overlaps = strings_overlap;
  return C10D_OK;
}

static c10d_status check_heard_size(size_t size, int from) {
  if (size > C10D_BYTES_MAX_SIZE)
    return FAIL(C10D_E_FORMAT, "rank %d announced a byte string of %zu bytes", from, size);
  return C10D_OK;
}

static c10d_status hand_out(const struct strings *strings, c10d_tensor result, c10d_status status) {
  if (status == C10D_OK)
    *strings->out = result;
  else
    c10d_tensor_free(result);
  return status;
}

static c10d_status broadcast_string(struct request *request) {
  const struct strings *strings = request->arguments;
  size_t size = strings->size;
  c10d_tensor result;
  TRY(request_broadcast(request, &size, sizeof size));
  TRY(check_heard_size(size, request->call.signature.root));
  TRY(c10d_tensor_alloc(size, C10D_UINT8, C10D_CPU, &result));
  copy_bytes(result.data, strings->bytes, strings->size);
  return hand_out(strings, result, request_broadcast(request, result.data, size));
}

c10d_status c10d_broadcast_bytes(c10d_group *group, c10d_tensor *out, const void *bytes,
                                 size_t size, int root, const c10d_call *call) {
  struct request request;
  if (out)
    *out = (c10d_tensor){0};
  TRY(request_start(&request, group, call, __func__));
  request.call =
      (struct call){.signature = {.root = root, .collective = COLLECTIVE_BROADCAST_BYTES}};
  request.perform = broadcast_string;
  c10d_status verdict = describe_strings(
      &request, (struct strings){out, NULL, bytes, root == group->mesh.rank ? size : 0});
  return submit(&request, verdict == C10D_OK ? group_check_rank(group, root, "the root") : verdict);
}

static c10d_status allgather_strings(struct request *request) {
  struct strings *strings = request->arguments;
  int ranks = request->group->mesh.size;
  TRY(request_allgather_even(request, strings->sizes, &strings->size, sizeof strings->size));
  for (int rank = 0; rank < ranks; rank++)
    TRY(check_heard_size(strings->sizes[rank], rank));
  struct partition parts;
  c10d_tensor result;
  TRY(partition_from_counts(strings->sizes, ranks, starts_of(strings), &parts));
  TRY(c10d_tensor_alloc(parts.total, C10D_UINT8, C10D_CPU, &result));
  return hand_out(strings, result, request_allgather(request, result.data, strings->bytes, parts));
}

c10d_status c10d_allgather_bytes(c10d_group *group, c10d_tensor *out, size_t *sizes,
                                 const void *bytes, size_t size, const c10d_call *call) {
  struct request request;
  if (out)
    *out = (c10d_tensor){0};
  TRY(request_start(&request, group, call, __func__));
  request.call = (struct call){.signature.collective = COLLECTIVE_ALLGATHER_BYTES};
  request.perform = allgather_strings;
  c10d_status verdict = describe_strings(&request, (struct strings){out, sizes, bytes, size});
  if (verdict == C10D_OK && !sizes)
    verdict = FAIL(C10D_E_ARGUMENT, "`sizes` is NULL");
  return submit(&request, verdict);
}

struct op_broadcast {
  c10d_reduce_op *out; /* NULL on the root */
  bool has_storage;
  c10d_tensor storage;
  struct {
    size_t size;
    char bytes[C10D_REDUCE_OP_MAX_BYTES];
  } message;
};

static c10d_status broadcast_op(struct request *request) {
  struct op_broadcast *state = request->arguments;
  TRY(request_broadcast(request, &state->message, sizeof state->message));
  if (!state->out)
    return C10D_OK;
  request->spares_group = true; /* unsuitable storage is this rank's affair */
  return c10d_reduce_op_deserialize(state->message.bytes,
                                    min_size(state->message.size, sizeof state->message.bytes),
                                    state->has_storage ? &state->storage : NULL, state->out);
}

static bool op_overlaps(const struct request *request, const c10d_tensor *tensor) {
  const struct op_broadcast *state = request->arguments;
  return bytes_overlap(state->out, sizeof(c10d_reduce_op), tensor) ||
         bytes_overlap(state->storage.data, sizeof(double), tensor);
}

static c10d_status describe_op(struct request *request, c10d_reduce_op *op,
                               const c10d_tensor *storage, int root) {
  if (!op)
    return FAIL(C10D_E_ARGUMENT, "`op` is NULL");
  TRY(group_check_rank(request->group, root, "the root"));
  TRY(request_space(request, sizeof(struct op_broadcast)));
  struct op_broadcast *state = request->arguments;
  *state = (struct op_broadcast){0};
  if (request->group->mesh.rank == root)
    return c10d_reduce_op_serialize(*op, state->message.bytes, sizeof state->message.bytes,
                                    &state->message.size);
  state->out = op;
  state->has_storage = storage != NULL;
  if (storage)
    state->storage = *storage;
  return C10D_OK;
}

c10d_status c10d_broadcast_reduce_op(c10d_group *group, c10d_reduce_op *op,
                                     const c10d_tensor *storage, int root, const c10d_call *call) {
  struct request request;
  TRY(request_start(&request, group, call, __func__));
  request.call = (struct call){.signature = {.root = root, .collective = COLLECTIVE_BROADCAST_OP}};
  request.perform = broadcast_op;
  request.overlaps = op_overlaps;
  return submit(&request, describe_op(&request, op, storage, root));
}
