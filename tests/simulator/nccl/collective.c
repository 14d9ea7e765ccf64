#include "collective.h"

#include <stdlib.h>

static void run_kernel(void *data) {
  struct collective *call = data;
  if (simulator_inject("kernel")) {
    call->communicator->kernel_state = warn(ncclRemoteError, "injected failure of a kernel");
    links_hang(call->communicator->links);
  } else {
    call->kernel(call);
  }
  free(call);
}

static ncclResult_t enqueue(ncclComm_t communicator, void *data) {
  const struct collective *call = data;
  communicator->last_kernel =
      simulator_enqueue(call->stream, communicator->last_kernel, run_kernel, data);
  return ncclSuccess;
}

ncclResult_t collective_launch(const struct collective *call) {
  ncclComm_t communicator = call->communicator;
  bool during_call = communicator->size == 1;
  if (communicator->finalized)
    simulator_violation("%s after ncclCommFinalize", call->name);
  if (call->stream == CU_STREAM_PER_THREAD && !communicator->blocking && !during_call)
    simulator_violation("%s: a nonblocking communicator launches from its own thread, where the "
                        "per-thread stream is another stream",
                        call->name);
  CUstream stream = NULL;
  if (simulator_find_stream(call->stream, communicator->device, &stream) != CUDA_SUCCESS)
    return warn(ncclUnhandledCudaError, "%s: the stream belongs to another GPU", call->name);
  struct collective *copy = simulator_allocate(sizeof *copy);
  *copy = *call;
  copy->stream = stream;
  return during_call ? enqueue(communicator, copy) : communicator_run(communicator, enqueue, copy);
}

char *collective_resolve(const struct collective *call, const void *address, size_t count) {
  size_t size = type_size(call->reduction.type);
  if ((uintptr_t)address % size != 0)
    simulator_violation("%s: %p is not aligned to its elements", call->name, address);
  return simulator_resolve(address, count * size, call->communicator->device, call->name);
}

/* Covers what ranks must agree on, which a factor's value is not. */
static uint64_t signature_of(const struct collective *call) {
  const struct reduction *op = &call->reduction;
  uint64_t fields[] = {call->count, op->type, op->combine, op->premultiply, op->divide};
  uint64_t signature = 0;
  for (const char *letter = call->name; *letter; letter++)
    signature = signature * 1000003 + (uint64_t)*letter;
  for (size_t i = 0; i < sizeof fields / sizeof *fields; i++)
    signature = signature * 1000003 + fields[i];
  return signature;
}

bool collective_exchange(const struct collective *call, const struct transfer *transfers,
                         size_t count) {
  return links_exchange(call->communicator->links, signature_of(call), transfers, count);
}
