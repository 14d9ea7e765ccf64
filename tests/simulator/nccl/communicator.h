/* The simulated libnccl.so.2: a communicator, and how entry points use one. */
#pragma once

#include "arithmetic.h"
#include "links.h"
#include "simulator.h"

#include <nccl.h>
#include <pthread.h>
#include <stdatomic.h>

#define MAX_OPERATORS 64

#define RETURN_IF_NCCL_FAILED(call)                                                                \
  do {                                                                                             \
    ncclResult_t call_result = (call);                                                             \
    if (call_result != ncclSuccess)                                                                \
      return call_result;                                                                          \
  } while (0)

/* A reduction as a kernel sees it. */
struct reduction {
  ncclDataType_t type;
  ncclRedOp_t combine; /* ncclSum, ncclProd, ncclMax or ncclMin */
  bool premultiply;    /* by `factor`, or by what `factor_address` holds when the kernel runs */
  bool divide;         /* the integer sum, by the number of ranks */
  uint64_t factor;
  const void *factor_address;
};

typedef ncclResult_t (*communicator_job)(ncclComm_t communicator, void *data);

struct ncclComm {
  struct ncclComm *next;
  int rank, size, device;
  int lowest_compute_capability;
  bool blocking, finalized, in_group;
  bool shares_with_children;
  uint64_t family;     /* those that share resources, and so an abort, have the same */
  atomic_int launches; /* that have not run yet */
  atomic_int windows;  /* ever registered */
  bool collectives_connected, peer_connected[MAX_RANKS][2];
  atomic_int graph_references; /* captured kernels whose graphs still exist */
  atomic_bool in_use;
  _Atomic ncclResult_t state;        /* of the latest call; errors stick if not `blocking` */
  _Atomic ncclResult_t kernel_state; /* errors raised while kernels ran */
  struct links *links;
  struct simulator_mark
      last_kernel; /* a communicator's kernels run in order, whatever their streams */
  struct reduction operators[MAX_OPERATORS]; /* a slot without `premultiply` is free */

  bool job_started;
  pthread_t job_thread;
  communicator_job job;
  void *job_data;
};

ncclComm_t communicator_create(const ncclUniqueId *id, int rank, int size, int device,
                               bool blocking);

/* Puts a child in its parent's family, if that shares its resources. */
void communicator_inherit(ncclComm_t child, ncclComm_t parent);

/* From any thread: makes its kernels and blocked calls give up, and those of its family. */
void communicator_raise_abort_flag(ncclComm_t communicator);

/* Stops the communicator's job and kernels, waits for them and for its graphs, and frees it. */
void communicator_reclaim(ncclComm_t communicator);

/* For jobs: fills in the other ranks' entries of `all`. False once aborted. */
bool communicator_share(ncclComm_t communicator, void *all, size_t entry_bytes);

/* Every entry point that takes a communicator lies between these two, which catch stale handles and
 * concurrent use. `enter` fails unless the communicator is ready; `leave` passes `result` on. */
ncclResult_t communicator_enter(ncclComm_t communicator, const char *function);
ncclResult_t communicator_leave(ncclComm_t communicator, ncclResult_t result);

/* `enter` for the calls that work in any state. */
void communicator_claim(ncclComm_t communicator, const char *function);

/* `leave` for the calls whose errors stick to a nonblocking communicator. */
ncclResult_t communicator_leave_sticky(ncclComm_t communicator, ncclResult_t result);

/* Runs `job` now, or for a nonblocking communicator later on a thread, giving ncclInProgress. */
ncclResult_t communicator_run(ncclComm_t communicator, communicator_job job, void *data);

/* With NULL, by any communicator. */
bool is_registered(ncclComm_t communicator, const void *address);

/* Tells apart the places in the communicator's windows. It is 0 outside them. */
uint64_t window_offset(ncclComm_t communicator, const void *address);

/* Drops `handle`, or with NULL all of the communicator's, and says how many that were. */
size_t drop_registrations(ncclComm_t communicator, const void *handle);

ncclResult_t check_type(ncclDataType_t type);

/* Checks an op against a collective's type, and says what its kernel does. */
ncclResult_t lower_operator(ncclComm_t communicator, ncclRedOp_t op, ncclDataType_t type,
                            struct reduction *out);

int simulated_version(void);
ncclResult_t make_id(ncclUniqueId *id);

/* Sets the text of ncclGetLastError and returns `result`. */
ncclResult_t warn(ncclResult_t result, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
