/* Ranks whose calls differ. In each row one rank is the odd one, and every rank must name it. */
#include "ranks/support/rank.h"

#include <stdlib.h>

enum { COUNT = 1 << 16, ODD = 2, RANKS = 4 };

struct scene {
  c10d_group *group;
  bool odd;
  int rank;
  c10d_tensor a, b; /* COUNT float32 each */
};

static c10d_tensor first(c10d_tensor tensor, size_t count) {
  return slice_tensor(tensor, 0, count);
}

static c10d_status sum(const struct scene *s, size_t count) {
  return c10d_allreduce(s->group, first(s->a, count), first(s->a, count), C10D_SUM, NULL);
}

static c10d_status twice_the_count(const struct scene *s) {
  return sum(s, s->odd ? 200 : 100);
}

static c10d_status zero_count(const struct scene *s) {
  return sum(s, s->odd ? 0 : 100);
}

static c10d_status other_algorithm(const struct scene *s) {
  return sum(s, s->odd ? COUNT : 1);
}

static c10d_status other_dtype(const struct scene *s) {
  c10d_tensor tensor = first(s->a, 100);
  tensor.dtype = s->odd ? C10D_INT32 : C10D_FLOAT32;
  return c10d_allreduce(s->group, tensor, tensor, C10D_SUM, NULL);
}

static c10d_status other_op(const struct scene *s) {
  return c10d_allreduce(s->group, s->a, s->a, s->odd ? C10D_MAX : C10D_SUM, NULL);
}

static c10d_status other_collective(const struct scene *s) {
  return s->odd ? c10d_broadcast(s->group, s->a, 0, NULL) : sum(s, COUNT);
}

/* On one host these wait in different places: one on its links, the others on the board. */
static c10d_status other_place(const struct scene *s) {
  const size_t ones[RANKS] = {1, 1, 1, 1};
  return s->odd ? c10d_alltoall_uneven(s->group, first(s->a, 4), first(s->b, 4), ones, ones, NULL)
                : sum(s, 4);
}

static c10d_status against_split(const struct scene *s) {
  c10d_group *child;
  return s->odd ? c10d_group_split(s->group, 0, 0, &child) : sum(s, 4);
}

static c10d_status two_roots(const struct scene *s) {
  return c10d_broadcast(s->group, first(s->a, 10), s->odd ? ODD : 0, NULL);
}

/* Nobody believes that it is the root, so over links nobody receives. */
static c10d_status no_root(const struct scene *s) {
  return c10d_gather(s->group, s->b, first(s->a, 10), s->odd ? 0 : ODD, NULL);
}

static c10d_status other_counts(const struct scene *s) {
  const size_t counts[RANKS] = {3, s->odd ? 4 : 2, 3, s->odd ? 2 : 4};
  return c10d_allgather_uneven(s->group, first(s->a, 12), first(s->b, counts[s->rank]), counts,
                               NULL);
}

static c10d_status other_pair_count(const struct scene *s) {
  const size_t fives[RANKS] = {5, 5, 5, 5}, sent[RANKS] = {5, s->odd ? 7 : 5, 5, 5};
  return c10d_alltoall_uneven(s->group, first(s->a, 20), first(s->b, 15 + sent[1]), fives, sent,
                              NULL);
}

static c10d_status reduce_list(const struct scene *s, size_t length, size_t count_of_70th) {
  c10d_tensor list[100];
  for (size_t i = 0; i < length; i++)
    list[i] = slice_tensor(s->a, 10 * i, i == 70 ? count_of_70th : 5);
  return c10d_allreduce_many(s->group, list, list, length, C10D_SUM, NULL);
}

static c10d_status other_shape(const struct scene *s) {
  return reduce_list(s, 100, s->odd ? 6 : 5);
}

static c10d_status other_length(const struct scene *s) {
  return reduce_list(s, s->odd ? 99 : 100, 5);
}

static c10d_status other_part(const struct scene *s) {
  size_t count = s->odd ? 6 : 5;
  c10d_tensor ins[] = {first(s->a, 1), slice_tensor(s->a, 1, count)};
  c10d_tensor outs[] = {first(s->b, RANKS), slice_tensor(s->b, RANKS, RANKS * count)};
  return c10d_allgather_many(s->group, outs, ins, 2, NULL);
}

static c10d_status refused_by_one(const struct scene *s) {
  if (s->odd)
    EXPECT_STATUS(c10d_allreduce(s->group, s->a, s->a, C10D_BXOR, NULL), C10D_E_TYPE);
  return sum(s, COUNT); /* the same call as the others', but not to be paired with it */
}

static c10d_status refused_and_idle(const struct scene *s) {
  if (!s->odd)
    return sum(s, COUNT);
  EXPECT_STATUS(c10d_allreduce(s->group, s->a, s->a, C10D_BXOR, NULL), C10D_E_TYPE);
  while (c10d_group_error(s->group) == C10D_OK)
    sleep_ms(1);
  return c10d_group_error(s->group);
}

static c10d_status other_device(const struct scene *s) {
  float host[4] = {0};
  c10d_tensor tensor = s->odd ? c10d_tensor_wrap(host, 4, C10D_FLOAT32, C10D_CPU) : first(s->a, 4);
  return c10d_allreduce(s->group, tensor, tensor, C10D_SUM, NULL);
}

