/* The rules that c10d.h states for all functions, tried on each call that takes a group. */
#include "ranks/support/rank.h"

#include <sys/wait.h>
#include <unistd.h>

#define REFUSED(call, text) EXPECT_ERROR(call, C10D_E_ARGUMENT, text)

enum { WITH_OPTIONS = 26, CALLS = WITH_OPTIONS + 7 }; /* the former take a c10d_call */

struct results {
  c10d_work *work;
  c10d_group *group;
  c10d_tensor tensor;
};

/* Every call is valid in a group of one, but for the last. The results that it is to write start as
 * stray memory, and the others as zero. */
static c10d_status make_call(int index, c10d_group *group, c10d_call *call, struct results *out) {
  static float value, norm_value;
  c10d_tensor t = c10d_tensor_wrap(&value, 1, C10D_FLOAT32, C10D_CPU);
  c10d_tensor norm = c10d_tensor_wrap(&norm_value, 1, C10D_FLOAT32, C10D_CPU);
  c10d_dtensor d = {t, {0}, group, c10d_placement_replicate(), {0}};
  c10d_reduce_op op = C10D_SUM;
  size_t counts[] = {1};
  struct results stray;
  memset(&stray, GARBAGE, sizeof stray);
  *out = (struct results){.work = index < WITH_OPTIONS ? stray.work : NULL};
  call->work = &out->work;
#define TENSOR (out->tensor = stray.tensor, &out->tensor)
#define GROUP (out->group = stray.group, &out->group)
  switch (index) {
  case 0: return c10d_dtensor_redistribute(&d, &d, call);
  case 1: return c10d_dtensor_redistribute_many(&d, &d, 1, call);
  case 2: return c10d_dtensor_norm(norm, &d, 1, C10D_NORM_2, call);
  case 3: return c10d_dtensor_clip(norm, &d, 1, C10D_NORM_2, 1, call);
  case 4: return c10d_allreduce(group, t, t, op, call);
  case 5: return c10d_reduce(group, t, t, op, 0, call);
  case 6: return c10d_reduce_scatter(group, t, t, op, call);
  case 7: return c10d_allreduce_many(group, &t, &t, 1, op, call);
  case 8: return c10d_broadcast(group, t, 0, call);
  case 9: return c10d_allgather(group, t, t, call);
  case 10: return c10d_gather(group, t, t, 0, call);
  case 11: return c10d_scatter(group, t, t, 0, call);
  case 12: return c10d_alltoall(group, t, t, call);
  case 13: return c10d_barrier(group, call);
  case 14: return c10d_reduce_scatter_uneven(group, t, t, counts, op, call);
  case 15: return c10d_allgather_uneven(group, t, t, counts, call);
  case 16: return c10d_gather_uneven(group, t, t, counts, 0, call);
  case 17: return c10d_alltoall_uneven(group, t, t, counts, counts, call);
  case 18: return c10d_broadcast_bytes(group, TENSOR, "a", 1, 0, call);
  case 19: return c10d_allgather_bytes(group, TENSOR, counts, "a", 1, call);
  case 20: return c10d_broadcast_reduce_op(group, &op, NULL, 0, call);
  case 21: return c10d_sharded_clip(group, norm, &t, 1, C10D_NORM_2, 1, call);
  case 22: return c10d_send(group, t, 0, 0, call);
  case 23: return c10d_recv(group, t, 0, 0, call);
  case 24: return c10d_recv_any(group, t, NULL, 0, call);
  case 25: return c10d_exchange(group, NULL, 0, NULL, 0, call);
  case 26: return c10d_group_split(group, 0, 0, GROUP);
  case 27: return c10d_group_from_ranks(group, (int[]){0}, 1, GROUP);
  case 28: return c10d_group_alloc(group, 1, C10D_INT8, C10D_CPU, TENSOR);
  case 29: return c10d_group_bind(group, C10D_CUDA(0));
  case 30: return c10d_group_sync(group);
  case 31: return c10d_group_error(group);
  default: return c10d_group_free(group, t);
  }
}

static void expect_failure(int index, c10d_group *group, c10d_call call, c10d_status expected,
                           const char *reason) {
  struct results out;
  c10d_status status = make_call(index, group, &call, &out);
  EXPECT_THAT(status == expected && strstr(c10d_last_error(), reason), "call %d gave %s: %s", index,
              c10d_status_name(status), c10d_last_error());
  EXPECT_THAT(!out.work && !out.group && !out.tensor.data && !out.tensor.count,
              "call %d left a result", index);
}

