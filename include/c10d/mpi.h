/* A group from an MPI communicator. It is all inline, so that one c10d serves every MPI. */
#ifndef C10D_MPI_H
#define C10D_MPI_H

#include <c10d/c10d.h>

#include <mpi.h>

#include <string.h>

/* The c10d_mpi_ functions are parts of c10d_group_from_mpi, and not for calling. */
static inline bool c10d_mpi_is_inter(MPI_Comm communicator) {
  int is_inter = 0;
  return MPI_Comm_test_inter(communicator, &is_inter) == MPI_SUCCESS && is_inter;
}

static inline c10d_status c10d_mpi_allgather(void *all, const void *own, size_t size,
                                             void *context) {
  MPI_Comm communicator = *(MPI_Comm *)context;
  if (c10d_mpi_is_inter(communicator))
    return C10D_E_ARGUMENT;
  int result = MPI_Allgather(own, (int)size, MPI_BYTE, all, (int)size, MPI_BYTE, communicator);
  return result == MPI_SUCCESS ? C10D_OK : C10D_E_RENDEZVOUS;
}

static inline int c10d_mpi_ranks_on_this_host(MPI_Comm communicator) {
  MPI_Comm host;
  int ranks = 0;
  if (MPI_Comm_split_type(communicator, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host) ==
      MPI_SUCCESS) {
    MPI_Comm_size(host, &ranks);
    MPI_Comm_free(&host);
  }
  return ranks;
}

/* Makes a group with an intracommunicator's ranks, between MPI_Init and MPI_Finalize. `options` may
 * be NULL; its rank, size and ways to meet are ignored, and so is its interface if all ranks are on
 * one host. The group does not use MPI afterwards, and c10d_group_destroy frees it.
 * Collective over the communicator; blocks, with no timeout while it is in MPI. Fails: as
 * c10d_group_create does, and with C10D_E_ARGUMENT for an intercommunicator. MPI's own errors go to
 * the communicator's error handler. */
static inline c10d_status c10d_group_from_mpi(MPI_Comm communicator,
                                              const c10d_group_options *options, c10d_group **out) {
  c10d_group_options own;
  memset(&own, 0, sizeof own);
  if (options)
    own = *options;
  own.url = NULL;
  own.store = NULL;
  own.allgather = c10d_mpi_allgather;
  own.allgather_context = &communicator;
  MPI_Comm_rank(communicator, &own.rank);
  MPI_Comm_size(communicator, &own.size);
  bool is_inter = c10d_mpi_is_inter(communicator); /* which Open MPI crashes on splitting */
  if (is_inter)
    own.size++; /* so that a side of one rank reaches the callback too, and is refused */
  if (is_inter || c10d_mpi_ranks_on_this_host(communicator) == own.size)
    own.interface = "lo"; /* out of reach of other hosts */
  return c10d_group_create(&own, out);
}

#endif
