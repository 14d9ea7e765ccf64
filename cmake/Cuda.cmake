# Finds what the GPU code needs at build time: the CUDA toolkit's headers, nvcc and nccl.h. Nothing
# is linked, since the driver and NCCL are loaded at run time. If one is missing, the build is for
# the CPU only. CUDAToolkit_ROOT and NCCL_ROOT say where to look.
#
#   C10D_HAVE_CUDA     whether all three were found; the rest exist only then
#   C10D_NCCL_LIBRARY  the libnccl.so.2 that goes with the header, if there is one
#   c10d_cuda_headers  an interface target for the headers
#   c10d_embed_fatbin  a function
set(C10D_HAVE_CUDA OFF)
set(C10D_GPU_ARCHITECTURES "" CACHE STRING "GPUs to make machine code for, such as 80;90")

macro(build_for_cpu_only reason)
  message(STATUS "c10d: CPU only, because ${reason}")
  return()
endmacro()

if(NOT C10D_CUDA)
  build_for_cpu_only("C10D_CUDA is off")
endif()

find_package(CUDAToolkit 12.0 QUIET)
if(NOT CUDAToolkit_FOUND OR NOT EXISTS "${CUDAToolkit_NVCC_EXECUTABLE}")
  build_for_cpu_only("there is no CUDA toolkit, 12.0 or later (set CUDAToolkit_ROOT)")
endif()

find_path(C10D_NCCL_INCLUDE_DIR nccl.h
  HINTS ${NCCL_ROOT} ENV NCCL_ROOT ${CUDAToolkit_INCLUDE_DIRS} PATH_SUFFIXES include)
if(NOT C10D_NCCL_INCLUDE_DIR)
  # PyTorch's wheels bring NCCL as the Python package nvidia.nccl.
  execute_process(
    COMMAND python3 -c "import nvidia.nccl as package; print(list(package.__path__)[0])"
    OUTPUT_VARIABLE nccl_wheel OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  find_path(C10D_NCCL_INCLUDE_DIR nccl.h HINTS ${nccl_wheel} PATH_SUFFIXES include)
endif()
if(NOT C10D_NCCL_INCLUDE_DIR)
  build_for_cpu_only("there is no nccl.h (install NCCL, or set NCCL_ROOT)")
endif()
# By its full name, as a wheel has no libnccl.so.
find_library(C10D_NCCL_LIBRARY libnccl.so.2
  HINTS "${C10D_NCCL_INCLUDE_DIR}/.." PATH_SUFFIXES lib lib64)

# nvcc needs a C++ compiler that it supports, which nothing else in the library does.
if(NOT C10D_NVCC_WORKS)
  execute_process(
    COMMAND "${CUDAToolkit_NVCC_EXECUTABLE}" -ptx -x cu /dev/null -o "${CMAKE_BINARY_DIR}/empty.ptx"
    RESULT_VARIABLE nvcc_result OUTPUT_QUIET ERROR_VARIABLE nvcc_error)
  if(NOT nvcc_result EQUAL 0)
    build_for_cpu_only("nvcc does not work: ${nvcc_error}")
  endif()
  set(C10D_NVCC_WORKS ON CACHE INTERNAL "")
endif()

set(C10D_HAVE_CUDA ON)
message(STATUS "c10d: CUDA ${CUDAToolkit_VERSION}, with nccl.h from ${C10D_NCCL_INCLUDE_DIR}")

add_library(c10d_cuda_headers INTERFACE)
target_include_directories(c10d_cuda_headers SYSTEM INTERFACE
  ${C10D_NCCL_INCLUDE_DIR} ${CUDAToolkit_INCLUDE_DIRS})

# By default, each generation that this nvcc knows; machine code also serves a generation's later
# GPUs. All of it comes from the PTX of the oldest, so the slow half of nvcc runs once, and that PTX
# is kept for GPUs to come.
function(c10d_architecture_flags out)
  set(architectures ${C10D_GPU_ARCHITECTURES})
  set(haste "")
  if(NOT architectures)
    execute_process(COMMAND "${CUDAToolkit_NVCC_EXECUTABLE}" --list-gpu-code OUTPUT_VARIABLE known)
    foreach(architecture 70 75 80 90 100 120)
      if(known MATCHES "sm_${architecture}\n")
        list(APPEND architectures ${architecture})
      endif()
    endforeach()
    if(C10D_SANITIZE) # these builds only ever meet the simulator
      list(GET architectures 0 architectures)
      if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 13.0)
        set(haste --Ofast-compile=max)
      endif()
    endif()
  endif()
  list(SORT architectures COMPARE NATURAL)
  list(GET architectures 0 oldest)
  list(JOIN architectures ",sm_" machine_code)
  set(${out} -arch=compute_${oldest} -code=sm_${machine_code},compute_${oldest} ${haste}
      PARENT_SCOPE)
endfunction()

# Compiles `kernels` to machine code and PTX, for the C file `embedder` to include as data. Further
# arguments are the headers that `kernels` uses.
function(c10d_embed_fatbin embedder kernels)
  set(fatbin "${CMAKE_CURRENT_BINARY_DIR}/gpu_kernels.fatbin")
  c10d_architecture_flags(architecture_flags)
  add_custom_command(OUTPUT "${fatbin}"
    COMMAND "${CUDAToolkit_NVCC_EXECUTABLE}" -fatbin ${architecture_flags} --fmad=false
      -Xfatbin=-compress-all -Wno-deprecated-gpu-targets
      $<$<BOOL:${C10D_WERROR}>:--Werror=all-warnings>
      -I "${PROJECT_SOURCE_DIR}/src" -I "${PROJECT_SOURCE_DIR}/include" ${kernels} -o "${fatbin}"
    DEPENDS ${kernels} ${ARGN}
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    COMMAND_EXPAND_LISTS VERBATIM)
  set_source_files_properties(${embedder} PROPERTIES
    OBJECT_DEPENDS "${fatbin}" COMPILE_DEFINITIONS "GPU_FATBIN_PATH=\"${fatbin}\"")
endfunction()
