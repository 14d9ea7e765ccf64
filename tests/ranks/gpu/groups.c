/* Several groups on one GPU, and several GPUs in one process. */
#include "ranks/gpu/tools.h"

#include "gpu_choice.h"

#include <pthread.h>
#include <stdlib.h>

/* ---- Two groups on one GPU, each with a stream and a tensor. ---- */

struct member {
  struct rank rank;
  CUstream stream;
  c10d_tensor tensor;
};

static void open_pair(const struct rank *self, struct member pair[2],
                      const c10d_bind_options *options) {
  enter_gpu(self);
  for (int i = 0; i < 2; i++) {
    c10d_group *group;
    EXPECT_OK(c10d_group_split(self->group, 0, 0, &group));
    EXPECT_OK(c10d_group_bind_with(group, self->device, options));
    pair[i] = (struct member){rank_in(self, group), new_stream(), put_float(self, 1)};
    allreduce_on(&pair[i].rank, pair[i].stream, pair[i].tensor, C10D_MAX);
    EXPECT_OK(c10d_group_sync(group));
  }
}

static void *sum(void *argument) {
  const struct member *member = argument;
  allreduce_on(&member->rank, member->stream, member->tensor, C10D_SUM);
  return NULL;
}

static void close_pair(const struct member pair[2]) {
  for (int i = 0; i < 2; i++)
    EXPECT_OK(c10d_group_sync(pair[i].rank.group));
  for (int i = 0; i < 2; i++) {
    EXPECT(take_float(&pair[i].rank, pair[i].tensor) == (float)pair[i].rank.size);
    EXPECT_OK(c10d_group_destroy(pair[i].rank.group));
    EXPECT_OK(CUDA(cuStreamDestroy, pair[i].stream));
  }
  gpu_leave();
}

/* Each rank holds back another stream, so that left alone they would start different kernels. */
CASE(gpu_two_groups_start_in_the_order_of_their_calls) {
  struct member pair[2];
  open_pair(self, pair, NULL);
  close_gate(pair[self->rank % 2].stream);
  sum(&pair[0]);
  sum(&pair[1]);
  sleep_ms(100);
  open_gate();
  close_pair(pair);
}

static void order_streams(CUstream earlier, CUstream later) {
  CUevent event;
  EXPECT_OK(CUDA(cuEventCreate, &event, CU_EVENT_DISABLE_TIMING));
  EXPECT_OK(CUDA(cuEventRecord, event, earlier));
  EXPECT_OK(CUDA(cuStreamWaitEvent, later, event, 0));
  EXPECT_OK(CUDA(cuEventDestroy, event));
}

CASE(gpu_graph_keeps_the_order_of_two_groups) {
  struct member pair[2];
  open_pair(self, pair, NULL);
  begin_capture(pair[0].stream);
  order_streams(pair[0].stream, pair[1].stream);
  close_gate(pair[self->rank % 2].stream);
  sum(&pair[0]);
  sum(&pair[1]);
  order_streams(pair[1].stream, pair[0].stream);
  CUgraphExec graph = end_capture(pair[0].stream);
  EXPECT_CUDA(extra.cuGraphLaunch(graph, pair[0].stream));
  sleep_ms(100);
  open_gate();
  EXPECT_OK(CUDA(cuStreamSynchronize, pair[0].stream));
  EXPECT_CUDA(extra.cuGraphExecDestroy(graph));
  close_pair(pair);
}

/* Ranks call the groups in opposite orders. That is allowed from "threads", in "unordered" groups,
 * and where the environment has groups stage or leaves the order to NCCL. */
CASE(gpu_two_groups_overlap) {
  struct member pair[2];
  pthread_t thread;
  open_pair(self, pair,
            &(c10d_bind_options){.unordered = strcmp(self->argument, "unordered") == 0});
  sum(&pair[self->rank % 2]);
  if (strcmp(self->argument, "threads") == 0)
    EXPECT(pthread_create(&thread, NULL, sum, &pair[!(self->rank % 2)]) == 0 &&
           pthread_join(thread, NULL) == 0);
  else
    sum(&pair[!(self->rank % 2)]);
  close_pair(pair);
}

/* ---- Several GPUs in one process. The argument is how many each has; rank 0 has one more, with
 * "+". ---- */

enum { MOST_GPUS = 8 };

