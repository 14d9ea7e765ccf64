#include "backends/nccl/library.h"

#include "backends/gpu/types.h"
#include "base/numbers.h"

#include <pthread.h>
#include <stdio.h>

#define OLDEST_VERSION NCCL_VERSION(2, 18, 0)

struct nccl_library nccl;

static pthread_once_t load_once = PTHREAD_ONCE_INIT;
static struct saved_error load_error;

c10d_status nccl_status(const char *what, ncclResult_t result) {
  if (result == ncclSuccess || result == ncclInProgress)
    return C10D_OK;
  const char *detail = nccl.ncclGetLastError(NULL);
  return FAIL(C10D_E_DEVICE, "%s failed: %s%s%s", what, nccl.ncclGetErrorString(result),
              *detail ? ": " : "", detail);
}

#define NCCL_SYMBOL(name) SYMBOL_OF(nccl, name)
#define LOAD(symbols) shared_library_load("libnccl.so.2", RTLD_LOCAL, symbols, LENGTH(symbols))

static c10d_status load_functions(void) {
  static const struct symbol always[] = {NCCL_FUNCTIONS(NCCL_SYMBOL)};
  static const struct symbol memory[] = {NCCL_SYMBOL(ncclMemAlloc) NCCL_SYMBOL(
      ncclMemFree) NCCL_SYMBOL(ncclCommRegister) NCCL_SYMBOL(ncclCommDeregister)};
  static const struct symbol moves[] = {NCCL_SYMBOL(ncclGather) NCCL_SYMBOL(ncclScatter)
                                            NCCL_SYMBOL(ncclAlltoAll)};
  static const struct symbol windows[] = {NCCL_SYMBOL(ncclCommWindowRegister)
                                              NCCL_SYMBOL(ncclCommWindowDeregister)};
  TRY(LOAD(always));
  if (nccl.version >= NCCL_WITH_MEMORY)
    TRY(LOAD(memory));
  if (nccl.version >= NCCL_WITH_ALLTOALL)
    TRY(LOAD(moves));
  return nccl.version >= NCCL_WITH_ABORTABLE_WINDOWS ? LOAD(windows) : C10D_OK;
}

/* The version comes first, so that an old NCCL is refused for that, and not for a function. */
static c10d_status load(void) {
  static const struct symbol version[] = {NCCL_SYMBOL(ncclGetVersion)};
  if (LOAD(version) != C10D_OK)
    return FAIL(C10D_E_UNSUPPORTED,
                "NCCL did not load (%s); install it, or add its directory to LD_LIBRARY_PATH",
                c10d_last_error());
  nccl.ncclGetVersion(&nccl.version);
  if (nccl.version < OLDEST_VERSION)
    return FAIL(C10D_E_UNSUPPORTED, "NCCL %d.%d.%d is too old; install %d.%d.%d or later",
                VERSION_PARTS(nccl.version), VERSION_PARTS(OLDEST_VERSION));
  return load_functions();
}

static void load_and_save(void) {
  error_save(&load_error, load());
}

c10d_status nccl_load(void) {
  pthread_once(&load_once, load_and_save);
  return error_restore(&load_error);
}

c10d_status nccl_describe(char *text, size_t capacity) {
  TRY(nccl_load());
  snprintf(text, capacity, "%d.%d.%d", VERSION_PARTS(nccl.version));
  return C10D_OK;
}
