#include "process_group/health/supervision.h"

#include "base/log.h"
#include "exec/coroutine.h"
#include "process_group/health/diagnosis.h"

#include <inttypes.h>
#include <stdio.h>

#define FIRST_PROBE (100 * MILLISECOND)
#define PROBE_INTERVAL (250 * MILLISECOND)

/* A rank that has left may have done its part just before: its data gets this long to show. */
#define GRACE (100 * MILLISECOND)

static uint64_t sequence_of(const struct supervision *self) {
  return self->signature ? self->signature->sequence : 0;
}

struct call_name {
  char text[96];
};

static struct call_name call_name(const struct supervision *self) {
  struct call_name name;
  if (self->signature)
    snprintf(name.text, sizeof name.text, "call %" PRIu64 " (%s)", self->signature->sequence,
             collective_name(self->signature->collective));
  else
    snprintf(name.text, sizeof name.text, "%s", self->activity);
  return name;
}

/* Lets other ranks ask for the call's lists. A call that runs smoothly never pays for the lock. */
static void expose_call(const struct supervision *self, bool exposed) {
  if (!self->call)
    return;
  service_lock();
  self->health->troubled = exposed ? self->call : NULL;
  service_unlock();
}

static void stop_probing(struct supervision *self) {
  if (self->probing)
    probe_close(&self->probe);
  self->probing = false;
}

static c10d_status weigh_answer(struct supervision *self) {
  const struct notice *answer = &self->probe.answer;
  const struct signature *theirs = &answer->asked.signature;
  health_hear(self->health, answer);
  TRY(health_check(self->health));
  if (!self->signature || theirs->sequence == 0 || signature_equal(theirs, self->signature))
    return C10D_OK;
  self->wait.awaited = self->probe.dial.peer;
  return signature_mismatch(self->signature, self->health->mesh->rank, theirs,
                            self->probe.dial.peer);
}

static enum progress step_probe(struct supervision *self) {
  struct notice question = {.kind = NOTICE_QUESTION, .sequence = sequence_of(self)};
  return probe_step(self->health->mesh, &self->probe, &question);
}

/* A late rank must not hide a mismatch among those that have come. So while it is late, each
 * question to it is followed by one to the next of the others, who has until the next turn to
 * answer. */
static c10d_status probe_another(struct supervision *self, int64_t now) {
  const struct mesh *mesh = self->health->mesh;
  if (!self->probing) {
    probe_start(&self->probe,
                (mesh->rank + 1 + self->others_asked++ % (mesh->size - 1)) % mesh->size);
    self->probing = true;
  }
  enum progress progress = step_probe(self);
  if (progress == PROGRESS_PENDING && now < self->next_probe)
    return C10D_OK;
  stop_probing(self);
  self->asks_another = false;
  return progress == PROGRESS_DONE ? weigh_answer(self) : C10D_OK;
}

static c10d_status probe_awaited(struct supervision *self, int64_t now) {
  int peer = self->wait.awaited;
  if (self->probing && self->probe.dial.peer != peer)
    stop_probing(self);
  if (!self->probing) {
    if (peer == NO_RANK || now < self->next_probe)
      return C10D_OK;
    if (peer == self->gone)
      return wait_lost(&self->wait, peer);
    probe_start(&self->probe, peer);
    self->probing = true;
  }
  enum progress progress = step_probe(self);
  if (progress == PROGRESS_PENDING)
    return C10D_OK;
  stop_probing(self);
  self->next_probe = now + (progress == PROGRESS_DONE ? PROBE_INTERVAL : GRACE);
  self->asks_another =
      progress == PROGRESS_DONE && self->probe.answer.latest.signature.sequence < sequence_of(self);
  if (progress == PROGRESS_DONE)
    return weigh_answer(self);
  self->gone = peer;
  return C10D_OK;
}

static struct delay_report explain_delay(const struct supervision *self) {
  return self->is_replay ? diagnose_replay(self->health, self->wait.awaited)
                         : diagnose_delay(self->health, sequence_of(self), self->wait.awaited);
}

