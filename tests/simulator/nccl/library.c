/* The entry points that need no communicator. */
#include "communicator.h"
#include "versions.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#define DEFAULT_VERSION NCCL_VERSION(2, 28, 9)

static pthread_mutex_t last_error_lock = PTHREAD_MUTEX_INITIALIZER;
static char last_error[256];

/* Calls into the driver only if the variable is set, as the loader may still be starting up. */
UNINSTRUMENTED int simulated_version(void) {
  const char *name = "SIMULATED_NCCL_VERSION";
  return getenv(name) ? (int)simulator_setting(name, DEFAULT_VERSION) : DEFAULT_VERSION;
}

UNINSTRUMENTED bool version_has(int first_version) {
  const char *lacking = getenv("SIMULATED_RANK_WITHOUT_NCCL");
  const char *rank = getenv("RANK");
  return !(lacking && rank && strcmp(lacking, rank) == 0) && simulated_version() >= first_version;
}

ncclResult_t warn(ncclResult_t result, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  pthread_mutex_lock(&last_error_lock);
  (void)vsnprintf(last_error, sizeof last_error, format, arguments);
  pthread_mutex_unlock(&last_error_lock);
  va_end(arguments);
  return result;
}

static ncclResult_t get_version(int *version) {
  if (!version)
    return ncclInvalidArgument;
  *version = simulated_version();
  return ncclSuccess;
}
EXPORT_SINCE(2, 3, 4, ncclGetVersion, get_version)

ncclResult_t make_id(ncclUniqueId *id) {
  if (getrandom(id, sizeof *id, 0) != (ssize_t)sizeof *id)
    return warn(ncclSystemError, "no random bytes for an id");
  return ncclSuccess;
}

ncclResult_t ncclGetUniqueId(ncclUniqueId *id) {
  if (simulator_inject(__func__))
    return warn(ncclSystemError, "injected failure of %s", __func__);
  return make_id(id);
}

const char *ncclGetErrorString(ncclResult_t result) {
  switch (result) {
  case ncclSuccess: return "no error";
  case ncclUnhandledCudaError: return "unhandled cuda error";
  case ncclSystemError: return "unhandled system error";
  case ncclInternalError: return "internal error";
  case ncclInvalidArgument: return "invalid argument";
  case ncclInvalidUsage: return "invalid usage";
  case ncclRemoteError: return "remote process exited or there was a network error";
  case ncclInProgress: return "NCCL operation in progress";
  default: return "unknown result code";
  }
}

/* One text for the whole process, whichever communicator is passed. */
const char *ncclGetLastError(ncclComm_t communicator) {
  static _Thread_local char copy[sizeof last_error];
  (void)communicator;
  pthread_mutex_lock(&last_error_lock);
  memcpy(copy, last_error, sizeof copy);
  pthread_mutex_unlock(&last_error_lock);
  return copy;
}
