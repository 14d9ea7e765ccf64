/* Rank 0's side of the meeting. */
#include "base/clock.h"
#include "base/descriptor.h"
#include "base/log.h"
#include "base/rank_list.h"
#include "rendezvous/meeting.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>

enum { SPARE_SEATS = 64 }; /* for connections that turn out not to be ranks */

struct guest {
  struct introduction introduction;
  size_t got;
  uint64_t ticket; /* the order of arrival */
};

struct hall {
  struct meeting *meeting;
  struct card *cards; /* a rank's has a pid once it has come */
  int present;
  int seats, used;
  uint64_t tickets;
  struct pollfd *polls; /* seat 0 is the listener's */
  struct guest *guests;
};

static bool is_introduced(const struct guest *guest) {
  return guest->got == sizeof guest->introduction;
}

static void show_out(struct hall *hall, int seat) {
  descriptor_close(&hall->polls[seat].fd);
  hall->used--;
  hall->polls[seat] = hall->polls[hall->used];
  hall->guests[seat] = hall->guests[hall->used];
}

static void show_out_oldest_stranger(struct hall *hall) {
  int oldest = 0;
  for (int seat = 1; seat < hall->used; seat++)
    if (!is_introduced(&hall->guests[seat]) &&
        (oldest == 0 || hall->guests[seat].ticket < hall->guests[oldest].ticket))
      oldest = seat;
  show_out(hall, oldest);
}

static c10d_status seat_guest(struct hall *hall) {
  int fd = socket_accept(hall->meeting->fd);
  if (fd < 0)
    return errno == EAGAIN || errno == ECONNABORTED || errno == EINTR
               ? C10D_OK
               : FAIL_ERRNO("rank 0 cannot accept another rank");
  if (!meeting_peer_is_trusted(hall->meeting, fd)) {
    descriptor_close(&fd);
    return C10D_OK;
  }
  if (hall->used == hall->seats)
    show_out_oldest_stranger(hall);
  struct welcome welcome = {MEETING_MAGIC, card_name(&hall->cards[0], 0)};
  socket_write_all(fd, &welcome, sizeof welcome, 0);
  hall->polls[hall->used] = (struct pollfd){fd, POLLIN, 0};
  hall->guests[hall->used++] = (struct guest){.ticket = hall->tickets++};
  return C10D_OK;
}

static struct rank_list missing_ranks(const struct hall *hall) {
  struct rank_list missing = {0};
  for (int rank = 0; rank < hall->meeting->launch.size; rank++)
    if (hall->cards[rank].pid == 0)
      rank_list_add(&missing, rank);
  return missing;
}

static c10d_status report_missing(const struct hall *hall) {
  struct rank_list missing = missing_ranks(hall);
  union address address = address_of_socket(hall->meeting->fd);
  return FAIL(C10D_E_TIMEOUT, "set-up timed out: %s never came to %s", rank_list_text(&missing),
              address_text(&address).text);
}

static c10d_status register_rank(struct hall *hall, const struct introduction *introduction) {
  int rank = introduction->rank, size = hall->meeting->launch.size;
  struct rank_name name = card_name(&introduction->card, rank);
  if (introduction->size != size || rank < 0 || rank >= size || introduction->card.pid == 0)
    return FAIL(C10D_E_RENDEZVOUS, "%s expects a group of %d, but rank 0 expects one of %d",
                name.text, introduction->size, size);
  if (hall->cards[rank].pid != 0)
    return FAIL(C10D_E_RENDEZVOUS, "a rank came twice: %s and %s; do two jobs share the port?",
                card_name(&hall->cards[rank], rank).text, name.text);
  hall->cards[rank] = introduction->card;
  hall->present++;
  return C10D_OK;
}

/* An introduced guest speaks again only by giving up or by dying. */
static c10d_status hear_again(struct hall *hall, int seat) {
  const struct introduction *introduction = &hall->guests[seat].introduction;
  char byte;
  size_t got = 0;
  switch (socket_read_more(hall->polls[seat].fd, &byte, 1, &got)) {
  case PROGRESS_PENDING: return C10D_OK;
  case PROGRESS_DONE: return report_missing(hall);
  default:
    return FAIL(C10D_E_PEER, "%s was lost during set-up",
                card_name(&introduction->card, introduction->rank).text);
  }
}

static c10d_status hear_guest(struct hall *hall, int seat) {
  struct guest *guest = &hall->guests[seat];
  struct introduction *introduction = &guest->introduction;
  if (is_introduced(guest))
    return hear_again(hall, seat);
  enum progress progress =
      socket_read_more(hall->polls[seat].fd, introduction, sizeof *introduction, &guest->got);
  bool has_head = guest->got >= offsetof(struct introduction, size);
  if (progress == PROGRESS_CLOSED || (has_head && introduction->magic != MEETING_MAGIC)) {
    show_out(hall, seat);
    return C10D_OK;
  }
  if (has_head && introduction->wire_version != WIRE_VERSION)
    return FAIL(
        C10D_E_RENDEZVOUS,
        "rank %d has wire version %d, but rank 0 has %d; use one release of c10d everywhere",
        introduction->rank, introduction->wire_version, WIRE_VERSION);
  return progress == PROGRESS_DONE ? register_rank(hall, introduction) : C10D_OK;
}

static void warn_of_missing(const struct hall *hall) {
  struct rank_list missing = missing_ranks(hall);
  union address address = address_of_socket(hall->meeting->fd);
  log_warning("rank 0 is still waiting at %s for %s", address_text(&address).text,
              rank_list_text(&missing));
  hall->meeting->warn_at = NEVER;
}

static c10d_status gather_guests(struct hall *hall) {
  while (hall->present < hall->meeting->launch.size) {
    int left = deadline_left_ms(hall->meeting->deadline);
    if (left == 0)
      return report_missing(hall);
    if (clock_now() >= hall->meeting->warn_at)
      warn_of_missing(hall);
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
  int64_t deadline = deadline_in(hall->meeting->timeout_ms);
  for (int seat = 1; seat < hall->used; seat++) {
    int *fd = &hall->polls[seat].fd;
    if (status != C10D_OK || is_introduced(&hall->guests[seat]))
      socket_write_all(*fd, verdict, sizeof *verdict, deadline);
    if (status == C10D_OK && is_introduced(&hall->guests[seat]))
      socket_write_all(*fd, hall->cards, (size_t)hall->present * sizeof *hall->cards, deadline);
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
    meeting_close(hall->meeting);
  tell_guests(hall, &verdict);
  if (hall->meeting->fd >= 0)
    tell_latecomers(hall, &verdict);
  return error_restore(&verdict);
}

c10d_status meeting_host(struct meeting *meeting, const struct card *own, struct card *all) {
  int seats = meeting->launch.size + SPARE_SEATS;
  struct hall hall = {.meeting = meeting,
                      .cards = all,
                      .present = 1,
                      .seats = seats,
                      .used = 1,
                      .polls = calloc((size_t)seats, sizeof *hall.polls),
                      .guests = calloc((size_t)seats, sizeof *hall.guests)};
  all[0] = *own;
  c10d_status status = hold_meeting(&hall);
  free(hall.polls);
  free(hall.guests);
  return status;
}
