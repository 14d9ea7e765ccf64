#include "rendezvous/place.h"

#include "base/descriptor.h"
#include "base/log.h"
#include "base/numbers.h"
#include "transport/wait.h"

#include <errno.h>
#include <inttypes.h>
#include <netdb.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

c10d_status parse_number(const char *name, struct span text, int least, int most, int *out) {
  uint64_t value;
  if (!span_to_unsigned(text, (uint64_t)most, &value) || value < (uint64_t)least)
    return FAIL(C10D_E_RENDEZVOUS, "%s is \"%.*s\", but must be a whole number from %d to %d", name,
                SPAN_ARGUMENTS(text), least, most);
  *out = (int)value;
  return C10D_OK;
}

c10d_status place_set_host(const char *name, struct span host, struct place *out) {
  if (span_take_prefix(&host, "[") && !span_take_suffix(&host, "]"))
    return FAIL(C10D_E_RENDEZVOUS, "%s has a \"[\" with no \"]\"", name);
  if (host.length == 0 || host.length >= sizeof out->host)
    return FAIL(C10D_E_RENDEZVOUS, "%s is %s", name, host.length ? "too long" : "empty");
  memcpy(out->host, host.start, host.length);
  if (strpbrk(out->host, " \t\n\"',/$[]{}()<>=@"))
    return FAIL(C10D_E_RENDEZVOUS, "%s is \"%.200s\", which is not one host's name or address",
                name, out->host);
  return C10D_OK;
}

/* Takes "tcp://" and ":port" off an address, and gives the port. IPv6 has one only after brackets.
 */
static struct span take_port(struct span *address) {
  span_take_prefix(address, "tcp://");
  span_take_suffix(address, "/");
  const char *colon = memrchr(address->start, ':', address->length);
  if (!colon || colon == address->start || colon[1] == '/' ||
      (colon[-1] != ']' && memchr(address->start, ':', address->length) != colon))
    return (struct span){NULL, 0};
  struct span port = {colon + 1, address->length - (size_t)(colon + 1 - address->start)};
  address->length -= port.length + 1;
  return port;
}

c10d_status place_from_master(const char *address, const char *port, struct place *out) {
  struct span host = span_of_setting(address), inner_port = take_port(&host);
  int inner = 0;
  TRY(place_set_host("MASTER_ADDR", host, out));
  if (inner_port.start)
    TRY(parse_number("MASTER_ADDR's port", inner_port, 1, 65535, &inner));
  out->port = inner;
  if (!port)
    return inner ? C10D_OK
                 : FAIL(C10D_E_RENDEZVOUS,
                        "MASTER_ADDR is set, but MASTER_PORT is not; set both or neither");
  struct span text = span_of_setting(port), service = text, services_port = take_port(&service);
  TRY(parse_number("MASTER_PORT", services_port.start ? services_port : text, 1, 65535,
                   &out->port));
  if (inner && inner != out->port)
    return FAIL(C10D_E_RENDEZVOUS, "MASTER_ADDR has the port %d, but MASTER_PORT is %d", inner,
                out->port);
  return C10D_OK;
}

c10d_status place_from_url(const char *url, int least_port, struct place *place,
                           const char **path) {
  struct span rest = span_of(url);
  bool is_file = span_take_prefix(&rest, "file://");
  *path = is_file && rest.length > 1 && rest.start[0] == '/' ? rest.start : NULL;
  if (*path)
    return C10D_OK;
  span_take_suffix(&rest, "/");
  const char *colon =
      !is_file && span_take_prefix(&rest, "tcp://") ? memrchr(rest.start, ':', rest.length) : NULL;
  if (!colon)
    return FAIL(C10D_E_ARGUMENT,
                "the URL is \"%.200s\", but must be \"tcp://host:port\" or \"file:///path\"", url);
  struct span host = {rest.start, (size_t)(colon - rest.start)};
  struct span port = {colon + 1, rest.length - host.length - 1};
  bool usable = place_set_host("the URL's host", host, place) == C10D_OK &&
                parse_number("the URL's port", port, least_port, 65535, &place->port) == C10D_OK;
  return usable ? C10D_OK : C10D_E_ARGUMENT;
}

c10d_status venue_from_url(const char *url, struct venue *out) {
  const char *path;
  *out = (struct venue){.is_known = true};
  TRY(place_from_url(url, 1, &out->place, &path));
  if (path && strlen(path) >= sizeof out->path)
    return FAIL(C10D_E_ARGUMENT, "the URL's path is too long");
  text_append(out->path, sizeof out->path, "%s", path ? path : "");
  return C10D_OK;
}

struct addresses {
  union address items[8];
  size_t count;
};

