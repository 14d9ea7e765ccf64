/* As much of green contexts as it takes to have a stream in one. They limit nothing. */
#include "driver.h"

#if CUDA_VERSION >= 12050

static struct CUctx_st green_contexts[MAX_DEVICES];

CUresult cuDeviceGetDevResource(CUdevice device, CUdevResource *resource, CUdevResourceType type) {
  (void)device;
  *resource = (CUdevResource){.type = type};
  return enter_driver(__func__);
}

CUresult cuDevSmResourceSplitByCount(CUdevResource *result, unsigned int *groups,
                                     const CUdevResource *input, CUdevResource *remaining,
                                     unsigned int flags, unsigned int least) {
  (void)remaining, (void)flags, (void)least;
  *result = *input;
  *groups = 1;
  return enter_driver(__func__);
}

CUresult cuDevResourceGenerateDesc(CUdevResourceDesc *description, CUdevResource *resources,
                                   unsigned int count) {
  (void)count;
  *description = (CUdevResourceDesc)resources;
  return enter_driver(__func__);
}

CUresult cuGreenCtxCreate(CUgreenCtx *context, CUdevResourceDesc description, CUdevice device,
                          unsigned int flags) {
  RETURN_IF_FAILED(enter_driver(__func__));
  if (!description || flags != CU_GREEN_CTX_DEFAULT_STREAM)
    return CUDA_ERROR_INVALID_VALUE;
  green_contexts[device] = (struct CUctx_st){device, UINT64_MAX, true};
  *context = (CUgreenCtx)&green_contexts[device];
  return CUDA_SUCCESS;
}

CUresult cuGreenCtxDestroy(CUgreenCtx context) {
  ((CUcontext)context)->is_active = false;
  return enter_driver(__func__);
}

CUresult cuGreenCtxStreamCreate(CUstream *stream, CUgreenCtx context, unsigned int flags,
                                int priority) {
  (void)priority;
  RETURN_IF_FAILED(cuCtxPushCurrent((CUcontext)context));
  CUresult result = cuStreamCreate(stream, flags);
  if (result == CUDA_SUCCESS)
    stream_set_context(*stream, (CUcontext)context);
  cuCtxPopCurrent(NULL);
  return result;
}

#endif
