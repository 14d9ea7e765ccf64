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

/* Makes room for one more item in a list of `count`, which starts as NULL. */
void *simulator_grow(void *list, size_t count, size_t item_bytes);

static inline bool simulator_overlap(const void *first, size_t first_bytes, const void *second,
                                     size_t second_bytes) {
  uintptr_t distance = (uintptr_t)second - (uintptr_t)first;
  return first_bytes && second_bytes && (distance < first_bytes || -distance < second_bytes);
}

enum simulator_resource {
  SIMULATOR_ALLOCATION,
  SIMULATOR_PINNED_ALLOCATION,
  SIMULATOR_STREAM,
  SIMULATOR_EVENT,
  SIMULATOR_GRAPH,
  SIMULATOR_COMMUNICATOR,
  SIMULATOR_GROUP,
  SIMULATOR_RESOURCE_COUNT,
};

/* A process that exits with status 0 while a count is above zero has leaked. */
void simulator_count(enum simulator_resource resource, int change);

long simulator_setting(const char *name, long fallback);

/* Counts a pass through `point`, a string that lives for ever, and sleeps if SIMULATED_DELAY names
 * it. True if SIMULATED_FAILURE says that this pass fails. */
bool simulator_inject(const char *point);
void simulator_add_passes(const char *point, uint64_t passes);
uint64_t simulator_passes(const char *point); /* tests read it through counters.h */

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

/* `run` is called once, or if captured on each launch of the graph. `release` is called when it
 * will never run again. Either may be NULL. */
struct simulator_work {
  void (*run)(void *data);
  void (*release)(void *data);
  void *data;
  struct simulator_mark *chain; /* if any: the work runs after this mark, and moves it to itself */
};

/* Enqueues or captures the work. If that fails, it is released. */
CUresult simulator_submit(CUstream stream, struct simulator_work work);

/* Makes `later` wait for what `earlier` holds now. */
CUresult simulator_order(CUstream earlier, CUstream later);

/* Of the capture that the stream is in; 0 for none. */
uint64_t simulator_capture_id(CUstream stream);

/* These take an address, as another thread may be moving a chain's mark. */
void simulator_await(const struct simulator_mark *mark);
bool simulator_reached(const struct simulator_mark *mark);
