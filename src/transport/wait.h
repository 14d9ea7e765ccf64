/* How a call waits: it spins briefly, yields, and then sleeps in naps. Before each nap it checks
 * its deadline and its group's health, so nothing has to wake a sleeper to fail it.
 *
 *   struct backoff backoff = {0};
 *   while (!ready()) {
 *     if (backoff_pause(&backoff, wait))
 *       continue;
 *     TRY(wait_check(wait, peer));
 *     sleep for at most wait_nap_ms(wait), or until ready;
 *   } */
#pragma once

#include "base/clock.h"
#include "base/error.h"

enum { NO_RANK = -1 };

/* One running call's limits. */
struct wait {
  int64_t timeout_ms;
  bool may_spin; /* false where a host's ranks outnumber its cores */
  /* Asks after the group; anything but C10D_OK ends the wait. May be NULL. */
  c10d_status (*supervise)(struct wait *wait);

  int64_t started; /* set by the first check, so that a quick call never reads the clock */
  int awaited;     /* the rank last waited on or found gone, or NO_RANK */

  /* On one of the library's threads, which may share its core with the program's. Yielding would
   * give a whole time slice away at every step, whereas a sleeper is woken at once. */
  bool background;
};

/* C10D_E_TIMEOUT past the deadline, or what the supervisor says. */
c10d_status wait_check(struct wait *wait, int awaited);

int wait_nap_ms(const struct wait *wait);

/* Reports, as C10D_E_PEER, that a rank's end of a link has closed. */
c10d_status wait_lost(struct wait *wait, int rank);

/* After how long a wait gets its one warning. Finding out what to say takes time, which a short
 * timeout does not have. */
static inline int64_t warning_delay_ms(int64_t timeout_ms) {
  return timeout_ms < 2000 ? INT64_MAX : timeout_ms < 120000 ? timeout_ms / 2 : 60000;
}

/* One wait without progress. Zero it to start again. */
struct backoff {
  unsigned spins;
  bool is_over;
  int64_t started; /* to yield */
};

bool backoff_yield(struct backoff *backoff, bool may_spin);

enum { BACKOFF_SPINS = 512 };

static inline void spin_once(void) {
#ifdef __x86_64__
  __builtin_ia32_pause();
#else
  __asm__ volatile("yield");
#endif
}

/* Lets a moment pass and returns true, until it is time to sleep. */
static inline bool backoff_pause(struct backoff *backoff, const struct wait *wait) {
  if (!wait->may_spin || backoff->spins >= BACKOFF_SPINS)
    return !wait->background && backoff_yield(backoff, wait->may_spin);
  backoff->spins++;
  spin_once();
  return true;
}

/* Naps grow as a wait goes on, and so add at most a hundredth to it. */
static inline int64_t polling_nap(int64_t waited) {
  int64_t nap = 20 * MICROSECOND + waited / 100;
  return nap < 10 * MILLISECOND ? nap : 10 * MILLISECOND;
}

/* One step of a wait for what cannot be slept on, such as a GPU. */
c10d_status wait_and_poll(struct wait *wait, struct backoff *backoff);