struct process_ranks {
  size_t count;
  struct member members[MOST_GPUS];
};

static struct process_ranks expand(const struct rank *self) {
  char *end;
  int each = (int)strtol(self->argument, &end, 10), more = *end == '+';
  int first = self->rank * each + (self->rank > 0) * more;
  struct process_ranks own = {.count = (size_t)each + (self->rank == 0 && more)};
  c10d_device devices[MOST_GPUS];
  c10d_group *groups[MOST_GPUS];
  EXPECT(own.count <= MOST_GPUS);
  for (size_t i = 0; i < own.count; i++)
    devices[i] = C10D_CUDA(device_for_local_rank(first + (int)i));
  EXPECT_OK(c10d_group_from_devices(self->group, devices, own.count, NULL, groups));
  for (size_t i = 0; i < own.count; i++) {
    struct rank rank = {groups[i], first + (int)i, self->size * each + more, devices[i], ""};
    EXPECT(c10d_group_rank(groups[i]) == rank.rank && c10d_group_size(groups[i]) == rank.size);
    EXPECT(c10d_group_parent_rank(groups[i], rank.rank) == self->rank);
    enter_gpu(&rank);
    own.members[i] =
        (struct member){rank, new_stream(), put_tensor(&rank, (int[]){1, 0}, 2, C10D_INT32)};
    gpu_leave();
  }
  return own;
}

static void contract(const struct process_ranks *own, int expected) {
  for (const struct member *member = own->members; member < own->members + own->count; member++) {
    int values[2];
    take_tensor(&member->rank, member->tensor, values);
    EXPECT_THAT(values[0] == expected && values[1] == expected, "%d and %d", values[0], values[1]);
  }
  for (const struct member *member = own->members; member < own->members + own->count; member++) {
    EXPECT_OK(c10d_group_destroy(member->rank.group));
    EXPECT_OK(CUDA(cuStreamDestroy, member->stream));
  }
}

/* One of NCCL's reductions, a composite, and a ring of sends. */
static void make_calls(const struct member *member, c10d_work **work) {
  const struct rank *self = &member->rank;
  c10d_transfer send = {slice_tensor(member->tensor, 0, 1), (self->rank + 1) % self->size, 0};
  c10d_transfer receive = {slice_tensor(member->tensor, 1, 1),
                           (self->rank + self->size - 1) % self->size, 0};
  allreduce_on(self, member->stream, member->tensor, C10D_SUM);
  allreduce_on(self, member->stream, member->tensor, C10D_BOR);
  EXPECT_OK(c10d_exchange(self->group, &send, 1, &receive, 1,
                          &(c10d_call){.stream = member->stream, .work = work}));
}

CASE(gpu_one_thread_drives_several) {
  struct process_ranks own = expand(self);
  const struct member *first = own.members;
  c10d_work *works[MOST_GPUS];
  EXPECT_ERROR(c10d_batch_end(), C10D_E_ARGUMENT, "c10d_batch_begin");
  for (int round = 0; round < 2; round++) {
    EXPECT_OK(c10d_batch_begin());
    for (size_t i = 0; i < own.count; i++) {
      c10d_tensor tensor = own.members[i].tensor;
      EXPECT_ERROR(c10d_allreduce(own.members[i].rank.group, tensor, tensor, C10D_SUM,
                                  &(c10d_call){.stream = CU_STREAM_PER_THREAD}),
                   C10D_E_UNSUPPORTED, "per-thread");
    }
    for (size_t i = 0; i < own.count; i++)
      make_calls(&own.members[i], &works[i]);
    if (round == 0)
      EXPECT_OK(c10d_batch_end());
    for (size_t i = 0; i < own.count; i++) /* in the second round, this is what launches them */
      EXPECT_OK(c10d_work_wait(works[i]));
  }
  EXPECT_OK(c10d_batch_end());
  contract(&own, first->rank.size * first->rank.size);
}

static void *drive(void *argument) {
  const struct member *member = argument;
  c10d_tensor shared;
  make_calls(member, NULL);
  EXPECT_OK(c10d_group_alloc(member->rank.group, 1, C10D_INT32, member->rank.device, &shared));
  expect_cpu_tensors_work(&member->rank);
  return NULL;
}

