#include "transport/ucx/library.h"

#include "base/numbers.h"
#include "transport/ucx.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

struct ucp_functions ucp;
_Thread_local bool ucp_is_quiet;

static _Thread_local char last_error[256];
static struct saved_error loading;
static bool user_wants_log;

static ucs_log_func_rc_t take_log(const char *file, unsigned line, const char *function,
                                  ucs_log_level_t level,
                                  const ucs_log_component_config_t *component, const char *format,
                                  va_list arguments) {
  (void)file, (void)line, (void)function, (void)component;
  if (!ucp_is_quiet || user_wants_log || level == UCS_LOG_LEVEL_FATAL)
    return UCS_LOG_FUNC_RC_CONTINUE;
  if (level == UCS_LOG_LEVEL_ERROR)
    vsnprintf(last_error, sizeof last_error, format, arguments);
  return UCS_LOG_FUNC_RC_STOP;
}

c10d_status ucp_check(ucs_status_t status, const char *what) {
  if (status != UCS_OK)
    error_set("%s: %s", what, last_error[0] ? last_error : ucp.ucs_status_string(status));
  last_error[0] = '\0';
  return status == UCS_OK ? C10D_OK : C10D_E_SYSTEM;
}

static sighandler_t handler_of(int signal) {
  struct sigaction action = {0};
  sigaction(signal, NULL, &action);
  return action.sa_handler;
}

/* Loading libucs takes SIGSEGV, SIGHUP and others, and gives this thread a stack for them. */
static void load(void) {
#define SYMBOL(name) SYMBOL_OF(ucp, name)
  static const struct symbol symbols[] = {UCP_FUNCTIONS(SYMBOL)};
  sighandler_t handlers[NSIG];
  stack_t stack;
  for (int signal = 1; signal < NSIG; signal++)
    handlers[signal] = handler_of(signal);
  sigaltstack(NULL, &stack);
  error_save(&loading, shared_library_load("libucp.so.0", RTLD_LOCAL, symbols, LENGTH(symbols)));
  sigaltstack(&stack, NULL);
  for (int signal = 1; signal < NSIG && ucp.ucs_debug_disable_signal; signal++)
    if (handler_of(signal) != handlers[signal])
      ucp.ucs_debug_disable_signal(signal);
  if (loading.status != C10D_OK)
    return;
  user_wants_log = getenv("UCX_LOG_LEVEL") != NULL;
  shared_library_keep_own();
  ucp.ucs_log_push_handler(take_log);
}

c10d_status ucp_load(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, load);
  return error_restore(&loading);
}

c10d_status ucx_describe(char *text, size_t capacity) {
  TRY(ucp_load());
  snprintf(text, capacity, "%s", ucp.ucp_get_version_string());
  return C10D_OK;
}
