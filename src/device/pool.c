#include "device/pool.h"

#include "base/fork.h"

#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
UNLOCKED_IN_CHILD(lock)
static struct pool {
  uint64_t context_id;
  CUmemoryPool handle;
  bool keeps_memory;
} pools[MAX_GPUS];

/* Needs the lock. */
static struct pool *pool_of(int gpu) {
  uint64_t context_id = gpu_context_of(gpu).id;
  if (pools[gpu].context_id != context_id)
    pools[gpu] = (struct pool){.context_id = context_id};
  return &pools[gpu];
}

static c10d_status prepare(struct pool *pool, int gpu) {
  if (!pool->handle) {
    CUmemPoolProps properties = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = gpu}};
    CUmemoryPool created = NULL;
    TRY(CUDA(cuMemPoolCreate, &created, &properties));
    pool->handle = created;
  }
  if (!pool->keeps_memory)
    TRY(CUDA(cuMemPoolSetAttribute, pool->handle, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD,
             &(cuuint64_t){UINT64_MAX}));
  pool->keeps_memory = true;
  return C10D_OK;
}

c10d_status gpu_pool_allocate(int gpu, size_t bytes, CUstream stream, CUdeviceptr *out) {
  pthread_mutex_lock(&lock);
  c10d_status status = prepare(pool_of(gpu), gpu);
  CUmemoryPool handle = pools[gpu].handle;
  pthread_mutex_unlock(&lock);
  return status == C10D_OK ? CUDA(cuMemAllocFromPoolAsync, out, bytes, handle, stream) : status;
}

void gpu_pool_trim(int gpu) {
  pthread_mutex_lock(&lock);
  CUmemoryPool handle = pool_of(gpu)->handle;
  pthread_mutex_unlock(&lock);
  if (handle)
    driver.cuMemPoolTrimTo(handle, 0);
}
