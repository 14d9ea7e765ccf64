#include "process_group/health/process_exit.h"

#include "base/shared_library.h"
#include "process_group/health/health.h"
#include "transport/ucx.h"

#include <pthread.h>
#include <stdlib.h>

enum { MOST_WAIT_MS = 5000 };

static bool exits_well;

/* A signal's handler may have called exit while its thread had the lock. */
static void for_each_group(void act(struct health *health)) {
  if (!exits_well || !service_try_lock(deadline_in(MOST_WAIT_MS)))
    return;
  for (struct relative *each = relative_after(NULL); each; each = relative_after(each))
    act(health_of_relative(each));
  service_unlock();
}

/* The kernel goes on sending what a socket holds, but nobody would for UCX. */
static void flush(struct health *health) {
  ucx_flush(health->mesh->ucx, deadline_in(MOST_WAIT_MS));
}

static void note_status(int status, void *unused) {
  (void)unused;
  exits_well = (status & 0xff) == 0;
  for_each_group(flush); /* now, before UCX's own destructors */
}

/* It runs after the program's own exit handlers, which may still use its groups. */
__attribute__((destructor)) static void leave_groups(void) {
  for_each_group(health_say_goodbye);
}

/* Unlike atexit, on_exit tells the status, but would not forget a library that is unloaded. */
static void watch(void) {
  shared_library_keep_own();
  on_exit(note_status, NULL);
}

void process_exit_watch(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, watch);
}
