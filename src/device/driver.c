#include "device/driver.h"

#include "base/numbers.h"
#include "device/device.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

struct driver driver;

static pthread_once_t load_once = PTHREAD_ONCE_INIT;
static struct saved_error load_error;
static int gpu_count;

/* Retained for the life of the process, as the CUDA runtime does. */
static _Atomic(CUcontext) primary_contexts[MAX_GPUS];

c10d_status driver_failure(const char *function, CUresult result) {
  const char *name = NULL, *text = NULL;
  driver.cuGetErrorName(result, &name);
  driver.cuGetErrorString(result, &text);
  if (result == CUDA_ERROR_STUB_LIBRARY) /* which cannot describe its own errors */
    text = "libcuda.so.1 is the toolkit's stub, not a driver";
  return FAIL(result == CUDA_ERROR_OUT_OF_MEMORY ? C10D_E_MEMORY : C10D_E_DEVICE,
              "%s failed: %s (%s, %d)", function, text ? text : "unknown error",
              name ? name : "no name", (int)result);
}

/* A library that loads proves little: the toolkit's stub does too. */
static c10d_status load(void) {
#define DRIVER_SYMBOL(name) SYMBOL_OF(driver, name)
  static const struct symbol symbols[] = {DRIVER_FUNCTIONS(DRIVER_SYMBOL)};
  if (shared_library_load("libcuda.so.1", RTLD_LOCAL, symbols, LENGTH(symbols)) != C10D_OK)
    return FAIL(C10D_E_UNSUPPORTED, "the CUDA driver did not load (%s); install NVIDIA's driver",
                c10d_last_error());
  if (CUDA(cuInit, 0) != C10D_OK || CUDA(cuDeviceGetCount, &gpu_count) != C10D_OK)
    return FAIL(C10D_E_UNSUPPORTED,
                "the CUDA driver has no usable GPU: %s; check nvidia-smi and CUDA_VISIBLE_DEVICES",
                c10d_last_error());
  if (gpu_count > MAX_GPUS)
    gpu_count = MAX_GPUS;
  return C10D_OK;
}

static void load_and_save(void) {
  error_save(&load_error, load());
}

c10d_status device_describe(char *text, size_t capacity) {
  int version = 0;
  pthread_once(&load_once, load_and_save);
  TRY(error_restore(&load_error));
  TRY(CUDA(cuDriverGetVersion, &version));
  snprintf(text, capacity, "driver for %d.%d, %d GPU%s", version / 1000, version % 1000 / 10,
           gpu_count, gpu_count == 1 ? "" : "s");
  return C10D_OK;
}

static c10d_status find_context(int index, CUcontext *context) {
  pthread_once(&load_once, load_and_save);
  if (load_error.status != C10D_OK)
    return FAIL(load_error.status, "cannot use cuda:%d: %s", index, load_error.message);
  if (index >= gpu_count)
    return FAIL(C10D_E_ARGUMENT, "there is no cuda:%d: this process sees %d GPU%s", index,
                gpu_count, gpu_count == 1 ? "" : "s");
  *context = primary_contexts[index];
  if (*context)
    return C10D_OK;
  CUdevice device = 0;
  TRY(CUDA(cuDeviceGet, &device, index));
  TRY(CUDA(cuDevicePrimaryCtxRetain, context, device));
  primary_contexts[index] = *context; /* threads that race here get the same one */
  return C10D_OK;
}

c10d_status gpu_enter(int index) {
  CUcontext context = NULL;
  TRY(find_context(index, &context));
  return CUDA(cuCtxPushCurrent, context);
}

void gpu_leave(void) {
  CUcontext popped = NULL;
  driver.cuCtxPopCurrent(&popped);
}

c10d_status gpu_compute_capability(int *out) {
  CUdevice device = 0;
  int major = 0, minor = 0;
  TRY(CUDA(cuCtxGetDevice, &device));
  TRY(CUDA(cuDeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device));
  TRY(CUDA(cuDeviceGetAttribute, &minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device));
  *out = 10 * major + minor;
  return C10D_OK;
}

c10d_status gpu_identity(uint64_t *out) {
  CUdevice device = 0;
  union {
    CUuuid uuid;
    uint64_t words[2];
  } name;
  TRY(CUDA(cuCtxGetDevice, &device));
  TRY(CUDA(cuDeviceGetUuid, &name.uuid, device));
  *out = hash_add(hash_add(0, name.words[0]), name.words[1]);
  return C10D_OK;
}

CUstreamCaptureMode capture_mode_relax(void) {
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
  driver.cuThreadExchangeStreamCaptureMode(&mode);
  return mode;
}

void capture_mode_restore(CUstreamCaptureMode mode) {
  driver.cuThreadExchangeStreamCaptureMode(&mode);
}

c10d_status stream_capture_id(CUstream stream, uint64_t *out) {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  cuuint64_t id = 0;
  TRY(CUDA(cuStreamGetCaptureInfo_v2, stream, &status, &id, NULL, NULL, NULL));
  if (status == CU_STREAM_CAPTURE_STATUS_INVALIDATED)
    return FAIL(C10D_E_ARGUMENT, "an earlier error has invalidated the stream's graph capture");
  *out = status == CU_STREAM_CAPTURE_STATUS_ACTIVE ? id : 0;
  return C10D_OK;
}

c10d_status stream_check(CUstream stream, CUcontext context, uint64_t *capture) {
  TRY(stream_capture_id(stream, capture));
  CUcontext owner = context;
  if (!*capture) /* CUDA does not promise that a capture survives this question */
    TRY(CUDA(cuStreamGetCtx, stream, &owner));
  if (owner != context)
    return FAIL(C10D_E_ARGUMENT, "the stream belongs to another GPU or context than the tensors; "
                                 "call cudaSetDevice before creating it");
  return C10D_OK;
}

c10d_status gpu_check_address(int gpu, const void *data, const char *role) {
  CUpointer_attribute attributes[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                      CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                      CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
  unsigned type = 0, managed = 0;
  int owner = 0;
  void *values[] = {&type, &managed, &owner};
  TRY(CUDA(cuPointerGetAttributes, LENGTH(attributes), attributes, values, (uintptr_t)data));
  if (managed)
    return C10D_OK;
  if (type != CU_MEMORYTYPE_DEVICE)
    return FAIL(C10D_E_ARGUMENT, "%s is given as cuda:%d, but %p is %s", role, gpu, data,
                type == CU_MEMORYTYPE_HOST ? "pinned host memory" : "host memory, or was freed");
  if (owner != gpu)
    return FAIL(C10D_E_ARGUMENT, "%s is given as cuda:%d, but %p is on cuda:%d", role, gpu, data,
                owner);
  return C10D_OK;
}
