/* NCCL compares nothing: calls that differ hang, or give wrong data. So each CUDA call has a twin
 * without data that runs between the hosts, in the background, where the CPU's checks apply.
 *
 * A collective's twin is a barrier on the group's worker that carries the call's signature. In that
 * of a send or a receive, the two ends mail each other a note of their tag, count and dtype. */
#pragma once

#include "process_group/gpu/gpu.h"

/* Zeroed, it has ended. */
struct confirmation {
  /* A collective's. */
  struct task task;
  struct request twin;
  atomic_bool running;

  /* Of sends and receives. */
  c10d_group *group;
  c10d_work *mailing;
  struct note_pair *notes;
  size_t note_count;
};

/* The request has its number. Its lists last until the confirmation is released. */
void confirm_collective(struct confirmation *self, const struct request *request);

/* If this fails, the caller must fail the group. */
c10d_status confirm_exchange(struct confirmation *self, c10d_group *group,
                             const struct exchange *exchange, int64_t timeout_ms);

/* It has a deadline, and one that ends badly has failed the group, except as the next says. */
bool confirmation_has_ended(const struct confirmation *self);

/* Once it has ended: C10D_E_MISMATCH if a send and its receive differ. */
c10d_status confirmation_compare(const struct confirmation *self);
void confirmation_release(struct confirmation *self);

/* C10D_E_MISMATCH unless the receive is what the send needs. */
c10d_status transfers_compare(const c10d_transfer *send, int sender, const c10d_transfer *receive,
                              int receiver);
