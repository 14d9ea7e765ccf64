/* The manual's fragments for CPU tensors, on four ranks. */
#include "verify.h"

#include <c10d/dlpack.h>

#include <math.h>
#include <string.h>

static c10d_tensor floats(float *values, size_t count) {
  return c10d_tensor_wrap(values, count, C10D_FLOAT32, C10D_CPU);
}

static int times_called;

static void compute_something_else(void) {
  times_called++;
}

static void update_the_weights(void) {
  times_called++;
}

static void messages(c10d_group *group, int rank) {
  float value = (float)rank + 5;
  c10d_tensor tensor = floats(&value, 1);
  int tag = 3;
#include "groups_1.inc"
  VERIFY(rank > 1 || value == 5);
}

static void unknown_messages(c10d_group *group, int rank) {
  float values[2] = {0};
  c10d_tensor tensor = floats(values, 1);
  int peer = rank, tag = 8;
  for (int i = 0; i < 2; i++) {
#include "groups_3.inc"
  }
  tensor = floats(values, 2);
#include "groups_2.inc"
  VERIFY(found && got.from == rank && got.tag == tag && got.count == 1);
  check(c10d_recv_up_to(group, tensor, got.from, got.tag, NULL, NULL));
}

static void works(c10d_group *group, int rank) {
  float value = (float)rank;
  c10d_tensor gradients = floats(&value, 1);
#include "groups_4.inc"
  VERIFY(status == C10D_OK && value == 1.5);
}

static void subgroups(c10d_group *group, int rank) {
  c10d_group *half, *trio;
#include "groups_5.inc"
  VERIFY(c10d_group_rank(half) == rank / 2);
  VERIFY(rank == 1 ? !trio : c10d_group_parent_rank(trio, 0) == 3);
  check(c10d_group_destroy(half));
  check(c10d_group_destroy(trio));
}

static void ops(c10d_group *group, int rank) {
  float own = (float)rank, result = 0;
  c10d_tensor in = floats(&own, 1), out = floats(&result, 1);
#include "reduce-ops_1.inc"
  VERIFY(result == 3);
}

static void lists(c10d_group *group) {
  float first = 3, second = 4;
  c10d_tensor gradients[] = {floats(&first, 1), floats(&second, 1)};
  size_t n = 2;
  int samples = 4;
  times_called = 0;
#include "lists_1.inc"
  VERIFY(value == 5 && fabs(first - 0.6) < 1e-6 && times_called == 1);
}

#include "dtensor_1.inc"

static void distributed_tensors(c10d_group *group, int rank) {
  float gradient[8] = {0};
  gradient[2 * rank + 1] = 4;
  c10d_dtensor rows;
  check(share_rows(group, floats(gradient, 8), (c10d_shape){2, {4, 2}}, &rows));
  VERIFY(rows.local.count == 2 && ((float *)rows.local.data)[1] == 1);
  check(c10d_tensor_free(rows.local));
#include "dtensor_2.inc"
  VERIFY(weight.local.count == 12);
  check(c10d_tensor_free(weight.local));
  check(c10d_mesh_destroy(mesh));
}

#include "reduce-ops_2.inc"

static void own_op(c10d_group *group, int rank) {
  double matrix[] = {rank + 1, 1, 0, 1};
  c10d_reduce_op op;
  check(define_product(&op));
  check(c10d_allreduce(group, C10D_TENSOR(matrix, 4), C10D_TENSOR(matrix, 4), op, NULL));
  VERIFY(matrix[0] == 24 && matrix[1] == 1 + 1 + 2 + 6);
}

static void dlpack(c10d_group *group) {
  float values[6] = {1};
  DLManagedTensor *managed = &(DLManagedTensor){.dl_tensor = {.data = values,
                                                              .device = {kDLCPU, 0},
                                                              .ndim = 1,
                                                              .dtype = {kDLFloat, 32, 1},
                                                              .shape = (int64_t[]){6}}};
#include "dlpack_1.inc"
  VERIFY(values[0] == 4 && matrix.data == values && matrix.strides[0] == 3);
}

static void ported_from_mpi(c10d_group *group, int rank) {
  int steps = rank + 7, mine = rank, theirs = -1, left = (rank + 3) % 4, right = (rank + 1) % 4;
  double sums[2] = {1, rank};
#include "porting_1.inc"
  VERIFY(steps == 7 && sums[1] == 6 && theirs == left);
}

static void stores(c10d_group *world, int rank) {
  c10d_group *group;
  int size = 4;
  char url[64], found[8];
  const char *path = "last";
  size_t length;
  snprintf(url, sizeof url, "tcp://127.0.0.1:%s", getenv("MASTER_PORT"));
#include "stores_1.inc"
  check(c10d_store_get(store, "checkpoint", found, sizeof found, &length));
  VERIFY(length == 4 && c10d_group_size(group) == 4);
  check(c10d_group_destroy(group));
  check(c10d_barrier(world, NULL)); /* before rank 0 closes the server */
  c10d_store_close(store);
}

static c10d_group *without_the_last_rank(c10d_group *group, int rank) {
  if (rank == 3) {
    check(c10d_group_destroy(group));
    return NULL;
  }
  VERIFY(c10d_barrier(group, NULL) == C10D_E_PEER);
#include "recovery_1.inc"
  VERIFY(c10d_group_size(group) == 3);
  return group;
}

int main(void) {
  c10d_group *group;
  check(c10d_group_create(NULL, &group));
  int rank = c10d_group_rank(group);
  messages(group, rank);
  unknown_messages(group, rank);
  works(group, rank);
  subgroups(group, rank);
  ops(group, rank);
  own_op(group, rank);
  lists(group);
  distributed_tensors(group, rank);
  dlpack(group);
  ported_from_mpi(group, rank);
  stores(group, rank);
  check(c10d_group_destroy(without_the_last_rank(group, rank)));
  return 0;
}
