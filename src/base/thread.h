/* The library's own threads, and sleeping on a word of memory. */
#pragma once

#include "base/error.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

/* On this thread. Returns the mask that it had. */
sigset_t signals_block_all(void);

/* The thread blocks every signal, so the program's signals reach the program's threads. */
c10d_status thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument);

/* A condition variable on the monotonic clock. Waiting returns false once the deadline has passed.
 */
void condition_init(pthread_cond_t *condition);
bool condition_wait(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t deadline);

/* Sleeps while *word is `expected`, until the deadline at most; it may return early. The word may
 * be shared between processes. */
void futex_wait(atomic_uint *word, unsigned expected, int64_t deadline);
void futex_wake_all(atomic_uint *word);

/* ThreadSanitizer refuses fences, and takes a read-modify-write in their place. */
static inline void full_fence(void) {
#ifdef __SANITIZE_THREAD__
  atomic_uint word = 0;
  atomic_fetch_add(&word, 1);
#else
  atomic_thread_fence(memory_order_seq_cst);
#endif
}
