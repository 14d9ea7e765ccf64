/* Failures of CUDA calls. Most need the simulator, and all need two ranks or more. Each case ends
 * by freeing a tensor, which would hang if a kernel were still waiting for a peer. */
#include "ranks/gpu/tools.h"

#include "ranks/support/tour.h"

#include <signal.h>

static c10d_tensor put_ones(const struct rank *self) {
  return put_tensor(self, (float[]){1, 1}, 2, C10D_FLOAT32);
}

/* Whether the failure shows in the call or in the wait depends on timing. */
static c10d_status sum_and_sync(const struct rank *self, c10d_tensor tensor) {
  c10d_allreduce(self->group, tensor, tensor, C10D_SUM, NULL);
  return c10d_group_sync(self->group);
}

/* The argument is a setting of the last rank, which makes NCCL fail there. */
CASE_WITHOUT_GROUP(gpu_nccl_error_reaches_every_rank) {
  create_group_with_odd_last_rank(self, self->argument, 0);
  c10d_tensor tensor = put_ones(self);
  EXPECT_ERROR(sum_and_sync(self, tensor), is_last(self) ? C10D_E_DEVICE : C10D_E_PEER,
               "injected failure");
  drop_tensor(tensor);
}

/* The argument is the call that SIMULATED_FAILURE names. The simulator checks for leaks. */
CASE_WITHOUT_GROUP(gpu_tour_reports_a_failing_call) {
  c10d_status status = take_tour(self->device);
  EXPECT_THAT(status == C10D_E_DEVICE || status == C10D_E_MEMORY, "it gave %s",
              c10d_status_name(status));
  EXPECT_MESSAGE(self->argument);
}

static __typeof__(cuCtxPushCurrent) *real_push;
static _Thread_local bool next_push_fails; /* the watchdog enters the GPU too, at any time */

static CUresult push_or_fail(CUcontext context) {
  bool fails = next_push_fails;
  next_push_fails = false;
  return fails ? CUDA_ERROR_UNKNOWN : real_push(context);
}

/* Its next call must not be paired with the one that the others are in. */
CASE(gpu_rank_cannot_enter_its_gpu) {
  c10d_tensor tensor = put_ones(self);
  real_push = driver.cuCtxPushCurrent;
  driver.cuCtxPushCurrent = push_or_fail;
  EXPECT_OK(sum_and_sync(self, tensor));
  c10d_barrier(self->group, NULL); /* the failure may overtake its end */
  next_push_fails = is_last(self);
  c10d_allreduce(self->group, tensor, tensor, C10D_SUM, NULL);
  EXPECT_ERROR(sum_and_sync(self, tensor), is_last(self) ? C10D_E_DEVICE : C10D_E_PEER,
               "cuCtxPushCurrent");
  drop_tensor(tensor);
}

CASE_WITHOUT_GROUP(gpu_rank_skips_a_call) {
  create_group_with_odd_last_rank(self, NULL, 1000);
  c10d_tensor tensor = put_ones(self);
  EXPECT_OK(sum_and_sync(self, tensor));
  if (is_last(self))
    await_failure(self);
  EXPECT_ERROR(sum_and_sync(self, tensor), C10D_E_TIMEOUT, "rank 2");
  drop_tensor(tensor);
}

/* The last rank stops making calls. The others go on until an enqueue blocks inside NCCL: on the
 * first call if the argument is "connecting", and otherwise on the GPU's full queue. */
CASE_WITHOUT_GROUP(gpu_blocked_enqueue_has_a_deadline) {
  create_group_with_odd_last_rank(self, NULL, 0);
  c10d_tensor tensor = put_ones(self);
  c10d_status status = C10D_OK;
  EXPECT_OK(c10d_group_bind(self->group, self->device));
  if (strcmp(self->argument, "connecting") != 0)
    EXPECT_OK(sum_and_sync(self, tensor));
  if (is_last(self))
    await_failure(self);
  for (int i = 0; i < 100 && status == C10D_OK; i++)
    status = c10d_allreduce(self->group, tensor, tensor, C10D_SUM, &(c10d_call){.timeout_ms = 300});
  EXPECT_ERROR(status, C10D_E_TIMEOUT, "rank 1 (pid");
  drop_tensor(tensor);
}

