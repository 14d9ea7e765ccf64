/* What the simulated driver offers the simulated NCCL beyond CUDA's own entry points.
 *
 * A call that the real libraries refuse gets their error code. A call that they would let hang,
 * corrupt memory or leak is a violation, which ends the process. */
#pragma once

#include <cuda.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* ---- Rules ---- */

#define SIMULATOR_VIOLATION_STATUS 70

_Noreturn void simulator_violation(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Zeroed host memory. The simulator cannot go on without it, so this never returns NULL. */
void *simulator_allocate(size_t bytes);

enum simulator_resource {
  SIMULATOR_ALLOCATION,
  SIMULATOR_STREAM,
  SIMULATOR_EVENT,
  SIMULATOR_COMMUNICATOR,
  SIMULATOR_RESOURCE_COUNT,
};

/* A process that exits with status 0 while a count is above zero has leaked. */
void simulator_count(enum simulator_resource resource, int change);

long simulator_setting(const char *name, long fallback);

/* Sleeps if SIMULATED_DELAY names `point`. True if SIMULATED_FAILURE says that this pass fails. */
bool simulator_inject(const char *point);

/* Holds asynchronous work back for long enough that a caller who does not wait overtakes it. */
void simulator_be_late(void);

/* ---- Devices and their memory ---- */

/* The GPU behind a device ordinal, which CUDA_VISIBLE_DEVICES may have renumbered. */
int simulator_physical_gpu(int device);

/* The host memory that backs a range of `device`'s memory. Anything else is a violation by `user`.
 */
void *simulator_resolve(const void *address, size_t bytes, int device, const char *user);

/* ---- Streams ---- */

/* A point in a stream: reached once its first `tasks` tasks have run. Zeroed, it is reached. */
struct simulator_mark {
  CUstream stream;
  uint64_t tasks;
};

/* Turns a handle, which may be one of the default streams, into one of `device`'s streams. */
CUresult simulator_find_stream(CUstream handle, int device, CUstream *stream);

/* Has the stream's thread call `run(data)`, after the stream's earlier tasks and after `after`. */
struct simulator_mark simulator_enqueue(CUstream stream, struct simulator_mark after,
                                        void (*run)(void *), void *data);

void simulator_await(struct simulator_mark mark);
