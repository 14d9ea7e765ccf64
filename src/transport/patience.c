#include "transport/patience.h"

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

c10d_status patience_check(struct patience *patience, int awaited) {
  int64_t now = clock_now();
  if (patience->started == 0)
    patience->started = now;
  patience->awaited = awaited;
  if (patience->supervise)
    TRY(patience->supervise(patience));
  if (now < deadline_after(patience->started, patience->timeout_ms))
    return C10D_OK;
  if (awaited == NO_RANK)
    return FAIL(C10D_E_TIMEOUT, "timed out after %" PRId64 " ms", patience->timeout_ms);
  return FAIL(C10D_E_TIMEOUT, "timed out after %" PRId64 " ms, waiting for rank %d",
              patience->timeout_ms, awaited);
}

int patience_nap_ms(const struct patience *patience) {
  int left = deadline_left_ms(deadline_after(patience->started, patience->timeout_ms));
  return left < NAP_MS ? left : NAP_MS;
}

c10d_status patience_lost(struct patience *patience, int rank) {
  patience->awaited = rank;
  return FAIL(C10D_E_PEER, "rank %d is gone", rank);
}

c10d_status patience_poll(struct patience *patience, struct backoff *backoff) {
  if (backoff_pause(backoff, patience))
    return C10D_OK;
  TRY(patience_check(patience, NO_RANK));
  clock_nap(polling_nap(clock_now() - patience->started));
  return C10D_OK;
}
