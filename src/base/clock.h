/* Monotonic time. A deadline is a value of clock_now(). */
#pragma once

#include <stdint.h>
#include <time.h>

#define MICROSECOND INT64_C(1000)
#define MILLISECOND INT64_C(1000000)
#define SECOND INT64_C(1000000000)
#define NEVER INT64_MAX

static inline int64_t clock_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * SECOND + now.tv_nsec;
}

static inline int64_t deadline_after(int64_t start, int64_t timeout_ms) {
  return timeout_ms >= (NEVER - start) / MILLISECOND ? NEVER : start + timeout_ms * MILLISECOND;
}

static inline int64_t timeout_extended(int64_t timeout_ms, int64_t more_ms) {
  return timeout_ms < INT64_MAX - more_ms ? timeout_ms + more_ms : timeout_ms;
}

static inline int64_t deadline_in(int64_t timeout_ms) {
  return deadline_after(clock_now(), timeout_ms);
}

/* What is left, rounded up and cut to fit poll(). Zero once the deadline has passed. */
static inline int deadline_left_ms(int64_t deadline) {
  int64_t left = deadline - clock_now();
  if (left <= 0)
    return 0;
  return left / MILLISECOND >= INT32_MAX ? INT32_MAX : (int)(left / MILLISECOND + 1);
}

/* The CPU's own counter: a third of the clock's cost, in units that only two moments can give. */
static inline uint64_t clock_ticks(void) {
#ifdef __x86_64__
  return __builtin_ia32_rdtsc();
#else
  uint64_t ticks;
  __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
  return ticks;
#endif
}

struct moment {
  uint64_t ticks;
  int64_t wall_time; /* nanoseconds since 1970 */
};

static inline struct moment moment_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  return (struct moment){clock_ticks(), now.tv_sec * SECOND + now.tv_nsec};
}

static inline struct timespec timespec_of(int64_t nanoseconds) {
  return (struct timespec){nanoseconds / SECOND, nanoseconds % SECOND};
}

/* For polling: each pause is half as long again, up to about 50 ms. */
static inline int64_t longer_pause(int64_t pause) {
  return pause < 40 * MILLISECOND ? pause + pause / 2 : pause;
}

/* A signal may cut it short. */
static inline void clock_nap(int64_t nanoseconds) {
  struct timespec length = timespec_of(nanoseconds);
  nanosleep(&length, NULL);
}