/* The ranks' calls are compared in batches, and these differ in the middle of one. */
CASE(gpu_calls_differ_within_a_batch) {
  c10d_tensor tensor = put_ones(self);
  EXPECT_OK(sum_and_sync(self, tensor));
  EXPECT_OK(c10d_barrier(self->group, NULL));
  for (int call = 4; call < 400; call++)
    c10d_allreduce(self->group, tensor, tensor, call == 200 && is_last(self) ? C10D_MIN : C10D_MAX,
                   NULL);
  EXPECT_ERROR(c10d_group_sync(self->group), C10D_E_MISMATCH,
               "call 200 (allreduce): the op is MIN on rank 2");
  drop_tensor(tensor);
}

/* Rank 0 needs the others' checks, which only their watchdogs can start. */
CASE(gpu_one_rank_alone_waits) {
  c10d_tensor tensor = put_float(self, 1);
  c10d_work *work;
  int next = (self->rank + 1) % self->size, previous = (self->rank + self->size - 1) % self->size;
  c10d_transfer send = {tensor, next, 0}, receive = {put_float(self, 0), previous, 0};
  allreduce_on(self, NULL, tensor, C10D_SUM);
  EXPECT_OK(c10d_exchange(self->group, &send, 1, &receive, 1, &(c10d_call){.work = &work}));
  if (self->rank == 0) {
    EXPECT_OK(c10d_work_wait(work));
    enter_gpu(self);
    EXPECT(peek_float(receive.tensor) == (float)self->size);
    gpu_leave();
    c10d_group_abort(self->group);
  } else {
    c10d_work_release(work);
  }
  await_failure(self);
  drop_tensor(tensor);
  drop_tensor(receive.tensor);
}

/* The last rank dies with its kernel running, and more queued behind it on every rank. */
CASE(gpu_rank_is_killed_inside_an_allreduce) {
  c10d_tensor large = put_garbage(self, 1 << 20, C10D_INT32);
  c10d_work *first = NULL;
  EXPECT_OK(sum_and_sync(self, large));
  enter_gpu(self);
  c10d_status status =
      c10d_allreduce(self->group, large, large, C10D_SUM, &(c10d_call){.work = &first});
  for (int i = 0; i < 200 && status == C10D_OK; i++)
    status = c10d_allreduce(self->group, large, large, C10D_SUM, NULL);
  c10d_work_wait(first);
  if (is_last(self))
    raise(SIGKILL);
  c10d_allreduce(self->group, large, large, C10D_SUM, NULL);
  EXPECT_OK(CUDA(cuStreamSynchronize, NULL));
  EXPECT_ERROR(c10d_group_sync(self->group), C10D_E_PEER, "was lost");
  drop_tensor(large);
  gpu_leave();
}

/* The argument is the field. NCCL would complete most of these, with wrong data. */
CASE(gpu_calls_differ) {
  c10d_tensor whole = put_ones(self), tensor = whole;
  float on_host[] = {1, 1};
  const char *field = is_last(self) ? self->argument : "";
  c10d_work *work;
  EXPECT_OK(c10d_group_bind(self->group, self->device));
  if (strcmp(field, "count") == 0)
    tensor.count = 0;
  if (strcmp(field, "dtype") == 0)
    tensor.dtype = C10D_INT32;
  if (strcmp(field, "device") == 0)
    tensor = c10d_tensor_wrap(on_host, 2, C10D_FLOAT32, C10D_CPU);
  c10d_status status =
      c10d_allreduce(self->group, tensor, tensor, strcmp(field, "op") == 0 ? C10D_MAX : C10D_SUM,
                     &(c10d_call){.work = &work});
  EXPECT_ERROR(status == C10D_OK ? c10d_work_wait(work) : status, C10D_E_MISMATCH, self->argument);
  EXPECT_MESSAGE("on rank 2");
  drop_tensor(whole);
}

CASE(gpu_pair_counts_differ) {
  c10d_tensor in = put_ones(self), out = put_ones(self);
  size_t in_counts[2] = {0}, out_counts[2] = {0};
  in_counts[!self->rank] = 2;
  out_counts[!self->rank] = is_last(self) ? 0 : 2;
  c10d_alltoall_uneven(self->group, slice_tensor(out, 0, out_counts[!self->rank]), in, out_counts,
                       in_counts, NULL);
  EXPECT_ERROR(c10d_group_sync(self->group), C10D_E_MISMATCH, "rank 1");
  drop_tensor(in);
  drop_tensor(out);
}

