#include "collectives/algorithm.h"

/* The first row that fits wins. A row fits while the tensor is within any of its limits. */
static const struct row {
  enum algorithm algorithm;
  bool needs_shared_memory;
  size_t bytes;          /* of the tensor */
  size_t bytes_per_rank; /* of the tensor, divided by the group's size */
  size_t bytes_of_all;   /* of all ranks' tensors together */
} rows[] = {
    {ALGORITHM_SHM_WHOLE, true, .bytes = 64, .bytes_of_all = 8 * KIB},
    {ALGORITHM_SHM_SLICED, true, .bytes = SIZE_MAX},
    {ALGORITHM_DOUBLING, false, .bytes = 64 * KIB, .bytes_per_rank = 2 * KIB},
    {ALGORITHM_SLICED, false, .bytes = SIZE_MAX},
};

static bool fits(const struct row *row, size_t bytes, size_t size) {
  return bytes <= row->bytes || bytes <= row->bytes_per_rank * size ||
         (bytes <= row->bytes_of_all && bytes * size <= row->bytes_of_all);
}

enum algorithm algorithm_for_reduction(const struct backend *backend, const struct call *call,
                                       bool shared_memory) {
  enum algorithm forced = backend->forced_algorithm;
  bool forced_needs_shared_memory = forced == ALGORITHM_SHM_WHOLE || forced == ALGORITHM_SHM_SLICED;
  if (forced != ALGORITHM_AUTO && (shared_memory || !forced_needs_shared_memory))
    return forced;
  size_t bytes = call->signature.count * call->element_size;
  const struct row *row = rows;
  while ((row->needs_shared_memory && !shared_memory) || !fits(row, bytes, (size_t)backend->size))
    row++;
  return row->algorithm;
}
