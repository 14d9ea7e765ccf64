#include "base/thread.h"

#include "base/clock.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

sigset_t signals_block_all(void) {
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  return before;
}

c10d_status thread_start(pthread_t *thread, const char *name, void *(*run)(void *),
                         void *argument) {
  sigset_t callers = signals_block_all();
  int error = pthread_create(thread, NULL, run, argument);
  pthread_sigmask(SIG_SETMASK, &callers, NULL);
  if (error != 0) {
    errno = error;
    return FAIL_ERRNO("cannot start the thread %s", name);
  }
  pthread_setname_np(*thread, name);
  return C10D_OK;
}

void condition_init(pthread_cond_t *condition) {
  pthread_condattr_t attributes;
  pthread_condattr_init(&attributes);
  pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
  pthread_cond_init(condition, &attributes);
  pthread_condattr_destroy(&attributes);
}

bool condition_wait(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t deadline) {
  struct timespec until = timespec_of(deadline);
  return pthread_cond_timedwait(condition, lock, &until) != ETIMEDOUT;
}

void futex_wait(atomic_uint *word, unsigned expected, int64_t deadline) {
  struct timespec until = timespec_of(deadline);
  syscall(SYS_futex, word, FUTEX_WAIT_BITSET, expected, deadline == NEVER ? NULL : &until, NULL,
          FUTEX_BITSET_MATCH_ANY);
}

void futex_wake_all(atomic_uint *word) {
  syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}
