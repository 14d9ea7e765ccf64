#include "transport/wait.h"

#include <inttypes.h>
#include <sched.h>

enum { NAP_MS = 50 };

/* Waking from a sleep costs tens of microseconds, which is little beside a wait this long. */
#define YIELD_TIME (2 * MILLISECOND)

bool backoff_yield(struct backoff *backoff) {
  int64_t now = clock_now();
  if (backoff->yield_until == 0)
    backoff->yield_until = now + YIELD_TIME;
  if (now >= backoff->yield_until)
    return false;
  sched_yield();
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
