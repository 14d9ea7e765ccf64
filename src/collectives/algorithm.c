#include "collectives/algorithm.h"

/* The first row that can run and fits wins. A row fits while the tensor is within any of its
 * limits. */
static const struct row {
  enum algorithm algorithm;
  size_t bytes;        /* of the tensor */
  size_t bytes_of_all; /* of all ranks' tensors together */
} rows[] = {
    {ALGORITHM_SHM_WHOLE, .bytes = 64, .bytes_of_all = 32 * KIB},
    {ALGORITHM_SHM_SLICED, .bytes = SIZE_MAX},
    {ALGORITHM_DOUBLING, .bytes = 64 * KIB},
    {ALGORITHM_HALVING, .bytes = SIZE_MAX},
    {ALGORITHM_BY_HOST, .bytes = SIZE_MAX},
    {ALGORITHM_SLICED, .bytes = SIZE_MAX},
};

static bool fits(const struct row *row, size_t bytes, size_t size) {
  return bytes <= row->bytes || (bytes <= row->bytes_of_all && bytes * size <= row->bytes_of_all);
}

static bool can_run(enum algorithm algorithm, const struct backend *backend,
                    const struct call *call, bool shared_memory) {
  switch (algorithm) {
  case ALGORITHM_AUTO: return false;
  case ALGORITHM_SHM_WHOLE:
  case ALGORITHM_SHM_SLICED: return shared_memory;
  case ALGORITHM_DOUBLING: return call->signature.collective != COLLECTIVE_REDUCE_SCATTER;
  case ALGORITHM_HALVING: return backend_bounds_links(backend);
  case ALGORITHM_BY_HOST:
    return backend->block_sizes && call->signature.collective == COLLECTIVE_ALLREDUCE;
  default: return true;
  }
}

enum algorithm algorithm_for_reduction(const struct backend *backend, const struct call *call,
                                       bool shared_memory) {
  if (can_run(backend->forced_algorithm, backend, call, shared_memory))
    return backend->forced_algorithm;
  size_t bytes = call->signature.count * call->element_size;
  const struct row *row = rows;
  while (!can_run(row->algorithm, backend, call, shared_memory) ||
         !fits(row, bytes, (size_t)backend->size))
    row++;
  return row->algorithm;
}
