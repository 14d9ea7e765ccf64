/* Device and pinned memory. A device address lies in a mapping that nobody may touch, so the host
 * faults on it as it does on a real GPU's. The bytes are in a separate block. */
#include "driver.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define DEVICE_BYTES ((size_t)16 << 30)
#define FRESH_BYTE 0xA5 /* new memory is not zero */

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct allocation *allocations;

/* With the lock held. Leads to NULL for pageable memory. */
static struct allocation **link_to(uintptr_t address) {
  struct allocation **link = &allocations;
  while (*link && address - (uintptr_t)(*link)->address >= (*link)->bytes)
    link = &(*link)->next;
  return link;
}

struct allocation find_allocation(uintptr_t address) {
  pthread_mutex_lock(&lock);
  const struct allocation *block = *link_to(address);
  struct allocation found = block ? *block : (struct allocation){.kind = PAGEABLE};
  pthread_mutex_unlock(&lock);
  return found;
}

bool allocation_holds(const struct allocation *block, uintptr_t address, size_t bytes) {
  return bytes <= block->bytes - (address - (uintptr_t)block->address);
}

void *simulator_resolve(const void *address, size_t bytes, int device, const char *user) {
  struct allocation block = find_allocation((uintptr_t)address);
  if (block.kind == PAGEABLE)
    simulator_violation("%s: %p is not device memory, or was freed", user, address);
  if (!block.usable)
    simulator_violation("%s: %p is used outside its life in stream order", user, address);
  if (block.kind != PINNED && block.device != device)
    simulator_violation("%s: %p is on GPU %d, not on GPU %d", user, address, block.device, device);
  if (!allocation_holds(&block, (uintptr_t)address, bytes))
    simulator_violation("%s: %zu bytes at %p overrun their allocation", user, bytes, address);
  return block.backing + ((uintptr_t)address - (uintptr_t)block.address);
}

static enum simulator_resource resource_of(enum memory_kind kind) {
  return kind == PINNED ? SIMULATOR_PINNED_ALLOCATION : SIMULATOR_ALLOCATION;
}

static void add_allocation(struct allocation added) {
  struct allocation *block = simulator_allocate(sizeof *block);
  *block = added;
  pthread_mutex_lock(&lock);
  block->next = allocations;
  allocations = block;
  pthread_mutex_unlock(&lock);
  simulator_count(resource_of(added.kind), +1);
}

