# These use only the public API, through the shared library.
foreach(example first_allreduce serialized_op weighted_mean)
  add_executable(${example} ${example}.c)
  target_link_libraries(${example} PRIVATE c10d::c10d)
endforeach()
