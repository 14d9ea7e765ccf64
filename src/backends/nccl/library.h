/* libnccl.so.2, loaded on first use. */
#pragma once

#include "base/shared_library.h"

#include <nccl.h>

/* Whatever is added here needs a stand-in in tests/simulator. */
#define NCCL_FUNCTIONS(X)                                                                          \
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
  X(ncclCommSplit)                                                                                 \
  X(ncclGroupStart)                                                                                \
  X(ncclGroupEnd)                                                                                  \
  X(ncclSend)                                                                                      \
  X(ncclRecv)                                                                                      \
  X(ncclBroadcast)                                                                                 \
  X(ncclAllGather)                                                                                 \
  X(ncclReduce)                                                                                    \
  X(ncclReduceScatter)                                                                             \
  X(ncclAllReduce)

#define NCCL_WITH_MEMORY NCCL_VERSION(2, 19, 1)
#define NCCL_WITH_GROUPED_ABORT NCCL_VERSION(2, 22, 3)
#define NCCL_WITH_IMPLICIT_ORDER NCCL_VERSION(2, 26, 2)
#define NCCL_WITH_ALLTOALL NCCL_VERSION(2, 28, 3)
#define NCCL_WITH_ABORTABLE_WINDOWS                                                                \
  NCCL_VERSION(2, 29, 7) /* 2.27 has windows, whose kernels never give up */
#define NCCL_WITH_PARTITIONS NCCL_VERSION(2, 30, 0) /* before, it knows a GPU by its bus id */

typedef ncclResult_t nccl_rooted_move(const void *in, void *out, size_t count, ncclDataType_t type,
                                      int root, ncclComm_t communicator, cudaStream_t stream);

struct nccl_library {
  FUNCTION_POINTER(ncclGetVersion)
  NCCL_FUNCTIONS(FUNCTION_POINTER)

  /* The rest are spelled out, as an older header lacks them. NULL before NCCL_WITH_MEMORY: */
  ncclResult_t (*ncclMemAlloc)(void **out, size_t bytes);
  ncclResult_t (*ncclMemFree)(void *data);
  ncclResult_t (*ncclCommRegister)(ncclComm_t communicator, void *data, size_t bytes,
                                   void **handle);
  ncclResult_t (*ncclCommDeregister)(ncclComm_t communicator, void *handle);

  /* NULL before NCCL_WITH_ALLTOALL: */
  nccl_rooted_move *ncclGather, *ncclScatter;
  ncclResult_t (*ncclAlltoAll)(const void *in, void *out, size_t count, ncclDataType_t type,
                               ncclComm_t communicator, cudaStream_t stream);

  /* NULL before NCCL_WITH_ABORTABLE_WINDOWS: */
  ncclResult_t (*ncclCommWindowRegister)(ncclComm_t communicator, void *data, size_t bytes,
                                         void **window, int flags);
  ncclResult_t (*ncclCommWindowDeregister)(ncclComm_t communicator, void *window);

  int version; /* as NCCL_VERSION() makes it; 0 if there is no NCCL at all */
};

extern struct nccl_library nccl;

/* For printing a version with "%d.%d.%d". */
#define VERSION_PARTS(version) (version) / 10000, (version) / 100 % 100, (version) % 100

/* C10D_E_UNSUPPORTED if NCCL is missing or too old. */
c10d_status nccl_load(void);

/* C10D_OK, for ncclInProgress too, or C10D_E_DEVICE with NCCL's own text. */
c10d_status nccl_status(const char *what, ncclResult_t result);
