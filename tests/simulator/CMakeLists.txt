# Stand-ins for libcuda, libnccl and libcudart, in lib/ under this build directory. They are never
# installed. This folder also builds alone, which is how scripts/simulate-gpus builds it.
cmake_minimum_required(VERSION 3.20)
cmake_path(SET repository NORMALIZE "${CMAKE_CURRENT_SOURCE_DIR}/../..")

if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  project(c10d_simulator LANGUAGES C)
  set(C10D_CUDA ON)
  include("${repository}/cmake/Flags.cmake")
  include("${repository}/cmake/Cuda.cmake")
  if(NOT C10D_HAVE_CUDA)
    message(FATAL_ERROR "The simulator is compiled against the CUDA toolkit's headers and nccl.h")
  endif()
endif()

# `exports` is the body of a linker version script.
function(add_simulated_library name major exports)
  set(script "${CMAKE_CURRENT_BINARY_DIR}/${name}.map")
  file(GENERATE OUTPUT "${script}" CONTENT "${exports}\n")
  add_library(simulated_${name} SHARED ${ARGN})
  set_target_properties(simulated_${name} PROPERTIES
    OUTPUT_NAME ${name}
    SOVERSION ${major}
    LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/lib")
  target_include_directories(simulated_${name} PRIVATE . "${repository}/src" "${repository}/include")
  target_link_libraries(simulated_${name} PUBLIC c10d_cuda_headers PRIVATE Threads::Threads m)
  # Never unloaded, as the leak check runs at exit.
  target_link_options(simulated_${name} PRIVATE "LINKER:--version-script=${script},-z,nodelete")
endfunction()

add_simulated_library(cuda 1 "{ global: cu*; simulator_*; local: *; };"
  driver/capture.c driver/context.c driver/copy.c driver/error.c driver/event.c driver/graph.c
  driver/green.c driver/host_kernels.c driver/kernels.c driver/memory.c driver/pointer.c driver/pool.c
  driver/rules.c driver/signals.c driver/stream.c driver/work.c)

add_simulated_library(nccl 2 "{ global: nccl*; local: *; };"
  nccl/arithmetic.c nccl/collectives.c nccl/communicator.c nccl/group.c nccl/launch.c nccl/library.c
  nccl/links.c nccl/memory.c nccl/messages.c nccl/movement.c nccl/operator.c nccl/reductions.c
  nccl/setup.c)
target_link_libraries(simulated_nccl PRIVATE simulated_cuda)

# Programs linked to the real runtime ask for its symbols by version.
add_simulated_library(cudart ${CUDAToolkit_VERSION_MAJOR}
  "libcudart.so.${CUDAToolkit_VERSION_MAJOR} { global: cuda*; local: *; };"
  runtime/runtime.c)
target_link_libraries(simulated_cudart PRIVATE simulated_cuda)

# add_simulated_test(NAME GPUS COMMAND...)
set(SIMULATOR_BUILD_DIR "${CMAKE_CURRENT_BINARY_DIR}" CACHE INTERNAL "")
function(add_simulated_test name gpus)
  add_test(NAME ${name} COMMAND "${PROJECT_SOURCE_DIR}/scripts/simulate-gpus" ${gpus} ${ARGN})
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT "SIMULATOR_BUILD_DIR=${SIMULATOR_BUILD_DIR}" LABELS gpu TIMEOUT 300)
endfunction()
