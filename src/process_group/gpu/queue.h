/* A bound group's CUDA calls that have not yet ended.
 *
 * A call ends well once the GPU has passed its end, the other ranks have confirmed that they made
 * the same call, and after both neither the backend nor the group has failed. The order matters: an
 * aborted kernel passes its end too. Calls end in the order in which they were made.
 *
 * Making a call shares no lock with ending one, and wakes nobody. The calls form a chain, which the
 * maker extends, and which the watchdog or a waiting thread follows. */
#pragma once

#include "process_group/gpu/signature_check.h"

struct gpu_queue {
  c10d_group *group;
  struct gpu_backend *backend;

  /* Held while a call is made. That can block in CUDA, so the watchdog never takes it. It is
   * recursive, as a batch holds it until its end. */
  pthread_mutex_t turn;
  struct gpu_call *newest;
  _Atomic uint64_t made;

  /* A stack, from which only the turn's holder takes. */
  struct gpu_call *_Atomic spare;
  struct call_block *_Atomic blocks; /* the memory of all calls */
  _Atomic uint64_t capacity;         /* calls, spare or not */

  pthread_mutex_t lock;        /* for the next four */
  struct gpu_call *last_ended; /* it heads the chain; at first a call that never was */
  struct gpu_call *last_confirmed, *last_seen;
  int64_t stopped; /* when the backend was, or 0 */

  _Atomic uint64_t ended;
  _Atomic uint64_t awaited; /* the latest call whose work a thread has asked after */

  atomic_uint bell; /* changes when the watchdog should look at once */
  atomic_bool closing;
  pthread_t watchdog;

  /* The calls of an open batch on this queue's GPU, if the first of them is this queue's. */
  struct batch_share {
    struct gpu_call *first, *last;
    struct gpu_queue *next;
    struct task task;
    struct executor *launcher;
  } batch;
};

/* The first needs the GPU entered. The backend stays the caller's, and outlives the
 * queue. No call may be pending at the end. */
c10d_status gpu_queue_open(c10d_group *group, struct gpu_backend *backend, struct gpu_queue **out);
void gpu_queue_close(struct gpu_queue *queue);

/* Takes the turn and enters the GPU, unless the group has failed. If it cannot, it fails the
 * group: the other ranks' call would otherwise be paired with this one's next. */
c10d_status gpu_queue_enter(struct gpu_queue *queue);
void gpu_queue_leave(struct gpu_queue *queue);

/* These need the turn. A spare call is then either published or put back. */
c10d_status gpu_queue_take_spare(struct gpu_queue *queue, struct gpu_call **out);
void gpu_queue_put_back(struct gpu_queue *queue, struct gpu_call *call);
void gpu_queue_publish(struct gpu_queue *queue, struct gpu_call *call);

/* Makes more spare calls if few are left, so that the caller need not. */
void gpu_queue_restock(struct gpu_queue *queue);

/* Starts the checks of new calls, ends those that can end, and stops the backend if the group has
 * failed. Needs the lock. */
void gpu_queue_advance(struct gpu_queue *queue);

/* Waits for the calls made so far, and for the replays that have begun. False at the deadline. */
bool gpu_queue_drain(struct gpu_queue *queue, int64_t deadline);

void gpu_queue_ring_bell(struct gpu_queue *queue);

/* Guards each work's `call`, since a work may outlive its queue. */
extern pthread_mutex_t gpu_works_lock;

/* Makes the messages of a supervision name this call. It borrows the signature. */
void gpu_supervise(const struct request *request, struct supervision *supervision);

/* supervision_end, after giving the cause of an error on the GPU a moment to arrive. */
c10d_status gpu_supervision_end(struct supervision *supervision, c10d_status status);
