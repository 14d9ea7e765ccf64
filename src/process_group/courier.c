#include "process_group/courier.h"

#include "base/descriptor.h"
#include "process_group/health/supervision.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

enum { LAST_LISTEN_MS = 1000 };

/* After this many callers in a row another is expected, and the thread is not woken in between. */
enum { MANY_CALLERS = 4 };

static struct errand *errand_of(struct list_node *node) {
  return node ? CONTAINER_OF(node, struct errand, node) : NULL;
}

c10d_status errand_create(size_t count, int64_t timeout_ms, struct errand **out) {
  c10d_work *work;
  TRY(work_create(&work));
  struct errand *errand = malloc(sizeof *errand + count * sizeof(struct letter));
  if (!errand) {
    work_discard(work);
    return FAIL_MEMORY("the list of transfers");
  }
  *errand = (struct errand){.letters = (struct letter *)(errand + 1),
                            .count = count,
                            .timeout_ms = timeout_ms,
                            .work = work};
  *out = errand;
  return C10D_OK;
}

void errand_record_as(struct errand *errand, const struct exchange *exchange) {
  size_t count = exchange_count(exchange);
  struct signature *record = &errand->record;
  errand->is_recorded = true;
  *record = (struct signature){.count = count, .collective = COLLECTIVE_EXCHANGE};
  if (count == 0)
    return;
  const c10d_transfer *first = exchange_at(exchange, 0);
  record->device_type = (uint8_t)first->tensor.device.type;
  if (count > 1)
    return;
  record->collective = exchange_sends_at(exchange, 0) ? COLLECTIVE_SEND : COLLECTIVE_RECV;
  record->count = first->tensor.count;
  record->dtype = (uint8_t)first->tensor.dtype;
  record->peer = first->peer;
  record->tag = (uint32_t)first->tag;
}

void courier_init(struct courier *courier, struct health *health) {
  *courier =
      (struct courier){.health = health, .lock = PTHREAD_MUTEX_INITIALIZER, .listen_until = NEVER};
  condition_init(&courier->changed);
  lookout_init(&courier->lookout);
}

/* Needs the lock. The errand has ended, and once none is left the group may be freed. */
static void retire(struct errand *errand) {
  if (--errand->courier->unfinished == 0)
    pthread_cond_broadcast(&errand->courier->changed);
}

/* The errand is in no list. A caller that holds it retires it. */
static void end_errand(struct errand *errand, c10d_status status) {
  struct courier *courier = errand->courier;
  c10d_work *work = errand->work;
  if (errand->is_recorded)
    recorder_end(&courier->health->messages, errand->record.sequence, status);
  if (status == C10D_OK && errand->sender)
    *errand->sender = errand->letters[0].peer;
  pthread_mutex_lock(&courier->lock);
  bool is_held = !work || !atomic_exchange(&work->errand, NULL);
  if (work)
    work_complete(work, status);
  errand->status = status;
  errand->ended = true;
  courier->background -= work != NULL;
  if (is_held)
    pthread_cond_broadcast(&courier->changed);
  else
    retire(errand);
  pthread_mutex_unlock(&courier->lock);
  if (!is_held)
    free(errand);
}

static void count_down(struct errand *errand) {
  if (--errand->undelivered > 0)
    return;
  list_remove(&errand->courier->posted, &errand->node);
  end_errand(errand, C10D_OK);
}

static void on_delivery(struct letter *letter) {
  struct errand *errand = letter->owner;
  letter->owner = NULL;
  count_down(errand);
}

static c10d_status post_errand(struct courier *courier, struct errand *errand) {
  if (errand->is_recorded) {
    errand->record.sequence = courier->health->messages.latest + 1;
    recorder_start(&courier->health->messages, &errand->record);
  }
  list_append(&courier->posted, &errand->node);
  errand->undelivered = errand->count + 1; /* one more, so that it outlives this loop */
  TRY(health_check(courier->health));
  if (!courier->mail)
    TRY(mail_create(courier->health->mesh, on_delivery, &courier->mail));
  for (size_t i = 0; i < errand->count; i++) {
    errand->letters[i].owner = errand;
    TRY(mail_post(courier->mail, &errand->letters[i]));
  }
  count_down(errand);
  return C10D_OK;
}

static struct errand *take_from_inbox(struct courier *courier) {
  if (!courier->has_inbox)
    return NULL;
  pthread_mutex_lock(&courier->lock);
  struct errand *errand = errand_of(list_take(&courier->inbox));
  courier->has_inbox = courier->inbox.first != NULL;
  pthread_mutex_unlock(&courier->lock);
  return errand;
}

