/* What keeps a forked child sound. It has only the thread that forked, so any lock that another
 * thread held would stay locked. */
#pragma once

#include <pthread.h>

/* Between these two no thread forks. They are also a lock, for what a child must find whole. It
 * comes last among locks. */
void forks_hold(void);
void forks_allow(void);

/* Grows by one in each forked child. What was made under another value belongs to an ancestor. */
extern unsigned fork_generation;

/* Follows the definition of any other global mutex. */
#define UNLOCKED_IN_CHILD(mutex)                                                                   \
  static void mutex##_reset(void) {                                                                \
    (mutex) = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;                                          \
  }                                                                                                \
  __attribute__((constructor)) static void mutex##_watch_forks(void) {                             \
    pthread_atfork(NULL, NULL, mutex##_reset);                                                     \
  }
