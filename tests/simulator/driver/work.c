/* Helpers for work that runs on the driver's own threads. */
#include "driver.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static _Thread_local bool inside_callback;

void run_callback(CUhostFn function, void *data) {
  inside_callback = true;
  function(data);
  inside_callback = false;
}

void refuse_inside_callback(const char *function) {
  if (inside_callback)
    simulator_violation("%s inside a host function or a user object's destructor", function);
}

void start_detached_thread(void *(*run)(void *), void *data) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, run, data) != 0)
    simulator_violation("cannot start a thread");
  pthread_detach(thread);
}

void work_release(struct simulator_work work) {
  if (work.release)
    work.release(work.data);
}

struct simulator_work work_with_copy_of(void (*run)(void *), const void *data, size_t bytes) {
  return (struct simulator_work){run, free, memcpy(simulator_allocate(bytes), data, bytes), NULL};
}

CUresult submit_copy_of(CUstream stream, void (*run)(void *), const void *data, size_t bytes) {
  return simulator_submit(stream, work_with_copy_of(run, data, bytes));
}