/* The mail is not touched again, so it does not matter that it still points at their letters. */
static void end_posted(struct courier *courier, c10d_status status) {
  for (struct errand *errand; (errand = errand_of(list_take(&courier->posted)));)
    end_errand(errand, status);
}

struct drive {
  struct supervision supervision;
  struct courier *courier;
  struct backoff backoff;
  char activity[80];
};

static void describe_letter(struct drive *drive, const struct letter *letter) {
  char peer[24] = "any rank";
  if (letter->peer != NO_RANK)
    snprintf(peer, sizeof peer, "rank %d", letter->peer);
  if (letter->tag > INT64_MAX)
    snprintf(drive->activity, sizeof drive->activity,
             "the wait for all members to pass the same list, in the same order,");
  else if (letter->tag > INT_MAX)
    snprintf(drive->activity, sizeof drive->activity, "a transfer of a CUDA tensor with %s", peer);
  else
    snprintf(drive->activity, sizeof drive->activity, "a %s %s with tag %" PRIu64,
             letter->sending ? "send to" : "receive from", peer, letter->tag);
  drive->supervision.activity = drive->activity;
}

/* Waits on behalf of the errand whose deadline is nearest. */
static c10d_status nap(struct drive *drive) {
  struct wait *wait = &drive->supervision.wait;
  struct errand *urgent = NULL;
  int64_t now = clock_now();
  for (struct list_node *node = drive->courier->posted.first; node; node = node->next) {
    struct errand *errand = errand_of(node);
    errand->started = errand->started ? errand->started : now;
    if (!urgent || deadline_after(errand->started, errand->timeout_ms) <
                       deadline_after(urgent->started, urgent->timeout_ms))
      urgent = errand;
  }
  if (!urgent)
    return C10D_OK;
  const struct letter *letter = urgent->letters;
  while (!letter->owner)
    letter++;
  describe_letter(drive, letter);
  wait->started = urgent->started;
  wait->timeout_ms = urgent->timeout_ms;
  drive->supervision.warned = urgent->warned; /* an errand may see many drives */
  TRY(wait_check(wait,
                 letter->peer == drive->courier->health->mesh->rank ? NO_RANK : letter->peer));
  urgent->warned = drive->supervision.warned;
  return mail_sleep(drive->courier->mail, wait);
}

static c10d_status take_turn(struct drive *drive) {
  struct courier *courier = drive->courier;
  struct wait *wait = &drive->supervision.wait;
  bool progressed = false;
  for (struct errand *errand; (errand = take_from_inbox(courier)); progressed = true)
    TRY(post_errand(courier, errand));
  TRY(health_check(courier->health));
  TRY(mail_progress(courier->mail, wait, &progressed));
  if (progressed) {
    drive->backoff = (struct backoff){0};
    return C10D_OK;
  }
  if (backoff_pause(&drive->backoff, wait))
    return C10D_OK;
  bool only_listening = mail_is_only_listening(courier->mail);
  if (!only_listening || clock_now() < courier->listen_until) {
    c10d_status status = nap(drive);
    /* While both ranks destroy the group, it is no failure that the other was first. */
    if (status != C10D_E_PEER || !only_listening || courier->listen_until == NEVER ||
        health_has_failed(courier->health))
      return status;
  }
  end_posted(courier, FAIL(C10D_E_ABORTED, "the group was destroyed before the message came"));
  return C10D_OK;
}

static bool needs_thread(const struct courier *courier) {
  return courier->background > 0 && courier->callers == 0;
}

/* Drives until `own` has ended or, if that is NULL, while the thread is needed. The lock is held
 * before and after. */
static void drive_mail(struct courier *courier, const struct errand *own) {
  struct drive drive;
  drive.courier = courier;
  drive.backoff = (struct backoff){0};
  int64_t timeout_ms = own ? own->timeout_ms : courier->timeout_ms;
  supervision_start(&drive.supervision, courier->health, timeout_ms, courier->may_spin);
  drive.supervision.activity = "a send or a receive";
  drive.supervision.wait.background = !own;
  courier->driven = true;
  pthread_mutex_unlock(&courier->lock);

  c10d_status status = C10D_OK;
  while (status == C10D_OK && (own ? !own->ended : needs_thread(courier)))
    status = take_turn(&drive);
  status = supervision_end(&drive.supervision, status);
  if (status != C10D_OK)
    end_posted(courier, status);

  pthread_mutex_lock(&courier->lock);
  courier->driven = false;
  if (courier->callers > 0)
    pthread_cond_broadcast(&courier->changed);
}

