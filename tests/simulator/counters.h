/* Lets a test that does not link to the simulator read its counters. */
#pragma once

#include <dlfcn.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* How often the process has passed `point`: an entry point such as "ncclAllReduce", or one of
 *
 *   "host wait"   a call that blocks the host until the GPU gets somewhere
 *   "allocation"  of device or pinned memory, a stream or an event
 *   "launch"      of one of c10d's kernels
 *   "kernel"      a run of an NCCL kernel, of which a group has one
 *   "NCCL thread" that a nonblocking communicator starts
 *   "max CTAs"    as often as each new communicator's setting says
 *   "pool growth" of the memory that a pool holds
 *
 * False if the process has not loaded the simulated driver. */
static inline bool simulated_passes(const char *point, uint64_t *passes) {
  void *library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  if (!library)
    return false;
  void *symbol = dlsym(library, "simulator_passes");
  uint64_t (*read_passes)(const char *) = NULL;
  memcpy(&read_passes, &symbol, sizeof symbol);
  if (read_passes)
    *passes = read_passes(point);
  dlclose(library);
  return read_passes != NULL;
}
