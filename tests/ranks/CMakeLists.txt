# The rank side of the tests. It needs no Check, so that scripts/gpu-check can build it anywhere.
file(GLOB cases CONFIGURE_DEPENDS *.c dtensor/*.c lists/*.c support/*.c)
add_executable(ranks ${cases})
target_include_directories(ranks PRIVATE ..)
target_link_libraries(ranks PRIVATE c10d_tools m)
if(C10D_SANITIZE)
  target_compile_definitions(ranks PRIVATE SANITIZED)
  # The model is most of a small case's work, and none of the library's.
  set_source_files_properties(support/model.c PROPERTIES COMPILE_OPTIONS "-fno-sanitize=all;-O2")
endif()
if(NOT BUILD_TESTING)
  set_target_properties(ranks PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
