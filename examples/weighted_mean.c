/* The mean of samples that are spread unevenly over the ranks. Each rank has the mean of its own,
 * and PREMUL_SUM weights it by that rank's share inside the reduction.
 *
 *   mpirun -np 4 weighted_mean */
#include "check.h"

int main(void) {
  c10d_group *group;
  check(c10d_group_create(NULL, &group));
  int rank = c10d_group_rank(group);

  int64_t samples = 10 * ((int64_t)rank + 1), all_samples = 0;
  check(c10d_allreduce(group, c10d_tensor_wrap(&all_samples, 1, C10D_INT64, C10D_CPU),
                       c10d_tensor_wrap(&samples, 1, C10D_INT64, C10D_CPU), C10D_SUM, NULL));

  double mean[2] = {rank, 100};
  c10d_tensor tensor = c10d_tensor_wrap(mean, 2, C10D_FLOAT64, C10D_CPU);
  double share = (double)samples / (double)all_samples;
  check(c10d_allreduce(group, tensor, tensor, C10D_PREMUL_SUM(share), NULL));

  if (rank == 0)
    printf("the mean of %lld samples is (%g, %g)\n", (long long)all_samples, mean[0], mean[1]);
  check(c10d_group_destroy(group));
  return 0;
}
