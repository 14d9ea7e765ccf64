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
static struct {
  _Atomic(CUcontext) handle;
  _Atomic uint64_t id;
} primaries[MAX_GPUS];

/* A bit for each gpu_enter that has not been left, set if it had to push a context. */
static _Thread_local uint64_t pushes;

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

struct gpu_context gpu_context_of(int index) {
  uint64_t id = primaries[index].id;
  return (struct gpu_context){index, primaries[index].handle, id};
}

bool gpu_was_reset(const struct gpu_context *context) {
  unsigned long long id = 0;
  CUresult result = driver.cuCtxGetId(context->handle, &id);
  return result == CUDA_SUCCESS
             ? id != context->id
             : result == CUDA_ERROR_CONTEXT_IS_DESTROYED || result == CUDA_ERROR_INVALID_CONTEXT;
}

/* Retaining the context again also starts it again after a reset. Threads that race here get the
 * same one. */
static c10d_status retain_context(int index, CUcontext *context) {
  CUdevice device = 0;
  unsigned long long id = 0;
  TRY(CUDA(cuDeviceGet, &device, index));
  TRY(CUDA(cuDevicePrimaryCtxRetain, context, device));
  TRY(CUDA(cuCtxGetId, *context, &id));
  primaries[index].handle = *context;
  primaries[index].id = id;
  return C10D_OK;
}

static c10d_status find_context(int index, CUcontext *context) {
  pthread_once(&load_once, load_and_save);
  if (load_error.status != C10D_OK)
    return FAIL(load_error.status, "cannot use cuda:%d: %s", index, load_error.message);
  if (index >= gpu_count)
    return FAIL(C10D_E_ARGUMENT, "there is no cuda:%d: this process sees %d GPU%s", index,
                gpu_count, gpu_count == 1 ? "" : "s");
  struct gpu_context known = gpu_context_of(index);
  *context = known.handle;
  return known.handle && !gpu_was_reset(&known) ? C10D_OK : retain_context(index, context);
}

/* It usually is current already. */
static c10d_status make_current(CUcontext context) {
  CUcontext current = NULL;
  TRY(CUDA(cuCtxGetCurrent, &current));
  if (current != context)
    TRY(CUDA(cuCtxPushCurrent, context));
  pushes = pushes << 1 | (current != context);
  return C10D_OK;
}

c10d_status gpu_enter(int index) {
  CUcontext context = NULL;
  TRY(find_context(index, &context));
  return make_current(context);
}

c10d_status gpu_reenter(const struct gpu_context *context) {
  if (gpu_was_reset(context))
    return FAIL(
        C10D_E_DEVICE,
        "cuda:%d was reset while the group was bound to it; destroy a group before cudaDeviceReset",
        context->gpu);
  return make_current(context->handle);
}

void gpu_leave(void) {
  CUcontext popped = NULL;
  if (pushes & 1)
    driver.cuCtxPopCurrent(&popped);
  pushes >>= 1;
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

c10d_status gpu_bus_identity(uint64_t *out) {
  CUdevice device = 0;
  char address[32] = "";
  TRY(CUDA(cuCtxGetDevice, &device));
  TRY(CUDA(cuDeviceGetPCIBusId, address, sizeof address - 1, device));
  *out = hash_add_text(0, address);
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

static c10d_status device_of(CUcontext context, CUdevice *out) {
  TRY(make_current(context));
  c10d_status status = CUDA(cuCtxGetDevice, out);
  gpu_leave();
  return status;
}

c10d_status stream_check_context(CUstream stream, CUcontext context) {
  CUcontext owner = NULL;
  CUdevice own = 0, streams = 0;
  TRY(CUDA(cuStreamGetCtx, stream, &owner));
  if (owner == context)
    return C10D_OK;
  TRY(device_of(context, &own));
  TRY(device_of(owner, &streams));
  if (own != streams)
    return FAIL(C10D_E_ARGUMENT, "the stream belongs to another GPU than the tensors; call "
                                 "cudaSetDevice before creating it");
  return FAIL(
      C10D_E_ARGUMENT,
      "the stream belongs to a green context, or another that is not the GPU's primary one, in "
      "which c10d and NCCL work; pass a stream of the primary context and order the two with "
      "events, and limit NCCL's share of the GPU with max_ctas in c10d_group_bind_with");
}

_Thread_local bool gpu_has_batch[MAX_GPUS];

c10d_status gpu_check_no_batch(int gpu) {
  if (gpu >= MAX_GPUS || !gpu_has_batch[gpu])
    return C10D_OK;
  return FAIL(C10D_E_ARGUMENT,
              "it would overtake this thread's batch on cuda:%d; call c10d_batch_end first", gpu);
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