void supervision_warn(const struct supervision *self, int64_t waited_ms) {
  const struct mesh *mesh = self->health->mesh;
  char where[64] = "";
  if (self->health->relative.is_subgroup || mesh->own.job_rank != mesh->rank)
    snprintf(where, sizeof where, " (job rank %d) of group %016" PRIx64, mesh->own.job_rank,
             mesh->cards[0].nonce);
  log_warning("rank %d%s has waited %" PRId64 " s in %s: %s", mesh->rank, where, waited_ms / 1000,
              call_name(self).text, explain_delay(self).text);
}

static void warn_if_long(struct supervision *self, int64_t now) {
  int64_t waited_ms = (now - self->wait.started) / MILLISECOND;
  int64_t timeout_ms = self->wait.timeout_ms;
  if (self->warned || waited_ms < warning_delay_ms(timeout_ms) || waited_ms >= timeout_ms)
    return;
  self->warned = true;
  supervision_warn(self, waited_ms);
}

static c10d_status check_interrupt(const struct supervision *self) {
  const struct settings *settings = self->health->settings;
  if (settings->interrupt && !self->wait.background && !self->is_bounded &&
      settings->interrupt(settings->interrupt_context))
    return FAIL(C10D_E_ABORTED, "it was interrupted");
  return C10D_OK;
}

c10d_status supervise(struct wait *wait) {
  struct supervision *self = (struct supervision *)wait;
  wait->background |= coroutine_suspend(); /* a caller that cannot stay leaves before any sleep */
  int64_t now = clock_now();
  if (!self->stalled) {
    self->stalled = true;
    self->probing = self->asks_another = false;
    self->others_asked = 0;
    self->gone = NO_RANK;
    self->next_probe = now + FIRST_PROBE;
    expose_call(self, true);
  }
  TRY(health_check(self->health));
  TRY(check_interrupt(self));
  TRY(self->asks_another ? probe_another(self, now) : probe_awaited(self, now));
  warn_if_long(self, now);
  return C10D_OK;
}

static void explain_departure(const struct supervision *self) {
  int peer = self->wait.awaited;
  health_await_failure(self->health); /* it may have had a reason */
  error_set("%s has left the group or exited, but %s on rank %d needs it%s",
            card_name(&self->health->mesh->cards[peer], peer).text, call_name(self).text,
            self->health->mesh->rank,
            self->signature ? "" : mesh_addresses_tried(self->health->mesh, peer).text);
}

/* A rank that refused this call, and left on that account, differs from those that make it. */
static c10d_status check_refusal(const struct supervision *self, c10d_status status) {
  struct health *health = self->health;
  service_lock();
  if (status == C10D_E_PEER && self->signature &&
      health->refused.sequence == self->signature->sequence)
    status =
        signature_mismatch(self->signature, health->mesh->rank, &health->refused, health->refuser);
  service_unlock();
  return status;
}

static void explain(const struct supervision *self, c10d_status status) {
  struct health *health = self->health;
  int peer = self->wait.awaited;
  if (status == C10D_E_PEER && peer != NO_RANK)
    explain_departure(self);
  else if (status == C10D_E_MISMATCH && self->signature)
    diagnose_mismatch(health, self->signature->sequence, peer);
  else if (status == C10D_E_TIMEOUT)
    error_set("%s timed out after %" PRId64 " ms: %s%s", call_name(self).text,
              self->wait.timeout_ms, explain_delay(self).text, self->advice);
  else if (status != C10D_E_MISMATCH)
    error_within(call_name(self).text, status);
}

c10d_status supervision_settle(struct supervision *self, c10d_status status) {
  if (self->stalled)
    stop_probing(self);
  if (status != C10D_OK && !health_has_failed(self->health)) {
    expose_call(self, true);
    explain(self, status);
    status = check_refusal(self, status);
  }
  if (status != C10D_OK)
    status = health_fail(self->health, status);
  expose_call(self, false);
  return status;
}
