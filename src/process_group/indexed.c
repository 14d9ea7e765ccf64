/* c10d_allreduce_indexed: an allreduce of the pairs of kernels/indexed.h, a bucket at a time. */
#include "collectives/composite.h"
#include "kernels/site.h"
#include "process_group/describe.h"
#include "process_group/procedure.h"

enum { OUT, OUT_INDEX, IN, IN_INDEX, TENSORS };

static const char *const roles[TENSORS] = {"`out`", "`out_index`", "`in`", "`in_index`"};

static struct pairing pairing_for(const struct signature *signature) {
  static const uint64_t largest[DTYPE_LIMIT] = {
      [C10D_FLOAT8_E4M3] = 0x7e, [C10D_FLOAT8_E5M2] = 0x7c,   [C10D_FLOAT16] = 0x7c00,
      [C10D_BFLOAT16] = 0x7f80,  [C10D_FLOAT32] = 0x7f800000, [C10D_FLOAT64] = 0x7ff0000000000000};
  c10d_dtype dtype = signature->dtype;
  return (struct pairing){.largest = largest[dtype],
                          .size = (int)dtype_size(dtype),
                          .is_signed = largest[dtype] || dtype_family(dtype) == FAMILY_SIGNED,
                          .is_bool = dtype == C10D_BOOL,
                          .is_max = signature->op_kind == C10D_OP_MAX};
}

/* `tensors` are the values and their indices. */
static struct pairing pairing_of(const struct call *call, const c10d_tensor *tensors,
                                 struct range range, char *pairs, bool unpacks) {
  struct pairing how = pairing_for(&call->signature);
  if (range.count > 0) {
    how.values = (char *)tensors[0].data + range.start * (size_t)how.size;
    how.indices = (int64_t *)tensors[1].data + range.start;
  }
  how.pairs = (struct keyed_pair *)pairs;
  how.count = range.count;
  how.unpacks = unpacks;
  return how;
}

static c10d_status keep_least(struct backend *backend, const struct call *call, char *pairs,
                              size_t count, c10d_dtype dtype) {
  uint8_t bytes = (uint8_t)dtype_size(dtype);
  struct call inner = {
      {.count = count,
       .collective = COLLECTIVE_ALLREDUCE,
       .dtype = (uint8_t)dtype,
       .op_kind = C10D_OP_MIN},
      pairs,
      pairs,
      bytes,
      .reduction = {(uint8_t)dtype, OP_INDEX_MIN, 1, 0, bytes, .partial_size = bytes}};
  inner = call_within(call, inner);
  return backend_run(backend, &inner);
}

/* Half the bytes. One more word tells all ranks whether everyone's indices did fit. */
static c10d_status try_short_pairs(struct backend *backend, const struct call *call,
                                   const c10d_tensor *tensors, struct range chunk, char *pairs,
                                   bool *fit) {
  uint64_t *all_fit = (uint64_t *)pairs + chunk.count;
  *all_fit = pack_short_pairs(pairing_of(call, &tensors[IN], chunk, pairs, false));
  TRY(keep_least(backend, call, pairs, chunk.count + 1, C10D_UINT64));
  *fit = *all_fit;
  if (*fit)
    unpack_short_pairs(pairing_of(call, &tensors[OUT], chunk, pairs, true));
  return C10D_OK;
}

static c10d_status reduce_indexed(struct backend *backend, const struct call *call,
                                  const void *arguments) {
  enum { CHUNK = BUCKET_BYTES / sizeof(struct keyed_pair) };
  const c10d_tensor *tensors = arguments;
  struct site site = {tensors->device, call->stream};
  struct range whole = {0, call->signature.count};
  bool is_short = site.device.type == C10D_DEVICE_CPU && dtype_size(tensors->dtype) == 4;
  char *pairs;
  TRY(backend->primitives.scratch(backend, call, SCRATCH_BUCKET, BUCKET_BYTES, &pairs));
  for (size_t round = 0; round < rounds_for(whole.count, CHUNK); round++) {
    struct range chunk = range_piece(whole, round * CHUNK, CHUNK);
    if (is_short)
      TRY(try_short_pairs(backend, call, tensors, chunk, pairs, &is_short));
    if (is_short)
      continue;
    struct pairing in = pairing_of(call, &tensors[IN], chunk, pairs, false);
    struct pairing out = pairing_of(call, &tensors[OUT], chunk, pairs, true);
    TRY(site_pair_up(&site, &in));
    TRY(keep_least(backend, call, pairs, chunk.count, C10D_COMPLEX128));
    TRY(site_pair_up(&site, &out));
  }
  return C10D_OK;
}

