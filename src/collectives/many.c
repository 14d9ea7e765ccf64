/* The collectives of lists. Small tensors of one dtype are packed into a bucket and go together;
 * large ones go alone. An element's result does not depend on its place, so the bits are the same.
 *
 * Where tensors have a part for each rank, so has the bucket, and its call runs in place: its part
 * r holds part r of each tensor. */
#include "collectives/composite.h"

#define SMALL_BYTES (16 * KIB) /* a part. Beyond this, two copies cost more than a step saves */

struct packer {
  struct backend *backend;
  const struct call *call;
  struct usage parts;
  char *bucket;
  size_t capacity; /* bytes in one part of the bucket */
};

/* The small tensors of one dtype from `first` up to `end`, which fill `bytes` of each part. */
struct bucket_contents {
  const struct list_item *first, *end;
  size_t bytes;
};

static c10d_status run_item(struct backend *backend, const struct call *call,
                            const struct list_item *item) {
  struct call inner = call_within(
      call, (struct call){.signature = {.count = item->count,
                                        .collective = (uint8_t)collective_of_items(
                                            call->signature.collective),
                                        .dtype = (uint8_t)item->dtype,
                                        .op_kind = call->signature.op_kind},
                          .out = item->out,
                          .in = item->in,
                          .element_size = dtype_size(item->dtype),
                          .parts = {NULL, item->count, item->count * (size_t)backend->size},
                          .reduction = item->reduction});
  if (reduction_is_users(&item->reduction))
    TRY(call_adopt_user_op(&inner, backend->size));
  return backend_run(backend, &inner);
}

static size_t bytes_of(const struct list_item *item) {
  return item->count * dtype_size(item->dtype);
}

static bool is_small(const struct packer *self, const struct list_item *item, c10d_dtype dtype) {
  return item->dtype == dtype && bytes_of(item) <= min_size(SMALL_BYTES, self->capacity);
}

static struct bucket_contents fill_from(const struct packer *self, const struct list_item *first) {
  const struct list_item *last = self->call->items + self->call->signature.count;
  struct bucket_contents contents = {first, first, 0};
  for (; contents.end < last; contents.end++) {
    size_t bytes = is_small(self, contents.end, first->dtype) ? bytes_of(contents.end) : 0;
    if (contents.bytes + bytes > self->capacity)
      break;
    contents.bytes += bytes;
  }
  return contents;
}

/* Copies the inputs to `packed`, or the outputs from it. */
static inline c10d_status copy_contents(const struct packer *self,
                                        const struct bucket_contents *contents, char *packed,
                                        bool packing) {
  struct backend *backend = self->backend;
  size_t parts = packing ? self->parts.in : self->parts.out;
  for (const struct list_item *item = contents->first; item < contents->end; item++) {
    size_t bytes = is_small(self, item, contents->first->dtype) ? bytes_of(item) : 0;
    for (size_t part = 0; part < parts && bytes > 0; part++) {
      char *place = packed + part * contents->bytes;
      TRY(backend->primitives.copy(backend, self->call, packing ? place : item->out + part * bytes,
                                   packing ? item->in + part * bytes : place, bytes));
    }
    packed += bytes;
  }
  return C10D_OK;
}

static c10d_status run_bucket(const struct packer *self, const struct bucket_contents *contents) {
  const struct list_item *first = contents->first;
  char *own_part = self->bucket + (size_t)self->backend->rank * contents->bytes;
  char *in = self->parts.in < self->parts.out ? own_part : self->bucket;
  char *out = self->parts.out < self->parts.in ? own_part : self->bucket;
  TRY(copy_contents(self, contents, in, true));
  TRY(run_item(self->backend, self->call,
               &(struct list_item){out, in, contents->bytes / dtype_size(first->dtype),
                                   first->dtype, first->reduction}));
  return copy_contents(self, contents, out, false);
}

static c10d_status run_items(const struct packer *self) {
  const struct list_item *end = self->call->items + self->call->signature.count;
  bool packed[DTYPE_LIMIT] = {false};
  for (const struct list_item *item = self->call->items; item < end; item++) {
    if (!is_small(self, item, item->dtype)) {
      TRY(run_item(self->backend, self->call, item));
    } else if (!packed[item->dtype]) {
      packed[item->dtype] = true;
      for (struct bucket_contents contents = {.end = item}; contents.end < end;) {
        contents = fill_from(self, contents.end);
        TRY(run_bucket(self, &contents));
      }
    }
  }
  return C10D_OK;
}

c10d_status composite_allreduce_many(struct backend *backend, const struct call *call) {
  if (call->signature.count == 0) {
    struct call barrier =
        call_within(call, (struct call){.signature.collective = COLLECTIVE_BARRIER});
    return backend_run(backend, &barrier);
  }
  if (call->signature.count == 1)
    return run_item(backend, call, call->items);
  struct packer packer = {backend, call,
                          .parts = list_parts(call->signature.collective, backend->size)};
  packer.capacity = BUCKET_BYTES / max_size(packer.parts.in, packer.parts.out);
  TRY(backend->primitives.scratch(backend, call, SCRATCH_BUCKET, BUCKET_BYTES, &packer.bucket));
  return run_items(&packer);
}

c10d_status composite_reduce_scatter_many(struct backend *backend, const struct call *call) {
  return composite_allreduce_many(backend, call); /* which goes by the signature */
}

c10d_status composite_allgather_many(struct backend *backend, const struct call *call) {
  return composite_allreduce_many(backend, call);
}
