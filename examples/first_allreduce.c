#include <c10d/c10d.h>
#include <stdio.h>

int main(void) {
  c10d_group *group;
  if (c10d_group_create(NULL, &group) != C10D_OK)
    return fprintf(stderr, "%s\n", c10d_last_error()), 1;

  int rank = c10d_group_rank(group);
  float values[2] = {1, (float)rank};
  c10d_tensor tensor = c10d_tensor_wrap(values, 2, C10D_FLOAT32, C10D_CPU);
  if (c10d_allreduce(group, tensor, tensor, C10D_SUM, NULL) != C10D_OK)
    return fprintf(stderr, "%s\n", c10d_last_error()), 1;

  printf("rank %d: %g ranks, whose numbers add up to %g\n", rank, values[0], values[1]);
  return c10d_group_destroy(group);
}
