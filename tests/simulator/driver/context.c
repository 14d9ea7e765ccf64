/* Initialization, devices, and each thread's stack of contexts. */
#include "driver.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_CONTEXT_DEPTH 16
#define MULTIPROCESSORS 1 /* so that small tensors already make kernels loop */

static pthread_once_t init_once = PTHREAD_ONCE_INIT;
static atomic_bool initialized, forked;
static int device_count, compute_capability;
static _Atomic uint64_t last_context_id;
static int physical_gpus[MAX_DEVICES];
static struct CUctx_st primary_contexts[MAX_DEVICES];

static _Thread_local CUcontext context_stack[MAX_CONTEXT_DEPTH];
static _Thread_local int context_depth;

/* As in the real driver, the list ends at the first entry that names no GPU. */
static void list_visible_gpus(const char *list, long installed) {
  while (device_count < installed) {
    char *end = NULL;
    long gpu = strtol(list, &end, 10);
    if (end == list || gpu < 0 || gpu >= installed)
      return;
    physical_gpus[device_count++] = (int)gpu;
    list = *end == ',' ? end + 1 : end;
  }
}

static void note_fork(void) {
  forked = true;
}

static void initialize(void) {
  long installed = simulator_setting("SIMULATED_GPUS", 1);
  if (installed > MAX_DEVICES)
    simulator_violation("SIMULATED_GPUS is %ld, above the limit of %d", installed, MAX_DEVICES);
  const char *visible = getenv("CUDA_VISIBLE_DEVICES");
  if (visible)
    list_visible_gpus(visible, installed);
  else
    for (; device_count < installed; device_count++)
      physical_gpus[device_count] = device_count;
  for (int device = 0; device < device_count; device++)
    primary_contexts[device] = (struct CUctx_st){device, ++last_context_id, false};
  compute_capability = (int)simulator_setting("SIMULATED_COMPUTE_CAPABILITY", 90);
  pthread_atfork(NULL, NULL, note_fork);
  check_leaks_at_exit();
  initialized = device_count > 0;
}

CUresult cuInit(unsigned int flags) {
  if (flags != 0)
    return CUDA_ERROR_INVALID_VALUE;
  pthread_once(&init_once, initialize);
  return initialized ? enter_driver(__func__) : CUDA_ERROR_NO_DEVICE;
}

CUresult enter_driver(const char *function) {
  if (!initialized || forked)
    return CUDA_ERROR_NOT_INITIALIZED;
  refuse_inside_callback(function);
  return simulator_inject(function) ? CUDA_ERROR_UNKNOWN : CUDA_SUCCESS;
}

CUresult enter_context(const char *function, int *device) {
  RETURN_IF_FAILED(enter_driver(function));
  if (context_depth == 0)
    return CUDA_ERROR_INVALID_CONTEXT;
  *device = context_stack[context_depth - 1]->device;
  return primary_context(*device)->is_active ? CUDA_SUCCESS : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

static CUresult enter_device(const char *function, int device) {
  RETURN_IF_FAILED(enter_driver(function));
  return device >= 0 && device < device_count ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

int simulator_physical_gpu(int device) {
  return physical_gpus[device];
}

CUcontext primary_context(int device) {
  return &primary_contexts[device];
}

CUresult cuDeviceGetCount(int *count) {
  RETURN_IF_FAILED(enter_driver(__func__));
  *count = device_count;
  return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *version) {
  *version = CUDA_VERSION;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
  RETURN_IF_FAILED(enter_device(__func__, ordinal));
  *device = ordinal;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
  RETURN_IF_FAILED(enter_device(__func__, device));
  switch (attribute) {
  case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: *value = compute_capability / 10; break;
  case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: *value = compute_capability % 10; break;
  case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: *value = MULTIPROCESSORS; break;
  case CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED: *value = 1; break;
  default: simulator_violation("device attribute %d is not simulated", (int)attribute);
  }
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice device) {
  RETURN_IF_FAILED(enter_device(__func__, device));
  *uuid = (CUuuid){0};
  (void)snprintf(uuid->bytes, sizeof uuid->bytes, "simulated %d", (uint8_t)physical_gpus[device]);
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
  RETURN_IF_FAILED(enter_device(__func__, device));
  *context = primary_context(device);
  (*context)->is_active = true;
  return CUDA_SUCCESS;
}

/* The handle stays, but names a new context once it has been retained again. */
CUresult cuDevicePrimaryCtxReset(CUdevice device) {
  RETURN_IF_FAILED(enter_device(__func__, device));
  await_device(device);
  primary_context(device)->is_active = false;
  primary_context(device)->id = ++last_context_id;
  discard_memory_of(device);
  excuse_leaks();
  return CUDA_SUCCESS;
}

CUresult cuCtxGetId(CUcontext context, unsigned long long *id) {
  RETURN_IF_FAILED(enter_driver(__func__));
  if (!context)
    simulator_violation("%s of the current context is not simulated", __func__);
  *id = context->id;
  return context->is_active ? CUDA_SUCCESS : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

/* The slices of a card are neighbours among the GPUs. */
CUresult cuDeviceGetPCIBusId(char *text, int capacity, CUdevice device) {
  RETURN_IF_FAILED(enter_device(__func__, device));
  long card = physical_gpus[device] / simulator_setting("SIMULATED_MIG_SLICES", 1);
  (void)snprintf(text, (size_t)capacity, "0000:%02lx:00.0", card + 1);
  return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context) {
  RETURN_IF_FAILED(enter_driver(__func__));
  if (!context)
    return CUDA_ERROR_INVALID_VALUE;
  if (context_depth == MAX_CONTEXT_DEPTH)
    simulator_violation("%d contexts were pushed and never popped", MAX_CONTEXT_DEPTH);
  context_stack[context_depth++] = context;
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *context) {
  RETURN_IF_FAILED(enter_driver(__func__));
  if (context_depth == 0)
    return CUDA_ERROR_INVALID_CONTEXT;
  context_depth--;
  if (context)
    *context = context_stack[context_depth];
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
  RETURN_IF_FAILED(enter_driver(__func__));
  if (context_depth > 0)
    context_depth--;
  if (context)
    context_stack[context_depth++] = context;
  return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context) {
  RETURN_IF_FAILED(enter_driver(__func__));
  *context = context_depth > 0 ? context_stack[context_depth - 1] : NULL;
  return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device) {
  return enter_context(__func__, device);
}
