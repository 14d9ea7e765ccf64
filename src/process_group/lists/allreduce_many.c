/* c10d_allreduce_many: checks and copies the lists. */
#include "process_group/describe.h"
#include "process_group/lists/overlap.h"

struct lists {
  const c10d_tensor *outs, *ins;
  size_t count;
  const c10d_reduce_op *op;
};

static c10d_status describe_item(const struct lists *lists, size_t index, struct list_item *items) {
  const c10d_tensor *out = &lists->outs[index], *in = &lists->ins[index];
  struct list_item *item = &items[index];
  TRY(check_same_shape(out, in));
  if (!device_equal(in->device, lists->ins[0].device))
    return FAIL(C10D_E_TYPE, "it is on %s, but the first is on %s", device_name(in->device).text,
                device_name(lists->ins[0].device).text);
  *item = (struct list_item){out->data, in->data, in->count, in->dtype, {0}};
  if (index == 0 || item[-1].dtype != in->dtype)
    return reduction_lower(lists->op, in->dtype, in->device, &item->reduction);
  item->reduction = item[-1].reduction;
  return C10D_OK;
}

static c10d_status check_overlap(const struct lists *lists, struct extent *extents) {
  size_t used = 0;
  struct extent clash[2];
  for (size_t i = 0; i < lists->count; i++) {
    extents[used++] = extent_of(&lists->outs[i], i, true);
    if (lists->ins[i].data != lists->outs[i].data)
      extents[used++] = extent_of(&lists->ins[i], i, false);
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
  TRY(reduce_op_check_value(reduce_op_inside(lists->op)));
  TRY(request_space(request, count * (sizeof(struct list_item) + 2 * sizeof(struct extent))));
  struct list_item *items = request->arguments;
  uint64_t shapes = 0;
  for (size_t i = 0; i < count; i++) {
    c10d_status status = describe_item(lists, i, items);
    if (status != C10D_OK)
      return FAIL(status, "tensor %zu: %s", i, c10d_last_error());
    shapes = hash_add(shapes, list_item_shape(&items[i]));
  }
  TRY(check_overlap(lists, (struct extent *)(items + count)));
  request->device = count ? lists->ins[0].device : C10D_CPU;
  request->call =
      (struct call){.signature = {.count = count,
                                  .layout = (uint32_t)shapes | 1,
                                  .collective = COLLECTIVE_ALLREDUCE_MANY,
                                  .op_kind = (uint8_t)reduce_op_inside(lists->op)->kind},
                    .items = items};
  return C10D_OK;
}

c10d_status c10d_allreduce_many(c10d_group *group, const c10d_tensor *outs, const c10d_tensor *ins,
                                size_t n, c10d_reduce_op op, const c10d_call *call) {
  struct request request;
  TRY(request_start(&request, group, call, __func__));
  return submit(&request, describe_lists(&request, &(struct lists){outs, ins, n, &op}));
}
