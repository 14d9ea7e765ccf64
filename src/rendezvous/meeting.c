#include "rendezvous/meeting.h"

#include "base/clock.h"

#include <inttypes.h>

static c10d_status check_heard(const struct rendezvous *meeting, const struct welcome *welcome,
                               enum progress progress) {
  const char *name = welcome->magic ? welcome->name.text : "rank 0";
  const char *doubt = welcome->magic ? "" : ", or its port is another program's";
  if (progress == PROGRESS_CLOSED)
    return FAIL(C10D_E_PEER, "%.135s was lost during set-up%s", name, doubt);
  if (progress == PROGRESS_PENDING)
    return FAIL(C10D_E_TIMEOUT, "%.135s did not answer within %" PRId64 " ms%s", name,
                meeting->settings->timeout_ms, doubt);
  return C10D_OK;
}

static c10d_status await_welcome(const struct rendezvous *meeting, struct welcome *out) {
  struct welcome welcome;
  size_t got = 0;
  int64_t soon = deadline_in(LAST_WORD_MS);
  enum progress progress = socket_read_all(meeting->fd, &welcome, sizeof welcome, &got,
                                           meeting->deadline > soon ? meeting->deadline : soon);
  if (got >= sizeof welcome.magic && welcome.magic != MEETING_MAGIC)
    return FAIL(C10D_E_RENDEZVOUS, "what listens on %s:%d is not rank 0 of a c10d job",
                meeting->launch.place.host, meeting->launch.place.port);
  TRY(check_heard(meeting, out, progress));
  *out = welcome;
  return C10D_OK;
}

static c10d_status await_verdict(const struct rendezvous *meeting, const struct welcome *welcome) {
  struct saved_error verdict;
  size_t got = 0;
  int fd = meeting->fd;
  enum progress progress = socket_read_all(fd, &verdict, sizeof verdict, &got, meeting->deadline);
  if (progress == PROGRESS_PENDING) {
    socket_write_all(fd, "?", 1, 0);
    progress = socket_read_all(fd, &verdict, sizeof verdict, &got, deadline_in(LAST_WORD_MS));
  }
  TRY(check_heard(meeting, welcome, progress));
  return verdict_restore(&verdict);
}

static c10d_status attend(struct rendezvous *meeting) {
  struct welcome welcome = {0};
  size_t got = 0, bytes = (size_t)meeting->launch.size * sizeof *meeting->cards;
  if (!socket_peer_is_trusted(meeting->fd))
    return FAIL(C10D_E_RENDEZVOUS, "another user's process holds this job's socket");
  TRY(await_welcome(meeting, &welcome));
  struct application application = {meeting->own, welcome.challenge, {0}};
  application_seal(&application, &meeting->settings->secret);
  /* If this fails, the answer says why. */
  socket_write_all(meeting->fd, &application, sizeof application, meeting->deadline);
  TRY(await_verdict(meeting, &welcome));
  return check_heard(meeting, &welcome,
                     socket_read_all(meeting->fd, meeting->cards, bytes, &got,
                                     deadline_in(meeting->settings->timeout_ms)));
}

c10d_status get_cards_at_meeting(struct rendezvous *self) {
  return self->launch.rank == 0 ? meeting_host(self) : attend(self);
}
