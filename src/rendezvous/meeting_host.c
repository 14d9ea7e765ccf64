/* Rank 0's side of the meeting. */
#include "base/clock.h"
#include "base/descriptor.h"
#include "rendezvous/meeting.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>

enum { SPARE_SEATS = 64 }; /* for connections that turn out not to be ranks */

struct guest {
  struct application application;
  uint64_t challenge;
  size_t got;
  uint64_t ticket; /* the order of arrival */
};

struct hall {
  struct rendezvous *meeting;
  int present;
  int seats, used;
  uint64_t tickets;
  struct pollfd *polls; /* seat 0 is the listener's */
  struct guest *guests;
};

static bool is_introduced(const struct guest *guest) {
  return guest->got == sizeof guest->application;
}

static void show_out(struct hall *hall, int seat) {
  descriptor_close(&hall->polls[seat].fd);
  hall->used--;
  hall->polls[seat] = hall->polls[hall->used];
  hall->guests[seat] = hall->guests[hall->used];
}

static bool show_out_oldest_stranger(struct hall *hall) {
  int oldest = 0;
  for (int seat = 1; seat < hall->used; seat++)
    if (!is_introduced(&hall->guests[seat]) &&
        (oldest == 0 || hall->guests[seat].ticket < hall->guests[oldest].ticket))
      oldest = seat;
  if (oldest > 0)
    show_out(hall, oldest);
  return oldest > 0;
}

static c10d_status seat_guest(struct hall *hall) {
  int fd = socket_accept(hall->meeting->fd);
  if (fd < 0)
    return errno == EAGAIN || errno == ECONNABORTED || errno == EINTR ||
                   (errno == EMFILE && show_out_oldest_stranger(hall))
               ? C10D_OK
               : FAIL_ERRNO("rank 0 cannot accept another rank");
  if (!meeting_peer_is_trusted(hall->meeting, fd)) {
    descriptor_close(&fd);
    return C10D_OK;
  }
  if (hall->used == hall->seats)
    show_out_oldest_stranger(hall);
  struct welcome welcome = {MEETING_MAGIC, 0, card_name(&hall->meeting->cards[0], 0)};
  c10d_status status = random_bytes(&welcome.challenge, sizeof welcome.challenge);
  socket_write_all(fd, &welcome, sizeof welcome, 0);
  hall->polls[hall->used] = (struct pollfd){fd, POLLIN, 0};
  hall->guests[hall->used++] =
      (struct guest){.challenge = welcome.challenge, .ticket = hall->tickets++};
  return status;
}

static c10d_status check_time(const struct hall *hall) {
  union address address = address_of_socket(hall->meeting->fd);
  return rendezvous_check_time(hall->meeting, hall->meeting->launch.place.host[0]
                                                  ? address_text(&address).text
                                                  : "the job's socket");
}

/* One without the secret is turned away, and the job goes on. */
static c10d_status register_rank(struct hall *hall, int seat) {
  const struct introduction *introduction = &hall->guests[seat].application.introduction;
  struct application expected = {*introduction, hall->guests[seat].challenge, {0}};
  application_seal(&expected, &hall->meeting->settings->secret);
  if (!seals_equal(expected.seal, hall->guests[seat].application.seal)) {
    struct saved_error refusal = {
        C10D_E_RENDEZVOUS, "rank 0 refused this process: it has another secret (C10D_SECRET)"};
    socket_write_all(hall->polls[seat].fd, &refusal, sizeof refusal, 0);
    show_out(hall, seat);
    return C10D_OK;
  }
  int rank = introduction->rank;
  bool is_new =
      rank > 0 && rank < hall->meeting->launch.size && hall->meeting->cards[rank].pid == 0;
  TRY(rendezvous_admit(hall->meeting, introduction));
  if (is_new)
    hall->present++;
  else
    show_out(hall, seat); /* a replay of a rank's own words */
  return C10D_OK;
}

/* An introduced guest speaks again only by giving up or by dying. */
static c10d_status hear_again(struct hall *hall, int seat) {
  const struct introduction *introduction = &hall->guests[seat].application.introduction;
  char byte;
  size_t got = 0;
  switch (socket_read_more(hall->polls[seat].fd, &byte, 1, &got)) {
  case PROGRESS_PENDING: return C10D_OK;
  case PROGRESS_DONE: hall->meeting->deadline = 0; return check_time(hall);
  default:
    return FAIL(C10D_E_PEER, "%s was lost during set-up",
                card_name(&introduction->card, introduction->rank).text);
  }
}

