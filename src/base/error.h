/* Failures: a status goes up the stack, and its message waits in the thread for c10d_last_error. */
#pragma once

#include <c10d/status.h>

enum { ERROR_CAPACITY = 1024 };

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/* The arguments may include c10d_last_error(). */
__attribute__((cold)) PRINTF_LIKE(1) void error_set(const char *format, ...);

/* Appends errno's text, and returns C10D_E_MEMORY or C10D_E_SYSTEM. */
__attribute__((cold)) PRINTF_LIKE(1) c10d_status error_set_errno(const char *format, ...);

/* Macros, so that static analysis sees that the result is never C10D_OK. */
#define FAIL(status, ...) (error_set(__VA_ARGS__), (status))
#define FAIL_ERRNO(...)                                                                            \
  (error_set_errno(__VA_ARGS__) == C10D_E_MEMORY ? C10D_E_MEMORY : C10D_E_SYSTEM)
#define FAIL_MEMORY(what) FAIL(C10D_E_MEMORY, "out of memory for %s", what)

/* Returns from the calling function if `call` fails. */
#define TRY(call)                                                                                  \
  do {                                                                                             \
    c10d_status tried_ = (call);                                                                   \
    if (__builtin_expect(tried_ != C10D_OK, 0))                                                    \
      return tried_;                                                                               \
  } while (0)

/* Puts "context: " before the message of a failure, and returns `status` either way. */
static inline c10d_status error_within(const char *context, c10d_status status) {
  if (status != C10D_OK)
    error_set("%s: %s", context, c10d_last_error());
  return status;
}

/* A failure, kept for another thread or for later. */
struct saved_error {
  c10d_status status;
  char message[ERROR_CAPACITY];
};

void error_save(struct saved_error *saved, c10d_status status);
c10d_status error_restore(const struct saved_error *saved);

c10d_status options_check_reserved(const int *reserved, size_t count);
