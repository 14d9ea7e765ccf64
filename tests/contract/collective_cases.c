/* Where the collectives put their data, and what groups, messages, splits and NCCL's memory do.
 * Rank r's inputs are the integers from 100 * r on. */
#include "contract.h"

#define BLOCK 2
#define ROOT 1
#define ALL (BLOCK * rank_count)

/* Entry points that older headers or libraries lack are looked up by name. */
typedef ncclResult_t all_to_all_function(const void *, void *, size_t, ncclDataType_t, ncclComm_t,
                                         cudaStream_t);
typedef ncclResult_t rooted_function(const void *, void *, size_t, ncclDataType_t, int, ncclComm_t,
                                     cudaStream_t);

static int *own_inputs(void) {
  return device_integers(ALL, 100 * this_rank);
}

/* Block r holds rank r's inputs from `offset` on. */
static void expect_a_block_of_each_rank(const int *data, int offset) {
  for (int rank = 0; rank < rank_count; rank++)
    EXPECT_INTEGERS(data + rank * BLOCK, BLOCK, 100 * rank + offset, 1);
}

static void rooted_calls_ignore_the_buffer_that_only_the_root_uses(void) {
  ncclComm_t communicator = open_communicator();
  int *data = own_inputs();
  int *at_root = this_rank == ROOT ? data : NULL;
  SUCCEEDS(settle(communicator,
                  ncclReduce(data, at_root, BLOCK, ncclInt32, ncclSum, ROOT, communicator, NULL)));
  EXPECT_INTEGERS(data, BLOCK, at_root ? 300 : 100 * this_rank, at_root ? 3 : 1);
  SUCCEEDS(settle(communicator,
                  ncclBroadcast(at_root, data, BLOCK, ncclInt32, ROOT, communicator, NULL)));
  EXPECT_INTEGERS(data, BLOCK, 300, 3);
  free_device(data);
  close_communicator(communicator);
}

static void in_place_is_at_the_block_of_this_rank(void) {
  ncclComm_t communicator = open_communicator();
  int *data = own_inputs();
  int *block = data + this_rank * BLOCK;
  SUCCEEDS(settle(communicator,
                  ncclReduceScatter(data, block, BLOCK, ncclInt32, ncclSum, communicator, NULL)));
  EXPECT_INTEGERS(block, BLOCK, 300 + 3 * this_rank * BLOCK, 3);
  SUCCEEDS(settle(communicator, ncclAllGather(block, data, BLOCK, ncclInt32, communicator, NULL)));
  EXPECT_INTEGERS(data, ALL, 300, 3);
  free_device(data);
  close_communicator(communicator);
}

static void alltoall_gather_and_scatter_exist_from_2_28_3(void) {
  all_to_all_function *all_to_all = NULL;
  rooted_function *gather = NULL, *scatter = NULL;
  bool exist = nccl_version() >= NCCL_VERSION(2, 28, 3);
  EXPECT_EQUAL(find_function("ncclAlltoAll", &all_to_all), exist);
  EXPECT_EQUAL(find_function("ncclGather", &gather), exist);
  EXPECT_EQUAL(find_function("ncclScatter", &scatter), exist);
  if (!all_to_all || !gather || !scatter)
    return;
  ncclComm_t communicator = open_communicator();
  int *in = own_inputs(), *out = own_inputs();
  SUCCEEDS(settle(communicator, all_to_all(in, out, BLOCK, ncclInt32, communicator, NULL)));
  expect_a_block_of_each_rank(out, this_rank * BLOCK);
  SUCCEEDS(settle(communicator, gather(in, out, BLOCK, ncclInt32, ROOT, communicator, NULL)));
  expect_a_block_of_each_rank(out, this_rank == ROOT ? 0 : this_rank * BLOCK);
  SUCCEEDS(settle(communicator, scatter(in, out, BLOCK, ncclInt32, ROOT, communicator, NULL)));
  EXPECT_INTEGERS(out, BLOCK, 100 * ROOT + this_rank * BLOCK, 1);
  free_device(in);
  free_device(out);
  close_communicator(communicator);
}

/* ---- Groups and messages ---- */

