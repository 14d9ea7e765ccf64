#include "pieces.h"

#include "../check.h"

/* Where share `index` of `shares` starts. */
static size_t start_of(size_t total, size_t index, size_t shares) {
  return total * index / shares;
}

static void add_piece(c10d_accumulator *sum, struct model *model, struct batch batch, size_t piece,
                      size_t pieces) {
  size_t first = start_of(batch.count, piece, pieces);
  struct batch own = {batch.samples + first, start_of(batch.count, piece + 1, pieces) - first};
  *model->loss = (float)model_forward(model, own);
  model_backward(model, own, NULL, NULL);
  double share = (double)own.count / (double)batch.count;
  check(c10d_foreach_mul(&model->results, 1, C10D_FACTOR(share), NULL));
  check(c10d_accumulator_add(sum, model->results, NULL));
}

c10d_status sum_pieces(c10d_group *group, struct model *model, struct batch batch, size_t pieces,
                       double *loss) {
  size_t rank = (size_t)c10d_group_rank(group), ranks = (size_t)c10d_group_size(group);
  c10d_tensor memory;
  check(c10d_tensor_alloc(ranks * sizeof(size_t), C10D_UINT8, C10D_CPU, &memory));
  size_t *counts = memory.data;
  for (size_t i = 0; i < ranks; i++)
    counts[i] = start_of(pieces, i + 1, ranks) - start_of(pieces, i, ranks);

  c10d_accumulator *sum;
  c10d_status status = c10d_accumulator_create(group, model->results, counts, C10D_SUM, &sum);
  for (size_t i = 0; status == C10D_OK && i < counts[rank]; i++)
    add_piece(sum, model, batch, start_of(pieces, rank, ranks) + i, pieces);
  if (status == C10D_OK)
    status = c10d_allreduce_accumulated(group, model->results, sum, NULL);
  *loss = *model->loss;
  c10d_accumulator_destroy(sum);
  check(c10d_tensor_free(memory));
  return status;
}