CASE(gpu_tags_differ) {
  c10d_tensor tensor = put_ones(self);
  EXPECT_OK(c10d_group_bind(self->group, self->device));
  (self->rank ? c10d_recv : c10d_send)(self->group, tensor, !self->rank, 5 + self->rank, NULL);
  EXPECT_ERROR(c10d_group_sync(self->group), C10D_E_MISMATCH,
               "rank 0 sends 2 float32 with tag 5, but rank 1 receives 2 float32 with tag 6");
  drop_tensor(tensor);
}

/* All hosts make the call, but the last rank's GPU never reaches it. */
CASE(gpu_stream_never_arrives) {
  c10d_tensor tensor = put_ones(self);
  enter_gpu(self);
  EXPECT_OK(sum_and_sync(self, tensor));
  if (is_last(self))
    close_gate(NULL);
  EXPECT_OK(c10d_allreduce(self->group, tensor, tensor, C10D_SUM, &(c10d_call){.timeout_ms = 400}));
  EXPECT_ERROR(c10d_group_sync(self->group), C10D_E_TIMEOUT, "call 3 (allreduce) timed out");
  open_gate();
  drop_tensor(tensor);
  gpu_leave();
}

/* The rank that refuses goes straight on to a call that NCCL would pair with the others'. */
CASE(gpu_one_rank_refuses_a_call) {
  c10d_tensor tensor = put_ones(self);
  EXPECT_OK(c10d_group_bind(self->group, self->device));
  if (is_last(self))
    EXPECT_STATUS(c10d_allreduce(self->group, tensor, tensor,
                                 C10D_PREMUL_SUM(slice_tensor(tensor, 0, 1)), NULL),
                  C10D_E_ARGUMENT);
  EXPECT_ERROR(sum_and_sync(self, tensor), C10D_E_MISMATCH, "refused");
  drop_tensor(tensor);
}

static void go_missing(const struct rank *self) {
  sleep_ms(100);
  if (strcmp(self->argument, "killed") == 0)
    raise(SIGKILL);
  if (strcmp(self->argument, "aborts") == 0)
    c10d_group_abort(self->group);
}

/* The argument is how the last rank goes: "killed", "leaves" or "aborts". The others wait in CUDA,
 * so only the watchdog can free them. The stream then passes the call, which must still fail. */
CASE(gpu_rank_goes_missing) {
  c10d_tensor tensor = put_ones(self);
  c10d_work *work;
  enter_gpu(self);
  EXPECT_OK(sum_and_sync(self, tensor));
  EXPECT_OK(c10d_barrier(self->group, NULL));
  if (is_last(self)) {
    go_missing(self);
  } else {
    c10d_status status =
        c10d_allreduce(self->group, tensor, tensor, C10D_SUM, &(c10d_call){.work = &work});
    EXPECT_OK(CUDA(cuStreamSynchronize, NULL));
    EXPECT_ERROR(status == C10D_OK ? c10d_work_wait(work) : status, C10D_E_PEER, "rank 2");
  }
  drop_tensor(tensor);
  gpu_leave();
}

/* The new group binds while the failed one is not yet destroyed. */
CASE(gpu_survivors_go_on) {
  c10d_tensor tensor = put_ones(self);
  c10d_group *group;
  EXPECT_OK(sum_and_sync(self, tensor));
  EXPECT_OK(c10d_barrier(self->group, NULL));
  if (is_last(self))
    go_missing(self);
  c10d_allreduce(self->group, tensor, tensor, C10D_SUM, NULL); /* its kernel waits for the last */
  await_failure(self);
  EXPECT_OK(c10d_group_shrink(self->group, &group));
  struct rank survivor = rank_in(self, group);
  c10d_tensor one = put_float(self, 1);
  allreduce_on(&survivor, NULL, one, C10D_SUM);
  EXPECT(take_float(&survivor, one) == (float)survivor.size);
  EXPECT_OK(c10d_group_destroy(group));
  drop_tensor(tensor);
}

/* Rank 0 never waits through the library. */
CASE(gpu_abort_frees_the_streams) {
  c10d_tensor tensor = put_ones(self);
  EXPECT_OK(sum_and_sync(self, tensor));
  EXPECT_OK(c10d_barrier(self->group, NULL));
  if (self->rank == 0) {
    EXPECT_OK(c10d_allreduce(self->group, tensor, tensor, C10D_SUM, NULL));
    sleep_ms(100);
    c10d_group_abort(self->group);
  }
  await_failure(self);
  drop_tensor(tensor);
}
