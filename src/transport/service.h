/* The process's one service thread. It runs while any group or store needs it, and sleeps until a
 * socket that it watches has something to read. */
#pragma once

#include "base/error.h"

/* Counted. The last release ends the thread. */
c10d_status service_acquire(void);
void service_release(void);

struct watch {
  int fd;
  void (*on_readable)(struct watch *watch); /* runs on the service thread, under the lock */
};

/* Guards the watches, and whatever their callbacks touch. */
void service_lock(void);
bool service_try_lock(int64_t deadline);
void service_unlock(void);

/* Both need the lock. After service_close the callback does not run, and the descriptor is -1. */
c10d_status service_watch(struct watch *watch);
void service_close(struct watch *watch);

/* Needs the lock. From now on the callback runs when the socket is writable, or again when
 * readable. */
void service_await_writable(struct watch *watch, bool writable);

/* Needs the lock, and the service acquired. Does on this thread what the service thread has yet to
 * do. */
void service_catch_up(void);

/* Stops watching, but leaves the descriptor open. */
void service_unwatch(struct watch *watch);
