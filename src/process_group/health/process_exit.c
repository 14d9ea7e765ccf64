#include "process_group/health/process_exit.h"

#include "base/shared_library.h"
#include "process_group/health/health.h"

#include <pthread.h>
#include <stdlib.h>

static bool exits_well;

static void note_status(int status, void *unused) {
  (void)unused;
  exits_well = status == 0;
}

/* It runs after the program's own exit handlers, which may still use its groups. */
__attribute__((destructor)) static void leave_subgroups(void) {
  if (!exits_well)
    return;
  service_lock();
  for (struct relative *each = relative_after(NULL); each; each = relative_after(each)) {
    const struct relative *oldest = each;
    while (oldest->parent)
      oldest = oldest->parent;
    if (oldest->is_subgroup)
      health_say_goodbye(health_of_relative(each));
  }
  service_unlock();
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
