/* The host's time in c10d's own code for one enqueue. CUDA's and NCCL's functions are replaced by
 * ones that do nothing, so the simulator gives the same figure as a GPU. The ranks' signatures are
 * still compared, beside it. */
#include "gpu_bench.h"

#include "backends/nccl/library.h"
#include "base/clock.h"
#include "base/numbers.h"
#include "device/driver.h"

enum { ROUNDS = 101, CALLS = 400 };

static _Thread_local bool is_measuring; /* the library's threads keep the real functions */
static struct driver real_driver;
static struct nccl_library real_nccl;
static struct gpu_context context;

static CUresult get_current(CUcontext *out) {
  return is_measuring ? (*out = context.handle, CUDA_SUCCESS) : real_driver.cuCtxGetCurrent(out);
}

static CUresult get_context_id(CUcontext handle, unsigned long long *id) {
  return is_measuring ? (*id = context.id, CUDA_SUCCESS) : real_driver.cuCtxGetId(handle, id);
}

/* Of gpu_check_address: the type, whether it is managed, and the GPU. */
static CUresult get_attributes(unsigned count, CUpointer_attribute *names, void **values,
                               CUdeviceptr address) {
  if (!is_measuring)
    return real_driver.cuPointerGetAttributes(count, names, values, address);
  *(unsigned *)values[0] = CU_MEMORYTYPE_DEVICE;
  *(int *)values[2] = context.gpu;
  return CUDA_SUCCESS;
}

/* These leave their outputs at zero: no capture, and always the same stream. */
static CUresult get_capture(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id,
                            CUgraph *graph, const CUgraphNode **nodes, size_t *count) {
  return is_measuring
             ? CUDA_SUCCESS
             : real_driver.cuStreamGetCaptureInfo_v2(stream, status, id, graph, nodes, count);
}

static CUresult get_stream_id(CUstream stream, unsigned long long *id) {
  return is_measuring ? CUDA_SUCCESS : real_driver.cuStreamGetId(stream, id);
}

static CUresult record(CUevent event, CUstream stream) {
  return is_measuring ? CUDA_SUCCESS : real_driver.cuEventRecord(event, stream);
}

static ncclResult_t start_group(void) {
  return is_measuring ? ncclSuccess : real_nccl.ncclGroupStart();
}

static ncclResult_t end_group(void) {
  return is_measuring ? ncclSuccess : real_nccl.ncclGroupEnd();
}

static ncclResult_t allreduce(const void *in, void *out, size_t count, ncclDataType_t type,
                              ncclRedOp_t op, ncclComm_t communicator, cudaStream_t stream) {
  return is_measuring ? ncclSuccess
                      : real_nccl.ncclAllReduce(in, out, count, type, op, communicator, stream);
}

/* Before any thread of the library's uses the tables. */
void prepare_own_cost(int gpu) {
  if (nccl_load() != C10D_OK)
    return;
  context = gpu_context_of(gpu);
  real_driver = driver;
  real_nccl = nccl;
  driver.cuCtxGetCurrent = get_current;
  driver.cuCtxGetId = get_context_id;
  driver.cuPointerGetAttributes = get_attributes;
  driver.cuStreamGetCaptureInfo_v2 = get_capture;
  driver.cuStreamGetId = get_stream_id;
  driver.cuEventRecord = record;
  nccl.ncclGroupStart = start_group;
  nccl.ncclGroupEnd = end_group;
  nccl.ncclAllReduce = allreduce;
}

void measure_own_cost(struct bench *bench) {
  int rounds = bench->rehearsal ? 3 : ROUNDS;
  double samples[ROUNDS];
  bind_to_nccl(bench);
  char *memory = device_bytes(bench, 2 * KIB, 0);
  c10d_tensor in = c10d_tensor_wrap(memory, KIB / sizeof(float), C10D_FLOAT32, bench->device),
              out = in;
  out.data = memory + KIB;
  for (int round = 0; round < rounds; round++) {
    must(c10d_barrier(bench->group, NULL));
    is_measuring = true;
    int64_t start = clock_now();
    for (int call = 0; call < CALLS; call++)
      must(c10d_allreduce(bench->group, out, in, C10D_SUM, &(c10d_call){.stream = bench->stream}));
    samples[round] = (double)(clock_now() - start) / MICROSECOND / CALLS;
    is_measuring = false;
    must(c10d_group_sync(bench->group));
  }
  report(bench, "Host time of an enqueue on %d rank(s) in c10d's own code: %.2f us\n",
         c10d_group_size(bench->group), median(samples, rounds));
  MUST_SUCCEED(cuMemFree((uintptr_t)memory));
}
