#include "process_group/lists/overlap.h"

#include <stdatomic.h>
#include <stdlib.h>

static int compare_starts(const void *left, const void *right) {
  const struct extent *a = left, *b = right;
  return (a->start > b->start) - (a->start < b->start);
}

static bool is_sorted(const struct extent *extents, size_t count) {
  for (size_t i = 1; i < count; i++)
    if (extents[i].start < extents[i - 1].start)
      return false;
  return true;
}

bool extents_clash(struct extent *extents, size_t count, struct extent clash[2]) {
  if (!is_sorted(extents, count))
    qsort(extents, count, sizeof *extents, compare_starts);
  struct extent furthest = {0}, furthest_written = {0};
  for (const struct extent *extent = extents; extent < extents + count; extent++) {
    if (extent->start == extent->end)
      continue;
    clash[0] = extent->written ? furthest : furthest_written;
    clash[1] = *extent;
    if (extent->start < clash[0].end)
      return true;
    if (extent->end > furthest.end)
      furthest = *extent;
    if (extent->written)
      furthest_written = *extent;
  }
  return false;
}

/* ---- Lists that are all written. Sorting one takes longer than scaling its small tensors, and a
 * program passes the same few at every step, so their orders are kept. An order is only a guess
 * that the pass then proves. ---- */

enum { KEPT_ORDERS = 8, LONGEST_KEPT_ORDER = 16384 };

struct kept_order {
  uintptr_t first; /* with `count`, what the list is known by */
  size_t count;
  uint16_t indices[LONGEST_KEPT_ORDER];
};

/* A thread that finds them in use does without. */
static atomic_flag orders_in_use = ATOMIC_FLAG_INIT;
static struct kept_order kept_orders[KEPT_ORDERS];
static unsigned orders_made;

/* Whether each starts after the one before has ended. Without `indices`, in the list's order. */
static inline bool follow_each_other(const c10d_tensor *tensors, size_t count,
                                     const uint16_t *indices) {
  uintptr_t end = 0;
  for (size_t i = 0; i < count; i++) {
    const c10d_tensor *tensor = &tensors[indices ? indices[i] : i];
    if (tensor->count == 0)
      continue;
    if ((uintptr_t)tensor->data < end)
      return false;
    end = (uintptr_t)tensor->data + tensor_bytes(tensor);
  }
  return true;
}

/* Puts the order that it finds in `kept`, which may be NULL. */
static c10d_status check_by_sorting(const c10d_tensor *tensors, size_t count,
                                    struct kept_order *kept) {
  struct extent clash[2], *extents = malloc(count * sizeof *extents);
  if (!extents)
    return FAIL_MEMORY("sorting the list");
  for (size_t i = 0; i < count; i++)
    extents[i] = extent_of(&tensors[i], i, true);
  bool clashes = extents_clash(extents, count, clash);
  if (kept) {
    kept->first = (uintptr_t)tensors->data;
    kept->count = count;
    for (size_t i = 0; i < count; i++)
      kept->indices[i] = (uint16_t)extents[i].index;
  }
  free(extents);
  if (clashes)
    return FAIL(C10D_E_ARGUMENT, "tensors %zu and %zu overlap", clash[0].index, clash[1].index);
  return C10D_OK;
}

static c10d_status check_with_kept_orders(const c10d_tensor *tensors, size_t count) {
  for (const struct kept_order *kept = kept_orders; kept < kept_orders + KEPT_ORDERS; kept++)
    if (kept->count == count && kept->first == (uintptr_t)tensors->data &&
        follow_each_other(tensors, count, kept->indices))
      return C10D_OK;
  return check_by_sorting(tensors, count, &kept_orders[orders_made++ % KEPT_ORDERS]);
}

c10d_status check_tensors_apart(const c10d_tensor *tensors, size_t count) {
  if (follow_each_other(tensors, count, NULL))
    return C10D_OK;
  if (count > LONGEST_KEPT_ORDER || atomic_flag_test_and_set(&orders_in_use))
    return check_by_sorting(tensors, count, NULL);
  c10d_status status = check_with_kept_orders(tensors, count);
  atomic_flag_clear(&orders_in_use);
  return status;
}
