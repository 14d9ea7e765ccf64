/* What a rank costs in a large group. */
#include "base/clock.h"
#include "ranks/support/rank.h"
#include "ranks/support/resources.h"

#include <stdio.h>
#include <stdlib.h>

/* Its share of the pages that it uses. */
static double memory_in_mib(void) {
  FILE *file = fopen("/proc/self/smaps_rollup", "re");
  char line[128];
  double kib = 0;
  while (file && fgets(line, sizeof line, file))
    if (strncmp(line, "Pss:", 4) == 0)
      kib = strtod(line + 4, NULL);
  if (file)
    fclose(file);
  return kib / 1024;
}

/* Prints the most that any rank takes to start and finish a small allreduce. */
CASE_WITHOUT_GROUP(report_the_costs) {
  int64_t start = clock_now();
  int one = 1, sum = 0;
  EXPECT_OK(c10d_group_create(NULL, &self->group));
  EXPECT_OK(c10d_allreduce(self->group, c10d_tensor_wrap(&sum, 1, C10D_INT32, C10D_CPU),
                           c10d_tensor_wrap(&one, 1, C10D_INT32, C10D_CPU), C10D_SUM, NULL));
  double seconds = (double)(clock_now() - start) / SECOND;
  double costs[] = {seconds, resources_now().descriptors - 3,
                    memory_in_mib()}; /* less ., .. and the listing */
  c10d_tensor tensor = c10d_tensor_wrap(costs, 3, C10D_FLOAT64, C10D_CPU);
  EXPECT(sum == self->size);
  EXPECT_OK(c10d_allreduce(self->group, tensor, tensor, C10D_MAX, NULL));
  if (self->rank == 0)
    printf("%d ranks on %s: %.2f s, %.0f descriptors, %.1f MiB\n", self->size,
           c10d_group_backend(self->group, C10D_CPU), costs[0], costs[1], costs[2]);
}
