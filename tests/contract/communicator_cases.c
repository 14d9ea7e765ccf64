/* A communicator's life, and its errors. */
#include "contract.h"

#include <stdlib.h>

static void set_up_is_in_progress_until_every_rank_joins(void) {
  ncclComm_t communicator = NULL;
  ncclRedOp_t op = ncclSum;
  float factor = 2;
  use_gpu();
  ncclUniqueId id = share_id();
  if (this_rank == 1)
    meet_ranks();
  ncclResult_t started = start_communicator(&communicator, id, false);
  if (this_rank == 0) {
    EXPECT_EQUAL(started, ncclInProgress);
    EXPECT_EQUAL(
        ncclRedOpCreatePreMulSum(&op, &factor, ncclFloat32, ncclScalarHostImmediate, communicator),
        ncclInvalidArgument);
    meet_ranks();
  }
  SUCCEEDS(settle(communicator, started));
  close_communicator(communicator);
}

static void abort_ends_a_set_up_that_a_rank_never_joins(void) {
  ncclComm_t communicator = NULL;
  use_gpu();
  ncclUniqueId id = share_id();
  if (this_rank == 0) {
    EXPECT_EQUAL(start_communicator(&communicator, id, false), ncclInProgress);
    sleep_ms(100);
    SUCCEEDS(ncclCommAbort(communicator));
  }
  meet_ranks();
}

static void the_environment_can_make_a_communicator_blocking(void) {
  ncclComm_t communicator = NULL;
  setenv("NCCL_COMM_BLOCKING", "1", 1);
  use_gpu();
  SUCCEEDS(start_communicator(&communicator, share_id(), false));
  close_communicator(communicator);
}

static void two_ranks_of_one_host_cannot_share_a_gpu(void) {
  ncclComm_t communicator = NULL;
  use_first_gpu();
  ncclResult_t started = start_communicator(&communicator, share_id(), false);
  EXPECT_EQUAL(settle(communicator, started), ncclInvalidUsage);
  EXPECT(strstr(ncclGetLastError(communicator), "GPU"));
  meet_ranks();
  SUCCEEDS(ncclCommAbort(communicator));
}

static void a_bad_argument_sticks_to_a_nonblocking_communicator(void) {
  ncclComm_t communicator = open_communicator();
  ncclResult_t state = ncclSuccess;
  void *data = device_copy_of(&(float){1}, sizeof(float));
  EXPECT_EQUAL(ncclAllReduce(data, data, 1, (ncclDataType_t)99, ncclSum, communicator, NULL),
               ncclInvalidArgument);
  SUCCEEDS(ncclCommGetAsyncError(communicator, &state));
  EXPECT_EQUAL(state, ncclInvalidArgument);
  EXPECT_EQUAL(sum_float(communicator, data), ncclInvalidArgument);
  SUCCEEDS(ncclCommAbort(communicator));
  free_device(data);
}

static void a_collective_of_no_elements_involves_no_peer(void) {
  ncclComm_t communicator = open_communicator();
  if (this_rank == 0)
    SUCCEEDS(settle(communicator,
                    ncclAllReduce(NULL, NULL, 0, ncclFloat32, ncclSum, communicator, NULL)));
  SUCCEEDS(cuCtxSynchronize());
  meet_ranks();
  close_communicator(communicator);
}

static void a_skipped_collective_hangs_until_abort_and_then_looks_complete(void) {
  ncclComm_t communicator = open_communicator();
  void *data = device_copy_of(&(float){1}, sizeof(float));
  SUCCEEDS(sum_float(communicator, data)); /* the first call connects the ranks */
  SUCCEEDS(cuCtxSynchronize());
  if (this_rank == 0) {
    SUCCEEDS(sum_float(communicator, data));
    sleep_ms(100);
    EXPECT_EQUAL(cuStreamQuery(NULL), CUDA_ERROR_NOT_READY);
  }
  meet_ranks();
  SUCCEEDS(ncclCommAbort(communicator));
  SUCCEEDS(cuStreamSynchronize(NULL));
  free_device(data);
}

const struct contract_case communicator_cases[] = {
    CASE(set_up_is_in_progress_until_every_rank_joins, 2),
    CASE(abort_ends_a_set_up_that_a_rank_never_joins, 2),
    CASE(the_environment_can_make_a_communicator_blocking, 2),
    CASE(two_ranks_of_one_host_cannot_share_a_gpu, 2),
    CASE(a_bad_argument_sticks_to_a_nonblocking_communicator, 1),
    CASE(a_collective_of_no_elements_involves_no_peer, 2),
    CASE(a_skipped_collective_hangs_until_abort_and_then_looks_complete, 2),
    {0},
};
