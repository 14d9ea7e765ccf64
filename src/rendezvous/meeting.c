/* A guest's side of the meeting. */
#include "rendezvous/meeting.h"

#include "base/descriptor.h"

#include <inttypes.h>
#include <stdio.h>

struct guest {
  struct rendezvous *meeting;
  struct rank_name above; /* who is at the other end of meeting->fd; "" before the welcome */
  struct tree tree;
};

static c10d_status check_heard(const struct guest *self, enum progress progress) {
  const char *name = self->above.text[0] ? self->above.text : "rank 0";
  const char *doubt = self->above.text[0] ? "" : ", or its port is another program's";
  if (cipher_has_failed(self->meeting->fd))
    return FAIL(C10D_E_RENDEZVOUS, "what came from %.135s " NOT_GENUINE ", or " ANOTHER_SECRET,
                name);
  if (progress == PROGRESS_CLOSED)
    return FAIL(C10D_E_PEER, "%.135s was lost during set-up%s", name, doubt);
  if (progress == PROGRESS_PENDING)
    return FAIL(C10D_E_TIMEOUT, "%.135s did not answer within %" PRId64 " ms%s", name,
                self->meeting->settings->timeout_ms, doubt);
  return C10D_OK;
}

static int64_t deadline_for_reply(const struct rendezvous *meeting) {
  int64_t soon = deadline_in(LAST_WORD_MS);
  return meeting->deadline > soon ? meeting->deadline : soon;
}

static c10d_status apply(struct guest *self) {
  const struct rendezvous *meeting = self->meeting;
  struct welcome welcome;
  size_t got = 0;
  if (!socket_peer_is_trusted(meeting->fd))
    return FAIL(C10D_E_RENDEZVOUS, "another user's process holds this job's socket");
  enum progress progress =
      socket_read_all(meeting->fd, &welcome, sizeof welcome, &got, deadline_for_reply(meeting));
  if (got >= sizeof welcome.magic && welcome.magic != MEETING_MAGIC)
    return FAIL(C10D_E_RENDEZVOUS, "what listens on %s:%d is not rank 0 of a c10d job",
                meeting->launch.place.host, meeting->launch.place.port);
  TRY(check_heard(self, progress));
  snprintf(self->above.text, sizeof self->above.text, "%.111s", welcome.name);
  return application_send(
      meeting->fd, (struct application){meeting->own, self->tree.mesh.own, welcome.challenge, {0}},
      &meeting->settings->secret, meeting->deadline);
}

/* In a rush rank 0 drops those who are slow to apply, and they come again. */
static c10d_status get_seat(struct guest *self, struct answer *answer) {
  struct rendezvous *meeting = self->meeting;
  for (;;) {
    size_t got = 0;
    TRY(apply(self));
    enum progress progress =
        socket_read_all(meeting->fd, answer, sizeof *answer, &got, deadline_for_reply(meeting));
    if (got >= sizeof answer->verdict) /* which is all that another wire version sends */
      TRY(verdict_restore(&answer->verdict));
    c10d_status status = check_heard(self, progress);
    if (status != C10D_E_PEER || clock_now() >= meeting->deadline)
      return status;
    descriptor_close(&meeting->fd);
    if ((meeting->fd = place_try_connect(&meeting->launch.place, meeting->deadline)) < 0)
      return check_heard(self, PROGRESS_CLOSED);
  }
}

static c10d_status await_cards(struct guest *self) {
  const struct rendezvous *meeting = self->meeting;
  struct answer answer;
  size_t got = 0, got_cards = 0, bytes = (size_t)meeting->launch.size * sizeof *meeting->cards;
  tree_await_parent(&self->tree, meeting->deadline);
  if (clock_now() >= meeting->deadline)
    report(meeting->fd, REPORT_OUT_OF_TIME);
  TRY(check_heard(self, socket_read_all(meeting->fd, &answer, sizeof answer, &got,
                                        deadline_for_reply(meeting))));
  TRY(verdict_restore(&answer.verdict));
  return check_heard(self, socket_read_all(meeting->fd, meeting->cards, bytes, &got_cards,
                                           deadline_in(meeting->settings->timeout_ms)));
}

static c10d_status attend(struct guest *self) {
  struct answer answer;
  TRY(tree_open(&self->tree, self->meeting));
  TRY(get_seat(self, &answer));
  TRY(tree_take_seat(&self->tree, &answer));
  self->above = card_name(&answer.parent.tree_card, (int)answer.parent.rank);
  return await_cards(self);
}

c10d_status get_cards_at_meeting(struct rendezvous *self) {
  if (self->launch.rank == 0)
    return meeting_host(self);
  struct guest guest = {.meeting = self};
  return tree_close(&guest.tree, attend(&guest));
}
