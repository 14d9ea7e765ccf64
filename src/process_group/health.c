#include "process_group/health.h"

#include "base/descriptor.h"
#include "process_group/trace.h"

#include <stdlib.h>

struct line {
  struct watch watch;
  struct list_node node;
  struct health *health;
  int peer;
  bool lifeline;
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
  trace_write(health, own); /* now, as a launcher may kill the process before it can do more */
  health->error = *own;
  health->status = own->status;
  return true;
}

static void fail_everywhere(struct health *health, c10d_status status, bool has_lock) {
  struct saved_error own = {0};
  error_save(&own, status);
  struct notice notice = failure_notice(health, &own);
  if (!has_lock)
    service_lock();
  bool first = set_first_error(health, &own, &notice);
  if (!has_lock)
    service_unlock();
  if (first) /* ranks that have left or are stopped break the chain of lifelines */
    survey(health->mesh, &notice, NULL, NULL);
}

c10d_status health_fail(struct health *health, c10d_status status) {
  fail_everywhere(health, status, false);
  return health_check(health);
}

void health_await_failure(const struct health *health) {
  int64_t deadline = deadline_in(150);
  while (!health_has_failed(health) && clock_now() < deadline)
    clock_nap(MILLISECOND);
}

static void adopt_failure(struct health *health, const struct notice *notice) {
  if (notice->error.status != C10D_OK)
    set_first_error(health, &notice->error,
                    &(struct notice){.kind = NOTICE_FAILURE, .error = notice->error});
}

void health_hear(struct health *health, const struct notice *notice) {
  service_lock();
  adopt_failure(health, notice);
  service_unlock();
}

static void copy_layout(const struct call *call, int size, struct layout_page *page) {
  size_t length = call_layout_length(call, size);
  for (;
       page->start < length && page->length < min_size(length - page->start, LENGTH(page->entries));
       page->length++)
    page->entries[page->length] = call_layout_entry(call, page->start + page->length);
}

struct notice health_answer(const struct health *health, int asker, const struct notice *question) {
  struct notice notice = {0};
  if (health_has_failed(health))
    notice = failure_notice(health, &health->error);
  notice.kind = NOTICE_ANSWER;
  notice.asked = recorder_find(&health->recorder, question->sequence);
  notice.latest = recorder_latest(&health->recorder);
  notice.stance = health->stance;
  notice.stance.includes_you = health->in_view && health->in_view[asker];
  notice.layout.start = question->layout.start;
  if (health->troubled && health->troubled->signature.sequence == question->sequence)
    copy_layout(health->troubled, health->mesh->size, &notice.layout);
  return notice;
}

static void act_on_notice(struct health *health, const struct line *line) {
  if (line->notice.kind == NOTICE_QUESTION) {
    struct notice answer = health_answer(health, line->peer, &line->notice);
    notice_send(line->watch.fd, &answer);
  } else if (line->notice.kind == NOTICE_DECISION) {
    health->heard_decision = line->notice.stance.view;
  } else {
    adopt_failure(health, &line->notice);
  }
}

/* One notice ends any line: after a failure or a goodbye, a lifeline has no more to show. */
static void read_line(struct watch *watch) {
  struct line *line = (struct line *)watch;
  struct health *health = line->health;
  enum progress progress = notice_read_more(watch->fd, &line->notice, &line->got);
  if (progress == PROGRESS_PENDING)
    return;
  if (progress == PROGRESS_DONE)
    act_on_notice(health, line);
  else if (line->lifeline)
    fail_everywhere(health,
                    FAIL(C10D_E_PEER,
                         "%s was lost: it died, or exited without destroying the group",
                         card_name(&health->mesh->cards[line->peer], line->peer).text),
                    true);
  close_line(line);
}

/* Needs the service lock. Takes over the descriptor. */
static c10d_status open_line(struct health *health, int peer, int fd, bool lifeline) {
  struct line *line = malloc(sizeof *line);
  if (!line) {
    descriptor_close(&fd);
    return FAIL_MEMORY("a connection");
  }
  *line = (struct line){{fd, read_line}, .health = health, .peer = peer, .lifeline = lifeline};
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
  fail_everywhere(context, status, true);
}

static c10d_status tie_lifeline(struct health *health, int peer, int fd) {
  service_lock();
  c10d_status status = open_line(health, peer, fd, true);
  service_unlock();
  return status;
}

c10d_status health_start(struct health *health, struct patience *patience) {
  struct mesh *mesh = health->mesh;
  TRY(mesh_start_accepting(mesh, (struct mesh_handlers){on_notice, on_failure, health}));
  if (mesh->size == 1)
    return C10D_OK;
  struct dial next = {(mesh->rank + 1) % mesh->size, PURPOSE_LIFELINE, -1, -1};
  TRY(mesh_dial(mesh, &next, patience));
  TRY(tie_lifeline(health, next.peer, next.fd));
  struct arrival previous;
  TRY(mesh_await(mesh, (mesh->rank + mesh->size - 1) % mesh->size, PURPOSE_LIFELINE, patience,
                 &previous));
  descriptor_close(&previous.passed);
  return tie_lifeline(health, previous.peer, previous.fd);
}

void health_stop(struct health *health) {
  mesh_stop_accepting(health->mesh);
  service_lock();
  tell_neighbours(health, &(struct notice){.kind = NOTICE_GOODBYE});
  for (struct list_node *node = health->lines.first, *next; node; node = next) {
    next = node->next;
    close_line(line_of(node));
  }
  service_unlock();
  free(health->in_view);
}
