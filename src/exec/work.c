#include "exec/work.h"

#include "base/descriptor.h"

#include <stdlib.h>

/* Of works for which a thread sleeps outside their executors. */
static atomic_uint completions;

void work_init(c10d_work *work, const struct work_type *type, struct executor *executor) {
  atomic_init(&work->state, WORK_RUNNING);
  atomic_init(&work->holders, 1);
  atomic_init(&work->owes_hurry, false);
  work->is_short = false;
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
  if (atomic_exchange(&work->state, WORK_DONE) == WORK_AWAITED) {
    completions++;
    futex_wake_all(&completions);
  }
  let_go(work);
}

/* ---- Predicting a wait. ---- */

/* A wait is at once if the caller has done less since the call than it takes to wake a thread. It
 * takes several in a row to predict the next, so that a mix of uses never delays a call. Then one
 * or two that are a little late are put down to the scheduler. */
#define AT_ONCE (10 * MICROSECOND)
#define A_LITTLE_LATE (100 * MICROSECOND)
enum { ENOUGH_WAITS = 4, MOST_WAITS = 6 };

static _Thread_local struct {
  uintptr_t latest; /* the work last handed out, until it is waited for */
  int64_t handed_out;
  int waits_at_once; /* in a row, up to MOST_WAITS */
} history;

void work_hand_out(c10d_work *work, bool needs_thread, c10d_work **out) {
  if (history.latest)
    history.waits_at_once = 0;
  if (needs_thread && history.waits_at_once >= ENOUGH_WAITS)
    work->owes_hurry = true;
  else if (needs_thread)
    executor_hurry(work->executor);
  history.latest = (uintptr_t)work;
  history.handed_out = clock_now();
  *out = work;
}

static void note_wait(const c10d_work *work) {
  int waits = history.waits_at_once;
  int64_t delay = history.latest == (uintptr_t)work ? clock_now() - history.handed_out : NEVER;
  if (delay < AT_ONCE)
    history.waits_at_once += waits < MOST_WAITS;
  else
    history.waits_at_once = delay < A_LITTLE_LATE && waits > ENOUGH_WAITS ? waits - 1 : 0;
  history.latest = 0;
}

static void hurry_if_owed(c10d_work *work) {
  if (work->owes_hurry && !work_has_ended(work) && work->generation == fork_generation) {
    work->owes_hurry = false;
    executor_hurry(work->executor);
  }
}

/* ---- Waiting. ---- */

/* Its entries may be NULL. */
struct work_list {
  c10d_work *const *works;
  size_t count;
};

static size_t find_ended(struct work_list list) {
  size_t index = 0;
  while (index < list.count && !(list.works[index] && work_has_ended(list.works[index])))
    index++;
  return index;
}

/* Sleeps at once: the threads that run the calls may need this one's core. */
static void sleep_for_any(struct work_list list, int64_t deadline) {
  const struct executor *hurried = NULL;
  for (size_t i = 0; i < list.count; i++) {
    c10d_work *work = list.works[i];
    if (!work)
      continue;
    if (deadline != 0)
      atomic_compare_exchange_strong(&work->state, &(unsigned){WORK_RUNNING}, WORK_AWAITED);
    work->owes_hurry = false;
    if (!work->executor)
      work->type->hurry(work);
    else if (work->executor != hurried)
      executor_hurry(work->executor);
    hurried = work->executor;
  }
  for (unsigned seen = completions; find_ended(list) == list.count && clock_now() < deadline;
       seen = completions)
    futex_wait(&completions, seen, deadline);
}

/* Waits for the end of any task, as the list may be long. */
static void help_until_any(struct executor *executor, struct work_list list, int64_t deadline) {
  for (unsigned seen = executor->finished; find_ended(list) == list.count;
       seen = executor->finished) {
    executor_help(executor, NULL, &(struct until){&executor->finished, seen + 1, deadline});
    if (deadline != NEVER && clock_now() >= deadline)
      break;
  }
}

/* A serial executor's task cannot be left at a deadline, but only where it would sleep. */
static bool is_worth_trying(const c10d_work *work, const struct executor *executor) {
  return work->owes_hurry && work->is_short && executor->added - executor->finished == 1;
}

/* `executor` is that of all the works, or NULL. Returns the index of one that has ended, or else
 * their count. */
static size_t await_any(struct work_list list, struct executor *executor, int64_t deadline) {
  size_t index = find_ended(list);
  if (index < list.count)
    return index;
  c10d_work *only = list.count == 1 ? list.works[0] : NULL;
  bool can_help = executor && (deadline == NEVER || executor->type->wake_driver);
  if (can_help && only)
    executor_help(executor, NULL, &(struct until){&only->state, WORK_DONE, deadline});
  else if (can_help)
    help_until_any(executor, list, deadline);
  else if (only && executor && deadline != 0 && is_worth_trying(only, executor))
    executor_help(executor, NULL, &(struct until){&only->state, WORK_DONE, 0});
  if (!can_help && find_ended(list) == list.count)
    sleep_for_any(list, deadline);
  if (only)
    hurry_if_owed(only);
  return find_ended(list);
}

