add_executable(mpi_bench mpi_bench.c)
target_link_libraries(mpi_bench PRIVATE c10d_tools MPI::MPI_C)
