/* Copies and fills. What a copy has done by the time it returns depends on the memory:
 *
 *   to pageable memory    all of it, after waiting for the stream
 *   from pageable memory  it has read the source
 *   otherwise             nothing, except that cuMemcpy waits if either end is pinned */
#include "driver.h"

#include <stdlib.h>
#include <string.h>

struct copy_end {
  void *address;
  enum memory_kind kind;
  int device;
};

struct copy {
  struct copy_end to, from;
  size_t bytes;
  char staged[];
};

static CUresult locate(CUdeviceptr address, size_t bytes, struct copy_end *end) {
  struct allocation block = find_allocation(address);
  *end = (struct copy_end){(void *)address, block.kind, block.device};
  bool valid = block.kind == PAGEABLE ? address != 0 : allocation_holds(&block, address, bytes);
  return valid ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static void *bytes_of(struct copy_end end, size_t bytes) {
  return end.kind == PAGEABLE ? end.address
                              : simulator_resolve(end.address, bytes, end.device, "a copy");
}

static void run_copy(void *data) {
  const struct copy *task = data;
  char *to = bytes_of(task->to, task->bytes);
  const char *from = bytes_of(task->from, task->bytes);
  if (simulator_overlap(to, task->bytes, from, task->bytes))
    simulator_violation("a copy's source and destination overlap");
  memcpy(to, from, task->bytes);
}

static CUresult start_copy(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream,
                           bool asynchronous) {
  if (bytes == 0)
    return CUDA_SUCCESS;
  struct copy_end destination;
  struct copy_end source;
  RETURN_IF_FAILED(locate(to, bytes, &destination));
  RETURN_IF_FAILED(locate(from, bytes, &source));
  if ((source.kind == PAGEABLE || destination.kind == PAGEABLE) && simulator_capture_id(stream))
    simulator_violation("a captured copy uses pageable memory, which each launch would touch");
  struct copy *task = simulator_allocate(sizeof *task + (source.kind == PAGEABLE ? bytes : 0));
  if (source.kind == PAGEABLE)
    source.address = memcpy(task->staged, source.address, bytes);
  task->to = destination;
  task->from = source;
  task->bytes = bytes;
  RETURN_IF_FAILED(simulator_submit(
      stream, (struct simulator_work){.run = run_copy, .release = free, .data = task}));
  bool pinned = source.kind == PINNED || destination.kind == PINNED;
  bool waits = destination.kind == PAGEABLE || (pinned && !asynchronous);
  return waits ? await_stream(stream) : CUDA_SUCCESS;
}

CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
  CUstream stream = NULL;
  RETURN_IF_FAILED(enter_stream(__func__, CU_STREAM_LEGACY, &stream));
  return start_copy(to, from, bytes, stream, false);
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream handle) {
  CUstream stream = NULL;
  RETURN_IF_FAILED(enter_any_stream(__func__, handle, &stream));
  return start_copy(to, from, bytes, stream, true);
}

struct fill {
  struct copy_end to;
  size_t bytes;
  unsigned char value;
};

static void run_fill(void *data) {
  const struct fill *task = data;
  memset(bytes_of(task->to, task->bytes), task->value, task->bytes);
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t bytes, CUstream handle) {
  CUstream stream = NULL;
  struct fill task = {.bytes = bytes, .value = value};
  RETURN_IF_FAILED(enter_any_stream(__func__, handle, &stream));
  RETURN_IF_FAILED(locate(to, bytes, &task.to));
  if (task.to.kind == PAGEABLE)
    return CUDA_ERROR_INVALID_VALUE;
  return submit_copy_of(stream, run_fill, &task, sizeof task);
}
