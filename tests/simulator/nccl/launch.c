/* A group's calls become one kernel, which holds up all their streams. */
#include "operation.h"

#include <stdlib.h>
#include <unistd.h>

#define MAX_GPUS 16
#define POLL_US 200

struct launch {
  ncclComm_t communicator;
  uint64_t capture_id; /* when the group ended */
  struct operation *calls;
  size_t count, collectives;
};

static void run_calls(const struct launch *kernel) {
  ncclComm_t communicator = kernel->communicator;
  if (simulator_inject("kernel")) {
    communicator->kernel_state = warn(ncclRemoteError, "injected failure of a kernel");
    links_hang(communicator->links);
    return;
  }
  for (const struct operation *call = kernel->calls; call < kernel->calls + kernel->count; call++)
    if (call->kernel)
      call->kernel(call);
  messages_move(kernel->calls, kernel->count);
}

/* A kernel that finds the GPU full starts when another has ended, in no particular order. */
static void run_kernel(void *data) {
  static atomic_long resident[MAX_GPUS];
  const struct launch *kernel = data;
  atomic_long *count = &resident[kernel->communicator->device];
  long most = simulator_setting("SIMULATED_RESIDENT_KERNELS", MAX_RANKS);
  for (long seen = *count; seen >= most || !atomic_compare_exchange_weak(count, &seen, seen + 1);
       seen = *count)
    usleep(POLL_US);
  run_calls(kernel);
  --*count;
}

static void release_launch(void *data) {
  struct launch *kernel = data;
  if (kernel->capture_id)
    kernel->communicator->graph_references--;
  else
    kernel->communicator->launches--;
  free(kernel->calls);
  free(kernel);
}

/* From 2.22, the first collective waits on the host until every rank has made it. */
static bool connect_collectives(const struct launch *kernel) {
  ncclComm_t communicator = kernel->communicator;
  if (kernel->collectives == 0 || communicator->collectives_connected)
    return true;
  communicator->collectives_connected = true;
  char nothing = 0;
  return simulated_version() < NCCL_VERSION(2, 22, 0) ||
         communicator_share(communicator, &nothing, 0);
}

static CUresult submit_on_all_streams(struct launch *kernel) {
  size_t count = kernel->count;
  CUstream *streams = simulator_allocate(count * sizeof(CUstream)); /* outlives `kernel` */
  CUresult result = CUDA_SUCCESS;
  for (size_t i = 0; i < count; i++) {
    streams[i] = kernel->calls[i].stream;
    if (streams[i] != streams[0] && result == CUDA_SUCCESS)
      result = simulator_order(streams[i], streams[0]);
  }
  if (result == CUDA_SUCCESS)
    result =
        simulator_submit(streams[0], (struct simulator_work){run_kernel, release_launch, kernel,
                                                             &kernel->communicator->last_kernel});
  else
    release_launch(kernel);
  for (size_t i = 1; i < count && result == CUDA_SUCCESS; i++)
    if (streams[i] != streams[0])
      result = simulator_order(streams[0], streams[i]);
  free(streams);
  return result;
}

static ncclResult_t enqueue(ncclComm_t communicator, void *data) {
  struct launch *kernel = data;
  while (!kernel->capture_id &&
         communicator->launches > simulator_setting("SIMULATED_QUEUE_LENGTH", 1024))
    usleep(POLL_US); /* in CUDA, which only the end of a kernel can free */
  ncclResult_t result = messages_check_self(kernel->calls, kernel->count);
  if (result == ncclSuccess &&
      !(connect_collectives(kernel) && messages_connect(kernel->calls, kernel->count)))
    result = ncclInternalError; /* aborted, so nobody looks */
  if (result != ncclSuccess) {
    release_launch(kernel);
    return result;
  }
  if (simulator_capture_id(kernel->calls[0].stream) != kernel->capture_id)
    simulator_violation("a capture began or ended while %s was in progress", kernel->calls[0].name);
  CUresult submitted = submit_on_all_streams(kernel);
  return submitted == CUDA_SUCCESS
             ? ncclSuccess
             : warn(ncclUnhandledCudaError, "Cuda failure %d in a launch", (int)submitted);
}

/* Before 2.23 a nonblocking communicator has a thread only to connect a send or a receive. */
static bool is_launched_inline(const struct launch *kernel) {
  return kernel->calls[0].kernel == run_alone ||
         (simulated_version() < NCCL_VERSION(2, 23, 0) && kernel->collectives == kernel->count);
}

ncclResult_t launch_operations(struct operation *calls, size_t count) {
  ncclComm_t communicator = calls[0].communicator;
  struct launch *kernel = simulator_allocate(sizeof *kernel);
  *kernel = (struct launch){communicator, simulator_capture_id(calls[0].stream), calls, count, 0};
  for (size_t i = 0; i < count; i++)
    kernel->collectives += calls[i].kernel != NULL;
  for (size_t i = 0; i < count; i++) {
    calls[i].captured = kernel->capture_id != 0;
    calls[i].collectives_in_group = kernel->collectives;
  }
  if (kernel->capture_id)
    communicator->graph_references++;
  else
    communicator->launches++;
  return is_launched_inline(kernel) ? enqueue(communicator, kernel)
                                    : communicator_run(communicator, enqueue, kernel);
}

char *operation_resolve(const struct operation *call, struct buffer memory) {
  if (memory.bytes == 0)
    return NULL;
  if ((uintptr_t)memory.address % type_size(call->reduction.type) != 0)
    simulator_violation("%s: %p is not aligned to its elements", call->name,
                        (const void *)memory.address);
  return simulator_resolve(memory.address, memory.bytes, call->communicator->device, call->name);
}

/* Covers what ranks must agree on, which a factor's value is not. */
static uint64_t signature_of(const struct operation *call) {
  const struct reduction *op = &call->reduction;
  uint64_t fields[] = {call->count,         (uint64_t)call->peer, op->type,
                       op->combine,         op->premultiply,      op->divide,
                       call->registered,    call->captured,       call->collectives_in_group,
                       call->window_offsets};
  uint64_t signature = 0;
  for (const char *letter = call->name; *letter; letter++)
    signature = signature * 1000003 + (uint64_t)*letter;
  for (size_t i = 0; i < sizeof fields / sizeof *fields; i++)
    signature = signature * 1000003 + fields[i];
  return signature;
}

bool operation_exchange(const struct operation *call, const struct transfer *transfers,
                        size_t count) {
  return links_exchange(call->communicator->links, signature_of(call), transfers, count);
}
