/* The manual's fragment for MPI programs, on two ranks. */
#include "verify.h"

#include <c10d/mpi.h>

int main(void) {
  MPI_Init(NULL, NULL);
  MPI_Comm communicator = MPI_COMM_WORLD;
  c10d_group *group;
#include "starting_1.inc"
  VERIFY(c10d_group_size(group) == 2);
  check(c10d_group_destroy(group));
  return MPI_Finalize();
}