static c10d_status hear_guest(struct hall *hall, int seat) {
  struct guest *guest = &hall->guests[seat];
  struct introduction *introduction = &guest->application.introduction;
  if (is_introduced(guest))
    return hear_again(hall, seat);
  enum progress progress = socket_read_more(hall->polls[seat].fd, &guest->application,
                                            sizeof guest->application, &guest->got);
  bool has_head = guest->got >= offsetof(struct introduction, size);
  if (progress == PROGRESS_CLOSED || (has_head && introduction->magic != MEETING_MAGIC)) {
    show_out(hall, seat);
    return C10D_OK;
  }
  bool is_foreign = has_head && introduction->wire_version != WIRE_VERSION &&
                    !hall->meeting->settings->secret.is_set;
  if (is_foreign) /* whose introduction may have another length */
    return rendezvous_admit(hall->meeting, introduction);
  return progress == PROGRESS_DONE ? register_rank(hall, seat) : C10D_OK;
}

static c10d_status gather_guests(struct hall *hall) {
  while (hall->present < hall->meeting->launch.size) {
    int left = deadline_left_ms(hall->meeting->deadline);
    TRY(check_time(hall));
    if (poll(hall->polls, (nfds_t)hall->used, left < 250 ? left : 250) <= 0)
      continue;
    for (int seat = hall->used - 1; seat > 0; seat--)
      if (hall->polls[seat].revents)
        TRY(hear_guest(hall, seat));
    if (hall->polls[0].revents)
      TRY(seat_guest(hall));
  }
  return C10D_OK;
}

/* A guest that cannot be told is found missing by the group's own checks. */
static void tell_guests(struct hall *hall, const struct saved_error *verdict) {
  c10d_status status = verdict->status;
  int64_t deadline = deadline_in(hall->meeting->settings->timeout_ms);
  for (int seat = 1; seat < hall->used; seat++) {
    int *fd = &hall->polls[seat].fd;
    if (status != C10D_OK || is_introduced(&hall->guests[seat]))
      socket_write_all(*fd, verdict, sizeof *verdict, deadline);
    if (status == C10D_OK && is_introduced(&hall->guests[seat]))
      socket_write_all(*fd, hall->meeting->cards,
                       (size_t)hall->present * sizeof *hall->meeting->cards, deadline);
    descriptor_close(fd);
  }
  hall->used = 1;
}

/* Ranks that come just after a failure would otherwise wait for rank 0 until their timeout. */
static void tell_latecomers(struct hall *hall, const struct saved_error *verdict) {
  int64_t deadline = deadline_in(LAST_WORD_MS);
  while (hall->tickets + 1 < (uint64_t)hall->meeting->launch.size && clock_now() < deadline &&
         socket_wait(hall->meeting->fd, POLLIN, deadline) && seat_guest(hall) == C10D_OK)
    tell_guests(hall, verdict);
}

static c10d_status hold_meeting(struct hall *hall) {
  if (!hall->polls || !hall->guests)
    return FAIL_MEMORY("the meeting of the ranks");
  hall->polls[0] = (struct pollfd){hall->meeting->fd, POLLIN, 0};
  struct saved_error verdict = {0};
  error_save(&verdict, gather_guests(hall));
  /* Closed before the last answer, so that a quick rank's next c10d_group_create cannot reach this
   * meeting. */
  if (verdict.status == C10D_OK || hall->tickets + 1 >= (uint64_t)hall->meeting->launch.size)
    descriptor_close(&hall->meeting->fd);
  tell_guests(hall, &verdict);
  if (hall->meeting->fd >= 0)
    tell_latecomers(hall, &verdict);
  return error_restore(&verdict);
}

c10d_status meeting_host(struct rendezvous *meeting) {
  int seats = meeting->launch.size + SPARE_SEATS;
  struct hall hall = {.meeting = meeting,
                      .present = 1,
                      .seats = seats,
                      .used = 1,
                      .polls = calloc((size_t)seats, sizeof *hall.polls),
                      .guests = calloc((size_t)seats, sizeof *hall.guests)};
  c10d_status status = hold_meeting(&hall);
  free(hall.polls);
  free(hall.guests);
  return status;
}