static int look_up(const struct place *place, int flags, struct addresses *out) {
  struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = flags}, *found;
  memset(out, 0, sizeof *out);
  int error = getaddrinfo(place->host, NULL, &hints, &found);
  if (error != 0)
    return error;
  for (struct addrinfo *one = found; one && out->count < LENGTH(out->items); one = one->ai_next) {
    if (one->ai_addrlen <= sizeof(union address)) {
      memcpy(&out->items[out->count], one->ai_addr, one->ai_addrlen);
      out->items[out->count++].ipv4.sin_port = htons((uint16_t)place->port);
    }
  }
  freeaddrinfo(found);
  return 0;
}

static union address loopback_at(int port) {
  union address address = address_loopback();
  address.ipv4.sin_port = htons((uint16_t)port);
  return address;
}

static bool private_address(const struct place *place, union address *out) {
  struct addresses literal;
  *out = place->host[0] ? loopback_at(place->port) : address_local(place->job);
  if (!place->host[0] || span_is(span_of(place->host), "localhost"))
    return true;
  int error = look_up(place, AI_NUMERICHOST, &literal);
  if (error == 0)
    *out = literal.items[0];
  return error == 0 ? address_is_loopback(out)
                    : error != EAI_NONAME; /* if in doubt, stay private */
}

bool place_is_private(const struct place *place) {
  union address address;
  return private_address(place, &address);
}

static bool is_this_host(const char *name) {
  char own[256] = "";
  gethostname(own, sizeof own - 1);
  return span_is(span_of(name), own);
}

static c10d_status resolve(const struct place *place, struct addresses *out) {
  out->count = 1;
  if (private_address(place, &out->items[0]))
    return C10D_OK;
  if (is_this_host(place->host)) { /* which needs no name service */
    out->items[0] = loopback_at(place->port);
    return C10D_OK;
  }
  int error = look_up(place, 0, out);
  if (error != 0)
    return FAIL(C10D_E_RENDEZVOUS, "the name \"%s\" (%s)", place->host, gai_strerror(error));
  return C10D_OK;
}

static bool is_out_of_resources(void) {
  return errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == ENOBUFS;
}

c10d_status place_listen(const struct place *place, const char *who, int *fd) {
  union address address;
  if (!private_address(place, &address)) {
    address = address_any();
    address.ipv4.sin_port = htons((uint16_t)place->port);
  }
  if ((*fd = socket_listen(&address)) >= 0)
    return C10D_OK;
  if (errno == EADDRINUSE)
    return FAIL(C10D_E_RENDEZVOUS,
                "%s cannot listen on %s: the port is taken, by another job or a second %s", who,
                address_text(&address).text, who);
  c10d_status status = FAIL_ERRNO("%s cannot listen on %s", who, address_text(&address).text);
  return is_out_of_resources() ? status : C10D_E_RENDEZVOUS;
}

int address_try_connect(const union address *address, int64_t deadline) {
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

int place_try_connect(const struct place *place, int64_t deadline) {
  struct addresses addresses;
  int fd = -1;
  if (resolve(place, &addresses) != C10D_OK)
    errno = EHOSTUNREACH;
  for (size_t i = 0; i < addresses.count && fd < 0; i++)
    fd = address_try_connect(&addresses.items[i], deadline);
  return fd;
}

c10d_status place_connect(const struct place *place, const char *who, int64_t timeout_ms, int *fd) {
  int64_t deadline = deadline_in(timeout_ms), warn_at = deadline_in(warning_delay_ms(timeout_ms));
  struct addresses addresses;
  for (int64_t pause = MILLISECOND;; pause = longer_pause(pause)) {
    char tried[512] = "", buffer[128];
    if (resolve(place, &addresses) != C10D_OK) /* a name may appear only when its host starts */
      text_append(tried, sizeof tried, "%s", c10d_last_error());
    for (size_t i = 0; i < addresses.count; i++) {
      if ((*fd = address_try_connect(&addresses.items[i], deadline)) >= 0)
        return C10D_OK;
      if (is_out_of_resources())
        return FAIL_ERRNO("cannot connect to %s", who);
      const char *cause = strerror_r(errno, buffer, sizeof buffer);
      text_append(tried, sizeof tried, "%s%s (%s)", i ? ", " : "",
                  address_text(&addresses.items[i]).text, cause);
    }
    if (clock_now() >= deadline)
      return FAIL(C10D_E_TIMEOUT, "%s did not come within %" PRId64 " ms; tried %s", who,
                  timeout_ms, tried);
    if (clock_now() >= warn_at) {
      log_warning("still waiting for %s at %s", who, tried);
      warn_at = NEVER;
    }
    clock_nap(pause);
  }
}
