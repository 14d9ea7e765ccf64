/* Allreduce of a list. Small tensors of one dtype are packed into a bucket and reduced together;
 * large ones go alone. An element's result does not depend on its place, so the bits are the same.
 */
#include "collectives/composite.h"

#define SMALL_BYTES (16 * KIB) /* beyond this, two copies cost more than a step saves */

/* The list's signature goes with each reduction, so its first message compares the whole lists. */
static c10d_status reduce_item(struct backend *backend, const struct call *call,
                               const struct list_item *item) {
  struct call inner = *call;
  inner.signature.collective = COLLECTIVE_ALLREDUCE;
  inner.signature.count = item->count;
  inner.signature.dtype = (uint8_t)item->dtype;
  inner.out = item->out;
  inner.in = item->in;
  inner.element_size = dtype_size(item->dtype);
  inner.reduction = item->reduction;
  return backend_run(backend, &inner);
}

static size_t bytes_of(const struct list_item *item) {
  return item->count * dtype_size(item->dtype);
}

static bool is_small(const struct list_item *item, c10d_dtype dtype) {
  return item->dtype == dtype && bytes_of(item) <= SMALL_BYTES;
}

/* Reduces as many small tensors of (*next)'s dtype as fit in the bucket, and moves *next on to the
 * first that is left, or to the end. */
static c10d_status reduce_bucket(struct backend *backend, const struct call *call, char *bucket,
                                 const struct list_item **next) {
  const struct list_item *first = *next, *end = call->items + call->signature.count, *item;
  size_t used = 0;
  for (item = first; item < end; item++) {
    if (!is_small(item, first->dtype))
      continue;
    if (used + bytes_of(item) > BUCKET_BYTES)
      break;
    TRY(backend->primitives.copy(backend, call, bucket + used, item->in, bytes_of(item)));
    used += bytes_of(item);
  }
  *next = item;
  struct list_item packed = {bucket, bucket, used / dtype_size(first->dtype), first->dtype,
                             first->reduction};
  TRY(reduce_item(backend, call, &packed));
  for (item = first, used = 0; item < *next; item++) {
    if (!is_small(item, first->dtype))
      continue;
    TRY(backend->primitives.copy(backend, call, item->out, bucket + used, bytes_of(item)));
    used += bytes_of(item);
  }
  return C10D_OK;
}

c10d_status composite_allreduce_many(struct backend *backend, const struct call *call) {
  if (call->signature.count == 0) {
    struct call barrier = *call;
    barrier.signature.collective = COLLECTIVE_BARRIER;
    return backend_run(backend, &barrier);
  }
  if (call->signature.count == 1)
    return reduce_item(backend, call, call->items);
  char *bucket;
  TRY(backend->primitives.scratch(backend, call, SCRATCH_BUCKET, BUCKET_BYTES, &bucket));
  const struct list_item *end = call->items + call->signature.count;
  bool packed[DTYPE_LIMIT] = {false};
  for (const struct list_item *item = call->items; item < end; item++) {
    if (!is_small(item, item->dtype)) {
      TRY(reduce_item(backend, call, item));
    } else if (!packed[item->dtype]) {
      packed[item->dtype] = true;
      for (const struct list_item *next = item; next < end;)
        TRY(reduce_bucket(backend, call, bucket, &next));
    }
  }
  return C10D_OK;
}