static c10d_status check_addresses(const void *arguments) {
  const c10d_tensor *tensors = arguments;
  for (int i = 0; i < TENSORS; i++)
    TRY(site_check(&(struct site){tensors->device, NULL}, &tensors[i], roles[i]));
  return C10D_OK;
}

static bool overlaps(const struct request *request, const c10d_tensor *tensor) {
  const c10d_tensor *tensors = request->arguments;
  for (int i = 0; i < TENSORS; i++)
    if (tensors_overlap(&tensors[i], tensor))
      return true;
  return false;
}

static c10d_status check_tensors(const c10d_tensor *tensors) {
  const c10d_tensor *in = &tensors[IN];
  TRY(check_same_shape(&tensors[OUT], in));
  for (int i = OUT_INDEX; i < TENSORS; i += 2) {
    TRY(tensor_check(&tensors[i], roles[i]));
    if (tensors[i].dtype != C10D_INT64 || !device_equal(tensors[i].device, in->device))
      return FAIL(C10D_E_TYPE, "%s must be int64 on %s, but is %s on %s", roles[i],
                  device_name(in->device).text, c10d_dtype_name(tensors[i].dtype),
                  device_name(tensors[i].device).text);
    if (tensors[i].count != in->count)
      return FAIL(C10D_E_ARGUMENT, "%s has %zu elements, but `in` has %zu", roles[i],
                  tensors[i].count, in->count);
  }
  for (int out = OUT; out < IN; out++)
    for (int other = out + 1; other < TENSORS; other++)
      if (tensors_overlap(&tensors[out], &tensors[other]) &&
          (other != out + IN || tensors[out].data != tensors[other].data))
        return FAIL(C10D_E_ARGUMENT, "%s and %s overlap", roles[out], roles[other]);
  return C10D_OK;
}

static c10d_status describe(struct request *request, const c10d_tensor *tensors,
                            const struct reduce_op *op) {
  static const struct gpu_procedure steps = {check_addresses, reduce_indexed};
  const c10d_tensor *in = &tensors[IN];
  TRY(check_tensors(tensors));
  TRY(reduce_op_check_use(op, in->dtype, in->device));
  if (op->kind != C10D_OP_MIN && op->kind != C10D_OP_MAX)
    return FAIL(C10D_E_TYPE, "the op is %s, but only MIN and MAX have a winner",
                c10d_op_kind_name(op->kind));
  TRY(request_space(request, TENSORS * sizeof *tensors));
  memcpy(request->arguments, tensors, TENSORS * sizeof *tensors);
  request->device = in->device;
  request->perform = request_enqueue_on_cpu;
  request->perform_on_gpu = &steps;
  request->overlaps = overlaps;
  request->call = (struct call){.signature = {.count = in->count,
                                              .collective = COLLECTIVE_ALLREDUCE_INDEXED,
                                              .dtype = (uint8_t)in->dtype,
                                              .op_kind = (uint8_t)op->kind}};
  return C10D_OK;
}

c10d_status c10d_allreduce_indexed(c10d_group *group, c10d_tensor out, c10d_tensor out_index,
                                   c10d_tensor in, c10d_tensor in_index, c10d_reduce_op op,
                                   const c10d_call *call) {
  struct request request;
  TRY(request_start(&request, group, call, __func__));
  return submit(&request, describe(&request, (c10d_tensor[]){out, out_index, in, in_index},
                                   reduce_op_inside(&op)));
}
