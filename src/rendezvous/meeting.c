#include "rendezvous/meeting.h"

#include "base/clock.h"
#include "base/descriptor.h"
#include "base/log.h"
#include "base/numbers.h"
#include "base/text.h"
#include "transport/patience.h"

#include <errno.h>
#include <inttypes.h>
#include <netdb.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

struct places {
  union address addresses[8];
  size_t count;
};

static c10d_status resolve(const struct launch *launch, struct places *out) {
  memset(out, 0, sizeof *out);
  if (!launch->host[0]) {
    out->addresses[out->count++] = address_local(launch->job);
    return C10D_OK;
  }
  char port[8];
  snprintf(port, sizeof port, "%d", launch->port);
  struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV}, *found;
  int error = getaddrinfo(launch->host, port, &hints, &found);
  if (error != 0)
    return FAIL(C10D_E_RENDEZVOUS, "cannot find the address of rank 0's host \"%s\": %s",
                launch->host, gai_strerror(error));
  for (struct addrinfo *one = found; one && out->count < LENGTH(out->addresses); one = one->ai_next)
    if (one->ai_addrlen <= sizeof(union address))
      memcpy(&out->addresses[out->count++], one->ai_addr, one->ai_addrlen);
  freeaddrinfo(found);
  return C10D_OK;
}

static bool is_out_of_resources(void) {
  return errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == ENOBUFS;
}

static c10d_status listen_as_host(struct meeting *meeting, const struct places *places) {
  const union address *address = places->addresses;
  for (size_t i = 0; i < places->count; i++) {
    address = &places->addresses[i];
    meeting->fd = socket_listen(address);
    if (meeting->fd >= 0)
      return C10D_OK;
    if (errno == EADDRINUSE) /* with another address, some ranks would join the other job */
      return FAIL(
          C10D_E_RENDEZVOUS,
          "rank 0 cannot listen on %s: the port is taken, by another job or a second rank 0",
          address_text(address).text);
  }
  c10d_status status = FAIL_ERRNO("rank 0 cannot listen on %s", address_text(address).text);
  return is_out_of_resources() ? status : C10D_E_RENDEZVOUS;
}

/* Leaves the cause in errno. */
static int try_to_connect(const union address *address, int64_t deadline) {
  int fd = socket_connect(address), cause = ETIMEDOUT;
  if (fd < 0)
    return -1;
  socklen_t length = sizeof cause;
  int64_t soon = deadline_in(2000); /* so that a dead address does not hide a live one */
  if (socket_wait(fd, POLLOUT, soon < deadline ? soon : deadline))
    getsockopt(fd, SOL_SOCKET, SO_ERROR, &cause, &length);
  if (cause != 0)
    descriptor_close(&fd);
  errno = cause;
  return fd;
}

static c10d_status connect_as_guest(struct meeting *meeting, const struct places *places) {
  for (int64_t pause = MILLISECOND;; pause += pause < 50 * MILLISECOND ? pause / 2 : 0) {
    char tried[512] = "", buffer[128];
    for (size_t i = 0; i < places->count; i++) {
      meeting->fd = try_to_connect(&places->addresses[i], meeting->deadline);
      if (meeting->fd >= 0)
        return C10D_OK;
      if (is_out_of_resources())
        return FAIL_ERRNO("cannot connect to rank 0");
      const char *cause = strerror_r(errno, buffer, sizeof buffer);
      text_append(tried, sizeof tried, "%s%s (%s)", i ? ", " : "",
                  address_text(&places->addresses[i]).text, cause);
    }
    if (clock_now() >= meeting->deadline)
      return FAIL(C10D_E_TIMEOUT, "rank 0 did not come within %" PRId64 " ms; rank %d tried %s",
                  meeting->timeout_ms, meeting->launch.rank, tried);
    if (clock_now() >= meeting->warn_at) {
      log_warning("rank %d is still waiting for rank 0 at %s", meeting->launch.rank, tried);
      meeting->warn_at = NEVER;
    }
    clock_nap(pause);
  }
}

