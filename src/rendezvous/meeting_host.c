/* Rank 0's side of the meeting. */
#include "base/clock.h"
#include "base/descriptor.h"
#include "rendezvous/meeting.h"
#include "transport/listener.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/resource.h>

enum {
  SPARE_CONNECTIONS = 64, /* for those that turn out not to be ranks */
  MOST_MOVING = 16,       /* before nobody more is heard */
};

/* It is trusted once its rank is registered. */
struct guest {
  struct connection connection;
  struct application application;
  struct challenge challenge;
  int seat;
  int32_t report;
  size_t got;
};

struct host {
  struct rendezvous *meeting;
  struct listener listener;
  int present, moving;    /* the latter have a seat, but are not yet connected to their parents */
  struct parent *parents; /* by seat */
  uint64_t accepted;
  struct pollfd *polls; /* the first is the listening socket's */
  struct guest **polled;
};

static void drop(struct connection *connection) {
  descriptor_close(&connection->watch.fd);
  connection_free(connection);
}

static c10d_status accept_guest(struct host *host) {
  struct connection *connection;
  TRY(error_within("rank 0", listener_accept(&host->listener, host->meeting->fd, &connection)));
  if (!connection)
    return C10D_OK;
  if (!socket_peer_is_trusted(connection->watch.fd)) {
    drop(connection);
    return C10D_OK;
  }
  const struct secret *secret = &host->meeting->settings->secret;
  struct welcome welcome = {.magic = MEETING_MAGIC};
  text_append(welcome.name, sizeof welcome.name, "%s",
              secret->encrypts ? "rank 0" : card_name(&host->meeting->cards[0], 0).text);
  TRY(challenge_make(secret, &welcome.challenge));
  ((struct guest *)connection)->challenge = welcome.challenge;
  host->accepted++;
  return challenge_send(connection->watch.fd, secret, &welcome.challenge, &welcome, sizeof welcome);
}

static c10d_status check_time(const struct host *host) {
  union address address = address_of_socket(host->meeting->fd);
  return rendezvous_check_time(host->meeting, host->meeting->launch.place.host[0]
                                                  ? address_text(&address).text
                                                  : "the job's socket");
}

/* The job goes on without it. */
static void turn_away(const struct host *host, struct guest *guest) {
  static const struct saved_error refusal = {C10D_E_RENDEZVOUS,
                                             "rank 0 refused this process: " ANOTHER_SECRET};
  pass_down(host->meeting, guest->connection.watch.fd, &refusal, 0);
  drop(&guest->connection);
}

static void give_seat(struct host *host, struct guest *guest) {
  guest->seat = host->present++;
  guest->got = 0;
  connection_trust(&guest->connection);
  host->parents[guest->seat] =
      (struct parent){guest->application.introduction.rank, guest->application.tree_card};
  host->moving += parent_seat(guest->seat) > 0;
  struct answer answer = {.seat = guest->seat, .parent = host->parents[parent_seat(guest->seat)]};
  socket_write_all(guest->connection.watch.fd, &answer, sizeof answer, 0);
}

static c10d_status register_rank(struct host *host, struct guest *guest) {
  const struct introduction *introduction = &guest->application.introduction;
  if (!application_is_genuine(&guest->application, &guest->challenge,
                              &host->meeting->settings->secret)) {
    turn_away(host, guest);
    return C10D_OK;
  }
  int rank = introduction->rank;
  bool is_new =
      rank > 0 && rank < host->meeting->launch.size && host->meeting->cards[rank].pid == 0;
  TRY(rendezvous_admit(host->meeting, introduction));
  if (is_new)
    give_seat(host, guest);
  else
    drop(&guest->connection); /* a replay of a rank's own words */
  return C10D_OK;
}

static c10d_status hear_report(struct host *host, struct guest *guest) {
  enum progress progress = socket_read_more(guest->connection.watch.fd, &guest->report,
                                            sizeof guest->report, &guest->got);
  if (progress == PROGRESS_PENDING)
    return C10D_OK;
  int32_t what = progress == PROGRESS_DONE ? guest->report : guest->application.introduction.rank;
  if (what >= 0 && what < host->meeting->launch.size)
    return FAIL(C10D_E_PEER, "%s was lost during set-up",
                card_name(&host->meeting->cards[what], what).text);
  if (what == REPORT_SEATED && parent_seat(guest->seat) > 0) {
    host->moving--;
    drop(&guest->connection);
    return C10D_OK;
  }
  host->meeting->deadline = 0;
  return check_time(host);
}

