/* Blocking communicators: what they spare, and how a thread that is inside one is freed. */
#include "contract.h"

#include <pthread.h>

static ncclComm_t open_blocking(bool shares_with_children) {
  ncclComm_t communicator = NULL;
  ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
  config.splitShare = shares_with_children;
  use_gpu();
  SUCCEEDS(ncclCommInitRankConfig(&communicator, rank_count, share_id(), this_rank, &config));
  return communicator;
}

static ncclResult_t sum_on(ncclComm_t communicator, int *data, CUstream stream) {
  return ncclAllReduce(data, data, 1, ncclInt32, ncclSum, communicator, stream);
}

/* So there a nonblocking communicator protects no caller from a full queue. */
static void a_launch_is_inline_if_blocking_or_before_2_23(void) {
  ncclComm_t blocking = open_blocking(false), nonblocking = open_communicator();
  int *data = device_integers(1, 1);
  SUCCEEDS(sum_on(blocking, data, NULL));
  ncclResult_t result = sum_on(nonblocking, data, NULL);
  EXPECT(result == ncclSuccess || nccl_version() >= NCCL_VERSION(2, 23, 0));
  SUCCEEDS(settle(nonblocking, result));
  EXPECT_INTEGERS(data, 1, 4, 0);
  free_device(data);
  close_communicator(blocking);
  close_communicator(nonblocking);
}

static atomic_bool has_returned;

/* No peer joins it, so it blocks: in connecting, or else on the stream. */
static void *sum_alone(void *communicator) {
  use_gpu();
  int *data = device_integers(1, 1);
  (void)sum_on(communicator, data, NULL);
  SUCCEEDS(cuStreamSynchronize(NULL));
  has_returned = true;
  return data;
}

static pthread_t start_blocked_thread(ncclComm_t communicator) {
  pthread_t thread;
  SUCCEEDS(pthread_create(&thread, NULL, sum_alone, communicator));
  sleep_ms(10 * LONG_ENOUGH_TO_RUN_MS);
  EXPECT(!has_returned);
  return thread;
}

static void an_abort_in_a_group_frees_a_blocked_thread_first(void) {
  if (nccl_version() < NCCL_VERSION(2, 22, 3))
    skip_case("it needs NCCL 2.22");
  ncclComm_t communicator = open_blocking(false);
  void *data = NULL;
  if (this_rank == 0) {
    pthread_t thread = start_blocked_thread(communicator);
    SUCCEEDS(ncclGroupStart());
    SUCCEEDS(ncclCommAbort(communicator));
    SUCCEEDS(pthread_join(thread, &data));
    SUCCEEDS(ncclGroupEnd());
    free_device(data);
  }
  meet_ranks();
  if (this_rank != 0)
    SUCCEEDS(ncclCommAbort(communicator));
}

static void before_2_22_aborting_a_child_that_shares_frees_the_parents_thread(void) {
  if (nccl_version() >= NCCL_VERSION(2, 22, 3))
    skip_case("it needs an NCCL before 2.22");
  ncclComm_t parent = open_blocking(true), child = NULL;
  void *data = NULL;
  SUCCEEDS(ncclCommSplit(parent, this_rank, 0, &child, NULL));
  if (this_rank == 0) {
    pthread_t thread = start_blocked_thread(parent);
    SUCCEEDS(ncclCommAbort(child));
    SUCCEEDS(pthread_join(thread, &data));
    free_device(data);
  }
  meet_ranks();
  if (this_rank != 0)
    SUCCEEDS(ncclCommAbort(child));
  SUCCEEDS(ncclCommAbort(parent));
}

/* Staging waits in a kernel for this reason. */
static void a_kernel_that_waits_holds_back_only_its_stream(void) {
  ncclComm_t communicator = open_blocking(false);
  CUstream waiting = new_stream(), other = new_stream();
  int *data = device_integers(2, 1);
  SUCCEEDS(sum_on(communicator, data, waiting));
  SUCCEEDS(cuMemsetD8Async((uintptr_t)&data[1], 0, sizeof *data, other));
  SUCCEEDS(cuCtxSynchronize());
  if (this_rank == 0) {
    SUCCEEDS(sum_on(communicator, data, waiting));
    SUCCEEDS(cuMemsetD8Async((uintptr_t)&data[1], 0, sizeof *data, other));
    SUCCEEDS(cuStreamSynchronize(other));
    EXPECT_EQUAL(cuStreamQuery(waiting), CUDA_ERROR_NOT_READY);
  }
  meet_ranks();
  if (this_rank != 0)
    SUCCEEDS(sum_on(communicator, data, waiting));
  EXPECT_INTEGERS(data, 2, 4, -4);
  free_device(data);
  close_communicator(communicator);
  SUCCEEDS(cuStreamDestroy(waiting));
  SUCCEEDS(cuStreamDestroy(other));
}

/* Without NVLink between the ranks, NCCL gives no window and this shows nothing. */
static void from_2_29_7_an_abort_stops_a_kernel_on_a_window(void) {
  ncclResult_t (*allocate)(void **, size_t) = NULL, (*release)(void *) = NULL;
  ncclResult_t (*open_window)(ncclComm_t, void *, size_t, void **, int) = NULL;
  if (nccl_version() < NCCL_VERSION(2, 29, 7))
    skip_case("it needs NCCL 2.29.7");
  ncclComm_t communicator = open_blocking(false);
  void *data = NULL, *window = NULL;
  EXPECT(find_function("ncclMemAlloc", &allocate));
  EXPECT(find_function("ncclMemFree", &release));
  EXPECT(find_function("ncclCommWindowRegister", &open_window));
  SUCCEEDS(allocate(&data, 100));
  SUCCEEDS(open_window(communicator, data, 100, &window, 1));
  for (int call = this_rank; call < 2; call++)
    SUCCEEDS(sum_float(communicator, data));
  sleep_ms(10 * LONG_ENOUGH_TO_RUN_MS);
  meet_ranks();
  SUCCEEDS(ncclCommAbort(communicator));
  SUCCEEDS(cuStreamSynchronize(NULL));
  SUCCEEDS(release(data));
}

const struct contract_case blocking_cases[] = {
    CASE(a_launch_is_inline_if_blocking_or_before_2_23, 2),
    CASE(an_abort_in_a_group_frees_a_blocked_thread_first, 2),
    CASE(before_2_22_aborting_a_child_that_shares_frees_the_parents_thread, 2),
    CASE(a_kernel_that_waits_holds_back_only_its_stream, 2),
    CASE(from_2_29_7_an_abort_stops_a_kernel_on_a_window, 2),
    {0},
};
