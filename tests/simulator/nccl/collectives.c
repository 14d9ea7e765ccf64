/* The collectives' entry points, and the rules for their arguments. */
#include "operation.h"
#include "versions.h"

static struct buffer sized(struct buffer memory, const struct operation *call, enum extent extent) {
  ncclComm_t communicator = call->communicator;
  if (extent_is_rooted(extent) && communicator->rank != call->peer)
    return (struct buffer){0};
  size_t blocks = extent_is_all(extent) ? (size_t)communicator->size : 1;
  return (struct buffer){memory.address, blocks * call->count * type_size(call->reduction.type)};
}

/* In place, the smaller buffer is this rank's block of the larger. Nothing else may overlap. */
static void check_overlap(const struct operation *call) {
  struct buffer input = call->input, output = call->output;
  if (!simulator_overlap(input.address, input.bytes, output.address, output.bytes))
    return;
  if (call->shape.input == ALL_BLOCKS && call->shape.output == ALL_BLOCKS)
    simulator_violation("%s: the buffers overlap, and it has no in-place form", call->name);
  struct buffer small = input.bytes < output.bytes ? input : output;
  struct buffer large = input.bytes < output.bytes ? output : input;
  size_t block = small.bytes == large.bytes ? 0 : (size_t)call->communicator->rank;
  if (small.address != large.address + block * small.bytes)
    simulator_violation("%s: the buffers overlap, but not as they would in place", call->name);
}

static ncclResult_t check_collective(struct operation *call) {
  ncclComm_t communicator = call->communicator;
  struct reduction *op = &call->reduction;
  RETURN_IF_NCCL_FAILED(check_type(op->type));
  if (call->peer < 0 || call->peer >= communicator->size)
    return warn(ncclInvalidArgument, "%s: invalid root %d", call->name, call->peer);
  if (call->kernel != run_movement)
    RETURN_IF_NCCL_FAILED(lower_operator(communicator, op->combine, op->type, op));
  if (communicator->size == 1 && call->count > 0 && op->premultiply && type_is_float8(op->type))
    return ncclInvalidArgument; /* that kernel is missing from NCCL's builds */
  call->input = sized(call->input, call, call->shape.input);
  call->output = sized(call->output, call, call->shape.output);
  check_overlap(call);
  if (!extent_is_rooted(call->shape.input) && !extent_is_rooted(call->shape.output))
    call->registered = is_registered(communicator, call->output.address);
  bool is_allreduce = call->kernel == run_allreduce;
  if (is_allreduce || (call->kernel == run_reduce && call->shape.input == ALL_BLOCKS))
    call->window_offsets = 3 * window_offset(communicator, call->input.address);
  if (is_allreduce || call->shape.output == ALL_BLOCKS)
    call->window_offsets += window_offset(communicator, call->output.address);
  return ncclSuccess;
}

/* Takes `input`, `output`, `count`, `type`, `communicator` and `stream` from the entry point. */
#define SUBMIT(function, run, input_extent, output_extent, op, root)                               \
  operation_submit(&(struct operation){.name = #function,                                          \
                                       .kernel = run,                                              \
                                       .shape = {input_extent, output_extent},                     \
                                       .communicator = communicator,                               \
                                       .stream = stream,                                           \
                                       .input.address = input,                                     \
                                       .output.address = output,                                   \
                                       .count = count,                                             \
                                       .peer = root,                                               \
                                       .reduction = {.type = type, .combine = op}},                \
                   check_collective)

ncclResult_t ncclAllReduce(const void *input, void *output, size_t count, ncclDataType_t type,
                           ncclRedOp_t op, ncclComm_t communicator, cudaStream_t stream) {
  return SUBMIT(ncclAllReduce, run_allreduce, ONE_BLOCK, ONE_BLOCK, op, 0);
}

ncclResult_t ncclReduce(const void *input, void *output, size_t count, ncclDataType_t type,
                        ncclRedOp_t op, int root, ncclComm_t communicator, cudaStream_t stream) {
  return SUBMIT(ncclReduce, run_reduce, ONE_BLOCK, ONE_BLOCK_AT_ROOT, op, root);
}

ncclResult_t ncclReduceScatter(const void *input, void *output, size_t count, ncclDataType_t type,
                               ncclRedOp_t op, ncclComm_t communicator, cudaStream_t stream) {
  return SUBMIT(ncclReduceScatter, run_reduce, ALL_BLOCKS, ONE_BLOCK, op, 0);
}

ncclResult_t ncclBroadcast(const void *input, void *output, size_t count, ncclDataType_t type,
                           int root, ncclComm_t communicator, cudaStream_t stream) {
  return SUBMIT(ncclBroadcast, run_movement, ONE_BLOCK_AT_ROOT, ONE_BLOCK, ncclSum, root);
}

ncclResult_t ncclAllGather(const void *input, void *output, size_t count, ncclDataType_t type,
                           ncclComm_t communicator, cudaStream_t stream) {
  return SUBMIT(ncclAllGather, run_movement, ONE_BLOCK, ALL_BLOCKS, ncclSum, 0);
}

static ncclResult_t all_to_all(const void *input, void *output, size_t count, ncclDataType_t type,
                               ncclComm_t communicator, cudaStream_t stream) {
  return SUBMIT(ncclAlltoAll, run_movement, ALL_BLOCKS, ALL_BLOCKS, ncclSum, 0);
}
EXPORT_SINCE(2, 28, 3, ncclAlltoAll, all_to_all)

static ncclResult_t gather(const void *input, void *output, size_t count, ncclDataType_t type,
                           int root, ncclComm_t communicator, cudaStream_t stream) {
  return SUBMIT(ncclGather, run_movement, ONE_BLOCK, ALL_BLOCKS_AT_ROOT, ncclSum, root);
}
EXPORT_SINCE(2, 28, 3, ncclGather, gather)

static ncclResult_t scatter(const void *input, void *output, size_t count, ncclDataType_t type,
                            int root, ncclComm_t communicator, cudaStream_t stream) {
  return SUBMIT(ncclScatter, run_movement, ALL_BLOCKS_AT_ROOT, ONE_BLOCK, ncclSum, root);
}
EXPORT_SINCE(2, 28, 3, ncclScatter, scatter)
