#include "transport/wait.h"

#include <inttypes.h>
#include <sched.h>

enum { NAP_MS = 50 };

/* Waking from a sleep costs tens of microseconds, which is little beside a wait this long. */
#define YIELD_TIME (2 * MILLISECOND)

/* A yield to a busy process gives it a whole time slice, and would again at every step of a call.
 * So after one such, a thread with a core of its own spins or sleeps instead, for this many times
 * as long as it lost. */
#define LOST_SLICE MILLISECOND
#define SPIN_TIME (100 * MICROSECOND)
enum { SLICES_WITHOUT_YIELDS = 64 };
#define LONGEST_SLICE (10 * MILLISECOND)

static _Thread_local int64_t yields_resume;

bool backoff_yield(struct backoff *backoff, bool may_spin) {
  int64_t now = clock_now();
  if (backoff->started == 0)
    backoff->started = now;
  if (may_spin && now < yields_resume) {
    spin_once();
    return now < backoff->started + SPIN_TIME;
  }
  if (now >= backoff->started + YIELD_TIME)
    return false;
  sched_yield();
  int64_t lost = may_spin ? clock_now() - now : 0;
  if (lost > LOST_SLICE)
    yields_resume =
        now + lost + SLICES_WITHOUT_YIELDS * (lost < LONGEST_SLICE ? lost : LONGEST_SLICE);
  return true;
}

c10d_status wait_check(struct wait *wait, int awaited) {
  int64_t now = clock_now();
  if (wait->started == 0)
    wait->started = now;
  wait->awaited = awaited;
  if (wait->supervise)
    TRY(wait->supervise(wait));
  if (now < deadline_after(wait->started, wait->timeout_ms))
    return C10D_OK;
  if (awaited == NO_RANK)
    return FAIL(C10D_E_TIMEOUT, "timed out after %" PRId64 " ms", wait->timeout_ms);
  return FAIL(C10D_E_TIMEOUT, "timed out after %" PRId64 " ms, waiting for rank %d",
              wait->timeout_ms, awaited);
}

int wait_nap_ms(const struct wait *wait) {
  int left = deadline_left_ms(deadline_after(wait->started, wait->timeout_ms));
  return left < NAP_MS ? left : NAP_MS;
}

c10d_status wait_lost(struct wait *wait, int rank) {
  wait->awaited = rank;
  return FAIL(C10D_E_PEER, "rank %d is gone", rank);
}

c10d_status wait_and_poll(struct wait *wait, struct backoff *backoff) {
  if (backoff_pause(backoff, wait))
    return C10D_OK;
  TRY(wait_check(wait, NO_RANK));
  clock_nap(polling_nap(clock_now() - wait->started));
  return C10D_OK;
}