/* ---- The public calls. ---- */

static c10d_status check_work(const c10d_work *work, const char *function) {
  if (!work)
    return FAIL(C10D_E_ARGUMENT, "%s: the work is NULL, as a call that fails at once leaves it",
                function);
  if (work->generation != fork_generation)
    return FAIL(C10D_E_ARGUMENT, "%s: a forked child cannot use its parent's work", function);
  return C10D_OK;
}

/* Each call has a deadline of its own, so `deadline` may be NEVER. */
static c10d_status test_any(struct work_list list, int64_t deadline, size_t *index,
                            const char *function) {
  const c10d_work *first = NULL;
  bool share_executor = true;
  for (size_t i = 0; i < list.count; i++) {
    const c10d_work *work = list.works[i];
    if (!work)
      continue;
    TRY(check_work(work, function));
    first = first ? first : work;
    share_executor &= work->executor == first->executor;
    if (work_has_ended(work))
      list.count = i + 1; /* the rest of a long list need not be read */
  }
  if (!first)
    return C10D_OK;
  if (deadline != 0)
    note_wait(first);
  *index = await_any(list, share_executor ? first->executor : NULL, deadline);
  return *index < list.count ? error_restore(&list.works[*index]->outcome) : C10D_OK;
}

/* A test never takes over a whole collective, nor asks the `interrupt` callback, as NEVER would. */
static c10d_status test_deadline(int64_t wait_ms, int64_t *out, const char *function) {
  if (wait_ms < 0)
    return FAIL(C10D_E_ARGUMENT, "%s: wait_ms is negative", function);
  *out = wait_ms ? deadline_in(wait_ms) - 1 : 0;
  return C10D_OK;
}

static c10d_status check_list(c10d_work *const *works, size_t n, size_t *index,
                              const char *function) {
  if (index)
    *index = n;
  if (!index || (!works && n > 0))
    return FAIL(C10D_E_ARGUMENT, "%s: `%s` is NULL", function, index ? "works" : "index");
  return C10D_OK;
}

c10d_status c10d_work_wait(c10d_work *work) {
  TRY(check_work(work, __func__));
  c10d_status status = test_any((struct work_list){&work, 1}, NEVER, &(size_t){0}, __func__);
  let_go(work);
  return status;
}

c10d_status c10d_work_wait_any(c10d_work **works, size_t n, size_t *index) {
  TRY(check_list(works, n, index, __func__));
  c10d_status status = test_any((struct work_list){works, n}, NEVER, index, __func__);
  if (*index < n) {
    let_go(works[*index]);
    works[*index] = NULL;
  }
  return status;
}

c10d_status c10d_work_test(c10d_work *work, int64_t wait_ms, bool *done) {
  int64_t deadline;
  size_t index = 1;
  if (!done)
    return FAIL(C10D_E_ARGUMENT, "%s: `done` is NULL", __func__);
  *done = false;
  TRY(check_work(work, __func__));
  TRY(test_deadline(wait_ms, &deadline, __func__));
  c10d_status status = test_any((struct work_list){&work, 1}, deadline, &index, __func__);
  *done = index == 0;
  return status;
}

c10d_status c10d_work_test_any(c10d_work *const *works, size_t n, int64_t wait_ms, size_t *index) {
  int64_t deadline;
  TRY(check_list(works, n, index, __func__));
  TRY(test_deadline(wait_ms, &deadline, __func__));
  return test_any((struct work_list){works, n}, deadline, index, __func__);
}

c10d_status c10d_work_cancel(c10d_work *work, bool *cancelled) {
  if (!cancelled)
    return FAIL(C10D_E_ARGUMENT, "%s: `cancelled` is NULL", __func__);
  *cancelled = false;
  TRY(check_work(work, __func__));
  return work->type->cancel ? error_within(__func__, work->type->cancel(work, cancelled)) : C10D_OK;
}

c10d_status c10d_work_set_timeout(c10d_work *work, int64_t timeout_ms) {
  TRY(check_work(work, __func__));
  if (timeout_ms <= 0)
    return FAIL(C10D_E_ARGUMENT, "%s: timeout_ms must be positive, or C10D_FOREVER", __func__);
  if (!work->type->set_timeout)
    return FAIL(C10D_E_UNSUPPORTED, "%s: the call is no send or receive of CPU tensors", __func__);
  work->type->set_timeout(work, timeout_ms);
  return C10D_OK;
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