static CUresult allocate(enum memory_kind kind, int device, size_t bytes, CUmemoryPool pool,
                         CUdeviceptr *address) {
  if (bytes == 0)
    return CUDA_ERROR_INVALID_VALUE;
  if (bytes > DEVICE_BYTES)
    return CUDA_ERROR_OUT_OF_MEMORY;
  int access = kind == PINNED ? PROT_READ | PROT_WRITE : PROT_NONE;
  char *range = mmap(NULL, bytes, access, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (range == MAP_FAILED)
    return CUDA_ERROR_OUT_OF_MEMORY;
  char *backing = memset(kind == PINNED ? range : simulator_allocate(bytes), FRESH_BYTE, bytes);
  add_allocation((struct allocation){.kind = kind,
                                     .usable = kind == DEVICE || kind == PINNED,
                                     .device = device,
                                     .address = range,
                                     .bytes = bytes,
                                     .backing = backing,
                                     .pool = pool});
  *address = (uintptr_t)range;
  return CUDA_SUCCESS;
}

static void discard(void *address) {
  pthread_mutex_lock(&lock);
  struct allocation **link = link_to((uintptr_t)address);
  struct allocation *block = *link;
  if (!block)
    simulator_violation("%p was freed twice", address);
  *link = block->next;
  pthread_mutex_unlock(&lock);
  if (!block->registered)
    munmap(block->address, block->bytes);
  if (block->kind != PINNED)
    free(block->backing);
  free(block);
}

void discard_memory_of(int device) {
  for (;;) {
    pthread_mutex_lock(&lock);
    const struct allocation *block = allocations;
    while (block && block->device != device)
      block = block->next;
    void *address = block ? block->address : NULL;
    pthread_mutex_unlock(&lock);
    if (!address)
      return;
    discard(address);
  }
}

/* ---- At once ---- */

static CUresult allocate_now(const char *function, enum memory_kind kind, size_t bytes,
                             CUdeviceptr *address) {
  int device = 0;
  RETURN_IF_FAILED(enter_context(function, &device));
  RETURN_IF_FAILED(check_unsafe_call());
  return allocate(kind, device, bytes, NULL, address);
}

static CUresult free_now(const char *function, uintptr_t address, bool pinned) {
  int device = 0;
  RETURN_IF_FAILED(enter_context(function, &device));
  RETURN_IF_FAILED(check_unsafe_call());
  struct allocation block = find_allocation(address);
  if (!address || (uintptr_t)block.address != address || (block.kind == PINNED) != pinned)
    return CUDA_ERROR_INVALID_VALUE;
  if (block.kind == DEVICE || block.kind == PINNED)
    await_device(block.device); /* the real ones wait for the GPU too */
  discard(block.address);
  simulator_count(resource_of(block.kind), -1);
  return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes) {
  return allocate_now(__func__, DEVICE, bytes, address);
}

CUresult cuMemFree(CUdeviceptr address) {
  return free_now(__func__, address, false);
}

CUresult cuMemHostAlloc(void **pointer, size_t bytes, unsigned int flags) {
  CUdeviceptr address = 0;
  (void)flags; /* with unified addressing, all pinned memory is portable and mapped */
  RETURN_IF_FAILED(allocate_now(__func__, PINNED, bytes, &address));
  *pointer = (void *)address;
  return CUDA_SUCCESS;
}

CUresult cuMemAllocHost(void **pointer, size_t bytes) {
  return cuMemHostAlloc(pointer, bytes, 0);
}

CUresult cuMemFreeHost(void *pointer) {
  return free_now(__func__, (uintptr_t)pointer, true);
}

CUresult cuMemHostRegister(void *pointer, size_t bytes, unsigned int flags) {
  int device = 0;
  (void)flags;
  RETURN_IF_FAILED(enter_context(__func__, &device));
  RETURN_IF_FAILED(check_unsafe_call());
  add_allocation((struct allocation){.kind = PINNED,
                                     .usable = true,
                                     .device = device,
                                     .address = pointer,
                                     .bytes = bytes,
                                     .backing = pointer,
                                     .registered = true});
  return CUDA_SUCCESS;
}

CUresult cuMemHostUnregister(void *pointer) {
  return free_now(__func__, (uintptr_t)pointer, true);
}

/* ---- In stream order. The address exists at once, and is usable between two points. ---- */

static void set_usable(void *address, bool usable) {
  pthread_mutex_lock(&lock);
  struct allocation *block = *link_to((uintptr_t)address);
  if (!block || block->usable == usable)
    simulator_violation("%p is allocated or freed out of stream order", address);
  block->usable = usable;
  memset(block->backing, FRESH_BYTE, block->bytes);
  pthread_mutex_unlock(&lock);
}

static void begin_life(void *address) {
  set_usable(address, true);
}

static void end_life(void *address) {
  set_usable(address, false);
}

static CUresult allocate_in_order(CUdeviceptr *address, size_t bytes, CUmemoryPool pool,
                                  CUstream stream) {
  bool captured = simulator_capture_id(stream) != 0;
  if (!captured)
    RETURN_IF_FAILED(check_unsafe_call());
  RETURN_IF_FAILED(allocate(captured ? OF_GRAPH : POOLED, stream_device(stream), bytes,
                            captured ? NULL : pool, address));
  if (!captured)
    pool_lend(pool, bytes);
  CUresult result = simulator_submit(
      stream, (struct simulator_work){.run = begin_life, .data = (void *)*address});
  if (result != CUDA_SUCCESS) {
    discard((void *)*address);
    simulator_count(SIMULATOR_ALLOCATION, -1);
  }
  return result;
}

CUresult cuMemAllocAsync(CUdeviceptr *address, size_t bytes, CUstream handle) {
  CUstream stream = NULL;
  RETURN_IF_FAILED(enter_any_stream(__func__, handle, &stream));
  return allocate_in_order(address, bytes, default_pool(stream_device(stream)), stream);
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *address, size_t bytes, CUmemoryPool pool,
                                 CUstream handle) {
  CUstream stream = NULL;
  RETURN_IF_FAILED(enter_any_stream(__func__, handle, &stream));
  return allocate_in_order(address, bytes, pool, stream);
}

/* A graph can free only what a graph has allocated, as it does so on every launch. */
CUresult cuMemFreeAsync(CUdeviceptr address, CUstream handle) {
  CUstream stream = NULL;
  RETURN_IF_FAILED(enter_any_stream(__func__, handle, &stream));
  bool captured = simulator_capture_id(stream) != 0;
  if (!captured)
    RETURN_IF_FAILED(check_unsafe_call());
  struct allocation block = find_allocation(address);
  if (!address || (uintptr_t)block.address != address || block.kind == PINNED ||
      (captured && block.kind != OF_GRAPH))
    return CUDA_ERROR_INVALID_VALUE;
  simulator_count(SIMULATOR_ALLOCATION, -1);
  if (block.pool)
    pool_take_back(block.pool, block.bytes);
  return simulator_submit(
      stream, (struct simulator_work){.run = end_life, .release = discard, .data = block.address});
}
