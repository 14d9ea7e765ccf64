/* What tells contexts, streams and GPUs apart, and what a reset or a synchronization takes away. */
#include "contract.h"

#include <pthread.h>
#include <stdlib.h>

static void a_reset_ends_a_context_and_its_id(void) {
  CUcontext context = NULL;
  unsigned long long before = 0, after = 0;
  use_first_gpu();
  SUCCEEDS(cuCtxGetCurrent(&context));
  SUCCEEDS(cuCtxGetId(context, &before));
  SUCCEEDS(cuDevicePrimaryCtxReset(0));
  CUresult result = cuCtxGetId(context, &after);
  EXPECT(result == CUDA_SUCCESS
             ? after != before
             : result == CUDA_ERROR_CONTEXT_IS_DESTROYED || result == CUDA_ERROR_INVALID_CONTEXT);
  use_first_gpu();
  SUCCEEDS(cuCtxGetCurrent(&context));
  SUCCEEDS(cuCtxGetId(context, &after));
  EXPECT(after != before);
  free_device(device_integers(1, 0));
}

static void registered_memory_takes_a_streams_writes_and_outlives_a_reset(void) {
  enum { BYTES = 1 << 16 };
  atomic_uint *page = aligned_alloc(BYTES, BYTES);
  CUdeviceptr address = 0;
  use_first_gpu();
  SUCCEEDS(cuMemHostRegister(page, BYTES, CU_MEMHOSTREGISTER_DEVICEMAP));
  SUCCEEDS(cuMemHostGetDevicePointer(&address, page, 0));
  SUCCEEDS(cuStreamWriteValue32(NULL, address, 5, 0));
  SUCCEEDS(cuCtxSynchronize());
  SUCCEEDS(cuDevicePrimaryCtxReset(0));
  EXPECT_EQUAL(page[0], 5);
  free(page);
}

static void *read_per_thread_id(void *id) {
  use_gpu();
  SUCCEEDS(cuStreamGetId(CU_STREAM_PER_THREAD, id));
  return NULL;
}

static void no_two_streams_have_one_id(void) {
  unsigned long long ids[5];
  pthread_t thread;
  use_gpu();
  for (int i = 0; i < 2; i++) {
    CUstream stream = new_stream();
    SUCCEEDS(cuStreamGetId(stream, &ids[i]));
    SUCCEEDS(cuStreamDestroy(stream));
  }
  SUCCEEDS(cuStreamGetId(NULL, &ids[2]));
  read_per_thread_id(&ids[3]);
  SUCCEEDS(pthread_create(&thread, NULL, read_per_thread_id, &ids[4]));
  SUCCEEDS(pthread_join(thread, NULL));
  for (int i = 0; i < 5; i++)
    for (int earlier = 0; earlier < i; earlier++)
      EXPECT(ids[i] != ids[earlier]);
}

static void a_green_stream_has_another_context_of_the_same_gpu(void) {
#if CUDA_VERSION >= 12050
  CUdevResource all, some;
  CUdevResourceDesc description = NULL;
  CUgreenCtx green = NULL;
  CUstream stream = NULL;
  CUcontext primary = NULL, owner = NULL;
  CUdevice device = 99;
  use_first_gpu();
  SUCCEEDS(cuCtxGetCurrent(&primary));
  SUCCEEDS(cuDeviceGetDevResource(0, &all, CU_DEV_RESOURCE_TYPE_SM));
  SUCCEEDS(cuDevSmResourceSplitByCount(&some, &(unsigned){1}, &all, NULL, 0, 8));
  SUCCEEDS(cuDevResourceGenerateDesc(&description, &some, 1));
  SUCCEEDS(cuGreenCtxCreate(&green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
  SUCCEEDS(cuGreenCtxStreamCreate(&stream, green, CU_STREAM_NON_BLOCKING, 0));
  SUCCEEDS(cuStreamGetCtx(stream, &owner));
  EXPECT(owner != primary);
  SUCCEEDS(cuCtxPushCurrent(owner));
  SUCCEEDS(cuCtxGetDevice(&device));
  SUCCEEDS(cuCtxPopCurrent(&owner));
  EXPECT_EQUAL(device, 0);
  SUCCEEDS(cuStreamDestroy(stream));
  SUCCEEDS(cuGreenCtxDestroy(green));
#else
  skip_case("it needs CUDA 12.5");
#endif
}

static cuuint64_t reserved_by(CUmemoryPool pool) {
  cuuint64_t bytes = 0;
  SUCCEEDS(cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &bytes));
  return bytes;
}

static cuuint64_t kept_after_a_use(CUmemoryPool pool) {
  CUdeviceptr address = 0;
  SUCCEEDS(cuMemAllocFromPoolAsync(&address, 1 << 20, pool, NULL));
  SUCCEEDS(cuMemFreeAsync(address, NULL));
  SUCCEEDS(cuStreamSynchronize(NULL));
  return reserved_by(pool);
}

static void only_a_pool_with_a_threshold_keeps_its_memory(void) {
  CUmemoryPool usual = NULL, own = NULL;
  CUmemPoolProps properties = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                               .location.type = CU_MEM_LOCATION_TYPE_DEVICE};
  use_first_gpu();
  SUCCEEDS(cuDeviceGetDefaultMemPool(&usual, 0));
  SUCCEEDS(cuMemPoolCreate(&own, &properties));
  SUCCEEDS(
      cuMemPoolSetAttribute(own, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &(cuuint64_t){UINT64_MAX}));
  EXPECT_EQUAL(kept_after_a_use(usual), 0);
  EXPECT(kept_after_a_use(own) >= 1 << 20);
  SUCCEEDS(cuMemPoolTrimTo(own, 0));
  EXPECT_EQUAL(reserved_by(own), 0);
}

/* MIG slices of one card have one bus id, and different UUIDs. */
static void nccl_knows_a_gpu_by_its_bus_id_before_2_30(void) {
  char buses[2][32];
  int gpus = 0;
  ncclComm_t communicator = NULL;
  SUCCEEDS(cuInit(0));
  SUCCEEDS(cuDeviceGetCount(&gpus));
  if (gpus < 2)
    skip_case("it needs two GPUs or MIG slices");
  use_gpu();
  for (int gpu = 0; gpu < 2; gpu++)
    SUCCEEDS(cuDeviceGetPCIBusId(buses[gpu], sizeof buses[gpu], gpu));
  bool are_one = strcmp(buses[0], buses[1]) == 0 && nccl_version() < NCCL_VERSION(2, 30, 0);
  ncclResult_t started = start_communicator(&communicator, share_id(), false);
  EXPECT_EQUAL(settle(communicator, started), are_one ? ncclInvalidUsage : ncclSuccess);
  meet_ranks();
  SUCCEEDS(ncclCommAbort(communicator));
}

const struct contract_case context_cases[] = {
    CASE(a_reset_ends_a_context_and_its_id, 1),
    CASE(registered_memory_takes_a_streams_writes_and_outlives_a_reset, 1),
    CASE(no_two_streams_have_one_id, 1),
    CASE(a_green_stream_has_another_context_of_the_same_gpu, 1),
    CASE(only_a_pool_with_a_threshold_keeps_its_memory, 1),
    CASE(nccl_knows_a_gpu_by_its_bus_id_before_2_30, 2),
    {0},
};
