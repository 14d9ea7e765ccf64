#include "process_group/work.h"

#include "base/clock.h"
#include "base/descriptor.h"
#include "base/thread.h"
#include "process_group/gpu/gpu.h"

#include <stdlib.h>

enum { RUNNING, AWAITED, DONE };

c10d_status call_options_check(const c10d_call *options) {
  if (!options)
    return C10D_OK;
  const uint64_t *reserved = options->reserved;
  if (reserved[0] | reserved[1] | reserved[2] | reserved[3] | reserved[4])
    return FAIL(C10D_E_ARGUMENT, "the c10d_call's reserved members are not zero; start from {0}");
  if (options->timeout_ms < 0)
    return FAIL(C10D_E_ARGUMENT, "the call's timeout_ms is negative; use 0 or C10D_FOREVER");
  return C10D_OK;
}

void work_init(c10d_work *work) {
  atomic_init(&work->state, RUNNING);
  atomic_init(&work->holders, 2);
  work->generation = fork_generation;
  work->device = C10D_CPU;
  work->task = NULL;
  atomic_init(&work->errand, NULL);
  atomic_init(&work->unannounced, false);
}

c10d_status work_create(c10d_work **out) {
  c10d_work *work = malloc(sizeof *work);
  if (!work)
    return FAIL_MEMORY("a work");
  work_init(work);
  *out = work;
  return C10D_OK;
}

void work_discard(c10d_work *work) {
  free(work);
}

/* A wait is at once if the caller has done less since the call than it takes to wake a thread. It
 * takes several in a row to make a habit, so that a mix of uses never delays a call. */
#define AT_ONCE (10 * MICROSECOND)
enum { HABIT = 4 };

static _Thread_local struct {
  uintptr_t latest; /* the work last handed out, until it is waited for */
  int64_t handed_out;
  int waits_at_once; /* in a row, up to HABIT */
} habit;

bool work_wait_is_expected(void) {
  if (habit.latest)
    habit.waits_at_once = 0;
  return habit.waits_at_once == HABIT;
}

void work_hand_out(c10d_work *work, c10d_work **out) {
  habit.latest = (uintptr_t)work;
  habit.handed_out = clock_now();
  *out = work;
}

static void note_wait(const c10d_work *work) {
  bool at_once = habit.latest == (uintptr_t)work && clock_now() - habit.handed_out < AT_ONCE;
  habit.waits_at_once = at_once ? habit.waits_at_once + (habit.waits_at_once < HABIT) : 0;
  habit.latest = 0;
}

/* For a caller that turns out not to wait. */
static void announce(c10d_work *work) {
  if (work->generation != fork_generation || !atomic_exchange(&work->unannounced, false))
    return;
  if (work->task)
    task_announce(work->task);
  else
    courier_announce(work);
}

static void let_go(c10d_work *work) {
  if (atomic_fetch_sub(&work->holders, 1) == 1)
    free(work);
}

c10d_status work_renew(c10d_work **kept) {
  if (*kept && (*kept)->holders > 1) {
    let_go(*kept);
    *kept = NULL;
  }
  if (!*kept)
    TRY(work_create(kept));
  atomic_init(&(*kept)->state, RUNNING);
  atomic_init(&(*kept)->holders, 1);
  return C10D_OK;
}

void work_share(c10d_work *work) {
  work->holders += 2;
}

void c10d_work_release(c10d_work *work) {
  if (!work)
    return;
  announce(work);
  let_go(work);
}

void work_complete(c10d_work *work, c10d_status status) {
  error_save(&work->outcome, status);
  if (atomic_exchange(&work->state, DONE) == AWAITED)
    futex_wake_all(&work->state);
  let_go(work);
}

bool work_has_ended(const c10d_work *work) {
  return work->state == DONE;
}

/* Sleeps at once: the thread that runs the call may need this one's core. */
static bool await_end(c10d_work *work, int64_t wait_ms) {
  int64_t deadline = wait_ms > 0 && work->state != DONE ? deadline_in(wait_ms) : 0;
  while (work->state != DONE) {
    if (wait_ms == 0 || clock_now() >= deadline)
      return false;
    atomic_compare_exchange_strong(&work->state, &(unsigned){RUNNING}, AWAITED);
    futex_wait(&work->state, AWAITED, deadline);
  }
  return true;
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
  if (work->device.type == C10D_DEVICE_CUDA)
    gpu_work_announce(work);
  else if (work->task)
    task_borrow(work->task);
  else
    courier_adopt(work);
  await_end(work, INT64_MAX); /* the call has a deadline of its own */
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
  (work->device.type == C10D_DEVICE_CUDA ? gpu_work_announce : announce)(work);
  *done = await_end(work, wait_ms);
  return *done ? error_restore(&work->outcome) : C10D_OK;
}

c10d_status c10d_work_wait_stream(c10d_work *work, void *stream) {
  TRY(check_work(work, __func__));
  if (work->device.type != C10D_DEVICE_CUDA)
    return FAIL(C10D_E_ARGUMENT, "%s: the call was not on CUDA tensors; use c10d_work_wait",
                __func__);
  return gpu_work_wait_stream(work, stream);
}
