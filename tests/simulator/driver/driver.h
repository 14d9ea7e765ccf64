/* Shared by the files of the simulated libcuda.so.1. */
#pragma once

#include "simulator.h"

#define MAX_DEVICES 16
#define NO_MARK ((struct simulator_mark){0})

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

int stream_device(CUstream stream);
bool mark_reached(struct simulator_mark mark);
void await_device(int device);

void check_leaks_at_exit(void);
int64_t now_us(void);
int64_t lateness_us(void);
void sleep_us(int64_t microseconds);
