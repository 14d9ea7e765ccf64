/* Device memory and copies. A device address lies in a mapping that nobody may touch, so the host
 * faults on it as it does on a real GPU's. The bytes are in a separate block. */
#include "driver.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define DEVICE_BYTES ((size_t)16 << 30)
#define FRESH_BYTE 0xA5 /* new memory is not zero */

struct allocation {
  struct allocation *next;
  void *address;
  size_t bytes;
  int device;
  char *backing;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct allocation *allocations;

/* A copy of the record of the allocation that holds `address`; zeroed for host memory. */
static struct allocation find(uintptr_t address) {
  struct allocation found = {0};
  pthread_mutex_lock(&lock);
  for (const struct allocation *each = allocations; each; each = each->next)
    if (address - (uintptr_t)each->address < each->bytes)
      found = *each;
  pthread_mutex_unlock(&lock);
  return found;
}

static bool holds(const struct allocation *block, uintptr_t address, size_t bytes) {
  return bytes <= block->bytes - (address - (uintptr_t)block->address);
}

void *simulator_resolve(const void *address, size_t bytes, int device, const char *user) {
  struct allocation block = find((uintptr_t)address);
  if (!block.backing)
    simulator_violation("%s: %p is not device memory, or was freed", user, address);
  if (block.device != device)
    simulator_violation("%s: %p is on GPU %d, not on GPU %d", user, address, block.device, device);
  if (!holds(&block, (uintptr_t)address, bytes))
    simulator_violation("%s: %zu bytes at %p overrun their allocation", user, bytes, address);
  return block.backing + ((uintptr_t)address - (uintptr_t)block.address);
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes) {
  int device = 0;
  RETURN_IF_FAILED(enter_context(__func__, &device));
  if (bytes == 0)
    return CUDA_ERROR_INVALID_VALUE;
  if (bytes > DEVICE_BYTES)
    return CUDA_ERROR_OUT_OF_MEMORY;
  void *range = mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (range == MAP_FAILED)
    return CUDA_ERROR_OUT_OF_MEMORY;
  struct allocation *block = simulator_allocate(sizeof *block);
  *block = (struct allocation){NULL, range, bytes, device, simulator_allocate(bytes)};
  memset(block->backing, FRESH_BYTE, bytes);

  pthread_mutex_lock(&lock);
  block->next = allocations;
  allocations = block;
  pthread_mutex_unlock(&lock);
  simulator_count(SIMULATOR_ALLOCATION, +1);
  *address = (uintptr_t)range;
  return CUDA_SUCCESS;
}

static struct allocation *unlink_allocation(uintptr_t address) {
  pthread_mutex_lock(&lock);
  struct allocation **link = &allocations;
  while (*link && (uintptr_t)(*link)->address != address)
    link = &(*link)->next;
  struct allocation *block = *link;
  if (block)
    *link = block->next;
  pthread_mutex_unlock(&lock);
  return block;
}

CUresult cuMemFree(CUdeviceptr address) {
  int device = 0;
  RETURN_IF_FAILED(enter_context(__func__, &device));
  await_device(find(address).device); /* the real one waits for the GPU too */
  struct allocation *block = unlink_allocation(address);
  if (!block)
    return CUDA_ERROR_INVALID_VALUE;
  munmap(block->address, block->bytes);
  free(block->backing);
  free(block);
  simulator_count(SIMULATOR_ALLOCATION, -1);
  return CUDA_SUCCESS;
}

/* ---- Copies. Host memory is always pageable. ---- */

struct copy_end {
  void *address;
  bool on_device;
  int device;
};

struct copy {
  struct copy_end to, from;
  size_t bytes;
  char staged[];
};

static CUresult locate(CUdeviceptr address, size_t bytes, struct copy_end *end) {
  struct allocation block = find(address);
  *end = (struct copy_end){(void *)address, block.backing != NULL, block.device};
  bool valid = end->on_device ? holds(&block, address, bytes) : address != 0;
  return valid ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static void *bytes_of(struct copy_end end, size_t bytes) {
  return end.on_device ? simulator_resolve(end.address, bytes, end.device, "a copy") : end.address;
}

static void run_copy(void *data) {
  struct copy *task = data;
  char *to = bytes_of(task->to, task->bytes);
  const char *from = bytes_of(task->from, task->bytes);
  if ((uintptr_t)to - (uintptr_t)from < task->bytes ||
      (uintptr_t)from - (uintptr_t)to < task->bytes)
    simulator_violation("a copy's source and destination overlap");
  memcpy(to, from, task->bytes);
  free(task);
}

/* Only a copy to the host has finished when it returns. One from the host has merely been staged,
 * and one between devices has merely been enqueued, even without "Async" in the name. */
static CUresult start_copy(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  if (bytes == 0)
    return CUDA_SUCCESS;
  struct copy_end destination;
  struct copy_end source;
  RETURN_IF_FAILED(locate(to, bytes, &destination));
  RETURN_IF_FAILED(locate(from, bytes, &source));
  struct copy *task = simulator_allocate(sizeof *task + (source.on_device ? 0 : bytes));
  if (!source.on_device)
    source.address = memcpy(task->staged, source.address, bytes);
  task->to = destination;
  task->from = source;
  task->bytes = bytes;
  struct simulator_mark done = simulator_enqueue(stream, NO_MARK, run_copy, task);
  if (!destination.on_device)
    simulator_await(done);
  return CUDA_SUCCESS;
}

CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
  CUstream stream = NULL;
  RETURN_IF_FAILED(enter_stream(__func__, CU_STREAM_LEGACY, &stream));
  return start_copy(to, from, bytes, stream);
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream handle) {
  CUstream stream = NULL;
  RETURN_IF_FAILED(enter_any_stream(__func__, handle, &stream));
  return start_copy(to, from, bytes, stream);
}
