#include "base/fork.h"

unsigned fork_generation;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void forks_hold(void) {
  pthread_mutex_lock(&lock);
}

void forks_allow(void) {
  pthread_mutex_unlock(&lock);
}

static void start_child(void) {
  fork_generation++;
  forks_allow();
}

/* Before a program's own constructors, which may use a static copy of the library. */
__attribute__((constructor(101))) static void watch_forks(void) {
  pthread_atfork(forks_hold, forks_allow, start_child);
}
