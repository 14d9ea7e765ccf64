#include "process_group/health/health.h"

#include "base/descriptor.h"
#include "base/text.h"
#include "process_group/health/trace.h"

#include <poll.h>
#include <stdlib.h>

struct line {
  struct watch watch;
  struct list_node node;
  struct health *health;
  int peer;
  bool lifeline;
  int culprit; /* who is to blame if a lifeline ends: the peer, unless it has sent an excuse */
  size_t got;
  struct notice notice;
};

static struct line *line_of(struct list_node *node) {
  return CONTAINER_OF(node, struct line, node);
}

static void close_line(struct line *line) {
  list_remove(&line->health->lines, &line->node);
  service_close(&line->watch);
  free(line);
}

static void tell_neighbours(const struct health *health, const struct notice *notice) {
  for (struct list_node *node = health->lines.first; node; node = node->next)
    if (line_of(node)->lifeline)
      notice_send(line_of(node)->watch.fd, notice);
}

static int rank_of(const struct mesh *mesh, struct process process) {
  for (int rank = 0; rank < mesh->size; rank++)
    if (mesh->cards[rank].host == process.host && mesh->cards[rank].pid == process.pid)
      return rank;
  return NO_RANK;
}

/* The program may exit on hearing of a death in one group, before its other groups have heard.
 * Their ranks must not blame this one. They are not failed here: the dead rank may have left them
 * in order. */
static void send_excuses(const struct health *failed, struct process lost) {
  for (struct relative *each = relative_after(NULL); each && lost.pid;
       each = relative_after(each)) {
    const struct health *health = health_of_relative(each);
    if (health != failed && rank_of(health->mesh, lost) != NO_RANK)
      tell_neighbours(health, &(struct notice){.kind = NOTICE_EXCUSE, .lost = lost});
  }
}

/* The failure as other ranks should see it: what only befell this rank is a peer's fault there. */
static struct notice failure_notice(const struct health *health, const struct saved_error *own) {
  struct notice notice = {.kind = NOTICE_FAILURE, .error = *own};
  c10d_status status = own->status;
  if (status == C10D_E_MISMATCH || status == C10D_E_TIMEOUT || status == C10D_E_PEER)
    return notice;
  struct rank_name name = card_name(&health->mesh->own, health->mesh->rank);
  if (status == C10D_E_ABORTED)
    error_set("%s aborted the group", name.text);
  else
    error_set("%s failed: %s", name.text, own->message);
  error_save(&notice.error, C10D_E_PEER);
  return notice;
}

/* Needs the service lock. False if there is a first error already. */
static bool set_first_error(struct health *health, const struct saved_error *own,
                            const struct notice *for_others) {
  if (health_has_failed(health))
    return false;
  tell_neighbours(health, for_others);
  send_excuses(health, for_others->lost);
  trace_write(health, own); /* now, as a launcher may kill the process before it can do more */
  health->error = *own;
  health->status = own->status;
  health->mesh->has_failed = true;
  return true;
}

/* `dead` is the rank whose death this is, or NO_RANK. */
static void fail_everywhere(struct health *health, c10d_status status, int dead, bool has_lock) {
  struct saved_error own = {0};
  error_save(&own, status);
  struct notice notice = failure_notice(health, &own);
  if (dead != NO_RANK)
    notice.lost = (struct process){health->mesh->cards[dead].host, health->mesh->cards[dead].pid};
  if (!has_lock)
    service_lock();
  bool first = set_first_error(health, &own, &notice);
  if (!has_lock)
    service_unlock();
  if (first) /* ranks that have left or are stopped break the chain of lifelines */
    survey(health->mesh, &notice, NULL, NULL);
}

c10d_status health_fail(struct health *health, c10d_status status) {
  fail_everywhere(health, status, NO_RANK, false);
  return health_check(health);
}

static struct saved_error inherited(const struct saved_error *cause) {
  struct saved_error error = {.status = cause->status};
  text_append(error.message, sizeof error.message,
              "a group that this one was made from is being shrunk; there, %s", cause->message);
  return error;
}

/* Whether a call that was running at an earlier look still is, a second later. */
static bool is_stuck(struct health *health) {
  struct record call = recorder_latest(&health->recorder),
                message = recorder_latest(&health->messages);
  uint64_t calls = call.signature.sequence + message.signature.sequence;
  if (calls != health->calls_seen ||
      (call.outcome != STILL_RUNNING && message.outcome != STILL_RUNNING))
    health->stuck_at = deadline_in(1000);
  health->calls_seen = calls;
  return clock_now() >= health->stuck_at;
}

/* Each of their ranks hears of the shrink itself, or else along a lifeline. A program may shrink
 * its subgroups first and their parent last, so those that have recovered fail only if they hold it
 * up. */
