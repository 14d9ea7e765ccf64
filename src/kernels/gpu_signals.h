/* The kernels, of one thread each, through which a stream and the host signal each other. */
#pragma once

#include "kernels/gpu_access.h"
#include "kernels/gpu_arguments.h"

#ifdef __CUDACC__
#define SHARED_LOAD(type, address) (*(const volatile type *)(address))
#define SHARED_STORE(type, address, value) (*(volatile type *)(address) = (value))
#define SHARED_ADD(address, value)                                                                 \
  atomicAdd((unsigned long long *)(address), (unsigned long long)(value))
#define SHARED_FENCE() __threadfence_system()
#define KERNEL_PAUSE() __nanosleep(500)
#else
void simulated_pause(void);
#define SHARED_LOAD(type, address) __atomic_load_n(&DEVICE_OBJECT(type, address), __ATOMIC_SEQ_CST)
#define SHARED_STORE(type, address, value)                                                         \
  __atomic_store_n(&DEVICE_OBJECT(type, address), value, __ATOMIC_SEQ_CST)
#define SHARED_ADD(address, value)                                                                 \
  __atomic_fetch_add(&DEVICE_OBJECT(uint64_t, address), value, __ATOMIC_SEQ_CST)
#define SHARED_FENCE() (void)0
#define KERNEL_PAUSE() simulated_pause()
#endif

/* CUDA schedules other streams around a running kernel. It cannot see the order that
 * cuStreamWaitValue32 makes, and may put another stream's work behind such a wait. */
KERNEL_FUNCTION void await_word_thread(const struct gpu_await_arguments *arguments) {
  while ((int32_t)(SHARED_LOAD(uint32_t, arguments->word) - arguments->least) < 0)
    KERNEL_PAUSE();
  SHARED_FENCE();
}

KERNEL_FUNCTION void report_replay_thread(const struct gpu_replay_arguments *arguments) {
  struct replay_progress *progress = arguments->progress;
  const struct replay_progress *step = &arguments->step;
  if (step->timeout_ms) {
    SHARED_STORE(uint64_t, &progress->sequence, step->sequence);
    SHARED_STORE(int64_t, &progress->peer, step->peer);
    SHARED_STORE(int64_t, &progress->timeout_ms, step->timeout_ms);
    SHARED_FENCE();
  }
  if (step->collectives)
    SHARED_ADD(&progress->collectives, step->collectives);
  if (step->begun)
    SHARED_ADD(&progress->begun, step->begun);
  if (step->ended)
    SHARED_ADD(&progress->ended, step->ended);
}
