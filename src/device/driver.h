/* The CUDA driver, for the code that knows CUDA. It is loaded by the first gpu_enter. */
#pragma once

#include "device/shared_library.h"

#include <cuda.h>

/* Whatever is added here needs a stand-in in tests/simulator. */
#define DRIVER_FUNCTIONS(X)                                                                        \
  X(cuInit)                                                                                        \
  X(cuDriverGetVersion)                                                                            \
  X(cuGetErrorName)                                                                                \
  X(cuGetErrorString)                                                                              \
  X(cuDeviceGet)                                                                                   \
  X(cuDeviceGetAttribute)                                                                          \
  X(cuDeviceGetCount)                                                                              \
  X(cuDevicePrimaryCtxRetain)                                                                      \
  X(cuCtxGetCurrent)                                                                               \
  X(cuCtxGetDevice)                                                                                \
  X(cuCtxPopCurrent)                                                                               \
  X(cuCtxPushCurrent)                                                                              \
  X(cuCtxSynchronize)                                                                              \
  X(cuMemAlloc)                                                                                    \
  X(cuMemFree)                                                                                     \
  X(cuMemcpy)                                                                                      \
  X(cuStreamCreate)                                                                                \
  X(cuStreamDestroy)                                                                               \
  X(cuStreamGetCtx)                                                                                \
  X(cuStreamSynchronize)                                                                           \
  X(cuStreamWaitEvent)                                                                             \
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

/* Sets the message, and gives C10D_E_MEMORY or C10D_E_DEVICE. */
__attribute__((cold)) c10d_status driver_failure(const char *function, CUresult result);

static inline c10d_status driver_status(const char *function, CUresult result) {
  return result == CUDA_SUCCESS ? C10D_OK : driver_failure(function, result);
}

/* CUDA(cuMemFree, address) calls the driver and gives a c10d_status. */
#define CUDA(function, ...) driver_status(#function, driver.function(__VA_ARGS__))
