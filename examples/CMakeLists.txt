# These use only the public API, through the shared library.
foreach(example first_allreduce serialized_op stencil survivors weighted_mean)
  add_executable(${example} ${example}.c)
  target_link_libraries(${example} PRIVATE c10d::c10d m)
endforeach()

add_executable(train train/console.c train/main.c train/model.c train/optimizer.c train/options.c
  train/pieces.c train/recovery.c train/reducer.c train/text.c)
target_link_libraries(train PRIVATE c10d::c10d m)

if(C10D_HAVE_CUDA)
  add_executable(multi_gpu multi_gpu.c)
  target_link_libraries(multi_gpu PRIVATE c10d::c10d CUDA::cudart)
  # A run path that yields to LD_LIBRARY_PATH, where the simulator puts its libcudart.
  target_link_options(multi_gpu PRIVATE LINKER:--enable-new-dtags)
endif()
