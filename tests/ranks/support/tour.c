#include "ranks/support/tour.h"

#include "base/error.h"
#include "ranks/support/rank.h"

enum { COUNT = 12 }; /* more transfers than a call keeps on its stack */
enum { CHILDREN = 3 };

/* The tensors are the group's, so destroying it frees them. */
struct tour {
  c10d_group *group, *children[CHILDREN];
  c10d_tensor a, b, norm;
  int rank, size;
};

static c10d_status wait_for(c10d_status status, c10d_work *const *work) {
  EXPECT((status == C10D_OK) == (*work != NULL));
  return status == C10D_OK ? c10d_work_wait(*work) : status;
}

static c10d_status allocate(struct tour *tour, c10d_device device) {
  float ones[COUNT];
  for (size_t i = 0; i < COUNT; i++)
    ones[i] = 1;
  TRY(c10d_group_alloc(tour->group, COUNT, C10D_FLOAT32, device, &tour->a));
  TRY(c10d_group_alloc(tour->group, COUNT, C10D_FLOAT32, device, &tour->b));
  TRY(c10d_group_alloc(tour->group, 1, C10D_FLOAT32, device, &tour->norm));
  return c10d_tensor_copy(tour->a, c10d_tensor_wrap(ones, COUNT, C10D_FLOAT32, C10D_CPU));
}

/* From `a` to `b` and back, around the ring. */
static c10d_status pass_messages(const struct tour *tour) {
  c10d_transfer sends[COUNT], receives[COUNT];
  c10d_work *work;
  for (int i = 0; i < COUNT; i++) {
    sends[i] =
        (c10d_transfer){slice_tensor(tour->a, (size_t)i, 1), (tour->rank + 1) % tour->size, i};
    receives[i] = (c10d_transfer){slice_tensor(tour->b, (size_t)i, 1),
                                  (tour->rank + tour->size - 1) % tour->size, i};
  }
  void *per_thread_stream = (void *)2; /* so that on a GPU the next call has to wait for it */
  TRY(c10d_exchange(tour->group, sends, COUNT, receives, COUNT,
                    &(c10d_call){.stream = per_thread_stream}));
  return wait_for(
      c10d_exchange(tour->group, receives, COUNT, sends, COUNT, &(c10d_call){.work = &work}),
      &work);
}

static c10d_status pass_bytes(const struct tour *tour) {
  c10d_tensor bytes;
  size_t sizes[COUNT];
  TRY(c10d_broadcast_bytes(tour->group, &bytes, "abc", 3, 0, NULL));
  drop_tensor(bytes);
  TRY(c10d_allgather_bytes(tour->group, &bytes, sizes, "abc", 3, NULL));
  drop_tensor(bytes);
  return C10D_OK;
}

/* Leaves `a` at four times the group's size. */
static c10d_status compute(const struct tour *tour) {
  c10d_work *work;
  c10d_tensor halves[] = {slice_tensor(tour->a, COUNT / 2, COUNT / 2),
                          slice_tensor(tour->a, 0, COUNT / 2)};
  TRY(wait_for(c10d_allreduce_many(tour->group, halves, halves, 2, C10D_PREMUL_SUM(2),
                                   &(c10d_call){.work = &work}),
               &work));
  TRY(c10d_foreach_clip(tour->norm, halves, 2, C10D_NORM_2, 1e6, NULL));
  c10d_dtensor whole, partial;
  c10d_shape shape = {1, {COUNT}};
  TRY(c10d_dtensor_wrap(tour->group, tour->a, shape, c10d_placement_replicate(), &whole));
  TRY(c10d_dtensor_wrap(tour->group, tour->b, shape, c10d_placement_partial(C10D_SUM), &partial));
  TRY(c10d_dtensor_norm(tour->norm, &whole, 1, C10D_NORM_MAX, NULL));
  TRY(c10d_dtensor_redistribute(&partial, &whole, NULL));
  TRY(c10d_dtensor_add(&partial, &partial, &whole, NULL));
  TRY(c10d_dtensor_redistribute(&whole, &partial, NULL));
  return c10d_group_sync(tour->group);
}

static c10d_status make_children(struct tour *tour) {
  TRY(c10d_group_split(tour->group, 0, 0, &tour->children[0]));
  TRY(c10d_group_from_ranks(tour->group, &tour->rank, 1, &tour->children[1]));
  if (tour->size > 1)
    TRY(c10d_group_count_newcomers(tour->group, NULL, &(int){0}));
  c10d_group_abort(tour->children[1]);
  return c10d_group_shrink(tour->children[1], &tour->children[2]);
}

static c10d_status visit_all(struct tour *tour, c10d_device device) {
  float result[COUNT] = {0};
  TRY(c10d_group_create(NULL, &tour->group));
  tour->rank = c10d_group_rank(tour->group);
  tour->size = c10d_group_size(tour->group);
  TRY(allocate(tour, device));
  TRY(pass_messages(tour));
  TRY(pass_bytes(tour));
  TRY(compute(tour));
  TRY(c10d_tensor_copy(c10d_tensor_wrap(result, COUNT, C10D_FLOAT32, C10D_CPU), tour->a));
  for (size_t i = 0; i < COUNT; i++)
    EXPECT(result[i] == (float)(4 * tour->size));
  TRY(c10d_group_free(tour->group, tour->b));
  return make_children(tour);
}

c10d_status take_tour(c10d_device device) {
  struct tour tour = {0};
  c10d_status status = visit_all(&tour, device);
  for (size_t i = 0; i < CHILDREN; i++)
    EXPECT_OK(c10d_group_destroy(tour.children[i]));
  c10d_status ending = c10d_group_destroy(tour.group);
  return status != C10D_OK ? status : ending;
}
