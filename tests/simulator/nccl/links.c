/* A full mesh of Unix sockets. Their names are abstract and hold the random id, so no file is left
 * behind and two jobs never meet. */
#include "links.h"

#include "simulator.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define CONNECT_RETRY_MS 2
#define FOREVER (-1)

struct links {
  uint64_t name[2];
  int rank, size;
  int abort_signal, listener;
  int sockets[MAX_RANKS * CHANNEL_COUNT]; /* by socket_index */
};

static int socket_index(int peer, enum channel channel) {
  return peer * CHANNEL_COUNT + (int)channel;
}

static int must(int result, const char *what) {
  if (result < 0)
    simulator_violation("%s failed with errno %d", what, errno);
  return result;
}

struct links *links_create(const ncclUniqueId *id, int rank, int size) {
  struct links *mesh = simulator_allocate(sizeof *mesh);
  memcpy(mesh->name, id, sizeof mesh->name);
  mesh->rank = rank;
  mesh->size = size;
  mesh->abort_signal = must(eventfd(0, EFD_CLOEXEC), "eventfd");
  mesh->listener = -1;
  for (int i = 0; i < size * CHANNEL_COUNT; i++)
    mesh->sockets[i] = -1;
  return mesh;
}

void links_destroy(struct links *mesh) {
  for (int i = 0; i < mesh->size * CHANNEL_COUNT; i++)
    if (mesh->sockets[i] >= 0)
      close(mesh->sockets[i]);
  if (mesh->listener >= 0)
    close(mesh->listener);
  close(mesh->abort_signal);
  free(mesh);
}

void links_abort(struct links *mesh) {
  must(eventfd_write(mesh->abort_signal, 1), "eventfd_write");
}

/* False once aborted. `watched` has room for one entry after its `count`. */
static bool await_sockets(const struct links *mesh, struct pollfd *watched, size_t count,
                          int timeout_ms) {
  watched[count] = (struct pollfd){.fd = mesh->abort_signal, .events = POLLIN};
  while (poll(watched, count + 1, timeout_ms) < 0)
    if (errno != EINTR)
      must(-1, "poll");
  return watched[count].revents == 0;
}

static bool await_readable(const struct links *mesh, int socket) {
  struct pollfd watched[2] = {{.fd = socket, .events = POLLIN}};
  return await_sockets(mesh, watched, 1, FOREVER);
}

static bool pause_for(const struct links *mesh, int timeout_ms) {
  struct pollfd watched[1];
  return await_sockets(mesh, watched, 0, timeout_ms);
}

bool links_hang(const struct links *mesh) {
  return pause_for(mesh, FOREVER);
}

/* ---- Connecting: each rank calls the ranks below it. ---- */

static struct sockaddr_un address_of(const struct links *mesh, int rank) {
  struct sockaddr_un address = {.sun_family = AF_UNIX};
  (void)snprintf(address.sun_path + 1, sizeof address.sun_path - 1,
                 "simulated-nccl-%016" PRIx64 "%016" PRIx64 "-%d", mesh->name[0], mesh->name[1],
                 rank);
  return address;
}

