/* Makes one-element allreduces in a group of one, for call_cost.py to count their instructions.
 *
 *   call_cost sum|premul_sum in|out CALLS */
#include <c10d/c10d.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The callers are not static, so that the compiler keeps them whole and under their names. */
typedef c10d_status caller(c10d_group *group, const c10d_tensor *out, const c10d_tensor *in);
caller call_sum, call_premul_sum;

__attribute__((noinline)) c10d_status call_sum(c10d_group *group, const c10d_tensor *out,
                                               const c10d_tensor *in) {
  return c10d_allreduce(group, *out, *in, C10D_SUM, NULL);
}

__attribute__((noinline)) c10d_status call_premul_sum(c10d_group *group, const c10d_tensor *out,
                                                      const c10d_tensor *in) {
  return c10d_allreduce(group, *out, *in, C10D_PREMUL_SUM(0.5), NULL);
}

int main(int argc, char **argv) {
  if (argc != 4) {
    fprintf(stderr, "usage: call_cost sum|premul_sum in|out CALLS\n");
    return 2;
  }
  bool scaled = strcmp(argv[1], "premul_sum") == 0;
  float input, output, *result = strcmp(argv[2], "in") == 0 ? &input : &output;
  c10d_tensor in = c10d_tensor_wrap(&input, 1, C10D_FLOAT32, C10D_CPU);
  c10d_tensor out = c10d_tensor_wrap(result, 1, C10D_FLOAT32, C10D_CPU);
  c10d_group *group;
  c10d_status status = c10d_group_create(NULL, &group);
  bool right = true;
  for (long calls = strtol(argv[3], NULL, 10); calls > 0 && status == C10D_OK && right; calls--) {
    input = 3;
    output = 0;
    status = (scaled ? call_premul_sum : call_sum)(group, &out, &in);
    right = *result == (scaled ? 1.5F : 3);
  }
  if (status != C10D_OK || !right)
    fprintf(stderr, "call_cost: %s\n", status != C10D_OK ? c10d_last_error() : "a wrong result");
  c10d_group_destroy(group);
  return status != C10D_OK || !right;
}
