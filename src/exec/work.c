#include "exec/work.h"

#include "base/descriptor.h"

#include <stdlib.h>

void work_init(c10d_work *work, const struct work_type *type, struct executor *executor) {
  atomic_init(&work->state, WORK_RUNNING);
  atomic_init(&work->holders, 1);
  atomic_init(&work->owes_hurry, false);
  work->type = type;
  work->executor = executor;
  work->generation = fork_generation;
  if (executor)
    executor->holders++;
}

static void let_go(c10d_work *work) {
  if (atomic_fetch_sub(&work->holders, 1) > 1)
    return;
  if (work->executor)
    executor_release(work->executor);
  free(work);
}

void work_complete(c10d_work *work, c10d_status status) {
  error_save(&work->outcome, status);
  if (atomic_exchange(&work->state, WORK_DONE) == WORK_AWAITED)
    futex_wake_all(&work->state);
  let_go(work);
}

/* ---- Predicting a wait. ---- */

/* A wait is at once if the caller has done less since the call than it takes to wake a thread. It
 * takes several in a row to predict the next, so that a mix of uses never delays a call. */
#define AT_ONCE (10 * MICROSECOND)
enum { ENOUGH_WAITS = 4 };

static _Thread_local struct {
  uintptr_t latest; /* the work last handed out, until it is waited for */
  int64_t handed_out;
  int waits_at_once; /* in a row, up to ENOUGH_WAITS */
} history;

void work_hand_out(c10d_work *work, bool needs_thread, c10d_work **out) {
  if (history.latest)
    history.waits_at_once = 0;
  if (needs_thread && history.waits_at_once == ENOUGH_WAITS)
    work->owes_hurry = true;
  else if (needs_thread)
    executor_hurry(work->executor);
  history.latest = (uintptr_t)work;
  history.handed_out = clock_now();
  *out = work;
}

static void note_wait(const c10d_work *work) {
  int waits = history.waits_at_once;
  bool at_once = history.latest == (uintptr_t)work && clock_now() - history.handed_out < AT_ONCE;
  history.waits_at_once = at_once ? waits + (waits < ENOUGH_WAITS) : 0;
  history.latest = 0;
}

static void hurry_if_owed(c10d_work *work) {
  if (work->owes_hurry && !work_has_ended(work) && work->generation == fork_generation) {
    work->owes_hurry = false;
    executor_hurry(work->executor);
  }
}

/* ---- Waiting. ---- */

/* Sleeps at once: the thread that runs the call may need this one's core. */
static void sleep_on(c10d_work *work, int64_t deadline) {
  while (!work_has_ended(work) && clock_now() < deadline) {
    atomic_compare_exchange_strong(&work->state, &(unsigned){WORK_RUNNING}, WORK_AWAITED);
    futex_wait(&work->state, WORK_AWAITED, deadline);
  }
}

static void await_end(c10d_work *work, int64_t deadline) {
  if (work_has_ended(work))
    return;
  if (!work->executor)
    work->type->hurry(work);
  else if (deadline == NEVER)
    executor_help(work->executor, NULL, &(struct until){&work->state, WORK_DONE, deadline});
  else
    executor_hurry(work->executor);
  sleep_on(work, deadline);
}

static c10d_status check_work(const c10d_work *work, const char *function) {
  if (!work)
    return FAIL(C10D_E_ARGUMENT, "%s: the work is NULL, as a call that fails at once leaves it",
                function);
  if (work->generation != fork_generation)
    return FAIL(C10D_E_ARGUMENT, "%s: a forked child cannot use its parent's work", function);
  return C10D_OK;
}

c10d_status c10d_work_wait(c10d_work *work) {
  TRY(check_work(work, __func__));
  note_wait(work);
  await_end(work, NEVER); /* the call has a deadline of its own */
  c10d_status status = error_restore(&work->outcome);
  let_go(work);
  return status;
}

c10d_status c10d_work_test(c10d_work *work, int64_t wait_ms, bool *done) {
  if (!done)
    return FAIL(C10D_E_ARGUMENT, "%s: `done` is NULL", __func__);
  *done = false;
  TRY(check_work(work, __func__));
  if (wait_ms < 0)
    return FAIL(C10D_E_ARGUMENT, "%s: wait_ms is negative", __func__);
  await_end(work, wait_ms ? deadline_in(wait_ms) - 1 : 0);
  *done = work_has_ended(work);
  return *done ? error_restore(&work->outcome) : C10D_OK;
}

c10d_status c10d_work_wait_stream(c10d_work *work, void *stream) {
  TRY(check_work(work, __func__));
  if (!work->type->wait_stream)
    return FAIL(C10D_E_ARGUMENT, "%s: the call was not on CUDA tensors; use c10d_work_wait",
                __func__);
  return work->type->wait_stream(work, stream);
}

void c10d_work_release(c10d_work *work) {
  if (!work)
    return;
  hurry_if_owed(work);
  let_go(work);
}