void health_fail_descendants(const struct health *health) {
  struct saved_error callers;
  error_save(&callers, C10D_E_PEER);
  struct notice notice = failure_notice(health, &health->error);
  struct saved_error own = inherited(&health->error);
  notice.error = inherited(&notice.error);
  for (struct relative *each = relative_after(NULL); each; each = relative_after(each)) {
    enum descent descent = relative_descent(each, &health->relative);
    if (descent == DIRECT || (descent == THROUGH_RECOVERY && is_stuck(health_of_relative(each))))
      set_first_error(health_of_relative(each), &own, &notice);
  }
  error_restore(&callers);
}

void health_set_up(struct health *health, enum set_up stage) {
  service_lock();
  health->set_up = stage;
  service_unlock();
}

bool health_expect_absentees(struct health *health) {
  if (!health->absentees)
    health->absentees = calloc((size_t)health->mesh->size, sizeof *health->absentees);
  return health->absentees != NULL;
}

void health_await_failure(const struct health *health) {
  int64_t deadline = deadline_in(150);
  while (!health_has_failed(health) && clock_now() < deadline)
    clock_nap(MILLISECOND);
}

static void adopt_failure(struct health *health, const struct notice *notice) {
  if (notice->error.status != C10D_OK)
    set_first_error(
        health, &notice->error,
        &(struct notice){.kind = NOTICE_FAILURE, .lost = notice->lost, .error = notice->error});
}

void health_hear(struct health *health, const struct notice *notice) {
  service_lock();
  adopt_failure(health, notice);
  service_unlock();
}

static void copy_layout(const struct call *call, int size, struct layout_page *page) {
  size_t length = call_layout_length(call, size);
  page->length = page->start < length ? min_size(length - page->start, LENGTH(page->entries)) : 0;
  for (size_t i = 0; i < page->length; i++)
    page->entries[i] = call_layout_entry(call, page->start + i);
}

struct notice health_answer(const struct health *health, int asker, const struct notice *question) {
  struct notice notice = {0};
  if (health_has_failed(health))
    notice = failure_notice(health, &health->error);
  notice.kind = NOTICE_ANSWER;
  notice.asked = recorder_find(&health->recorder, question->sequence);
  notice.latest = recorder_latest(&health->recorder);
  notice.latest_message = recorder_latest(&health->messages);
  if (health->replayed_collectives)
    notice.replayed_collectives = __atomic_load_n(health->replayed_collectives, __ATOMIC_RELAXED);
  notice.set_up = health->set_up;
  notice.vote = health->vote;
  notice.vote.includes_you = health->in_view && health->in_view[asker];
  notice.layout.start = question->layout.start;
  if (health->troubled && health->troubled->signature.sequence == question->sequence)
    copy_layout(health->troubled, health->mesh->size, &notice.layout);
  return notice;
}

static void hear_of_shrink(struct health *health, const struct line *line) {
  uint8_t *unanswered = &health->unanswered[line->peer];
  if (!socket_wait(line->watch.fd, POLLRDHUP, 0))
    *unanswered = 0;
  else if (line->notice.vote.is_impatient && *unanswered < UINT8_MAX)
    ++*unanswered;
  adopt_failure(health, &line->notice);
  if (health_has_failed(health))
    health_fail_descendants(health);
}

static void answer(struct health *health, const struct line *line) {
  if (line->notice.vote.stage != STAGE_ABSENT)
    hear_of_shrink(health, line);
  struct notice notice = health_answer(health, line->peer, &line->notice);
  notice_send(line->watch.fd, &notice);
}

/* A rank's last call has no next one in which a difference would show. */
static void compare_last_call(struct health *health, int peer, const struct signature *theirs) {
  struct signature own = recorder_find(&health->recorder, theirs->sequence).signature;
  if (own.sequence != 0 && !signature_equal(&own, theirs)) {
    fail_everywhere(health, signature_mismatch(&own, health->mesh->rank, theirs, peer), NO_RANK,
                    true);
  } else if (own.sequence == 0 && theirs->collective == COLLECTIVE_REFUSED) {
    health->refuser = peer;
    health->refused = *theirs;
  }
}

/* Returns whether the line stays open: after a failure or a goodbye, a lifeline has no more to
 * show. */
static bool act_on_notice(struct health *health, struct line *line) {
  const struct notice *notice = &line->notice;
  int lost = notice->kind == NOTICE_EXCUSE ? rank_of(health->mesh, notice->lost) : NO_RANK;
  line->got = 0;
  switch (notice->kind) {
  case NOTICE_QUESTION: answer(health, line); return false;
  case NOTICE_DECISION:
    health->heard_decision = notice->vote.view;
    health->heard_size = notice->view_size;
    return false;
  case NOTICE_GOODBYE:
    compare_last_call(health, line->peer, &notice->latest.signature);
    return false;
  case NOTICE_EXCUSE: line->culprit = lost == NO_RANK ? line->culprit : lost; return line->lifeline;
  default: adopt_failure(health, notice); return false;
  }
}

