/* The CUDA driver, for the code that knows CUDA. It is loaded by the first gpu_enter. */
#pragma once

#include "base/shared_library.h"

#include <cuda.h>

#if CUDA_VERSION >= 13000 /* whose header has dropped the one form that all drivers export */
CUresult cuStreamGetCaptureInfo_v2(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id,
                                   CUgraph *graph, const CUgraphNode **dependencies,
                                   size_t *dependency_count);
#endif

/* Whatever is added here needs a stand-in in tests/simulator. */
#define DRIVER_FUNCTIONS(X)                                                                        \
  X(cuInit)                                                                                        \
  X(cuDriverGetVersion)                                                                            \
  X(cuGetErrorName)                                                                                \
  X(cuGetErrorString)                                                                              \
  X(cuDeviceGet)                                                                                   \
  X(cuDeviceGetAttribute)                                                                          \
  X(cuDeviceGetCount)                                                                              \
  X(cuDeviceGetUuid)                                                                               \
  X(cuDevicePrimaryCtxRetain)                                                                      \
  X(cuCtxGetCurrent)                                                                               \
  X(cuCtxGetDevice)                                                                                \
  X(cuCtxPopCurrent)                                                                               \
  X(cuCtxPushCurrent)                                                                              \
  X(cuCtxSynchronize)                                                                              \
  X(cuMemAlloc)                                                                                    \
  X(cuMemAllocAsync)                                                                               \
  X(cuMemFreeAsync)                                                                                \
  X(cuMemFree)                                                                                     \
  X(cuMemHostAlloc)                                                                                \
  X(cuMemFreeHost)                                                                                 \
  X(cuMemcpy)                                                                                      \
  X(cuMemcpyAsync)                                                                                 \
  X(cuPointerGetAttributes)                                                                        \
  X(cuStreamCreate)                                                                                \
  X(cuStreamDestroy)                                                                               \
  X(cuStreamGetCaptureInfo_v2)                                                                     \
  X(cuStreamGetCtx)                                                                                \
  X(cuStreamSynchronize)                                                                           \
  X(cuStreamWaitEvent)                                                                             \
  X(cuStreamWaitValue32)                                                                           \
  X(cuStreamWriteValue32)                                                                          \
  X(cuThreadExchangeStreamCaptureMode)                                                             \
  X(cuEventCreate)                                                                                 \
  X(cuEventDestroy)                                                                                \
  X(cuEventQuery)                                                                                  \
  X(cuEventRecord)                                                                                 \
  X(cuModuleGetFunction)                                                                           \
  X(cuModuleLoadData)                                                                              \
  X(cuLaunchKernel)

struct driver {
  DRIVER_FUNCTIONS(FUNCTION_POINTER)
};

extern struct driver driver;

enum { MAX_GPUS = 256 };

/* Makes the GPU's primary context, which the CUDA runtime and NCCL use too, current on this thread.
 * After success, gpu_leave puts the caller's context back. */
c10d_status gpu_enter(int index);
void gpu_leave(void);

/* Of the entered GPU: 90 for sm_90. */
c10d_status gpu_compute_capability(int *out);

/* Equal for processes that have entered the same GPU, whatever they call it. */
c10d_status gpu_identity(uint64_t *out);

/* While any thread captures a graph, CUDA refuses to query an event, allocate or free, and spoils
 * the capture, unless the calling thread is in the relaxed mode. Give the result to the second. */
CUstreamCaptureMode capture_mode_relax(void);
void capture_mode_restore(CUstreamCaptureMode mode);

/* The id of the graph capture that the stream is in, or 0. */
c10d_status stream_capture_id(CUstream stream, uint64_t *out);

/* The same, and C10D_E_ARGUMENT for a stream of another context, unless it is being captured. */
c10d_status stream_check(CUstream stream, CUcontext context, uint64_t *capture);

/* C10D_E_ARGUMENT unless `data` is managed memory or lies on this GPU, which is entered. `role` is
 * what the message calls it. */
c10d_status gpu_check_address(int gpu, const void *data, const char *role);

/* Sets the message, and gives C10D_E_MEMORY or C10D_E_DEVICE. */
__attribute__((cold)) c10d_status driver_failure(const char *function, CUresult result);

static inline c10d_status driver_status(const char *function, CUresult result) {
  return result == CUDA_SUCCESS ? C10D_OK : driver_failure(function, result);
}

/* CUDA(cuMemFree, address) calls the driver and gives a c10d_status. */
#define CUDA(function, ...) driver_status(#function, driver.function(__VA_ARGS__))
