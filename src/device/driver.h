/* The CUDA driver, for the code that knows CUDA. It is loaded by the first gpu_enter. */
#pragma once

#include "base/shared_library.h"
#include "device/driver_forms.h"

/* Whatever is added here needs a stand-in in tests/simulator. */
#define DRIVER_FUNCTIONS(X)                                                                        \
  X(cuInit)                                                                                        \
  X(cuDriverGetVersion)                                                                            \
  X(cuGetErrorName)                                                                                \
  X(cuGetErrorString)                                                                              \
  X(cuDeviceGet)                                                                                   \
  X(cuDeviceGetAttribute)                                                                          \
  X(cuDeviceGetCount)                                                                              \
  X(cuDeviceGetPCIBusId)                                                                           \
  X(cuDeviceGetUuid)                                                                               \
  X(cuDevicePrimaryCtxRetain)                                                                      \
  X(cuCtxGetCurrent)                                                                               \
  X(cuCtxGetDevice)                                                                                \
  X(cuCtxGetId)                                                                                    \
  X(cuCtxPopCurrent)                                                                               \
  X(cuCtxPushCurrent)                                                                              \
  X(cuCtxSynchronize)                                                                              \
  X(cuMemAlloc)                                                                                    \
  X(cuMemAllocFromPoolAsync)                                                                       \
  X(cuMemPoolCreate)                                                                               \
  X(cuMemPoolSetAttribute)                                                                         \
  X(cuMemPoolTrimTo)                                                                               \
  X(cuMemFreeAsync)                                                                                \
  X(cuMemFree)                                                                                     \
  X(cuMemHostAlloc)                                                                                \
  X(cuMemFreeHost)                                                                                 \
  X(cuMemHostRegister)                                                                             \
  X(cuMemHostUnregister)                                                                           \
  X(cuMemHostGetDevicePointer)                                                                     \
  X(cuMemcpy)                                                                                      \
  X(cuMemcpyAsync)                                                                                 \
  X(cuPointerGetAttributes)                                                                        \
  X(cuStreamCreate)                                                                                \
  X(cuStreamDestroy)                                                                               \
  X(cuStreamGetCaptureInfo_v2)                                                                     \
  X(cuStreamGetCtx)                                                                                \
  X(cuStreamSynchronize)                                                                           \
  X(cuStreamWaitEvent)                                                                             \
  X(cuStreamGetId)                                                                                 \
  X(cuStreamWriteValue32)                                                                          \
  X(cuThreadExchangeStreamCaptureMode)                                                             \
  X(cuEventCreate)                                                                                 \
  X(cuEventDestroy)                                                                                \
  X(cuEventQuery)                                                                                  \
  X(cuEventRecord)                                                                                 \
  X(cuGraphAddKernelNode)                                                                          \
  X(cuGraphAddDependencies)                                                                        \
  X(cuGraphRemoveDependencies)                                                                     \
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

/* One life of a GPU's primary context. cudaDeviceReset ends it, with all that was made in it. */
struct gpu_context {
  int gpu;
  CUcontext handle;
  uint64_t id;
};

/* That of a GPU which this thread has entered. */
struct gpu_context gpu_context_of(int index);

bool gpu_was_reset(const struct gpu_context *context);

/* gpu_enter, for what was made earlier. It fails after a reset. */
c10d_status gpu_reenter(const struct gpu_context *context);

/* Of the entered GPU: 90 for sm_90. */
c10d_status gpu_compute_capability(int *out);

/* Equal for processes that have entered the same GPU, whatever they call it. */
c10d_status gpu_identity(uint64_t *out);

/* A hash of its place on this host's bus, which the MIG slices of one card share. */
c10d_status gpu_bus_identity(uint64_t *out);

/* While any thread captures a graph, CUDA refuses to query an event, allocate or free, and spoils
 * the capture, unless the calling thread is in the relaxed mode. Give the result to the second. */
CUstreamCaptureMode capture_mode_relax(void);
void capture_mode_restore(CUstreamCaptureMode mode);

/* The id of the graph capture that the stream is in, or 0. */
c10d_status stream_capture_id(CUstream stream, uint64_t *out);

/* C10D_E_ARGUMENT unless the stream belongs to `context`, which is current. CUDA does not promise
 * that a capture survives this question. */
c10d_status stream_check_context(CUstream stream, CUcontext context);

/* C10D_E_ARGUMENT unless `data` is managed memory or lies on this GPU, which is entered. `role` is
 * what the message calls it. */
c10d_status gpu_check_address(int gpu, const void *data, const char *role);

/* The GPUs on which this thread's open batch has calls that are not yet enqueued. Work that goes
 * straight to a stream would overtake them, and must pass the check first. */
extern _Thread_local bool gpu_has_batch[MAX_GPUS];
c10d_status gpu_check_no_batch(int gpu);

/* Sets the message, and gives C10D_E_MEMORY or C10D_E_DEVICE. */
__attribute__((cold)) c10d_status driver_failure(const char *function, CUresult result);

static inline c10d_status driver_status(const char *function, CUresult result) {
  return result == CUDA_SUCCESS ? C10D_OK : driver_failure(function, result);
}

/* CUDA(cuMemFree, address) calls the driver and gives a c10d_status. */
#define CUDA(function, ...) driver_status(#function, driver.function(__VA_ARGS__))