static void read_line(struct watch *watch) {
  struct line *line = (struct line *)watch;
  struct health *health = line->health;
  enum progress progress = notice_read_more(watch->fd, &line->notice, &line->got);
  if (progress == PROGRESS_PENDING || (progress == PROGRESS_DONE && act_on_notice(health, line)))
    return;
  if (progress == PROGRESS_CLOSED && cipher_has_failed(watch->fd)) {
    error_set("a notice from rank %d " NOT_GENUINE, line->peer);
    fail_everywhere(health, C10D_E_FORMAT, NO_RANK, true);
  } else if (progress == PROGRESS_CLOSED && line->lifeline) {
    error_set("%s was lost: it died, or exited without destroying the group",
              card_name(&health->mesh->cards[line->culprit], line->culprit).text);
    fail_everywhere(health, C10D_E_PEER, line->culprit, true);
  }
  close_line(line);
}

/* Needs the service lock. Takes over the descriptor. */
static c10d_status open_line(struct health *health, int peer, int fd, bool lifeline) {
  struct line *line = malloc(sizeof *line);
  if (!line) {
    descriptor_close(&fd);
    return FAIL_MEMORY("a connection");
  }
  *line = (struct line){
      {fd, read_line}, .health = health, .peer = peer, .lifeline = lifeline, .culprit = peer};
  list_append(&health->lines, &line->node);
  c10d_status status = service_watch(&line->watch);
  if (status != C10D_OK)
    close_line(line);
  return status;
}

static void on_notice(void *context, struct arrival arrival) {
  descriptor_close(&arrival.passed);
  open_line(context, arrival.peer, arrival.fd, false); /* if this fails, the peer dials again */
}

static void on_failure(void *context, c10d_status status) {
  fail_everywhere(context, status, NO_RANK, true);
}

static c10d_status tie_lifeline(struct health *health, int peer, int fd) {
  service_lock();
  c10d_status status = open_line(health, peer, fd, true);
  service_unlock();
  return status;
}

static void enlist(struct health *health, struct health *parent) {
  service_lock();
  struct relative *ancestor = parent ? &parent->relative : NULL;
  while (ancestor && health_of_relative(ancestor)->vote.stage != STAGE_ABSENT)
    ancestor = ancestor->parent;
  health->relative.parent = ancestor;
  for (; ancestor && parent->vote.stage != STAGE_ABSENT; ancestor = ancestor->parent)
    health->relative.is_recovered |= health_has_failed(health_of_relative(ancestor));
  relative_add(&health->relative);
  service_unlock();
}

c10d_status health_start(struct health *health, struct health *parent, struct wait *wait) {
  struct mesh *mesh = health->mesh;
  if (!(health->unanswered = calloc((size_t)mesh->size, 1)))
    return FAIL_MEMORY("a group");
  enlist(health, parent);
  TRY(mesh_start_accepting(mesh, (struct mesh_handlers){on_notice, on_failure, health}));
  if (mesh->size == 1)
    return C10D_OK;
  struct dial next = dial_to((mesh->rank + 1) % mesh->size, PURPOSE_LIFELINE, -1);
  TRY(mesh_dial(mesh, &next, wait));
  TRY(tie_lifeline(health, next.peer, next.fd));
  struct arrival previous;
  TRY(mesh_await(mesh, (mesh->rank + mesh->size - 1) % mesh->size, PURPOSE_LIFELINE, wait,
                 &previous));
  descriptor_close(&previous.passed);
  return tie_lifeline(health, previous.peer, previous.fd);
}

static struct notice goodbye_of(const struct health *health) {
  return (struct notice){.kind = NOTICE_GOODBYE, .latest = recorder_latest(&health->recorder)};
}

void health_say_goodbye(struct health *health) {
  struct notice goodbye = goodbye_of(health);
  tell_neighbours(health, &goodbye);
  for (struct list_node *node = health->lines.first, *next; node; node = next) {
    next = node->next;
    close_line(line_of(node));
  }
}

void health_stop(struct health *health) {
  struct notice goodbye = goodbye_of(health);
  if (goodbye.latest.signature.collective == COLLECTIVE_REFUSED && !health_has_failed(health))
    survey(health->mesh, &goodbye, NULL, NULL); /* any rank may be about to make that call */
  mesh_stop_accepting(health->mesh);
  service_lock();
  relative_remove(&health->relative);
  health_say_goodbye(health);
  service_unlock();
  free(health->absentees);
  free(health->in_view);
  free(health->unanswered);
}