CASE(every_call_fails_alike) {
  enum { FIRST_WITH_A_GROUP = 4 }; /* the others find it in their tensors */
  EXPECT(self->size == 1);
  for (int index = FIRST_WITH_A_GROUP; index < CALLS; index++)
    expect_failure(index, NULL, (c10d_call){0}, C10D_E_ARGUMENT, "the group is NULL");
  for (int index = 0; index < WITH_OPTIONS; index++) {
    expect_failure(index, self->group, (c10d_call){.timeout_ms = -1}, C10D_E_ARGUMENT, "negative");
    expect_failure(index, self->group, (c10d_call){.reserved[4] = 1}, C10D_E_ARGUMENT, "reserved");
  }
  EXPECT_OK(c10d_group_error(self->group));
  c10d_group_abort(self->group);
  for (int index = 0; index < CALLS; index++)
    expect_failure(index, self->group, (c10d_call){.timeout_ms = -1}, C10D_E_ABORTED, "aborted");
  EXPECT_STATUS(c10d_group_from_ranks(self->group, NULL, 1, NULL), C10D_E_ABORTED);
}

CASE(a_forked_child_is_refused_every_call) {
  c10d_work *work;
  int status = -1;
  EXPECT_OK(c10d_barrier(self->group, &(c10d_call){.work = &work}));
  EXPECT_OK(c10d_group_sync(self->group));
  pid_t child = fork();
  if (child == 0) {
    for (int index = 0; index < CALLS; index++)
      if (index != 2 && index != 3) /* they allocate, and a sanitizer's allocator may be locked */
        expect_failure(index, self->group, (c10d_call){0}, C10D_E_ARGUMENT, "a forked child");
    REFUSED(c10d_work_wait(work), "a forked child");
    EXPECT_OK(c10d_group_destroy(self->group));
    _exit(0);
  }
  EXPECT(waitpid(child, &status, 0) == child && status == 0);
  EXPECT_OK(c10d_work_wait(work));
}

CASE(every_null_is_named) {
  c10d_group *group = self->group, *made;
  c10d_tensor tensor = c10d_tensor_wrap(NULL, 0, C10D_INT8, C10D_CPU), bytes;
  c10d_dtensor dtensor;
  size_t sizes[1];
  bool done;
  REFUSED(c10d_group_create(NULL, NULL), "`out` is NULL");
  REFUSED(c10d_group_split(group, 0, 0, NULL), "`out` is NULL");
  REFUSED(c10d_group_from_ranks(group, (int[]){0}, 1, NULL), "`out` is NULL");
  REFUSED(c10d_group_from_ranks(group, NULL, 1, &made), "`ranks` is NULL");
  REFUSED(c10d_group_shrink(group, NULL), "`survivors` is NULL");
  REFUSED(c10d_group_shrink(NULL, &made), "the group is NULL");
  REFUSED(c10d_group_alloc(group, 1, C10D_INT8, C10D_CPU, NULL), "`out` is NULL");
  REFUSED(c10d_broadcast_bytes(group, NULL, "a", 1, 0, NULL), "`out` is NULL");
  REFUSED(c10d_broadcast_bytes(group, &bytes, NULL, 1, 0, NULL), "`bytes` is NULL");
  REFUSED(c10d_allgather_bytes(group, &bytes, NULL, "a", 1, NULL), "`sizes` is NULL");
  REFUSED(c10d_allgather_bytes(group, &bytes, sizes, "a", SIZE_MAX, NULL), "C10D_BYTES_MAX_SIZE");
  REFUSED(c10d_broadcast_reduce_op(group, NULL, NULL, 0, NULL), "`op` is NULL");
  REFUSED(c10d_exchange(group, NULL, 1, NULL, 0, NULL), "`sends` is NULL");
  REFUSED(c10d_exchange(group, NULL, 0, NULL, 1, NULL), "`receives` is NULL");
  REFUSED(c10d_work_test(NULL, 0, &done), "the work is NULL");
  REFUSED(c10d_work_test(NULL, 0, NULL), "`done` is NULL");
  REFUSED(c10d_work_wait_stream(NULL, NULL), "the work is NULL");
  c10d_shape none = {1, {0}};
  c10d_placement whole = c10d_placement_replicate();
  REFUSED(c10d_dtensor_wrap(group, tensor, none, whole, NULL), "`out` is NULL");
  REFUSED(c10d_dtensor_alloc(group, none, C10D_INT8, C10D_CPU, whole, NULL), "`out` is NULL");
  EXPECT_OK(c10d_dtensor_wrap(group, tensor, none, whole, &dtensor));
  REFUSED(c10d_dtensor_view(&dtensor, whole, NULL), "`out` is NULL");
  REFUSED(c10d_dtensor_part(NULL, 0, NULL, NULL), "the tensor is NULL");

  REFUSED(c10d_dtensor_wrap(NULL, tensor, none, whole, &dtensor), "the group is NULL");
  EXPECT(dtensor.group == group); /* only what allocates clears its result */
  REFUSED(c10d_dtensor_alloc(NULL, none, C10D_INT8, C10D_CPU, whole, &dtensor), "group is NULL");
  EXPECT(dtensor.group == NULL);

  EXPECT(c10d_group_rank(NULL) == -1 && c10d_group_size(NULL) == -1);
  EXPECT(c10d_group_local_rank(NULL) == -1 && c10d_group_local_size(NULL) == -1);
  EXPECT(c10d_group_parent_rank(NULL, 0) == -1 && !c10d_group_backend(NULL, C10D_CPU));
}

