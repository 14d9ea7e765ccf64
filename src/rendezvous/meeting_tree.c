#include "base/descriptor.h"
#include "rendezvous/meeting.h"

#include <stdlib.h>

static void refuse_notice(void *context, struct arrival arrival) {
  (void)context;
  arrival_close(&arrival);
}

static void ignore_failure(void *context, c10d_status status) {
  (void)context, (void)status; /* a child that cannot connect says so to rank 0 */
}

c10d_status tree_open(struct tree *self, struct rendezvous *meeting) {
  const struct launch *launch = &meeting->launch;
  *self = (struct tree){meeting, .is_open = parent_seat(launch->size - 1) > 0};
  if (!self->is_open)
    return C10D_OK;
  TRY(mesh_open(&self->mesh, &meeting->reach, meeting->settings));
  self->mesh.own.job_rank = launch->rank;
  struct card *cards = calloc((size_t)launch->size, sizeof *cards); /* only the parent's is known */
  if (!cards)
    return FAIL_MEMORY("the meeting of the ranks");
  TRY(mesh_set_cards(&self->mesh, launch->rank, launch->size, cards));
  return mesh_start_accepting(&self->mesh,
                              (struct mesh_handlers){refuse_notice, ignore_failure, NULL});
}

static c10d_status join_parent(struct tree *self, const struct parent *parent) {
  struct rendezvous *meeting = self->meeting;
  struct dial dial = dial_to((int)parent->rank, PURPOSE_CARDS, -1);
  struct wait wait = {.timeout_ms = deadline_left_ms(meeting->deadline) + (int64_t)LAST_WORD_MS};
  self->mesh.cards[dial.peer] = parent->tree_card;
  c10d_status status = mesh_dial(&self->mesh, &dial, &wait);
  if (status == C10D_E_PEER)
    report(meeting->fd, dial.peer);
  if (status != C10D_OK)
    return FAIL(status, "%s cannot be reached during set-up%s",
                card_name(&parent->tree_card, dial.peer).text,
                mesh_addresses_tried(&self->mesh, dial.peer).text);
  report(meeting->fd, REPORT_SEATED);
  descriptor_close(&meeting->fd);
  meeting->fd = dial.fd;
  return C10D_OK;
}

c10d_status tree_take_seat(struct tree *self, const struct answer *answer) {
  int size = self->meeting->launch.size;
  if (answer->seat < 1 || answer->seat >= size || answer->parent.rank < 0 ||
      answer->parent.rank >= size)
    return FAIL(C10D_E_RENDEZVOUS, "what answered is not rank 0 of a c10d job");
  for (int seat = TREE_ARITY * answer->seat + 1; seat < size && self->expected < TREE_ARITY; seat++)
    self->expected++;
  return parent_seat(answer->seat) > 0 ? join_parent(self, &answer->parent) : C10D_OK;
}

static void claim_children(struct tree *self) {
  struct arrival arrival;
  if (self->expected > 0)
    doorbell_silence(self->mesh.doorbell);
  while (self->child_count < self->expected &&
         mesh_claim(&self->mesh, NO_RANK, PURPOSE_CARDS, &arrival)) {
    descriptor_close(&arrival.passed);
    self->children[self->child_count++] = (struct child){arrival.peer, .fd = arrival.fd};
  }
}

static void hear_child(const struct tree *self, struct child *child) {
  enum progress progress =
      socket_read_more(child->fd, &child->report, sizeof child->report, &child->got);
  if (progress == PROGRESS_PENDING)
    return;
  report(self->meeting->fd, progress == PROGRESS_DONE ? child->report : child->rank);
  child->got = 0;
  if (progress == PROGRESS_CLOSED)
    descriptor_close(&child->fd);
}

void tree_await_parent(struct tree *self, int64_t deadline) {
  struct pollfd polls[2 + TREE_ARITY] = {{self->meeting->fd, POLLIN, 0},
                                         {self->expected ? self->mesh.doorbell : -1, POLLIN, 0}};
  while (!polls[0].revents && clock_now() < deadline) {
    claim_children(self);
    for (int i = 0; i < self->child_count; i++)
      polls[2 + i] = (struct pollfd){self->children[i].fd, POLLIN, 0};
    poll(polls, 2 + (nfds_t)self->child_count, deadline_left_ms(deadline));
    for (int i = 0; i < self->child_count; i++)
      if (polls[2 + i].revents)
        hear_child(self, &self->children[i]);
  }
}

/* If the meeting succeeded, every child has dialled, but its greeting may be on its way. */
static void claim_last_children(struct tree *self, int64_t deadline) {
  service_lock();
  service_catch_up();
  service_unlock();
  do
    claim_children(self);
  while (self->child_count < self->expected && socket_wait(self->mesh.doorbell, POLLIN, deadline));
}

c10d_status tree_close(struct tree *self, c10d_status status) {
  struct saved_error verdict = {0};
  int64_t deadline = deadline_in(self->meeting->settings->timeout_ms);
  error_save(&verdict, status);
  if (self->expected > 0)
    claim_last_children(self, status == C10D_OK ? deadline : 0);
  for (int i = 0; i < self->child_count; i++) {
    if (self->children[i].fd >= 0)
      pass_down(self->meeting, self->children[i].fd, &verdict, deadline);
    descriptor_close(&self->children[i].fd);
  }
  if (self->is_open)
    mesh_close(&self->mesh);
  return error_restore(&verdict);
}
