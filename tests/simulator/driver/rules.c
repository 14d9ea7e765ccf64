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
static pid_t owner;

void simulator_count(enum simulator_resource resource, int change) {
  live[resource] += change;
}

/* A program that is failing keeps its own status, and a forked child owns nothing. */
static void check_leaks(int status, void *unused) {
  static const char *const names[SIMULATOR_RESOURCE_COUNT] = {
      [SIMULATOR_ALLOCATION] = "device allocation",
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

void check_leaks_at_exit(void) {
  owner = getpid();
  if (on_exit(check_leaks, NULL) != 0)
    simulator_violation("cannot register the leak check");
}

/* ---- Injection ---- */

/* "POINT:NUMBER" */
struct injection {
  char point[64];
  long number;
};

static pthread_once_t settings_once = PTHREAD_ONCE_INIT;
static struct injection failure, delay;
static atomic_long passes_of_failure_point;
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

/* The point "cuMemAlloc" also names the symbol "cuMemAlloc_v2". */
static bool names_point(const struct injection *wanted, const char *point) {
  size_t length = strcspn(point, "_");
  return strlen(wanted->point) == length && strncmp(wanted->point, point, length) == 0;
}

bool simulator_inject(const char *point) {
  pthread_once(&settings_once, read_settings);
  if (names_point(&delay, point))
    sleep_us((int64_t)delay.number * 1000);
  return names_point(&failure, point) && ++passes_of_failure_point == failure.number;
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
