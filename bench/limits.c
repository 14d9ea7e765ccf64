/* What the machine can do with no library in the way. It prints a median, in microseconds. */
#include "base/clock.h"
#include "base/numbers.h"
#include "base/text.h"
#include "usage.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static const char help[] =
    "Usage: limits_bench line|memcpy|tcp SIZE MILLISECONDS CPU CPU\n"
    "\n"
    "  line     a cache line's round trip between the two CPUs\n"
    "  memcpy   a copy of SIZE bytes on the first CPU\n"
    "  tcp      each CPU sends SIZE bytes to the other on loopback, and polls\n";

enum { LEAST_SAMPLES = 4, MOST_SAMPLES = 2000, APART = 128 };

struct side {
  _Alignas(APART) int index;
  int cpu, socket;
  char *from, *to;
  uint64_t trips;
};

static size_t bytes;
static void (*step)(struct side *side);
static _Alignas(APART) atomic_uint_fast64_t ball;

/* The first side tells the second how many samples to take, and hears how many it is ready for. */
static _Alignas(APART) atomic_int ordered;
static _Alignas(APART) atomic_int ready;
static int steps_in_sample = 1;

static void require(bool good, const char *what) {
  if (!good) {
    perror(what);
    _exit(EXIT_FAILURE);
  }
}

static void bounce_line(struct side *side) {
  uint64_t turn = 2 * side->trips++ + (uint64_t)side->index;
  while (atomic_load_explicit(&ball, memory_order_acquire) != turn)
    continue;
  atomic_store_explicit(&ball, turn + 1, memory_order_release);
}

static void copy(struct side *side) {
  memcpy(side->to, side->from, bytes);
  __asm__ volatile("" ::: "memory"); /* keeps the compiler from dropping repeated copies */
}

static size_t moved(ssize_t result) {
  require(result > 0 || (result < 0 && errno == EAGAIN), "the exchange");
  return result > 0 ? (size_t)result : 0;
}

static void exchange(struct side *side) {
  for (size_t sent = 0, received = 0; sent < bytes || received < bytes;) {
    if (sent < bytes)
      sent += moved(
          send(side->socket, side->from + sent, min_size(bytes - sent, 256 * KIB), MSG_DONTWAIT));
    if (received < bytes)
      received += moved(recv(side->socket, side->to + received, bytes - received, MSG_DONTWAIT));
  }
}

static void connect_sides(struct side sides[2]) {
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  struct sockaddr *name = (struct sockaddr *)&address;
  socklen_t length = sizeof address;
  int listener = socket(AF_INET, SOCK_STREAM, 0), on = 1;
  require(listener >= 0 && bind(listener, name, length) == 0 && listen(listener, 1) == 0 &&
              getsockname(listener, name, &length) == 0,
          "listen");
  sides[0].socket = socket(AF_INET, SOCK_STREAM, 0);
  require(sides[0].socket >= 0 && connect(sides[0].socket, name, length) == 0, "connect");
  sides[1].socket = accept(listener, NULL, NULL);
  for (int i = 0; i < 2; i++)
    require(setsockopt(sides[i].socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) == 0, "accept");
  close(listener);
}

static void settle(struct side *side) {
  cpu_set_t cpus;
  CPU_ZERO(&cpus);
  CPU_SET(side->cpu, &cpus);
  require(sched_setaffinity(0, sizeof cpus, &cpus) == 0, "binding to a CPU");
  size_t room = round_up(bytes + 1, 4 * KIB);
  side->from = aligned_alloc(4 * KIB, room);
  side->to = aligned_alloc(4 * KIB, room);
  require(side->from && side->to, "the buffers");
  memset(side->from, 1, room);
  memset(side->to, 2, room);
}

static void take_steps(struct side *side) {
  for (int i = 0; i < steps_in_sample; i++)
    step(side);
}

static void *follow(void *side) {
  settle(side);
  for (int sample = 1;; sample++) {
    ready = sample;
    while (ordered < sample)
      if (ordered < 0)
        return NULL;
    take_steps(side);
  }
}

static int compare_times(const void *a, const void *b) {
  return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

static double lead(struct side *side, int budget_ms, bool has_follower) {
  static int64_t times[MOST_SAMPLES];
  settle(side);
  int count = 0;
  for (int64_t end = NEVER; count < MOST_SAMPLES && (count < LEAST_SAMPLES || clock_now() < end);
       count++) {
    while (has_follower && ready <= count)
      continue;
    ordered = count + 1;
    int64_t start = clock_now();
    take_steps(side);
    times[count] = clock_now() - start;
    if (count == 0)
      end = deadline_in(budget_ms);
  }
  ordered = -1;
  qsort(times, (size_t)count, sizeof *times, compare_times);
  int64_t median = times[(count - 1) / 2];
  return (double)median / MICROSECOND / steps_in_sample;
}

static bool parse_cpu(const char *text, int *out) {
  uint64_t cpu = 0;
  bool good = span_to_unsigned(span_of(text), CPU_SETSIZE - 1, &cpu);
  *out = (int)cpu;
  return good;
}

int main(int argc, char **argv) {
  static struct side sides[2] = {{.index = 0}, {.index = 1}};
  int budget_ms;
  if (argc == 6)
    step = strcmp(argv[1], "line") == 0     ? bounce_line
           : strcmp(argv[1], "memcpy") == 0 ? copy
           : strcmp(argv[1], "tcp") == 0    ? exchange
                                            : NULL;
  if (!step || !parse_size(argv[2], &bytes) || !parse_count(argv[3], 3600000, &budget_ms) ||
      !parse_cpu(argv[4], &sides[0].cpu) || !parse_cpu(argv[5], &sides[1].cpu) ||
      sides[0].cpu == sides[1].cpu) {
    fputs(help, stderr);
    return EXIT_USAGE;
  }
  if (step == exchange)
    connect_sides(sides);
  else if (bytes < 64 * KIB)
    steps_in_sample = 100; /* one step is too short for the clock */
  pthread_t follower;
  bool has_follower = step != copy;
  errno = has_follower ? pthread_create(&follower, NULL, follow, &sides[1]) : 0;
  require(errno == 0, "starting a thread");
  printf("%.4f\n", lead(&sides[0], budget_ms, has_follower));
  return has_follower ? pthread_join(follower, NULL) : 0;
}