static int open_socket(void) {
  return must(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket");
}

/* The caller introduces itself by the index under which the other is to keep the socket. */
static bool call_peer(struct links *mesh, int peer, enum channel channel,
                      const struct links *abortable) {
  struct sockaddr_un address = address_of(mesh, peer);
  int socket = mesh->sockets[socket_index(peer, channel)] = open_socket();
  while (connect(socket, (struct sockaddr *)&address, sizeof address) != 0)
    if (!pause_for(abortable, CONNECT_RETRY_MS))
      return false;
  int index = socket_index(mesh->rank, channel);
  /* If the peer has gone by now, the first exchange hangs. */
  (void)send(socket, &index, sizeof index, MSG_NOSIGNAL);
  return true;
}

static bool answer_peer(struct links *mesh, const struct links *abortable) {
  if (!await_readable(abortable, mesh->listener))
    return false;
  int socket = must(accept4(mesh->listener, NULL, NULL, SOCK_CLOEXEC), "accept");
  int index = 0;
  if (!await_readable(abortable, socket) || recv(socket, &index, sizeof index, 0) != sizeof index) {
    close(socket);
    return links_hang(abortable);
  }
  if (index / CHANNEL_COUNT >= mesh->size)
    simulator_violation("rank %d joined a communicator of %d ranks", index / CHANNEL_COUNT,
                        mesh->size);
  mesh->sockets[index] = socket;
  return true;
}

bool links_connect(struct links *mesh, const struct links *parent) {
  const struct links *abortable = parent ? parent : mesh;
  struct sockaddr_un address = address_of(mesh, mesh->rank);
  mesh->listener = open_socket();
  if (bind(mesh->listener, (struct sockaddr *)&address, sizeof address) != 0)
    simulator_violation("rank %d joined twice with one id", mesh->rank);
  must(listen(mesh->listener, MAX_RANKS * CHANNEL_COUNT), "listen");
  for (int peer = 0; peer < mesh->size; peer++)
    for (enum channel channel = 0; channel < CHANNEL_COUNT && peer != mesh->rank; channel++)
      if (!(peer < mesh->rank ? call_peer(mesh, peer, channel, abortable)
                              : answer_peer(mesh, abortable)))
        return false;
  return true;
}

/* ---- Exchanging ---- */

struct header {
  uint64_t signature, bytes;
};

struct progress {
  struct header header;
  size_t moved; /* the header's bytes, then the data's */
};

static bool is_done(const struct transfer *message, const struct progress *state) {
  return state->moved == sizeof(struct header) + message->bytes;
}

/* Moves what the socket takes. False if the transfer can never finish. */
static bool advance(int socket, uint64_t signature, const struct transfer *message,
                    struct progress *state) {
  bool in_header = state->moved < sizeof(struct header);
  char *next = in_header ? (char *)&state->header + state->moved
                         : (char *)message->data + (state->moved - sizeof(struct header));
  size_t left = sizeof(struct header) + (in_header ? 0 : message->bytes) - state->moved;
  ssize_t moved = message->direction == SEND ? send(socket, next, left, MSG_DONTWAIT | MSG_NOSIGNAL)
                                             : recv(socket, next, left, MSG_DONTWAIT);
  if (moved <= 0)
    return moved < 0 && (errno == EAGAIN || errno == EINTR);
  state->moved += (size_t)moved;
  if (state->moved == sizeof(struct header) && state->header.bytes != message->bytes &&
      message->channel == MESSAGES && !simulator_setting("SIMULATED_MISMATCH_HANGS", 0))
    simulator_violation("a message of %" PRIu64 " bytes from rank %d meets a receive of %zu",
                        state->header.bytes, message->peer, message->bytes);
  if (state->moved == sizeof(struct header) &&
      (state->header.signature != signature || state->header.bytes != message->bytes)) {
    (void)fprintf(stderr, "GPU simulator: rank %d made a different NCCL call; hanging\n",
                  message->peer);
    return false;
  }
  return true;
}

/* Watches the first unfinished transfer of each socket and direction. False if there is none. */
static bool watch(const struct links *mesh, const struct transfer *transfers,
                  const struct progress *states, size_t count, struct pollfd *watched) {
  bool taken[MAX_RANKS * CHANNEL_COUNT][2] = {0};
  bool any = false;
  for (size_t i = 0; i < count; i++) {
    const struct transfer *message = &transfers[i];
    watched[i] = (struct pollfd){.fd = -1, .events = message->direction == SEND ? POLLOUT : POLLIN};
    int index = socket_index(message->peer, message->channel);
    if (is_done(message, &states[i]) || taken[index][message->direction])
      continue;
    taken[index][message->direction] = any = true;
    watched[i].fd = mesh->sockets[index];
  }
  return any;
}

bool links_exchange(struct links *mesh, uint64_t signature, const struct transfer *transfers,
                    size_t count) {
  struct progress *states = simulator_allocate(count * sizeof *states);
  struct pollfd *watched = simulator_allocate((count + 1) * sizeof *watched);
  for (size_t i = 0; i < count; i++)
    states[i].header = (struct header){signature, transfers[i].bytes};
  bool alive = true;
  while (alive && watch(mesh, transfers, states, count, watched)) {
    alive = await_sockets(mesh, watched, count, FOREVER);
    for (size_t i = 0; alive && i < count; i++)
      if (watched[i].revents && !advance(watched[i].fd, signature, &transfers[i], &states[i]))
        alive = links_hang(mesh);
  }
  free(watched);
  free(states);
  return alive;
}
