/* Results must not depend on the caller's rounding mode, flush-to-zero flags or traps. Reading the
 * control register is cheap and writing it is not, so it is written only if it differs.
 *
 * Compilers move arithmetic across these calls. Keep it behind a function call or a volatile. */
#pragma once

#include <stdint.h>

#if defined(__x86_64__)

enum { FLOAT_MODE_CONTROLS = 0xffc0, FLOAT_MODE_DEFAULT = 0x1f80 };

static inline uint64_t float_mode_read(void) {
  uint32_t mode;
  __asm__ volatile("stmxcsr %0" : "=m"(mode));
  return mode;
}

static inline void float_mode_write(uint64_t mode) {
  uint32_t narrow = (uint32_t)mode;
  __asm__ volatile("ldmxcsr %0" : : "m"(narrow) : "memory");
}

#elif defined(__aarch64__)

enum { FLOAT_MODE_CONTROLS = 0x07c89f07, FLOAT_MODE_DEFAULT = 0 };

static inline uint64_t float_mode_read(void) {
  uint64_t mode;
  __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}

static inline void float_mode_write(uint64_t mode) {
  __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory");
}

#else
#error "c10d runs on x86-64 and aarch64"
#endif

/* Returns the caller's mode, for float_mode_leave. */
static inline uint64_t float_mode_enter(void) {
  uint64_t callers = float_mode_read();
  if ((callers & FLOAT_MODE_CONTROLS) != FLOAT_MODE_DEFAULT)
    float_mode_write(FLOAT_MODE_DEFAULT);
  return callers;
}

static inline void float_mode_leave(uint64_t callers) {
  if ((callers & FLOAT_MODE_CONTROLS) != FLOAT_MODE_DEFAULT)
    float_mode_write(callers);
}
