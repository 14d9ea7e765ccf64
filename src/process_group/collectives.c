/* The public collectives: each checks its arguments, describes the call, and submits it. */
#include "process_group/submit.h"

static c10d_status check_alike(const c10d_tensor *out, const c10d_tensor *in) {
  TRY(tensor_check(out, "`out`"));
  TRY(tensor_check(in, "`in`"));
  if (out->dtype != in->dtype)
    return FAIL(C10D_E_TYPE, "`out` is %s, but `in` is %s", c10d_dtype_name(out->dtype),
                c10d_dtype_name(in->dtype));
  if (!device_equal(out->device, in->device))
    return FAIL(C10D_E_TYPE, "`out` is on %s, but `in` is on %s", device_name(out->device).text,
                device_name(in->device).text);
  return C10D_OK;
}

static c10d_status describe_allreduce(struct request *request, const c10d_tensor *out,
                                      const c10d_tensor *in, const c10d_reduce_op *op) {
  TRY(check_alike(out, in));
  if (out->count != in->count)
    return FAIL(C10D_E_ARGUMENT, "`out` has %zu elements, but `in` has %zu", out->count, in->count);
  if (out->data != in->data && tensors_overlap(out, in))
    return FAIL(C10D_E_ARGUMENT, "`out` and `in` overlap in part");
  struct call *call = &request->call;
  request->device = in->device;
  call->signature = (struct signature){.count = in->count,
                                       .collective = COLLECTIVE_ALLREDUCE,
                                       .dtype = (uint8_t)in->dtype,
                                       .op_kind = (uint8_t)reduce_op_inside(op)->kind};
  call->out = out->data;
  call->in = in->data;
  call->element_size = dtype_size(in->dtype);
  return reduction_lower(op, in->dtype, in->device, &call->reduction);
}

c10d_status c10d_allreduce(c10d_group *group, c10d_tensor out, c10d_tensor in, c10d_reduce_op op,
                           const c10d_call *call) {
  struct request request;
  return submit(group, &request, call, __func__, describe_allreduce(&request, &out, &in, &op));
}

c10d_status c10d_barrier(c10d_group *group, const c10d_call *call) {
  struct request request = {.call.signature.collective = COLLECTIVE_BARRIER};
  return submit(group, &request, call, __func__, C10D_OK);
}

c10d_status c10d_group_bind(c10d_group *group, c10d_device device) {
  struct request request = {.call.signature.collective = COLLECTIVE_BIND, .device = device};
  c10d_status verdict = device.type == C10D_DEVICE_CUDA
                            ? C10D_OK
                            : FAIL(C10D_E_ARGUMENT, "the device must be C10D_CUDA(index)");
  return submit(group, &request, NULL, __func__, verdict);
}
