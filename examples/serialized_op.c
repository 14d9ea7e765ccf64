/* Rank 0 chooses an op from its command line and serializes it. The others use it.
 *
 *   mpirun -np 4 serialized_op 'premul_sum(0.25)' */
#include "check.h"

int main(int argc, char **argv) {
  c10d_group *group;
  check(c10d_group_create(NULL, &group));
  int rank = c10d_group_rank(group);

  struct {
    size_t size;
    unsigned char bytes[C10D_REDUCE_OP_MAX_BYTES];
  } message = {0};
  c10d_reduce_op op;
  if (rank == 0) {
    check(c10d_reduce_op_parse(argc > 1 ? argv[1] : "premul_sum(0.25)", &op));
    check(c10d_reduce_op_serialize(op, message.bytes, sizeof message.bytes, &message.size));
  }

  /* The bytes hold no address, so they could as well go through a file or a socket. Within a group,
   * c10d_broadcast_reduce_op does all this in one call. */
  check(c10d_broadcast(group, c10d_tensor_wrap(&message, sizeof message, C10D_UINT8, C10D_CPU), 0,
                       NULL));
  check(c10d_reduce_op_deserialize(message.bytes, message.size, NULL, &op));

  float value = (float)rank + 1;
  c10d_tensor tensor = c10d_tensor_wrap(&value, 1, C10D_FLOAT32, C10D_CPU);
  check(c10d_allreduce(group, tensor, tensor, op, NULL));

  char text[C10D_REDUCE_OP_MAX_TEXT];
  check(c10d_reduce_op_format(op, text, sizeof text));
  printf("rank %d: %s gives %g\n", rank, text, value);
  check(c10d_group_destroy(group));
  return 0;
}
