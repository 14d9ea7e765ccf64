#include "process_group/accumulator.h"

#include "kernels/site.h"
#include "process_group/group.h"

#include <stdlib.h>

c10d_status pieces_total(const size_t *counts, int size, size_t *total) {
  if (!counts)
    return FAIL(C10D_E_ARGUMENT, "the list of counts is NULL");
  *total = 0;
  for (int rank = 0; rank < size; rank++)
    *total += min_size(counts[rank], C10D_MAX_PIECES + 1);
  if (*total == 0 || *total > C10D_MAX_PIECES)
    return FAIL(C10D_E_ARGUMENT, "the ranks must have from 1 to %d pieces together",
                C10D_MAX_PIECES);
  return C10D_OK;
}

/* How many subtrees the first `added` pieces make. */
static int depth_with(const c10d_accumulator *self, size_t added) {
  size_t end = self->own.start + added;
  int depth = 0;
  for (size_t start = self->own.start; start < end; start += subtree_at(start, end, self->total))
    depth++;
  return depth;
}

/* Gives the number of records too. */
static c10d_status lower(const c10d_accumulator *self, struct reduction *out, size_t *count) {
  *count = self->like.count;
  TRY(reduction_lower(&self->op, self->like.dtype, self->like.device, out));
  return reduction_count_records(out, count);
}

static c10d_status allocate(c10d_accumulator *self) {
  struct reduction reduction;
  size_t count, buffers = 0;
  TRY(lower(self, &reduction, &count));
  for (size_t added = 1; added <= self->own.count; added++)
    buffers = max_size(buffers, (size_t)depth_with(self, added));
  self->stride = round_up(count * reduction.partial_size, CACHE_LINE);
  if (self->stride > TENSOR_MAX_COUNT)
    return FAIL_MEMORY("an accumulator");
  return c10d_tensor_alloc(buffers * self->stride + 1, C10D_UINT8, self->like.device,
                           &self->memory);
}

static c10d_status create(const struct mesh *mesh, c10d_tensor like, const size_t *counts,
                          c10d_reduce_op op, c10d_accumulator **out) {
  size_t total, bytes = (size_t)mesh->size * sizeof *counts;
  TRY(tensor_check_type(like.dtype, like.device, "`like`"));
  if (like.count > TENSOR_MAX_COUNT)
    return FAIL(C10D_E_ARGUMENT, "`like` has %zu elements, more than any memory holds", like.count);
  TRY(pieces_total(counts, mesh->size, &total));
  c10d_accumulator *self = malloc(sizeof *self + bytes);
  if (!self)
    return FAIL_MEMORY("an accumulator");
  *self =
      (c10d_accumulator){like, op, mesh->rank, mesh->size, {0, counts[mesh->rank]}, .total = total};
  memcpy(self->counts, counts, bytes);
  for (int rank = 0; rank < mesh->rank; rank++)
    self->own.start += counts[rank];
  c10d_status status = allocate(self);
  if (status == C10D_OK)
    *out = self;
  else
    free(self);
  return status;
}

c10d_status c10d_accumulator_create(const c10d_group *group, c10d_tensor like, const size_t *counts,
                                    c10d_reduce_op op, c10d_accumulator **out) {
  if (!group || !out)
    return FAIL(C10D_E_ARGUMENT, "%s: `%s` is NULL", __func__, group ? "out" : "group");
  *out = NULL;
  return error_within(__func__, create(&group->mesh, like, counts, op, out));
}

static c10d_status check_piece(const c10d_accumulator *self, const c10d_tensor *piece) {
  TRY(tensor_check(piece, "the piece"));
  TRY(tensors_check_alike(piece, "the piece", &self->like, "the accumulator"));
  if (piece->count != self->like.count)
    return FAIL(C10D_E_ARGUMENT, "the piece has %zu elements, but the accumulator has %zu",
                piece->count, self->like.count);
  if (self->added == self->own.count)
    return FAIL(C10D_E_ARGUMENT, "the accumulator has its %zu pieces already", self->added);
  return C10D_OK;
}

/* The piece and the subtrees that it completes are folded in one pass. */
static c10d_status add(c10d_accumulator *self, const c10d_tensor *piece, void *stream) {
  struct site site = {piece->device, stream};
  struct reduction reduction;
  size_t count;
  TRY(check_piece(self, piece));
  TRY(site_check(&site, piece, "the piece"));
  TRY(lower(self, &reduction, &count));
  int last = depth_with(self, self->added + 1) - 1;
  self->subtrees[self->depth] = (struct fold_source){piece->data, 1, false};
  struct fold fold = {(char *)self->memory.data + (size_t)last * self->stride,
                      false,
                      &self->subtrees[last],
                      self->depth + 1 - last,
                      NULL,
                      count};
  TRY(site_fold(&site, &reduction, &fold));
  self->subtrees[last] = (struct fold_source){fold.out, fold_ranks(&fold), true};
  self->depth = last + 1;
  self->added++;
  return C10D_OK;
}

c10d_status c10d_accumulator_add(c10d_accumulator *accumulator, c10d_tensor piece, void *stream) {
  if (!accumulator)
    return FAIL(C10D_E_ARGUMENT, "%s: `accumulator` is NULL", __func__);
  return error_within(__func__, add(accumulator, &piece, stream));
}

void c10d_accumulator_destroy(c10d_accumulator *accumulator) {
  if (accumulator)
    c10d_tensor_free(accumulator->memory);
  free(accumulator);
}
