/* Shared by the files of the simulated libcuda.so.1. */
#pragma once

#include "simulator.h"

#define MAX_DEVICES 16
#define NO_MARK ((struct simulator_mark){0})
#define NO_WORK ((struct simulator_work){0})

#define RETURN_IF_FAILED(call)                                                                     \
  do {                                                                                             \
    CUresult call_result = (call);                                                                 \
    if (call_result != CUDA_SUCCESS)                                                               \
      return call_result;                                                                          \
  } while (0)

/* How an entry point starts: it needs cuInit, and may be picked for an injected failure. */
CUresult enter_driver(const char *function);

/* The same for one that needs a current context, whose device it gives. */
CUresult enter_context(const char *function, int *device);

/* The same for one that takes a stream of the current context. */
CUresult enter_stream(const char *function, CUstream handle, CUstream *stream);

/* Finds a stream of any device. Only the default streams need a current context. */
CUresult enter_any_stream(const char *function, CUstream handle, CUstream *stream);

/* For the calls that a capture may forbid on this thread, whichever stream they concern. */
CUresult check_unsafe_call(void);

struct CUctx_st {
  int device;
  _Atomic uint64_t id; /* new after each reset */
  _Atomic bool is_active;
};

CUcontext primary_context(int device);
void stream_set_context(CUstream stream, CUcontext context);
int stream_device(CUstream stream);
CUresult await_stream(CUstream stream);
void await_device(int device);

/* ---- memory.c ---- */

enum memory_kind { PAGEABLE, PINNED, DEVICE, POOLED, OF_GRAPH };

struct allocation {
  struct allocation *next;
  enum memory_kind kind;
  bool usable; /* stream-ordered memory is not, until its stream gets there */
  int device;
  void *address;
  size_t bytes;
  char *backing;
  bool registered; /* the program's own, and pinned */
  CUmemoryPool pool;
};

/* A copy of the record of the allocation that holds `address`. */
struct allocation find_allocation(uintptr_t address);
bool allocation_holds(const struct allocation *block, uintptr_t address, size_t bytes);

void discard_memory_of(int device);

/* ---- pool.c: how much each pool holds ---- */

CUmemoryPool default_pool(int device);
void pool_lend(CUmemoryPool pool, size_t bytes);
void pool_take_back(CUmemoryPool pool, size_t bytes);
void pools_note_synchronization(void);

/* ---- kernels.c ---- */

CUresult prepare_launch(int device, const CUDA_KERNEL_NODE_PARAMS *launch,
                        struct simulator_work *out);

/* ---- work.c ---- */

struct simulator_work work_with_copy_of(void (*run)(void *), const void *data, size_t bytes);

/* Submits work that calls `run` with its own copy of `data`. */
CUresult submit_copy_of(CUstream stream, void (*run)(void *), const void *data, size_t bytes);
void work_release(struct simulator_work work);
void start_detached_thread(void *(*run)(void *), void *data);

/* A program's callback must make no CUDA call. */
void run_callback(CUhostFn function, void *data);
void refuse_inside_callback(const char *function);

/* ---- rules.c ---- */

void check_leaks_at_exit(void);
void excuse_leaks(void);
int64_t now_us(void);
int64_t lateness_us(void);
void sleep_us(int64_t microseconds);