/* Needs the lock. */
static void hand_in(struct courier *courier, struct errand *errand) {
  errand->courier = courier;
  errand->started = 0;
  errand->ended = errand->warned = false;
  list_append(&courier->inbox, &errand->node);
  courier->has_inbox = true;
  courier->unfinished++;
}

/* Needs the lock. The thread gives way, as a message that went through it would wake two threads.
 */
static void see_through(struct courier *courier, struct errand *errand) {
  courier->callers++;
  if (courier->driven && !errand->ended)
    doorbell_ring(courier->health->mesh->mail_doorbell);
  while (!errand->ended) {
    if (courier->driven)
      pthread_cond_wait(&courier->changed, &courier->lock);
    else
      drive_mail(courier, errand);
  }
  courier->callers--;
  courier->callers_in_a_row += courier->callers_in_a_row < MANY_CALLERS;
  if (needs_thread(courier))
    (courier->callers_in_a_row == MANY_CALLERS ? lookout_keep_dozing
                                               : lookout_wake)(&courier->lookout);
  retire(errand);
}

c10d_status courier_run(struct courier *courier, struct errand *errand) {
  pthread_mutex_lock(&courier->lock);
  hand_in(courier, errand);
  see_through(courier, errand);
  pthread_mutex_unlock(&courier->lock);
  return errand->status == C10D_OK ? C10D_OK : health_check(courier->health);
}

void courier_adopt(c10d_work *work) {
  struct errand *errand = atomic_exchange(&work->errand, NULL);
  if (!errand)
    return;
  struct courier *courier = errand->courier;
  pthread_mutex_lock(&courier->lock);
  see_through(courier, errand);
  pthread_mutex_unlock(&courier->lock);
  free(errand);
}

static void *drive_in_background(void *argument) {
  struct courier *courier = argument;
  pthread_mutex_lock(&courier->lock);
  while (!courier->stopping) {
    if (!needs_thread(courier))
      lookout_wait(&courier->lookout, &courier->lock);
    else
      drive_mail(courier, NULL);
  }
  pthread_mutex_unlock(&courier->lock);
  return NULL;
}

/* Needs the lock. */
static void call_for_thread(struct courier *courier) {
  courier->callers_in_a_row = 0;
  if (!courier->driven)
    lookout_wake(&courier->lookout);
}

c10d_status courier_hand_over(struct courier *courier, struct errand *errand) {
  c10d_status status = C10D_OK;
  pthread_mutex_lock(&courier->lock);
  if (!courier->started)
    status = thread_start(&courier->thread, "c10d-courier", drive_in_background, courier);
  if (status == C10D_OK) {
    courier->started = true;
    courier->background++;
    hand_in(courier, errand);
    errand->work->errand = errand;
    if (courier->driven)
      doorbell_ring(courier->health->mesh->mail_doorbell);
    if (errand->work->unannounced)
      lookout_keep_dozing(&courier->lookout);
    else
      call_for_thread(courier);
  } else {
    work_discard(errand->work);
    free(errand);
  }
  pthread_mutex_unlock(&courier->lock);
  return status;
}

void courier_announce(c10d_work *work) {
  struct errand *errand = atomic_exchange(&work->errand, NULL);
  if (!errand)
    return;
  struct courier *courier = errand->courier;
  pthread_mutex_lock(&courier->lock);
  call_for_thread(courier);
  bool has_ended = errand->ended;
  if (has_ended)
    retire(errand);
  else
    work->errand = errand;
  pthread_mutex_unlock(&courier->lock);
  if (has_ended)
    free(errand);
}

bool courier_drain(struct courier *courier, int64_t deadline) {
  pthread_mutex_lock(&courier->lock);
  if (needs_thread(courier))
    call_for_thread(courier);
  while (courier->unfinished > 0 && condition_wait(&courier->changed, &courier->lock, deadline))
    continue;
  bool idle = courier->unfinished == 0;
  pthread_mutex_unlock(&courier->lock);
  return idle;
}

void courier_wind_down(struct courier *courier) {
  courier->listen_until = deadline_in(LAST_LISTEN_MS);
}

void courier_stop(struct courier *courier, int64_t deadline) {
  pthread_mutex_lock(&courier->lock);
  courier->stopping = true;
  lookout_wake(&courier->lookout);
  pthread_mutex_unlock(&courier->lock);
  if (courier->started)
    pthread_join(courier->thread, NULL);
  mail_destroy(courier->mail, deadline);
  pthread_cond_destroy(&courier->changed);
  pthread_cond_destroy(&courier->lookout.woken);
}
