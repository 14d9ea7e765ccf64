/* Decides which thread drives a group's mail. A caller that blocks, or waits for a work, drives it
 * on its own thread. A thread of the courier's does while calls with `work` are pending and no
 * caller is there. One thread drives at a time, for everyone's letters; the others hand theirs in
 * and sleep. */
#pragma once

#include "backends/gloo_tcp/mail.h"
#include "base/thread.h"
#include "process_group/exchange.h"
#include "process_group/health/health.h"
#include "process_group/work.h"

/* The library's own tags lie above the users'. Those from 2^63 up make groups from lists. */
#define TAG_NOTE_OF_SEND (UINT64_C(1) << 32)
#define TAG_NOTE_OF_RECEIVE (TAG_NOTE_OF_SEND + 1)
#define TAG_STAGED (UINT64_C(1) << 33) /* plus a chunk's bytes */

/* One public call's letters. */
struct errand {
  struct letter *letters;
  size_t count;
  int64_t timeout_ms;
  c10d_work *work; /* NULL for a blocking call */
  int *sender;     /* gets the first letter's peer; may be NULL */
  bool is_recorded;
  struct signature record;

  struct list_node node;
  struct courier *courier;
  size_t undelivered;
  int64_t started;
  bool ended, warned;
  c10d_status status;
};

/* An errand with a work and room for its letters, for courier_hand_over. */
c10d_status errand_create(size_t count, int64_t timeout_ms, struct errand **out);

/* Has the recorder show the errand as this public call. The library's own errands do not show. */
void errand_record_as(struct errand *errand, const struct exchange *exchange);

struct courier {
  struct health *health;
  int64_t timeout_ms; /* the group's */
  bool may_spin;

  pthread_mutex_t lock;
  pthread_cond_t changed;
  struct list inbox;
  atomic_bool has_inbox;
  size_t unfinished;        /* errands */
  atomic_size_t background; /* those among them with a work */
  atomic_size_t callers;    /* threads that wait for one */
  int callers_in_a_row;     /* since the last errand that was left to the thread */
  struct lookout lookout;
  bool driven, started, stopping;
  pthread_t thread;
  _Atomic int64_t listen_until; /* when the group is being destroyed, and otherwise NEVER */

  /* The driver's. */
  struct mail *mail;
  struct list posted;
};

void courier_init(struct courier *courier, struct health *health);

/* Blocks until the errand has ended. */
c10d_status courier_run(struct courier *courier, struct errand *errand);

/* Takes over an errand from errand_create, and if it fails its work too. The thread is woken unless
 * the work is `unannounced`. */
c10d_status courier_hand_over(struct courier *courier, struct errand *errand);

/* Blocks until the errand has ended, as courier_run does. It does nothing for a work that has no
 * pending errand, so the group may be gone. */
void courier_adopt(c10d_work *work);

/* Wakes the thread for the errand, if that is still pending. */
void courier_announce(c10d_work *work);

/* False if errands are still pending at the deadline. */
bool courier_drain(struct courier *courier, int64_t deadline);

/* From now on, receives that nothing matches for a second are cancelled. */
void courier_wind_down(struct courier *courier);

/* Peers get what was sent to them, until the deadline. No errand may be pending. */
void courier_stop(struct courier *courier, int64_t deadline);
