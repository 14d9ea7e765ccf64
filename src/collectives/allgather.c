/* Bruck's allgather, in place. A rank that holds the parts of the d ranks from itself onward gets
 * the next d from the rank d after it. That takes log2(size) steps and links, and each part reaches
 * each rank once, so it suits all sizes. */
#include "collectives/composite.h"

struct spread {
  struct batch batch;
  char *data;
  const struct partition *parts;
  size_t element_size;
};

static void add_run(struct spread *spread, int peer, bool sending, int first, int last) {
  size_t start = partition_part(spread->parts, first).start;
  struct range end = partition_part(spread->parts, last);
  char *data = spread->data + start * spread->element_size;
  size_t bytes = (end.start + end.count - start) * spread->element_size;
  batch_add(&spread->batch, sending, peer, data, bytes);
}

/* The parts of `count` ranks from `first` onward: two messages if they wrap around. */
static void add_parts(struct spread *spread, int peer, bool sending, int first, int count) {
  int size = spread->batch.backend->size, end = first + count;
  add_run(spread, peer, sending, first, (end < size ? end : size) - 1);
  if (end > size)
    add_run(spread, peer, sending, 0, end - size - 1);
}

c10d_status spread_parts(struct backend *backend, const struct call *call, char *data,
                         const struct partition *parts, size_t element_size) {
  int rank = backend->rank, size = backend->size;
  struct spread spread = {{backend, call, 0}, data, parts, element_size};
  for (int held = 1; held < size; held *= 2) {
    int count = held < size - held ? held : size - held;
    int source = rank_after(rank, held, size);
    add_parts(&spread, rank_after(rank, -held, size), true, rank, count);
    add_parts(&spread, source, false, source, count);
    TRY(batch_run(&spread.batch));
  }
  return C10D_OK;
}

c10d_status composite_allgather(struct backend *backend, const struct call *call) {
  struct range own = partition_part(&call->parts, backend->rank);
  TRY(backend->primitives.copy(backend, call, call_out(call, own.start), call->in,
                               call_bytes(call, own)));
  return spread_parts(backend, call, call->out, &call->parts, call->element_size);
}

c10d_status spread_factors(struct backend *backend, const struct call *call,
                           union wide_factor *factors) {
  if (!reduction_is_scaled(&call->reduction))
    return C10D_OK;
  TRY(backend->primitives.load_factor(backend, call, &factors[backend->rank]));
  return spread_parts(backend, call, (char *)factors,
                      &(struct partition){NULL, 1, (size_t)backend->size}, sizeof *factors);
}
