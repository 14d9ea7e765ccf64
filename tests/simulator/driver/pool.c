/* Pools of stream-ordered memory. Only their sizes are simulated. */
#include "driver.h"

#include <pthread.h>

struct CUmemPoolHandle_st {
  CUmemoryPool next;
  uint64_t threshold, reserved, lent;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static CUmemoryPool pools, default_pools[MAX_DEVICES];

/* With the lock held, as is the next. */
static CUmemoryPool add_pool(void) {
  CUmemoryPool pool = simulator_allocate(sizeof *pool);
  pool->next = pools;
  return pools = pool;
}

static void trim(CUmemoryPool pool, uint64_t kept) {
  if (pool->reserved > kept)
    pool->reserved = kept > pool->lent ? kept : pool->lent;
}

CUmemoryPool default_pool(int device) {
  pthread_mutex_lock(&lock);
  if (!default_pools[device])
    default_pools[device] = add_pool();
  pthread_mutex_unlock(&lock);
  return default_pools[device];
}

void pool_lend(CUmemoryPool pool, size_t bytes) {
  pthread_mutex_lock(&lock);
  pool->lent += bytes;
  if (pool->lent > pool->reserved) {
    pool->reserved = pool->lent;
    (void)simulator_inject("pool growth");
  }
  pthread_mutex_unlock(&lock);
}

void pool_take_back(CUmemoryPool pool, size_t bytes) {
  pthread_mutex_lock(&lock);
  pool->lent -= bytes;
  pthread_mutex_unlock(&lock);
}

void pools_note_synchronization(void) {
  pthread_mutex_lock(&lock);
  for (CUmemoryPool pool = pools; pool; pool = pool->next)
    trim(pool, pool->threshold);
  pthread_mutex_unlock(&lock);
}

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool *pool, CUdevice device) {
  RETURN_IF_FAILED(enter_driver(__func__));
  *pool = default_pool(device);
  return CUDA_SUCCESS;
}

CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties) {
  RETURN_IF_FAILED(enter_driver(__func__));
  RETURN_IF_FAILED(check_unsafe_call());
  if (properties->allocType != CU_MEM_ALLOCATION_TYPE_PINNED ||
      properties->location.type != CU_MEM_LOCATION_TYPE_DEVICE)
    return CUDA_ERROR_INVALID_VALUE;
  pthread_mutex_lock(&lock);
  *pool = add_pool();
  pthread_mutex_unlock(&lock);
  return CUDA_SUCCESS;
}

CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value) {
  RETURN_IF_FAILED(enter_driver(__func__));
  if (attribute != CU_MEMPOOL_ATTR_RELEASE_THRESHOLD)
    simulator_violation("setting pool attribute %d is not simulated", (int)attribute);
  pthread_mutex_lock(&lock);
  pool->threshold = *(cuuint64_t *)value;
  pthread_mutex_unlock(&lock);
  return CUDA_SUCCESS;
}

CUresult cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value) {
  RETURN_IF_FAILED(enter_driver(__func__));
  if (attribute != CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT)
    simulator_violation("reading pool attribute %d is not simulated", (int)attribute);
  pthread_mutex_lock(&lock);
  *(cuuint64_t *)value = pool->reserved;
  pthread_mutex_unlock(&lock);
  return CUDA_SUCCESS;
}

CUresult cuMemPoolTrimTo(CUmemoryPool pool, size_t kept) {
  RETURN_IF_FAILED(enter_driver(__func__));
  pthread_mutex_lock(&lock);
  trim(pool, kept);
  pthread_mutex_unlock(&lock);
  return CUDA_SUCCESS;
}
