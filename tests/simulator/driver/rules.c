/* Violations, leak checks, and the failures and delays that the environment asks for. */
#include "driver.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

void simulator_violation(const char *format, ...) {
  char text[512];
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  (void)fflush(stdout);
  (void)fprintf(stderr, "GPU simulator: %s\n", text);
  _exit(SIMULATOR_VIOLATION_STATUS);
}

void *simulator_allocate(size_t bytes) {
  void *memory = calloc(1, bytes ? bytes : 1);
  if (!memory)
    simulator_violation("the host has no %zu bytes left", bytes);
  return memory;
}

/* The capacity doubles, so a list is full when its count is a power of two. */
void *simulator_grow(void *list, size_t count, size_t item_bytes) {
  if (count & (count - 1))
    return list;
  void *grown = realloc(list, (count ? 2 * count : 1) * item_bytes);
  if (!grown)
    simulator_violation("the host has no room for a list of %zu", count);
  return grown;
}

static long parse_number(const char *name, const char *text) {
  char *end = NULL;
  long value = strtol(text, &end, 10);
  if (end == text || *end || value < 0)
    simulator_violation("%s: \"%s\" is not a whole number", name, text);
  return value;
}

long simulator_setting(const char *name, long fallback) {
  const char *text = getenv(name);
  return text && *text ? parse_number(name, text) : fallback;
}

/* ---- Leaks ---- */

static atomic_int live[SIMULATOR_RESOURCE_COUNT];
static _Atomic pid_t owner;

void simulator_count(enum simulator_resource resource, int change) {
  live[resource] += change;
  if (change > 0 && resource <= SIMULATOR_EVENT)
    (void)simulator_inject("allocation");
}

/* A program that is failing keeps its own status, and a forked child owns nothing. */
static void check_leaks(int status, void *unused) {
  static const char *const names[SIMULATOR_RESOURCE_COUNT] = {
      [SIMULATOR_ALLOCATION] = "device allocation",
      [SIMULATOR_PINNED_ALLOCATION] = "pinned allocation",
      [SIMULATOR_GRAPH] = "graph",
      [SIMULATOR_GROUP] = "open NCCL group",
      [SIMULATOR_STREAM] = "stream",
      [SIMULATOR_EVENT] = "event",
      [SIMULATOR_COMMUNICATOR] = "communicator",
  };
  (void)unused;
  if (status != 0 || getpid() != owner)
    return;
  for (int resource = 0; resource < SIMULATOR_RESOURCE_COUNT; resource++)
    if (live[resource] != 0)
      simulator_violation("leaked %d %s(s)", (int)live[resource], names[resource]);
}

void excuse_leaks(void) {
  owner = 0;
}

void check_leaks_at_exit(void) {
  owner = getpid();
  if (on_exit(check_leaks, NULL) != 0)
    simulator_violation("cannot register the leak check");
}

/* ---- Points ---- */

#define MAX_POINTS 256

static pthread_mutex_t points_lock = PTHREAD_MUTEX_INITIALIZER;
static struct point {
  const char *name;
  uint64_t passes;
} points[MAX_POINTS];

/* The name "cuMemAlloc" also stands for the symbol "cuMemAlloc_v2". */
static bool names_point(const char *name, const char *point) {
  size_t length = strcspn(point, "_");
  return strncmp(name, point, length) == 0 && (name[length] == '\0' || name[length] == '_');
}

/* Gives the total. */
static uint64_t add_passes(const char *name, uint64_t passes) {
  pthread_mutex_lock(&points_lock);
  struct point *found = points;
  while (found->name && found->name != name && !names_point(name, found->name))
    if (++found == points + MAX_POINTS)
      simulator_violation("there are more than %d points", MAX_POINTS);
  if (passes > 0)
    *found = (struct point){name, found->passes + passes};
  uint64_t total = found->passes;
  pthread_mutex_unlock(&points_lock);
  return total;
}

void simulator_add_passes(const char *point, uint64_t passes) {
  add_passes(point, passes);
}

uint64_t simulator_passes(const char *point) {
  return add_passes(point, 0);
}

/* ---- Injection ---- */

/* "POINT:NUMBER" */
struct injection {
  char point[64];
  long number;
};

static pthread_once_t settings_once = PTHREAD_ONCE_INIT;
static struct injection failure, delay;
static int64_t lateness;

static void read_injection(const char *name, struct injection *out) {
  const char *text = getenv(name);
  if (!text || !*text)
    return;
  size_t length = strcspn(text, ":");
  if (!text[length] || length >= sizeof out->point)
    simulator_violation("%s: \"%s\" is not POINT:NUMBER", name, text);
  memcpy(out->point, text, length);
  out->number = parse_number(name, text + length + 1);
}

static void read_settings(void) {
  read_injection("SIMULATED_FAILURE", &failure);
  read_injection("SIMULATED_DELAY", &delay);
  lateness = simulator_setting("SIMULATED_LATENESS_US", 1000);
}

bool simulator_inject(const char *point) {
  pthread_once(&settings_once, read_settings);
  if (names_point(delay.point, point))
    sleep_us((int64_t)delay.number * 1000);
  return add_passes(point, 1) == (uint64_t)failure.number && names_point(failure.point, point);
}

/* ---- Time ---- */

int64_t now_us(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

int64_t lateness_us(void) {
  pthread_once(&settings_once, read_settings);
  return lateness;
}

void sleep_us(int64_t microseconds) {
  struct timespec left = {microseconds / 1000000, microseconds % 1000000 * 1000};
  while (microseconds > 0 && nanosleep(&left, &left) != 0 && errno == EINTR)
    continue;
}

void simulator_be_late(void) {
  sleep_us(lateness_us());
}
