#include "base/error.h"

#include "base/text.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>

static _Thread_local char last_error[ERROR_CAPACITY];

const char *c10d_last_error(void) {
  return last_error;
}

const char *c10d_status_name(c10d_status status) {
#define NAME(code) [code] = #code
  static const char *const names[] = {
      NAME(C10D_OK),         NAME(C10D_E_ARGUMENT),    NAME(C10D_E_TYPE),
      NAME(C10D_E_FORMAT),   NAME(C10D_E_UNSUPPORTED), NAME(C10D_E_MEMORY),
      NAME(C10D_E_SYSTEM),   NAME(C10D_E_DEVICE),      NAME(C10D_E_RENDEZVOUS),
      NAME(C10D_E_MISMATCH), NAME(C10D_E_TIMEOUT),     NAME(C10D_E_PEER),
      NAME(C10D_E_ABORTED),
  };
#undef NAME
  return (unsigned)status < sizeof names / sizeof *names ? names[status] : "unknown status";
}

void error_set(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  text_format_printable(last_error, format, arguments);
  va_end(arguments);
}

c10d_status error_set_errno(const char *format, ...) {
  int cause = errno;
  va_list arguments;
  va_start(arguments, format);
  text_format_printable(last_error, format, arguments);
  va_end(arguments);
  char buffer[128];
  error_set("%s: %s%s", last_error, strerror_r(cause, buffer, sizeof buffer),
            cause == EMFILE ? " (raise the limit with `ulimit -n`)" : "");
  errno = cause;
  return cause == ENOMEM ? C10D_E_MEMORY : C10D_E_SYSTEM;
}

void error_save(struct saved_error *saved, c10d_status status) {
  saved->status = status;
  text_copy_printable(saved->message, sizeof saved->message, status == C10D_OK ? "" : last_error);
}

c10d_status error_restore(const struct saved_error *saved) {
  return saved->status == C10D_OK ? C10D_OK : FAIL(saved->status, "%s", saved->message);
}

c10d_status options_check_reserved(const int *reserved, size_t count) {
  for (size_t i = 0; i < count; i++)
    if (reserved[i] != 0)
      return FAIL(C10D_E_ARGUMENT, "the options' reserved members are not zero; start from {0}");
  return C10D_OK;
}