static void messages_match_in_order_even_when_empty_or_to_oneself(void) {
  ncclComm_t communicator = open_communicator();
  int *in = own_inputs(), *out = own_inputs();
  SUCCEEDS(ncclGroupStart());
  for (int peer = 0; peer < rank_count; peer++) {
    SUCCEEDS(ncclSend(in, 1, ncclInt32, peer, communicator, NULL));
    SUCCEEDS(ncclSend(in, 0, ncclInt32, peer, communicator, NULL));
    SUCCEEDS(ncclSend(in + 1, 1, ncclInt32, peer, communicator, NULL));
    SUCCEEDS(ncclRecv(out + peer * BLOCK, 1, ncclInt32, peer, communicator, NULL));
    SUCCEEDS(ncclRecv(out, 0, ncclInt32, peer, communicator, NULL));
    SUCCEEDS(ncclRecv(out + peer * BLOCK + 1, 1, ncclInt32, peer, communicator, NULL));
  }
  SUCCEEDS(settle(communicator, ncclGroupEnd()));
  expect_a_block_of_each_rank(out, 0);
  free_device(in);
  free_device(out);
  close_communicator(communicator);
}

static void a_send_to_oneself_needs_its_receive_in_the_group(void) {
  ncclComm_t communicator = open_communicator();
  int *data = own_inputs();
  EXPECT_EQUAL(settle(communicator, ncclSend(data, 1, ncclInt32, 0, communicator, NULL)),
               ncclInvalidUsage);
  SUCCEEDS(ncclCommAbort(communicator));
  free_device(data);
}

static void a_first_message_is_in_progress_until_the_peer_calls(void) {
  ncclComm_t communicator = open_communicator();
  int *data = own_inputs();
  ncclResult_t state = ncclSuccess;
  if (this_rank == 0) {
    EXPECT_EQUAL(ncclSend(data, 1, ncclInt32, 1, communicator, NULL), ncclInProgress);
    sleep_ms(LONG_ENOUGH_TO_RUN_MS);
    SUCCEEDS(ncclCommGetAsyncError(communicator, &state));
    EXPECT_EQUAL(state, ncclInProgress);
  }
  meet_ranks();
  if (this_rank == 1)
    state = ncclRecv(data, 1, ncclInt32, 0, communicator, NULL);
  SUCCEEDS(settle(communicator, state));
  EXPECT_INTEGERS(data, 1, 0, 0);
  free_device(data);
  close_communicator(communicator);
}

static void a_group_is_enqueued_at_its_outermost_end_on_all_its_streams(void) {
  ncclComm_t communicator = open_communicator();
  CUstream streams[] = {new_stream(), new_stream()};
  int *data = own_inputs();
  SUCCEEDS(ncclGroupStart());
  SUCCEEDS(ncclGroupStart());
  for (int i = 0; i < 2; i++)
    SUCCEEDS(ncclAllReduce(data + i, data + i, 1, ncclInt32, ncclSum, communicator, streams[i]));
  SUCCEEDS(ncclGroupEnd());
  EXPECT_INTEGERS(data, 2, 100 * this_rank, 1);
  SUCCEEDS(settle(communicator, ncclGroupEnd()));
  int second = 0;
  SUCCEEDS(cuMemcpyAsync((uintptr_t)&second, (uintptr_t)(data + 1), sizeof second, streams[1]));
  EXPECT_EQUAL(second, 102);
  EXPECT_INTEGERS(data, 2, 100, 2);
  EXPECT_EQUAL(ncclGroupEnd(), ncclInvalidUsage);
  free_device(data);
  close_communicator(communicator);
  for (int i = 0; i < 2; i++)
    SUCCEEDS(cuStreamDestroy(streams[i]));
}

static void a_bad_call_discards_its_group(void) {
  ncclComm_t communicator = open_communicator();
  int *data = own_inputs();
  SUCCEEDS(ncclGroupStart());
  SUCCEEDS(ncclAllReduce(data, data, 1, ncclInt32, ncclSum, communicator, NULL));
  EXPECT_EQUAL(ncclSend(data + 1, 1, ncclInt32, rank_count, communicator, NULL),
               ncclInvalidArgument);
  EXPECT_EQUAL(ncclGroupEnd(), ncclInvalidArgument);
  EXPECT_INTEGERS(data, 1, 100 * this_rank, 0);
  SUCCEEDS(ncclCommAbort(communicator));
  free_device(data);
}

