/* c10d_group_alloc and c10d_group_free. */
#include "ranks/support/sample.h"

#include "backends/shm/shm.h"
#include "base/clock.h"
#include "process_group/group.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>

CASE(group_memory_serves_calls) {
  c10d_tensor tensor, empty, left_over, other = put_tensor(self, &(int){0}, 1, C10D_INT32);
  int values[] = {1, 2, 3};
  EXPECT_OK(c10d_group_alloc(self->group, 3, C10D_INT32, self->device, &tensor));
  EXPECT_OK(c10d_group_alloc(self->group, 0, C10D_INT32, self->device, &empty));
  EXPECT_OK(c10d_group_alloc(self->group, 9, C10D_INT8, self->device, &left_over));
  EXPECT_OK(c10d_tensor_copy(tensor, c10d_tensor_wrap(values, 3, C10D_INT32, C10D_CPU)));
  EXPECT_OK(c10d_allreduce(self->group, tensor, tensor, C10D_SUM, NULL));
  read_tensor(self, tensor, values);
  EXPECT(values[2] == 3 * self->size);

  EXPECT_STATUS(c10d_tensor_free(tensor), C10D_E_ARGUMENT);
  EXPECT_ERROR(c10d_group_free(self->group, other), C10D_E_ARGUMENT, "did not come from");
  EXPECT_ERROR(c10d_group_alloc(self->group, 1, C10D_INT8, self->device, NULL), C10D_E_ARGUMENT,
               "NULL");
  EXPECT_OK(c10d_allreduce(self->group, tensor, tensor, C10D_SUM, NULL)); /* may still be running */
  EXPECT_OK(c10d_group_free(self->group, tensor));
  EXPECT_ERROR(c10d_group_free(self->group, tensor), C10D_E_ARGUMENT, "is freed");
  EXPECT_OK(c10d_group_free(self->group, empty));
  drop_tensor(other);
}

CASE(group_memory_sizes_must_agree) {
  c10d_tensor tensor;
  EXPECT_ERROR(c10d_group_alloc(self->group, self->rank ? 7 : 8, C10D_INT8, self->device, &tensor),
               C10D_E_MISMATCH, "the count is");
  EXPECT(tensor.data == NULL);
}

CASE(group_memory_frees_must_agree) {
  c10d_tensor tensors[2];
  for (int i = 0; i < 2; i++)
    EXPECT_OK(c10d_group_alloc(self->group, 8, C10D_INT8, C10D_CPU, &tensors[i]));
  EXPECT_ERROR(c10d_group_free(self->group, tensors[self->rank == 0]), C10D_E_MISMATCH,
               "the call that allocated the memory is 2 on rank 0");
}

CASE(group_memory_that_the_host_lacks_is_refused) {
  c10d_tensor tensor;
  EXPECT_ERROR(c10d_group_alloc(self->group, (size_t)1 << 44, C10D_INT8, C10D_CPU, &tensor),
               C10D_E_MEMORY, "memory");
  EXPECT_OK(c10d_group_alloc(self->group, 5 << 20, C10D_INT8, C10D_CPU, &tensor));
  memset(tensor.data, 1, tensor.count);
}

/* All but a few MiB of the host's memory, of which some is in use. Were it tried, the limit on file
 * sizes would fail it, with another status, before any page was taken. */
CASE(group_memory_that_is_in_use_is_refused) {
  struct sysinfo host;
  struct rlimit before;
  EXPECT(sysinfo(&host) == 0 && getrlimit(RLIMIT_FSIZE, &before) == 0);
  size_t part = (host.totalram + host.totalswap) * host.mem_unit / (size_t)self->size - HUGE_PAGE;
  c10d_tensor tensor;
  EXPECT(setrlimit(RLIMIT_FSIZE, &(struct rlimit){64 * MIB, before.rlim_max}) == 0);
  EXPECT_ERROR(c10d_group_alloc(self->group, part, C10D_INT8, C10D_CPU, &tensor), C10D_E_MEMORY,
               "free memory");
  EXPECT(setrlimit(RLIMIT_FSIZE, &before) == 0);
}