CASE(lists_have_a_limit_and_one_device) {
  c10d_group *group = self->group;
  c10d_tensor both[] = {c10d_tensor_wrap(NULL, 0, C10D_INT8, C10D_CPU),
                        c10d_tensor_wrap(NULL, 0, C10D_INT8, C10D_CUDA(0))};
  c10d_transfer transfers[] = {{both[0], 0, 0}, {both[1], 0, 0}};
  c10d_dtensor dtensor = {both[0], {1, {0}}, group, c10d_placement_replicate(), {0}};
  REFUSED(c10d_allreduce_many(group, both, both, SIZE_MAX, C10D_SUM, NULL), "more than");
  REFUSED(c10d_exchange(group, transfers, SIZE_MAX, NULL, 0, NULL), "more than");
  REFUSED(c10d_dtensor_scale(&dtensor, SIZE_MAX, C10D_FACTOR(2), NULL), "more than");
  EXPECT_ERROR(c10d_allreduce_many(group, both, both, 2, C10D_SUM, NULL), C10D_E_TYPE,
               "tensor 1: it is on cuda:0");
  EXPECT_ERROR(c10d_exchange(group, transfers, 2, NULL, 0, NULL), C10D_E_TYPE,
               "sends[1]: the tensor is on cuda:0");
  REFUSED(c10d_group_bind(group, C10D_CPU), "must be C10D_CUDA");
  EXPECT_ERROR(c10d_group_alloc(group, SIZE_MAX, C10D_INT8, C10D_CPU, both), C10D_E_MEMORY,
               "more than any memory");
  EXPECT_OK(c10d_barrier(group, NULL));
}

CASE(cleaning_up_keeps_the_message) {
  c10d_tensor tensor = put_garbage(self, 1, C10D_INT8);
  c10d_work *work;
  EXPECT_OK(c10d_recv_any(self->group, tensor, NULL, 0, &(c10d_call){.work = &work}));
  REFUSED(c10d_send(self->group, tensor, 0, -5, NULL), "the tag is -5");
  EXPECT(c10d_shape_count((c10d_shape){C10D_MAX_DIMS + 1, {0}}) == 0);
  EXPECT(c10d_shape_count((c10d_shape){2, {SIZE_MAX, 2}}) == 0);
  c10d_work_release(work);
  c10d_group_abort(self->group);
  EXPECT_OK(c10d_group_destroy(self->group));
  self->group = NULL;
  drop_tensor(tensor);
  EXPECT_MESSAGE("the tag is -5");
}

CASE(unsuitable_storage_fails_only_its_rank) {
  c10d_tensor factor = put_tensor(self, &(float){2}, 1, C10D_FLOAT32);
  c10d_tensor storage = put_garbage(self, 1, C10D_INT8);
  c10d_reduce_op op = self->rank == 0 ? C10D_PREMUL_SUM(factor) : C10D_MAX;
  EXPECT_STATUS(c10d_broadcast_reduce_op(self->group, &op, &storage, 0, NULL),
                self->rank == 0 ? C10D_OK : C10D_E_TYPE);
  EXPECT(self->rank == 0 || c10d_reduce_op_is(op, C10D_OP_MAX));
  EXPECT_OK(c10d_barrier(self->group, NULL));
  drop_tensor(factor);
  drop_tensor(storage);
}
