/* The public collectives of lists: each checks and copies its lists. */
#include "process_group/describe.h"
#include "process_group/lists/overlap.h"

struct lists {
  enum collective collective;
  const c10d_tensor *outs, *ins;
  size_t count;
  const c10d_reduce_op *op; /* NULL for an allgather */
};

static c10d_status describe_item(const struct mesh *mesh, const struct lists *lists, size_t index,
                                 struct list_item *items) {
  const c10d_tensor *out = &lists->outs[index], *in = &lists->ins[index];
  struct list_item *item = &items[index];
  TRY(!collective_has(lists->collective, SPLITS | JOINS)
          ? check_same_shape(out, in)
          : check_part_and_whole(mesh, out, in, collective_has(lists->collective, JOINS)));
  if (!device_equal(in->device, lists->ins[0].device))
    return FAIL(C10D_E_TYPE, "it is on %s, but the first is on %s", device_name(in->device).text,
                device_name(lists->ins[0].device).text);
  *item = (struct list_item){out->data, in->data, min_size(in->count, out->count), in->dtype, {0}};
  if (!lists->op)
    return C10D_OK;
  if (index == 0 || item[-1].dtype != in->dtype)
    TRY(reduction_lower(lists->op, in->dtype, in->device, &item->reduction));
  else
    item->reduction = item[-1].reduction;
  return reduction_count_records(&item->reduction, &(size_t){item->count});
}

/* A pair that overlaps is in place, and its larger tensor stands for both. */
static c10d_status check_overlap(const struct lists *lists, struct extent *extents) {
  size_t used = 0;
  struct extent clash[2];
  for (size_t i = 0; i < lists->count; i++) {
    const c10d_tensor *out = &lists->outs[i], *in = &lists->ins[i];
    bool in_place = tensors_overlap(out, in);
    extents[used++] = extent_of(in_place && in->count > out->count ? in : out, i, true);
    if (!in_place)
      extents[used++] = extent_of(in, i, false);
  }
  if (!extents_clash(extents, used, clash))
    return C10D_OK;
  return FAIL(C10D_E_ARGUMENT, "%s[%zu] and %s[%zu] overlap", clash[0].written ? "outs" : "ins",
              clash[0].index, clash[1].written ? "outs" : "ins", clash[1].index);
}

static c10d_status describe_lists(struct request *request, const struct lists *lists) {
  size_t count = lists->count;
  if (count > 0 && (!lists->outs || !lists->ins))
    return FAIL(C10D_E_ARGUMENT, "`%s` is NULL", lists->outs ? "ins" : "outs");
  if (count > MOST_LIST_ITEMS)
    return FAIL(C10D_E_ARGUMENT, "the lists have more than %d tensors", MOST_LIST_ITEMS);
  if (lists->op)
    TRY(reduce_op_check_value(reduce_op_inside(lists->op)));
  TRY(request_space(request, count * (sizeof(struct list_item) + 2 * sizeof(struct extent))));
  struct list_item *items = request->arguments;
  uint64_t shapes = lists->collective;
  for (size_t i = 0; i < count; i++) {
    c10d_status status = describe_item(&request->group->mesh, lists, i, items);
    if (status != C10D_OK)
      return FAIL(status, "tensor %zu: %s", i, c10d_last_error());
    shapes = hash_add(shapes, list_item_shape(&items[i]));
  }
  if (count > 0 && reduction_is_users(&items->reduction))
    shapes = hash_add(shapes, items->reduction.user->hash);
  TRY(check_overlap(lists, (struct extent *)(items + count)));
  request->device = count ? lists->ins[0].device : C10D_CPU;
  request->call = (struct call){
      .signature = {.count = count,
                    .layout = (uint32_t)shapes | 1,
                    .collective = (uint8_t)lists->collective,
                    .op_kind = lists->op ? (uint8_t)reduce_op_inside(lists->op)->kind : 0},
      .items = items};
  return C10D_OK;
}

static c10d_status submit_lists(c10d_group *group, struct lists lists, const c10d_call *options,
                                const char *function) {
  struct request request;
  TRY(request_start(&request, group, options, function));
  return submit(&request, describe_lists(&request, &lists));
}

c10d_status c10d_allreduce_many(c10d_group *group, const c10d_tensor *outs, const c10d_tensor *ins,
                                size_t n, c10d_reduce_op op, const c10d_call *call) {
  return submit_lists(group, (struct lists){COLLECTIVE_ALLREDUCE_MANY, outs, ins, n, &op}, call,
                      __func__);
}

c10d_status c10d_reduce_scatter_many(c10d_group *group, const c10d_tensor *outs,
                                     const c10d_tensor *ins, size_t n, c10d_reduce_op op,
                                     const c10d_call *call) {
  return submit_lists(group, (struct lists){COLLECTIVE_REDUCE_SCATTER_MANY, outs, ins, n, &op},
                      call, __func__);
}

c10d_status c10d_allgather_many(c10d_group *group, const c10d_tensor *outs, const c10d_tensor *ins,
                                size_t n, const c10d_call *call) {
  return submit_lists(group, (struct lists){COLLECTIVE_ALLGATHER_MANY, outs, ins, n, NULL}, call,
                      __func__);
}
