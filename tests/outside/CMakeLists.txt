# A project that uses an installed c10d. test_install.c builds it.
cmake_minimum_required(VERSION 3.20)
project(outside C)
find_package(c10d 1.0 REQUIRED)

foreach(library c10d c10d_static)
  add_executable(with_${library} ../../examples/first_allreduce.c)
  target_link_libraries(with_${library} PRIVATE c10d::${library})
endforeach()