CASE(gpu_a_thread_drives_each) {
  struct process_ranks own = expand(self);
  pthread_t threads[MOST_GPUS];
  for (size_t i = 0; i < own.count; i++)
    EXPECT(pthread_create(&threads[i], NULL, drive, &own.members[i]) == 0);
  for (size_t i = 0; i < own.count; i++)
    EXPECT(pthread_join(threads[i], NULL) == 0);
  contract(&own, own.members->rank.size);
}

/* The thread forgets its last GPU. */
CASE(gpu_batch_names_the_missing_rank) {
  struct process_ranks own = expand(self);
  EXPECT_OK(c10d_batch_begin());
  for (const struct member *member = own.members; member + 1 < own.members + own.count; member++)
    EXPECT_OK(c10d_allreduce(member->rank.group, member->tensor, member->tensor, C10D_SUM,
                             &(c10d_call){.stream = member->stream, .timeout_ms = 300}));
  EXPECT_ERROR(c10d_batch_end(), C10D_E_TIMEOUT, "rank 2 (pid");
  for (const struct member *member = own.members; member < own.members + own.count; member++) {
    EXPECT_OK(c10d_group_destroy(member->rank.group));
    EXPECT_OK(CUDA(cuStreamDestroy, member->stream));
    drop_tensor(member->tensor);
  }
}

CASE(gpu_nothing_overtakes_a_batch) {
  c10d_tensor tensor = put_float(self, 1), norm = put_float(self, 0);
  EXPECT_OK(c10d_group_bind(self->group, self->device));
  EXPECT_OK(c10d_batch_begin());
  EXPECT_OK(c10d_allreduce(self->group, tensor, tensor, C10D_SUM, NULL));
  EXPECT_ERROR(c10d_foreach_norm(norm, &tensor, 1, C10D_NORM_2, NULL), C10D_E_ARGUMENT, "batch");
  EXPECT_ERROR(c10d_tensor_copy(norm, tensor), C10D_E_ARGUMENT, "batch");
  EXPECT_OK(c10d_batch_end());
  EXPECT_OK(c10d_foreach_norm(norm, &tensor, 1, C10D_NORM_2, NULL));
  float value;
  take_tensor(self, norm, &value);
  EXPECT(value == (float)self->size);
  drop_tensor(tensor);
}

/* The sync launches the batch, and its end must still tell of the failure. */
CASE(gpu_capture_must_not_end_within_a_batch) {
  enter_gpu(self);
  c10d_call call = {.stream = new_stream()};
  c10d_tensor tensor = put_float(self, 1);
  allreduce_on(self, call.stream, tensor, C10D_SUM);
  begin_capture(call.stream);
  EXPECT_OK(c10d_batch_begin());
  EXPECT_OK(c10d_allreduce(self->group, tensor, tensor, C10D_SUM, &call));
  EXPECT_CUDA(extra.cuGraphExecDestroy(end_capture(call.stream)));
  EXPECT_ERROR(c10d_group_sync(self->group), C10D_E_ARGUMENT, "within its batch");
  EXPECT_ERROR(c10d_batch_end(), C10D_E_ARGUMENT, "within its batch");
  EXPECT_OK(CUDA(cuStreamDestroy, call.stream));
  drop_tensor(tensor);
  gpu_leave();
}

CASE(gpu_devices_are_checked) {
  c10d_group *groups[2] = {self->group, self->group};
  c10d_device twice[] = {self->device, self->device};
  c10d_device missing[] = {self->device, is_last(self) ? C10D_CUDA(99) : C10D_CUDA(self->size)};
  EXPECT_ERROR(c10d_group_from_devices(self->group, twice, 2, NULL, groups), C10D_E_ARGUMENT,
               "twice");
  EXPECT_ERROR(c10d_group_from_devices(self->group, twice, 0, NULL, groups), C10D_E_ARGUMENT,
               "from 1 to");
  EXPECT_ERROR(c10d_group_from_devices(self->group, &C10D_CPU, 1, NULL, groups), C10D_E_ARGUMENT,
               "C10D_CUDA");
  EXPECT_ERROR(c10d_group_from_devices(self->group, missing, 2, NULL, groups), C10D_E_ARGUMENT,
               "there is no cuda:99");
  EXPECT(!groups[0] && !groups[1]);
  expect_cpu_tensors_work(self);
}