/* ---- Calls without a copy. ---- */

enum { PART = 70001, ROOM = 16 * 1024 * 1024 };

/* Each rank's tensors lie at other offsets. If `mixed`, the last rank's are in ordinary memory. */
struct arena {
  const struct rank *self;
  char *first, *second;
  bool mixed;
  uint64_t steps_before;
};

static c10d_tensor place(const struct arena *arena, char *space, const void *data, size_t count,
                         c10d_dtype dtype) {
  c10d_tensor tensor =
      c10d_tensor_wrap(space + 16 * (size_t)arena->self->rank, count, dtype, C10D_CPU);
  if (data)
    memcpy(tensor.data, data, count * c10d_dtype_size(dtype));
  return tensor;
}

/* Through the cells, tensors this large would take many more. */
static void expect_two_steps(struct arena *arena) {
  struct backend *backend = arena->self->group->backends[C10D_DEVICE_CPU];
  if (backend->type != &shm_type)
    return;
  uint64_t step = ((struct shm *)backend)->board.step;
  EXPECT(arena->steps_before == 0 || (step - arena->steps_before == 2) == !arena->mixed);
  arena->steps_before = step;
}

static void check_reductions(struct arena *arena, c10d_op_kind kind, c10d_dtype dtype) {
  const struct rank *self = arena->self;
  size_t count = PART * (size_t)self->size, own = PART * (size_t)self->rank;
  struct sample sample = sample_make(self, kind, dtype, count, 11);
  for (int in_place = 0; in_place < 2; in_place++) {
    c10d_tensor in = place(arena, arena->first, sample.own, count, dtype);
    c10d_tensor out = in_place ? in : place(arena, arena->second, NULL, count, dtype);
    EXPECT_OK(c10d_allreduce(self->group, out, in, sample.op, NULL));
    expect_two_steps(arena);
    EXPECT_TENSOR(self, out, sample.reduced, "allreduce");
    if (!in_place)
      EXPECT_TENSOR(self, in, sample.own, "the input");

    memset(out.data, 0, count * c10d_dtype_size(dtype));
    place(arena, arena->first, sample.own, count, dtype);
    EXPECT_OK(c10d_reduce(self->group, out, in, sample.op, self->size - 1, NULL));
    arena->steps_before +=
        dtype == C10D_BFLOAT16 || dtype == C10D_FLOAT16; /* for the root's dtype */
    expect_two_steps(arena);
    if (self->rank == self->size - 1)
      EXPECT_TENSOR(self, out, sample.reduced, "reduce");

    memset(out.data, 0, count * c10d_dtype_size(dtype));
    place(arena, arena->first, sample.own, count, dtype);
    EXPECT_OK(c10d_reduce_scatter(self->group, slice_tensor(out, own, PART), in, sample.op, NULL));
    expect_two_steps(arena);
    EXPECT_TENSOR(self, slice_tensor(out, own, PART), sample.reduced + own * c10d_dtype_size(dtype),
                  "reduce_scatter");
  }
  sample_free(&sample);
}

static int32_t mark(int rank, size_t index) {
  return (int32_t)(index * 16) + rank;
}

/* Part p of `out` must come from rank `first_from` + p, and from `start` on in its input. */
static void expect_parts(struct arena *arena, c10d_tensor out, int first_from, size_t start) {
  int32_t *values = out.data;
  expect_two_steps(arena);
  for (size_t i = 0; i < out.count; i++)
    EXPECT(values[i] == mark(first_from + (int)(i / PART), start + i % PART));
  memset(values, 0, out.count * sizeof *values);
}

