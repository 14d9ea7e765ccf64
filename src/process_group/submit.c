#include "process_group/submit.h"

#include "process_group/gpu/gpu.h"

c10d_status submit_in_full(struct request *request, c10d_status verdict) {
  const c10d_call *options = request->options;
  if (options && verdict == C10D_OK)
    verdict = call_options_check(options);
  if (verdict != C10D_OK)
    return request_refuse(request, verdict);
  request->timeout_ms = options ? options->timeout_ms : 0;
  request->call.stream = options ? options->stream : NULL;
  request->call.signature.device_type = (uint8_t)request->device.type;
  if (request->device.type == C10D_DEVICE_CUDA)
    return gpu_submit(request);
  if (!call_options_work(options))
    return request_run_now(request);
  verdict = request_enqueue(request, options->work);
  return verdict == C10D_OK ? C10D_OK : request_refuse(request, verdict);
}

c10d_status refuse_before_request(c10d_group *group, const c10d_call *options, const char *function,
                                  c10d_status verdict) {
  struct request request;
  call_options_clear_work(options);
  if (!group)
    return error_within(function, verdict);
  TRY(request_start(&request, group, options, function));
  return request_refuse(&request, verdict);
}
