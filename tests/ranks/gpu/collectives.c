/* Every collective on CUDA tensors, by each of the ways that it can take. */
#include "ranks/gpu/tools.h"
#include "ranks/support/step.h"

#include "base/numbers.h"
#include "simulator/counters.h"

#include <stdlib.h>

/* Even and uneven; in place on all, some and no ranks. */
static void check_each_collective(const struct rank *self, c10d_dtype dtype, size_t count) {
  static const c10d_op_kind ops[] = {C10D_OP_SUM, C10D_OP_PREMUL_SUM, C10D_OP_MAX};
  static unsigned turn;
  for (enum step_kind kind = 0; kind < STEP_KINDS; kind++, turn++)
    for (int uneven = 0; uneven < 2; uneven++, turn++)
      step_finish(step_start(
          self,
          (struct recipe){kind, dtype, ops[turn / 3 % 3], count, (int)(turn % (unsigned)self->size),
                          uneven, turn % 4 == 0 || (turn % 4 > 1 && self->rank % 2), turn},
          NULL));
}

/* On integers NCCL's own reductions have the model's bits. */
CASE(gpu_every_collective) {
  check_each_collective(self, C10D_INT32, 1);
  check_each_collective(self, C10D_UINT64, 3001);
}

/* Beyond 2 MiB a part, composites take several rounds, and an alltoall leaves ncclAlltoAll. */
CASE(gpu_collectives_in_several_rounds) {
  const size_t count = 2 * MIB / 8 + 1000;
  const struct recipe recipes[] = {
      {STEP_ALLTOALL, C10D_INT64, .count = count, .in_place = self->rank % 2},
      {STEP_ALLTOALL, C10D_INT64, .count = count, .uneven = true, .seed = 3},
      {STEP_REDUCE_SCATTER, C10D_INT64, C10D_OP_BXOR, count, .in_place = true},
      {STEP_ALLREDUCE, C10D_INT64, C10D_OP_AVG, .count = count * (size_t)self->size}};
  for (size_t i = 0; i < LENGTH(recipes); i++)
    step_finish(step_start(self, recipes[i], NULL));
}

CASE_WITHOUT_GROUP(gpu_reproducible_gives_the_cpus_bits) {
  create_group_with(self, "C10D_REPRODUCIBLE", "1");
  check_each_collective(self, C10D_BFLOAT16, 700);
  for (enum step_kind kind = STEP_ALLREDUCE; kind <= STEP_REDUCE_SCATTER; kind++)
    step_finish(step_start(self, (struct recipe){kind, C10D_FLOAT32, .count = 40000}, NULL));
}

static void check_ring(const struct rank *self, size_t count) {
  int previous = (self->rank + self->size - 1) % self->size;
  char *own = sample_input(C10D_INT16, count, 1, self->rank);
  char *theirs = sample_input(C10D_INT16, count, 1, previous);
  c10d_transfer send = {put_tensor(self, own, count, C10D_INT16), (self->rank + 1) % self->size, 3};
  c10d_transfer receive = {put_tensor(self, own, count, C10D_INT16), previous, 3};
  EXPECT_OK(c10d_exchange(self->group, &send, 1, &receive, 1, NULL));
  EXPECT_TENSOR(self, receive.tensor, theirs, "a message");
  drop_tensor(send.tensor);
  drop_tensor(receive.tensor);
  free(own);
  free(theirs);
}

CASE(gpu_split_binds_the_new_groups) {
  EXPECT_OK(c10d_group_bind(self->group, self->device));
  c10d_group *group;
  bool stays_out = self->size > 2 && self->rank == 1;
  EXPECT_OK(c10d_group_split(self->group, stays_out ? -1 : self->rank / 3, -self->rank, &group));
  check_ring(self, 5);
  struct rank member = rank_in(self, group);
  if (group) {
    EXPECT(is_backend(&member, c10d_group_backend(self->group, self->device)));
    check_ring(&member, 1000);
    step_finish(step_start(&member, (struct recipe){STEP_ALLGATHER, C10D_INT8, .count = 9}, NULL));
  }
  EXPECT_OK(c10d_group_destroy(group));
}

CASE_WITHOUT_GROUP(gpu_staging_serves_every_call) {
  create_group_with(self, "C10D_GPU_BACKEND", "staged");
  check_each_collective(self, C10D_FLOAT16, 700);
  EXPECT(is_backend(self, "staged"));
  check_ring(self, 900000); /* four chunks, so that each set is used twice */
}

/* ---- Which of NCCL's functions serve. These need the simulator. ---- */

/* The argument is "old" for an NCCL without the last three. */
CASE(gpu_collectives_are_native) {
  static const char *const functions[STEP_KINDS] = {
      "ncclAllReduce", "ncclReduce", "ncclReduceScatter", "ncclBroadcast",
      "ncclAllGather", "ncclGather", "ncclScatter",       "ncclAlltoAll"};
  EXPECT_OK(c10d_group_bind(self->group, self->device));
  for (enum step_kind kind = 0; kind < STEP_KINDS; kind++) {
    uint64_t calls = passes(functions[kind]), kernels = passes("kernel");
    step_finish(step_start(self, (struct recipe){kind, C10D_INT32, .count = 100}, NULL));
    bool lacking = kind >= STEP_GATHER && strcmp(self->argument, "old") == 0;
    EXPECT_THAT(passes(functions[kind]) == calls + !lacking && passes("kernel") == kernels + 1,
                "%s", functions[kind]);
  }
  uint64_t splits = passes("ncclCommSplit");
  c10d_group *child;
  EXPECT_OK(c10d_group_split(self->group, 0, 0, &child));
  EXPECT(passes("ncclCommSplit") == splits + 1); /* an old NCCL's is the new group's own */
  EXPECT_OK(c10d_group_destroy(child));
}

