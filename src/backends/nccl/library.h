/* libnccl.so.2, loaded on first use. */
#pragma once

#include "device/shared_library.h"

#include <nccl.h>

/* Whatever is added here needs a stand-in in tests/simulator. */
#define NCCL_FUNCTIONS(X)                                                                          \
  X(ncclGetVersion)                                                                                \
  X(ncclGetErrorString)                                                                            \
  X(ncclGetLastError)                                                                              \
  X(ncclGetUniqueId)                                                                               \
  X(ncclCommInitRankConfig)                                                                        \
  X(ncclCommGetAsyncError)                                                                         \
  X(ncclCommFinalize)                                                                              \
  X(ncclCommDestroy)                                                                               \
  X(ncclCommAbort)                                                                                 \
  X(ncclRedOpCreatePreMulSum)                                                                      \
  X(ncclRedOpDestroy)                                                                              \
  X(ncclAllReduce)

struct nccl_library {
  NCCL_FUNCTIONS(FUNCTION_POINTER)
  int version; /* as NCCL_VERSION() makes it */
};

extern struct nccl_library nccl;

/* For printing a version with "%d.%d.%d". */
#define VERSION_PARTS(version) (version) / 10000, (version) / 100 % 100, (version) % 100

/* C10D_E_UNSUPPORTED if NCCL is missing or too old. */
c10d_status nccl_load(void);

/* C10D_OK, or C10D_E_DEVICE with NCCL's own text. */
c10d_status nccl_status(const char *what, ncclResult_t result);
