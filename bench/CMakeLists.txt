add_executable(mpi_bench mpi_bench.c)
target_link_libraries(mpi_bench PRIVATE c10d_tools MPI::MPI_C)

add_executable(lists_bench lists.c)
target_link_libraries(lists_bench PRIVATE c10d::c10d)

add_executable(limits_bench limits.c)
target_link_libraries(limits_bench PRIVATE c10d_tools)

add_executable(call_cost call_cost.c)
target_link_libraries(call_cost PRIVATE c10d::c10d)

add_executable(dtensor_bench dtensor.c)
target_link_libraries(dtensor_bench PRIVATE c10d::c10d)

add_executable(pieces_bench pieces.c)
target_link_libraries(pieces_bench PRIVATE c10d::c10d)
