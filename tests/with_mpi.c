/* A program that uses both MPI and c10d, starting them as its argument says: mpi-first, c10d-first,
 * from-communicator or from-intercommunicator. */
#include "../examples/check.h"

#include <c10d/mpi.h>

#include <string.h>

/* Open MPI does not free everything, which is not for this test to report. */
const char *__asan_default_options(void);  // NOLINT(bugprone-reserved-identifier)
const char *__asan_default_options(void) { // NOLINT(bugprone-reserved-identifier)
  return "detect_leaks=0";
}

/* One side has two ranks, and the other has the rest. */
static int refuse_an_intercommunicator(void) {
  int rank;
  MPI_Comm side, both;
  c10d_group *group;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_split(MPI_COMM_WORLD, rank < 2, 0, &side);
  MPI_Intercomm_create(side, 0, MPI_COMM_WORLD, rank < 2 ? 2 : 0, 0, &both);
  c10d_status status = c10d_group_from_mpi(both, NULL, &group);
  puts(c10d_last_error());
  MPI_Finalize();
  return status != C10D_E_ARGUMENT;
}

int main(int argc, char **argv) {
  if (argc > 1 && strcmp(argv[1], "from-intercommunicator") == 0)
    return refuse_an_intercommunicator();
  bool mpi_first = argc > 1 && strcmp(argv[1], "c10d-first") != 0;
  bool from_communicator = argc > 1 && strcmp(argv[1], "from-communicator") == 0;
  c10d_group *group;
  if (mpi_first)
    MPI_Init(NULL, NULL);
  check(from_communicator ? c10d_group_from_mpi(MPI_COMM_WORLD, NULL, &group)
                          : c10d_group_create(NULL, &group));
  if (!mpi_first)
    MPI_Init(NULL, NULL);

  int rank, theirs, ours = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Allreduce(&rank, &theirs, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  check(c10d_allreduce(group, c10d_tensor_wrap(&ours, 1, C10D_INT32, C10D_CPU),
                       c10d_tensor_wrap(&rank, 1, C10D_INT32, C10D_CPU), C10D_SUM, NULL));
  bool agree = ours == theirs && rank == c10d_group_rank(group);
  MPI_Finalize();
  check(c10d_group_destroy(group));
  puts(agree ? "MPI and c10d agree" : "MPI and c10d differ");
  return !agree;
}