static c10d_status hear_guest(struct host *host, struct guest *guest) {
  struct introduction *introduction = &guest->application.introduction;
  if (guest->connection.is_trusted)
    return hear_report(host, guest);
  enum progress progress = socket_read_more(guest->connection.watch.fd, &guest->application,
                                            sizeof guest->application, &guest->got);
  bool has_head = guest->got >= offsetof(struct introduction, size);
  if (cipher_has_failed(guest->connection.watch.fd)) {
    turn_away(host, guest);
    return C10D_OK;
  }
  if (progress == PROGRESS_CLOSED || (has_head && introduction->magic != MEETING_MAGIC)) {
    drop(&guest->connection);
    return C10D_OK;
  }
  bool is_foreign = has_head && introduction->wire_version != WIRE_VERSION &&
                    !host->meeting->settings->secret.is_set;
  if (is_foreign) /* whose introduction may have another length */
    return rendezvous_admit(host->meeting, introduction);
  return progress == PROGRESS_DONE ? register_rank(host, guest) : C10D_OK;
}

static nfds_t list_polls(struct host *host) {
  nfds_t used = 0;
  const struct list lists[] = {host->listener.trusted, host->listener.strangers};
  host->polls[used++] = (struct pollfd){host->meeting->fd, POLLIN, 0};
  for (size_t i = 0; i < LENGTH(lists); i++) {
    for (struct list_node *node = lists[i].first; node; node = node->next) {
      host->polled[used] = (struct guest *)connection_of(node);
      host->polls[used++] = (struct pollfd){connection_of(node)->watch.fd, POLLIN, 0};
    }
  }
  return used;
}

static c10d_status gather_guests(struct host *host) {
  while (host->present < host->meeting->launch.size || host->moving > 0) {
    int left = deadline_left_ms(host->meeting->deadline);
    TRY(check_time(host));
    nfds_t used = list_polls(host);
    if (host->moving >= MOST_MOVING) {
      host->polls[0].fd = -1;
      used -= host->listener.stranger_count;
    }
    if (poll(host->polls, used, left < 250 ? left : 250) <= 0)
      continue;
    while (--used > 0)
      if (host->polls[used].revents)
        TRY(hear_guest(host, host->polled[used]));
    if (host->polls[0].revents)
      TRY(accept_guest(host));
  }
  return C10D_OK;
}

static void tell_guests(struct host *host, const struct saved_error *verdict) {
  int64_t deadline = deadline_in(host->meeting->settings->timeout_ms);
  for (nfds_t used = list_polls(host), i = 1; i < used; i++)
    if (verdict->status != C10D_OK || host->polled[i]->connection.is_trusted)
      pass_down(host->meeting, host->polls[i].fd, verdict, deadline);
  listener_drop_all(&host->listener);
}

/* Ranks that come just after a failure would otherwise wait for rank 0 until their timeout. */
static void tell_latecomers(struct host *host, const struct saved_error *verdict) {
  int64_t deadline = deadline_in(LAST_WORD_MS);
  while (host->accepted + 1 < (uint64_t)host->meeting->launch.size && clock_now() < deadline &&
         socket_wait(host->meeting->fd, POLLIN, deadline) && accept_guest(host) == C10D_OK)
    tell_guests(host, verdict);
}

static c10d_status hold_meeting(struct host *host) {
  if (!host->polls || !host->polled || !host->parents)
    return FAIL_MEMORY("the meeting of the ranks");
  struct saved_error verdict = {0};
  host->parents[0].tree_card = host->meeting->cards[0]; /* which only names it */
  error_save(&verdict, gather_guests(host));
  /* Closed before the last answer, so that a quick rank's next c10d_group_create cannot reach this
   * meeting. */
  if (verdict.status == C10D_OK || host->accepted + 1 >= (uint64_t)host->meeting->launch.size)
    descriptor_close(&host->meeting->fd);
  tell_guests(host, &verdict);
  if (host->meeting->fd >= 0)
    tell_latecomers(host, &verdict);
  return error_restore(&verdict);
}

c10d_status meeting_host(struct rendezvous *meeting) {
  size_t size = (size_t)meeting->launch.size, most = 2 * size + SPARE_CONNECTIONS;
  struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(RLIMIT_NOFILE, &limit);
  size_t most_strangers = min_size(size + SPARE_CONNECTIONS, limit.rlim_cur / 2);
  struct host host = {.meeting = meeting,
                      .listener = {most_strangers, sizeof(struct guest), .drop = drop},
                      .present = 1,
                      .parents = calloc(size, sizeof *host.parents),
                      .polls = calloc(most, sizeof *host.polls),
                      .polled = calloc(most, sizeof(struct guest *))};
  c10d_status status = hold_meeting(&host);
  free(host.parents);
  free(host.polls);
  free(host.polled);
  return status;
}
