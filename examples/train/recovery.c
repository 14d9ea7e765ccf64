#include "recovery.h"

#include "../check.h"

#include <string.h>

enum { PARTS = 3 + 3 * PARAMETERS };

struct part {
  void *data;
  size_t bytes;
};

static struct part floats_of(const c10d_dtensor *tensor) {
  return (struct part){tensor->local.data, tensor->local.count * sizeof(float)};
}

/* Through a copy, as a broadcast that fails may leave half of the old state and half of the new. */
static c10d_status broadcast_parts(c10d_group *group, const struct part parts[PARTS], int root) {
  size_t bytes = 0;
  c10d_tensor copy;
  for (size_t i = 0; i < PARTS; i++)
    bytes += parts[i].bytes;
  check(c10d_tensor_alloc(bytes, C10D_UINT8, C10D_CPU, &copy));
  for (size_t i = 0, at = 0; i < PARTS; at += parts[i++].bytes)
    memcpy((char *)copy.data + at, parts[i].data, parts[i].bytes);
  c10d_status status = c10d_broadcast(group, copy, root, NULL);
  for (size_t i = 0, at = 0; i < PARTS && status == C10D_OK; at += parts[i++].bytes)
    memcpy(parts[i].data, (char *)copy.data + at, parts[i].bytes);
  check(c10d_tensor_free(copy));
  return status;
}

static c10d_status share_state(c10d_group *group, struct optimizer *optimizer,
                               struct position *position) {
  struct part parts[PARTS] = {{position, sizeof *position},
                              {&optimizer->mean_bias, sizeof(double)},
                              {&optimizer->square_bias, sizeof(double)}};
  for (size_t i = 0; i < PARAMETERS; i++) {
    parts[3 + 3 * i] = floats_of(&optimizer->weights[i]);
    parts[4 + 3 * i] = floats_of(&optimizer->means[i]);
    parts[5 + 3 * i] = floats_of(&optimizer->squares[i]);
  }
  int64_t steps = (int64_t)position->steps, rank = c10d_group_rank(group);
  c10d_tensor value = C10D_TENSOR(&steps, 1), index = C10D_TENSOR(&rank, 1);
  c10d_status status = c10d_allreduce_indexed(group, value, index, value, index, C10D_MAX, NULL);
  return status == C10D_OK ? broadcast_parts(group, parts, (int)rank) : status;
}

void recover(c10d_group **group, struct optimizer *optimizer, struct position *position) {
  do {
    c10d_group *survivors;
    check(c10d_group_shrink(*group, &survivors));
    check(c10d_group_destroy(*group));
    *group = survivors;
  } while (share_state(*group, optimizer, position) != C10D_OK);
}
