/* The contract suite states what c10d assumes of the CUDA driver and NCCL. It must pass on the real
 * libraries and on the simulator alike, and uses neither c10d nor Check. */
#pragma once

#include <cuda.h>
#include <nccl.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define MAX_CASE_RANKS 3
#define LONG_ENOUGH_TO_RUN_MS 50

/* Each rank of each case is a new process. Lists of cases end with a zeroed one. */
struct contract_case {
  const char *name;
  void (*run)(void);
  int ranks;
  const char *violation; /* what the simulator must stop the case with, if anything */
};

#define CASE(function, ranks)                                                                      \
  { #function, function, ranks, NULL }

extern const struct contract_case driver_cases[], memory_cases[], communicator_cases[];
extern const struct contract_case reduction_cases[], collective_cases[], graph_cases[];
extern const struct contract_case blocking_cases[], context_cases[];
extern const struct contract_case strictness_cases[]; /* for the simulator alone */

extern int this_rank, rank_count;

#define EXPECT_EQUAL(actual, expected)                                                             \
  expect_equal((uint64_t)(actual), (uint64_t)(expected), #actual, __FILE__, __LINE__)
#define EXPECT(condition) EXPECT_EQUAL(!!(condition), 1)
#define SUCCEEDS(call) EXPECT_EQUAL(call, 0)
void expect_equal(uint64_t actual, uint64_t expected, const char *text, const char *file, int line);

/* All of the case's ranks must call it, before they have made anything. */
_Noreturn void skip_case(const char *reason);

/* Waits for the case's other ranks, without the GPU. */
void meet_ranks(void);

/* Gives every rank the same new id. */
ncclUniqueId share_id(void);

void sleep_ms(int milliseconds);

/* ---- fixtures.c ---- */

/* Makes this rank's GPU current. With too few GPUs, ranks pose as separate hosts and share one. */
void use_gpu(void);
void use_first_gpu(void);

void *device_copy_of(const void *data, size_t bytes);
void read_device(void *to, const void *from, size_t bytes); /* after all the GPU's work */
void free_device(void *data);
CUstream new_stream(void); /* not ordered against the default stream */

CUevent record_event(CUstream stream);
CUgraphExec end_capture(CUstream stream);
void *new_pinned(size_t bytes);

/* Device memory that holds first, first + 1, ... */
int *device_integers(int count, int first);

/* After all the GPU's work, `data` must hold first, first + step, ... */
#define EXPECT_INTEGERS(...) expect_integers(__FILE__, __LINE__, __VA_ARGS__)
void expect_integers(const char *file, int line, const int *data, int count, int first, int step);

/* Sets each byte of one integer, by way of stream-ordered memory. */
void fill_through_scratch(int *data, unsigned char byte, CUstream stream);

/* Sets the function pointer at `slot`, and says whether a loaded library has the name. */
bool find_function(const char *name, void *slot);

/* Holds a stream back until `open` is set. */
void close_gate(CUstream stream, atomic_bool *open);

ncclResult_t start_communicator(ncclComm_t *communicator, ncclUniqueId id, bool blocking);
ncclResult_t settle(ncclComm_t communicator, ncclResult_t result); /* polls ncclInProgress away */
ncclComm_t open_communicator(void);                                /* nonblocking, on use_gpu() */
void close_communicator(ncclComm_t communicator);

/* Sums one float in place on the default stream, and settles. */
ncclResult_t sum_float(ncclComm_t communicator, void *data);

int nccl_version(void);
bool gpu_reduces_float8(void);
