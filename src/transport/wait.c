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

/* Spins that run out one right after another show that it was the peer that had this core. Only
 * while both stay runnable does the scheduler move them apart. */
enum { VAIN_SPINS = 3 };

static _Thread_local struct {
  int64_t yields_resume, last_vain_spin;
  int vain_spins;
} core;

static bool spin_for_a_while(struct backoff *backoff, int64_t now) {
  spin_once();
  if (now < backoff->started + SPIN_TIME)
    return true;
  core.vain_spins = now - core.last_vain_spin < 4 * SPIN_TIME ? core.vain_spins + 1 : 1;
  core.last_vain_spin = now;
  if (core.vain_spins >= VAIN_SPINS)
    core.yields_resume = 0;
  return false;
}

static void yield(int64_t now, bool has_own_core) {
  sched_yield();
  int64_t lost = has_own_core ? clock_now() - now : 0;
  if (lost > LOST_SLICE)
    core.yields_resume =
        now + lost + SLICES_WITHOUT_YIELDS * (lost < LONGEST_SLICE ? lost : LONGEST_SLICE);
}

bool backoff_yield(struct backoff *backoff, bool may_spin) {
  if (backoff->is_over)
    return false;
  int64_t now = clock_now();
  if (backoff->started == 0)
    backoff->started = now;
  if (may_spin && now < core.yields_resume)
    backoff->is_over = !spin_for_a_while(backoff, now);
  else if (now < backoff->started + YIELD_TIME)
    yield(now, may_spin);
  else
    backoff->is_over = true;
  return !backoff->is_over;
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