static const struct row {
  c10d_status (*call)(const struct scene *scene);
  const char *message;
  bool needs_gpu;
} rows[] = {
    {twice_the_count, "(allreduce): the count is 200 on rank 2, but 100 on rank ", false},
    {zero_count, "the count is 0 on rank 2, but 100 on rank ", false},
    {other_algorithm, "the count is 65536 on rank 2, but 1 on rank ", false},
    {other_dtype, "the dtype is int32 on rank 2, but float32 on rank ", false},
    {other_op, "the op is MAX on rank 2, but SUM on rank ", false},
    {other_collective, "the collective is broadcast on rank 2, but allreduce on rank ", false},
    {other_place, "the collective is alltoall_uneven on rank 2, but allreduce on rank ", false},
    {against_split, "the collective is group_split on rank 2, but allreduce on rank ", false},
    {two_roots, "the root is 2 on rank 2, but 0 on rank ", false},
    {no_root, "the root is 0 on rank 2, but 2 on rank ", false},
    {other_counts, "counts[1] is 4 on rank 2, but 2 on rank ", false},
    {other_pair_count, "rank 2 sends a count of 7 to rank 1, which expects 5", false},
    {other_shape, "tensor 70 of the list is 6 float32 on rank 2, but 5 float32 on rank ", false},
    {other_part, "tensor 1 of the list is 6 float32 on rank 2, but 5 float32 on rank ", false},
    {other_length, "the number of tensors is 99 on rank 2, but 100 on rank ", false},
    {refused_by_one, "is refused for bad arguments on rank 2, but allreduce on rank ", false},
    {refused_and_idle, "is refused for bad arguments on rank 2, but allreduce on rank ", false},
    {other_device, "the device type is cpu on rank 2, but cuda on rank ", true},
};

static void check_row(const struct rank *self, const struct row *row, c10d_tensor a,
                      c10d_tensor b) {
  bool on_gpu = self->device.type == C10D_DEVICE_CUDA;
  struct scene scene = {NULL, self->rank == ODD, self->rank, a, b};
  EXPECT_OK(c10d_group_create(NULL, &scene.group));
  EXPECT_OK(on_gpu ? c10d_group_bind(scene.group, self->device) : c10d_barrier(scene.group, NULL));
  c10d_status status = row->call(&scene);
  if (status == C10D_OK) /* a call on a GPU is only enqueued; one that only sends learns later */
    status = on_gpu ? c10d_group_sync(scene.group) : c10d_barrier(scene.group, NULL);
  if (status == C10D_OK && row->call == other_pair_count) /* ranks 0 and 3 had no part in it */
    status = c10d_barrier(scene.group, NULL);
  EXPECT_ERROR(status, C10D_E_MISMATCH, row->message);
  EXPECT_MESSAGE("call 2 ");
  EXPECT_ERROR(c10d_barrier(scene.group, NULL), C10D_E_MISMATCH, row->message);
  EXPECT_OK(c10d_group_destroy(scene.group));
}

CASE_WITHOUT_GROUP(every_mismatch_is_named) {
  EXPECT(self->size == RANKS);
  void *zeros = must_allocate(COUNT * sizeof(float));
  c10d_tensor a = put_tensor(self, zeros, COUNT, C10D_FLOAT32),
              b = put_tensor(self, zeros, COUNT, C10D_FLOAT32);
  for (const struct row *row = rows; row < rows + sizeof rows / sizeof *rows; row++)
    if (!row->needs_gpu || self->device.type == C10D_DEVICE_CUDA)
      check_row(self, row, a, b);
  drop_tensor(a);
  drop_tensor(b);
  free(zeros);
}

/* Rank 0 is among the few, and so is one that comes late. */
CASE(the_minority_is_named_whoever_it_is) {
  float value = 0;
  c10d_tensor tensor = c10d_tensor_wrap(&value, 1, C10D_FLOAT32, C10D_CPU);
  sleep_ms(self->rank == 5 ? 30 : 0);
  EXPECT_ERROR(
      c10d_allreduce(self->group, tensor, tensor, self->rank % 5 ? C10D_SUM : C10D_MIN, NULL),
      C10D_E_MISMATCH, "the op is MIN on rank 0 and rank 5, but SUM on rank 1 and 4 more");
}

/* Rank 0 makes no call at all until the others have found out. */
CASE(a_late_rank_hides_no_mismatch) {
  while (self->rank == 0 && c10d_group_error(self->group) == C10D_OK)
    sleep_ms(1);
  float value = 0;
  c10d_tensor tensor = c10d_tensor_wrap(&value, 1, C10D_FLOAT32, C10D_CPU);
  EXPECT_ERROR(
      c10d_allreduce(self->group, tensor, tensor, self->rank == ODD ? C10D_MIN : C10D_SUM, NULL),
      C10D_E_MISMATCH, "MIN on rank 2");
}

CASE(refusing_and_leaving_is_a_mismatch) {
  float value = 0;
  c10d_tensor tensor = c10d_tensor_wrap(&value, 1, C10D_FLOAT32, C10D_CPU);
  sleep_ms(self->rank == ODD ? 0 : 200);
  if (self->rank == ODD)
    EXPECT_STATUS(c10d_allreduce(self->group, tensor, tensor, C10D_BOR, NULL), C10D_E_TYPE);
  else
    EXPECT_ERROR(c10d_allreduce(self->group, tensor, tensor, C10D_SUM, NULL), C10D_E_MISMATCH,
                 "refused for bad arguments on rank 2");
}
