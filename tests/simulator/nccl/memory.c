/* NCCL's allocator, and registered buffers. */
#include "communicator.h"
#include "versions.h"

#include <stdlib.h>

/* NCCL's addresses lie this far inside the driver's, so that each refuses to free the other's. */
#define HEADER_BYTES 512

struct registration {
  struct registration *next;
  ncclComm_t communicator;
  const void *address;
  size_t bytes;
  int window; /* its number in the communicator, or 0 if it is none */
};

static ncclResult_t allocate_memory(void **pointer, size_t bytes) {
  CUdeviceptr address = 0;
  CUdevice device = 0;
  if (cuCtxGetDevice(&device) != CUDA_SUCCESS)
    simulator_violation("ncclMemAlloc without a current context would silently take GPU 0");
  if (simulator_inject("ncclMemAlloc") || bytes > SIZE_MAX - HEADER_BYTES ||
      cuMemAlloc(&address, HEADER_BYTES + bytes) != CUDA_SUCCESS)
    return warn(ncclUnhandledCudaError, "ncclMemAlloc: cannot allocate %zu bytes", bytes);
  *pointer = (void *)(address + HEADER_BYTES);
  return ncclSuccess;
}
EXPORT_SINCE(2, 19, 1, ncclMemAlloc, allocate_memory)

static ncclResult_t free_memory(void *pointer) {
  if (simulator_inject("ncclMemFree"))
    return warn(ncclUnhandledCudaError, "injected failure of ncclMemFree");
  if (is_registered(NULL, pointer))
    simulator_violation("ncclMemFree: %p is still registered", pointer);
  CUresult result = pointer ? cuMemFree((uintptr_t)pointer - HEADER_BYTES) : CUDA_SUCCESS;
  if (result == CUDA_ERROR_INVALID_VALUE)
    simulator_violation("ncclMemFree: %p is not from ncclMemAlloc, or was freed", pointer);
  return result == CUDA_SUCCESS ? ncclSuccess
                                : warn(ncclUnhandledCudaError, "Cuda failure %d", (int)result);
}
EXPORT_SINCE(2, 19, 1, ncclMemFree, free_memory)

/* ---- Registration ---- */

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct registration *registrations;

bool is_registered(ncclComm_t communicator, const void *address) {
  bool found = false;
  pthread_mutex_lock(&lock);
  for (const struct registration *each = registrations; each && !found; each = each->next)
    found = (!communicator || each->communicator == communicator) &&
            simulator_overlap(each->address, each->bytes, address, 1);
  pthread_mutex_unlock(&lock);
  return found;
}

uint64_t window_offset(ncclComm_t communicator, const void *address) {
  uint64_t found = 0;
  pthread_mutex_lock(&lock);
  for (const struct registration *each = registrations; each; each = each->next)
    if (each->window && each->communicator == communicator &&
        simulator_overlap(each->address, each->bytes, address, 1))
      found = ((uint64_t)each->window << 40) + ((uintptr_t)address - (uintptr_t)each->address);
  pthread_mutex_unlock(&lock);
  return found;
}

size_t drop_registrations(ncclComm_t communicator, const void *handle) {
  size_t dropped = 0;
  pthread_mutex_lock(&lock);
  for (struct registration **link = &registrations; *link;) {
    struct registration *each = *link;
    if (each->communicator == communicator && (!handle || each == handle)) {
      *link = each->next;
      free(each);
      dropped++;
    } else {
      link = &each->next;
    }
  }
  pthread_mutex_unlock(&lock);
  return dropped;
}

static void *add_registration(ncclComm_t communicator, const void *address, size_t bytes,
                              int window) {
  struct registration *added = simulator_allocate(sizeof *added);
  pthread_mutex_lock(&lock);
  *added = (struct registration){registrations, communicator, address, bytes, window};
  registrations = added;
  pthread_mutex_unlock(&lock);
  return added;
}

static ncclResult_t register_buffer(ncclComm_t communicator, void *address, size_t bytes,
                                    void **handle) {
  ncclResult_t result = communicator_enter(communicator, "ncclCommRegister");
  if (result != ncclSuccess)
    return communicator_leave(communicator, result);
  (void)simulator_resolve(address, bytes, communicator->device, "ncclCommRegister");
  *handle = simulator_setting("NCCL_LOCAL_REGISTER", 1)
                ? add_registration(communicator, address, bytes, 0)
                : NULL;
  return communicator_leave(communicator, ncclSuccess);
}
EXPORT_SINCE(2, 19, 1, ncclCommRegister, register_buffer)

static ncclResult_t deregister_buffer(ncclComm_t communicator, void *handle) {
  ncclResult_t result = ncclSuccess;
  communicator_claim(communicator, "ncclCommDeregister");
  (void)simulator_inject("ncclCommDeregister");
  if (handle && drop_registrations(communicator, handle) == 0)
    result = warn(ncclInvalidUsage, "Deregister: Could not find handle");
  return communicator_leave(communicator, result);
}
EXPORT_SINCE(2, 19, 1, ncclCommDeregister, deregister_buffer)

/* ---- Windows. The header at hand may lack their type. ---- */

#if NCCL_VERSION_CODE < NCCL_VERSION(2, 27, 0)
typedef struct ncclWindow *ncclWindow_t;
#endif

static ncclResult_t meet_for_window(ncclComm_t communicator, void *unused) {
  (void)unused;
  return communicator_share(communicator, &(char){0}, 0) ? ncclSuccess : ncclInternalError;
}

static ncclResult_t register_window(ncclComm_t communicator, void *address, size_t bytes,
                                    ncclWindow_t *window, int flags) {
  ncclResult_t result = communicator_enter(communicator, "ncclCommWindowRegister");
  if (result != ncclSuccess)
    return communicator_leave(communicator, result);
  if (flags != 1)
    simulator_violation("only symmetric windows are simulated");
  (void)simulator_resolve((char *)address - HEADER_BYTES, HEADER_BYTES + bytes,
                          communicator->device,
                          "ncclCommWindowRegister, which needs ncclMemAlloc's memory");
  *window = add_registration(communicator, address, bytes, ++communicator->windows);
  return communicator_leave(communicator, communicator_run(communicator, meet_for_window, NULL));
}
EXPORT_SINCE(2, 27, 3, ncclCommWindowRegister, register_window)

static ncclResult_t deregister_window(ncclComm_t communicator, ncclWindow_t window) {
  return deregister_buffer(communicator, window);
}
EXPORT_SINCE(2, 27, 3, ncclCommWindowDeregister, deregister_window)