/* The factor is an int8 on the GPU, so each dtype applies it in its own way. */
CASE(gpu_a_list_is_one_launch) {
  static const c10d_dtype dtypes[] = {C10D_FLOAT32, C10D_BFLOAT16, C10D_INT64, C10D_FLOAT64};
  c10d_tensor tensors[LENGTH(dtypes)], factor = put_tensor(self, &(int8_t){-2}, 1, C10D_INT8);
  _Alignas(8) char element[8];
  for (size_t i = 0; i < LENGTH(dtypes); i++) {
    model_encode(dtypes[i], 3, element);
    tensors[i] = put_tensor(self, element, 1, dtypes[i]);
  }
  uint64_t kernels = passes("kernel");
  EXPECT_OK(c10d_allreduce_many(self->group, tensors, tensors, LENGTH(dtypes),
                                C10D_PREMUL_SUM(factor), NULL));
  for (size_t i = 0; i < LENGTH(dtypes); i++) {
    take_tensor(self, tensors[i], element);
    EXPECT(model_decode(dtypes[i], element) == -6 * self->size);
  }
  EXPECT(passes("kernel") == kernels + 1);
  drop_tensor(factor);
}

/* A layer of GPT-2 has 12 tensors, which llm.c averages in place. */
CASE(gpu_sharded_lists_are_one_launch_each) {
  enum { TENSORS = 12, MOST = 8 * TENSORS };
  c10d_tensor wholes[TENSORS], parts[TENSORS];
  uint16_t values[MOST];
  uint64_t kernels = 0, before = 0;
  EXPECT(self->size == 2);
  for (size_t i = 0; i < TENSORS; i++) {
    for (size_t j = 0; j < MOST; j++)
      model_encode(C10D_BFLOAT16, (double)j + 2 * self->rank, &values[j]);
    wholes[i] = put_tensor(self, values, 2 * (i + 1), C10D_BFLOAT16);
    parts[i] = slice_tensor(wholes[i], (size_t)self->rank * (i + 1), i + 1);
  }
  bool counted = simulated_passes("kernel", &before);
  EXPECT_OK(c10d_reduce_scatter_many(self->group, parts, wholes, TENSORS, C10D_AVG, NULL));
  EXPECT_OK(c10d_allgather_many(self->group, wholes, parts, TENSORS, NULL));
  for (size_t i = 0; i < TENSORS; i++) {
    take_tensor(self, wholes[i], values);
    for (size_t j = 0; j < wholes[i].count; j++)
      EXPECT(model_decode(C10D_BFLOAT16, &values[j]) == (double)j + 1);
  }
  EXPECT(!counted || (simulated_passes("kernel", &kernels) && kernels == before + 2));
}

/* The argument is "native" or "composite". */
CASE(gpu_float8_sum_is) {
  c10d_tensor tensor = put_tensor(self, &(uint8_t){0x38}, 1, C10D_FLOAT8_E4M3);
  uint64_t calls = passes("ncclAllReduce");
  allreduce_on(self, NULL, tensor, C10D_SUM);
  uint8_t sum;
  take_tensor(self, tensor, &sum);
  EXPECT(model_decode(C10D_FLOAT8_E4M3, &sum) == self->size);
  EXPECT(passes("ncclAllReduce") == calls + (strcmp(self->argument, "native") == 0));
}

static void make_calls_of_each_sort(const struct rank *self, c10d_tensor tensor) {
  c10d_work *work;
  c10d_transfer send = {slice_tensor(tensor, 0, 1), self->rank ^ 1, 0};
  c10d_transfer receive = {slice_tensor(tensor, 1, 1), self->rank ^ 1, 0};
  allreduce_on(self, NULL, tensor, C10D_PREMUL_SUM(2));
  allreduce_on(self, NULL, tensor, C10D_BXOR);
  EXPECT_OK(c10d_exchange(self->group, &send, 1, &receive, 1, &(c10d_call){.work = &work}));
  EXPECT_OK(c10d_work_wait(work));
}

/* A held stream makes the first pass keep all its calls pending at once, as later ones may. */
CASE(gpu_steady_calls_neither_wait_nor_allocate) {
  c10d_tensor tensor = put_tensor(self, (int[]){1, 2}, 2, C10D_INT32);
  enter_gpu(self);
  EXPECT_OK(c10d_group_bind(self->group, self->device));
  close_gate(NULL);
  for (int i = 0; i < 3; i++)
    allreduce_on(self, NULL, tensor, C10D_SUM);
  open_gate();
  EXPECT_OK(c10d_group_sync(self->group));
  uint64_t waits = passes("host wait"), allocations = passes("allocation");
  for (int i = 0; i < 10; i++)
    make_calls_of_each_sort(self, tensor);
  EXPECT(passes("host wait") == waits && passes("allocation") == allocations);
  drop_tensor(tensor);
  gpu_leave();
}