c10d_status meeting_open(struct meeting *meeting, const struct launch *launch, int64_t timeout_ms) {
  *meeting = (struct meeting){*launch,
                              timeout_ms,
                              deadline_in(timeout_ms),
                              deadline_in(warning_delay_ms(timeout_ms)),
                              -1,
                              address_loopback()};
  if (launch->size == 1)
    return C10D_OK;
  struct places places;
  TRY(resolve(launch, &places));
  TRY(launch->rank == 0 ? listen_as_host(meeting, &places) : connect_as_guest(meeting, &places));
  if (launch->host[0])
    meeting->interface = address_of_socket(meeting->fd);
  return C10D_OK;
}

void meeting_close(struct meeting *meeting) {
  descriptor_close(&meeting->fd);
}

bool meeting_peer_is_trusted(const struct meeting *meeting, int fd) {
  struct ucred peer;
  socklen_t length = sizeof peer;
  return meeting->launch.host[0] ||
         (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &length) == 0 && peer.uid == geteuid());
}

static c10d_status check_heard(const struct meeting *meeting, const struct welcome *welcome,
                               enum progress progress) {
  const char *name = welcome->magic ? welcome->name.text : "rank 0";
  const char *doubt = welcome->magic ? "" : ", or its port is another program's";
  if (progress == PROGRESS_CLOSED)
    return FAIL(C10D_E_PEER, "%.135s was lost during set-up%s", name, doubt);
  if (progress == PROGRESS_PENDING)
    return FAIL(C10D_E_TIMEOUT, "%.135s did not answer within %" PRId64 " ms%s", name,
                meeting->timeout_ms, doubt);
  return C10D_OK;
}

static c10d_status await_welcome(const struct meeting *meeting, struct welcome *out) {
  struct welcome welcome;
  size_t got = 0;
  int64_t soon = deadline_in(LAST_WORD_MS);
  enum progress progress = socket_read_all(meeting->fd, &welcome, sizeof welcome, &got,
                                           meeting->deadline > soon ? meeting->deadline : soon);
  if (got >= sizeof welcome.magic && welcome.magic != MEETING_MAGIC)
    return FAIL(C10D_E_RENDEZVOUS, "what listens on %s:%d is not rank 0 of a c10d job",
                meeting->launch.host, meeting->launch.port);
  TRY(check_heard(meeting, out, progress));
  *out = welcome;
  return C10D_OK;
}

static c10d_status await_verdict(const struct meeting *meeting, const struct welcome *welcome) {
  struct saved_error verdict;
  size_t got = 0;
  int fd = meeting->fd;
  enum progress progress = socket_read_all(fd, &verdict, sizeof verdict, &got, meeting->deadline);
  if (progress == PROGRESS_PENDING) {
    socket_write_all(fd, "?", 1, 0);
    progress = socket_read_all(fd, &verdict, sizeof verdict, &got, deadline_in(LAST_WORD_MS));
  }
  TRY(check_heard(meeting, welcome, progress));
  verdict.message[sizeof verdict.message - 1] = '\0';
  if ((unsigned)verdict.status > C10D_E_ABORTED)
    verdict.status = C10D_E_RENDEZVOUS;
  return error_restore(&verdict);
}

static c10d_status attend(struct meeting *meeting, const struct card *own, struct card *all) {
  const struct launch *launch = &meeting->launch;
  if (!meeting_peer_is_trusted(meeting, meeting->fd))
    return FAIL(C10D_E_RENDEZVOUS, "another user's process holds this job's socket");
  struct introduction introduction = {MEETING_MAGIC, WIRE_VERSION, launch->rank, launch->size, 0,
                                      *own};
  /* If this fails, the answer says why. */
  socket_write_all(meeting->fd, &introduction, sizeof introduction, meeting->deadline);
  struct welcome welcome = {0};
  TRY(await_welcome(meeting, &welcome));
  TRY(await_verdict(meeting, &welcome));
  size_t got = 0;
  return check_heard(meeting, &welcome,
                     socket_read_all(meeting->fd, all, (size_t)launch->size * sizeof *all, &got,
                                     deadline_in(meeting->timeout_ms)));
}

c10d_status meeting_exchange(struct meeting *meeting, const struct card *own, struct card *all) {
  if (meeting->launch.size == 1) {
    *all = *own;
    return C10D_OK;
  }
  return (meeting->launch.rank == 0 ? meeting_host : attend)(meeting, own, all);
}