static void check_moves(struct arena *arena) {
  const struct rank *self = arena->self;
  int last = self->size - 1;
  size_t count = PART * (size_t)self->size, own = PART * (size_t)self->rank;
  c10d_tensor in = place(arena, arena->first, NULL, count, C10D_INT32);
  c10d_tensor out = place(arena, arena->second, NULL, count, C10D_INT32);
  c10d_tensor in_part = slice_tensor(in, 0, PART), out_part = slice_tensor(out, 0, PART);
  for (size_t i = 0; i < count; i++)
    ((int32_t *)in.data)[i] = mark(self->rank, i);
  EXPECT_OK(c10d_allgather(self->group, out, in_part, NULL));
  expect_parts(arena, out, 0, 0);
  EXPECT_OK(c10d_gather(self->group, out, in_part, 0, NULL));
  expect_parts(arena, slice_tensor(out, 0, self->rank == 0 ? count : 0), 0, 0);
  EXPECT_OK(c10d_scatter(self->group, out_part, in, last, NULL));
  expect_parts(arena, out_part, last, own);
  EXPECT_OK(c10d_alltoall(self->group, out, in, NULL));
  expect_parts(arena, out, 0, own);
  EXPECT_OK(c10d_tensor_copy(out, in));
  EXPECT_OK(c10d_broadcast(self->group, out_part, last, NULL));
  expect_parts(arena, out_part, last, 0);
  EXPECT_OK(c10d_alltoall(self->group, in, in, NULL)); /* in place, it needs the cells */
  arena->steps_before = 0;
  expect_parts(arena, in, 0, own);
}

CASE(group_memory_needs_no_copy) {
  c10d_tensor freed, first, second;
  EXPECT_OK(c10d_group_alloc(self->group, 1, C10D_UINT8, C10D_CPU, &freed));
  EXPECT_OK(c10d_group_alloc(self->group, ROOM, C10D_UINT8, C10D_CPU, &first));
  EXPECT_OK(c10d_group_free(self->group, freed));
  EXPECT_OK(c10d_group_alloc(self->group, ROOM / 4 - 5, C10D_UINT8, C10D_CPU, &second));
  char *ordinary = must_allocate(ROOM);
  for (int mixed = 0; mixed < 2; mixed++) {
    bool is_odd = mixed && self->rank == self->size - 1;
    struct arena arena = {self, is_odd ? ordinary : first.data,
                          is_odd ? ordinary + ROOM / 2 : second.data, mixed, 0};
    check_reductions(&arena, C10D_OP_SUM, C10D_FLOAT32);
    check_reductions(&arena, C10D_OP_PREMUL_SUM, C10D_BFLOAT16);
    check_reductions(&arena, C10D_OP_AVG, C10D_FLOAT16);
    check_reductions(&arena, C10D_OP_MAX, C10D_INT8);
    check_moves(&arena);
  }
  free(ordinary);
}

/* ---- A rank that gives up while another is still reading its tensor. ---- */

static char *held_output;
static const volatile char *end_of_roots_input;

static void hold_until_the_input_changes(int signal) {
  (void)signal;
  while (*end_of_roots_input == 1)
    clock_nap(MILLISECOND);
  mprotect(held_output, PAGE, PROT_READ | PROT_WRITE);
}

/* Rank 1 is held in the middle of its copy, by a fault on its output. */
CASE(group_memory_reused_after_a_timeout_gives_no_result) {
  c10d_tensor in;
  EXPECT_OK(c10d_group_alloc(self->group, 2 * PAGE, C10D_INT8, C10D_CPU, &in));
  memset(in.data, 1, in.count);
  EXPECT_OK(c10d_barrier(self->group, NULL));
  if (self->rank == 0) {
    EXPECT_STATUS(c10d_scatter(self->group, slice_tensor(in, 0, PAGE), in, 0,
                               &(c10d_call){.timeout_ms = 300}),
                  C10D_E_TIMEOUT);
    memset(in.data, 2, in.count);
    return;
  }
  end_of_roots_input = (char *)in.data - 1; /* the ranks' parts lie end to end */
  held_output = mmap(NULL, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  struct sigaction hold = {.sa_handler = hold_until_the_input_changes}, before;
  EXPECT(held_output != MAP_FAILED && sigaction(SIGSEGV, &hold, &before) == 0);
  c10d_tensor out = c10d_tensor_wrap(held_output, PAGE, C10D_INT8, C10D_CPU);
  EXPECT_STATUS(c10d_scatter(self->group, out, in, 0, NULL), C10D_E_TIMEOUT);
  sigaction(SIGSEGV, &before, NULL);
  munmap(held_output, PAGE);
}
