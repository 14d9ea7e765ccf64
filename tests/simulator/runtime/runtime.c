/* As much of libcudart as a program needs for its memory, streams and graphs, over the simulated
 * driver. The runtime's error codes equal the driver's wherever both have one. */
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

static CUresult select_device(int device) {
  CUcontext context = NULL;
  CUresult result = cuInit(0);
  if (result == CUDA_SUCCESS)
    result = cuDevicePrimaryCtxRetain(&context, device);
  return result == CUDA_SUCCESS ? cuCtxSetCurrent(context) : result;
}

static _Thread_local CUresult context_result;

static atomic_int reset_device = -1; /* until the next call starts its context again */

/* A thread that has chosen no device gets the first. */
static bool ensure_context(void) {
  CUcontext context = NULL;
  int reset = atomic_exchange(&reset_device, -1);
  bool chosen = reset < 0 && cuCtxGetCurrent(&context) == CUDA_SUCCESS && context;
  context_result = chosen ? CUDA_SUCCESS : select_device(reset < 0 ? 0 : reset);
  return context_result == CUDA_SUCCESS;
}

#define IN_CONTEXT(call) ((cudaError_t)(ensure_context() ? (call) : context_result))

const char *cudaGetErrorString(cudaError_t error) {
  const char *text = NULL;
  return cuGetErrorString((CUresult)error, &text) == CUDA_SUCCESS ? text
                                                                  : "unrecognized error code";
}

cudaError_t cudaGetDeviceCount(int *count) {
  CUresult result = cuInit(0);
  return (cudaError_t)(result == CUDA_SUCCESS ? cuDeviceGetCount(count) : result);
}

cudaError_t cudaSetDevice(int device) {
  return (cudaError_t)select_device(device);
}

cudaError_t cudaGetDevice(int *device) {
  return IN_CONTEXT(cuCtxGetDevice(device));
}

cudaError_t cudaDeviceSynchronize(void) {
  return IN_CONTEXT(cuCtxSynchronize());
}

cudaError_t cudaDeviceReset(void) {
  CUdevice device = 0;
  cudaError_t error = IN_CONTEXT(cuCtxGetDevice(&device));
  if (error != cudaSuccess)
    return error;
  reset_device = device;
  return (cudaError_t)cuDevicePrimaryCtxReset(device);
}

cudaError_t cudaMalloc(void **pointer, size_t bytes) {
  CUdeviceptr address = 0;
  cudaError_t error = IN_CONTEXT(bytes ? cuMemAlloc(&address, bytes) : CUDA_SUCCESS);
  *pointer = (void *)address;
  return error;
}

cudaError_t cudaFree(void *pointer) {
  return IN_CONTEXT(pointer ? cuMemFree((uintptr_t)pointer) : CUDA_SUCCESS);
}

cudaError_t cudaMemcpy(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind) {
  (void)kind;
  return IN_CONTEXT(cuMemcpy((uintptr_t)to, (uintptr_t)from, bytes));
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind,
                            cudaStream_t stream) {
  (void)kind;
  return IN_CONTEXT(cuMemcpyAsync((uintptr_t)to, (uintptr_t)from, bytes, stream));
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned int flags) {
  return IN_CONTEXT(cuStreamCreate(stream, flags));
}

cudaError_t cudaStreamCreate(cudaStream_t *stream) {
  return cudaStreamCreateWithFlags(stream, cudaStreamDefault);
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return IN_CONTEXT(cuStreamSynchronize(stream));
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return IN_CONTEXT(cuStreamDestroy(stream));
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, enum cudaStreamCaptureMode mode) {
  return IN_CONTEXT(cuStreamBeginCapture(stream, (CUstreamCaptureMode)mode));
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *pGraph) {
  return IN_CONTEXT(cuStreamEndCapture(stream, pGraph));
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t *pGraphExec, cudaGraph_t graph,
                                 unsigned long long flags) {
  return IN_CONTEXT(cuGraphInstantiateWithFlags(pGraphExec, graph, flags));
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t graphExec, cudaStream_t stream) {
  return IN_CONTEXT(cuGraphLaunch(graphExec, stream));
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graphExec) {
  return IN_CONTEXT(cuGraphExecDestroy(graphExec));
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  return IN_CONTEXT(cuGraphDestroy(graph));
}