static void one_rank_launches_inside_a_group(void) {
  ncclComm_t communicator = open_communicator();
  int *data = own_inputs();
  SUCCEEDS(ncclGroupStart());
  SUCCEEDS(ncclAllGather(data + 1, data, 1, ncclInt32, communicator, NULL));
  EXPECT_INTEGERS(data, 2, 1, 0);
  SUCCEEDS(settle(communicator, ncclGroupEnd()));
  free_device(data);
  close_communicator(communicator);
}

/* ---- Splits and memory ---- */

static void a_split_orders_by_key_and_ends_when_the_parent_settles(void) {
  ncclComm_t parent = open_communicator(), child = NULL;
  int color = this_rank == 1 ? NCCL_SPLIT_NOCOLOR : 7;
  ncclResult_t started = ncclCommSplit(parent, color, -this_rank, &child, NULL);
  EXPECT(started == ncclSuccess || started == ncclInProgress);
  SUCCEEDS(settle(parent, ncclInProgress));
  EXPECT_EQUAL(child == NULL, this_rank == 1);
  if (child) {
    int *data = own_inputs();
    SUCCEEDS(settle(child, ncclInProgress));
    SUCCEEDS(settle(child, ncclBroadcast(data, data, 1, ncclInt32, 0, child, NULL)));
    EXPECT_INTEGERS(data, 1, 200, 0);
    free_device(data);
    close_communicator(child);
  }
  close_communicator(parent);
}

static void registered_memory_from_nccl_serves_collectives_from_2_19(void) {
  ncclResult_t (*allocate)(void **, size_t) = NULL, (*release)(void *) = NULL;
  ncclResult_t (*enroll)(ncclComm_t, void *, size_t, void **) = NULL;
  ncclResult_t (*withdraw)(ncclComm_t, void *) = NULL;
  bool exist = nccl_version() >= NCCL_VERSION(2, 19, 1);
  EXPECT_EQUAL(find_function("ncclMemAlloc", &allocate), exist);
  EXPECT_EQUAL(find_function("ncclMemFree", &release), exist);
  EXPECT_EQUAL(find_function("ncclCommRegister", &enroll), exist);
  EXPECT_EQUAL(find_function("ncclCommDeregister", &withdraw), exist);
  if (!allocate || !release || !enroll || !withdraw)
    return;
  ncclComm_t communicator = open_communicator();
  void *data = NULL, *handle = NULL;
  SUCCEEDS(allocate(&data, sizeof(int)));
  SUCCEEDS(enroll(communicator, data, sizeof(int), &handle));
  SUCCEEDS(cuMemsetD8Async((uintptr_t)data, 1, sizeof(int), NULL));
  SUCCEEDS(
      settle(communicator, ncclAllReduce(data, data, 1, ncclInt32, ncclSum, communicator, NULL)));
  EXPECT_INTEGERS(data, 1, 0x02020202, 0);
  SUCCEEDS(withdraw(communicator, handle));
  SUCCEEDS(release(data));
  close_communicator(communicator);
}

const struct contract_case collective_cases[] = {
    CASE(rooted_calls_ignore_the_buffer_that_only_the_root_uses, 3),
    CASE(in_place_is_at_the_block_of_this_rank, 3),
    CASE(alltoall_gather_and_scatter_exist_from_2_28_3, 3),
    CASE(messages_match_in_order_even_when_empty_or_to_oneself, 2),
    CASE(a_send_to_oneself_needs_its_receive_in_the_group, 1),
    CASE(a_first_message_is_in_progress_until_the_peer_calls, 2),
    CASE(a_group_is_enqueued_at_its_outermost_end_on_all_its_streams, 2),
    CASE(a_bad_call_discards_its_group, 2),
    CASE(one_rank_launches_inside_a_group, 1),
    CASE(a_split_orders_by_key_and_ends_when_the_parent_settles, 3),
    CASE(registered_memory_from_nccl_serves_collectives_from_2_19, 2),
    {0},
};
