/* Where one of the library's threads waits for something to do. Waking it costs microseconds, and
 * on a shared core it then displaces the caller. So what the caller will probably do itself is not
 * announced: the thread dozes, and looks after each short nap. All of this needs the owner's lock.
 */
#pragma once

#include "base/thread.h"

struct lookout {
  pthread_cond_t woken;
  int naps_left; /* before it sleeps for good */
  bool asleep;   /* for good */
};

void lookout_init(struct lookout *lookout);
void lookout_wait(struct lookout *lookout, pthread_mutex_t *lock);

/* The thread looks at once. This alone needs no lock. */
void lookout_wake(struct lookout *lookout);

/* The thread looks within a nap. */
void lookout_keep_dozing(struct lookout *lookout);
