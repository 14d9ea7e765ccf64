cmake_minimum_required(VERSION 3.20)

file(STRINGS include/c10d/version.h version_lines REGEX "^#define C10D_VERSION_[A-Z]+ [0-9]+$")
list(TRANSFORM version_lines REPLACE ".* " "")
list(JOIN version_lines "." version)
project(c10d VERSION ${version} DESCRIPTION "Collective communications for C" LANGUAGES C)

include(GNUInstallDirs)
string(COMPARE EQUAL "${PROJECT_SOURCE_DIR}" "${CMAKE_SOURCE_DIR}" is_top_level)

option(C10D_CUDA "Support CUDA tensors if the toolkit and nccl.h are found" ON)
option(C10D_EXAMPLES "Build the examples" ${is_top_level})
option(C10D_WERROR "Treat compiler warnings as errors" OFF)
set(C10D_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined or thread")

if(is_top_level AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
endif()

include(cmake/Flags.cmake)
include(cmake/Cuda.cmake)

add_subdirectory(src)
add_subdirectory(tools)
include(cmake/Install.cmake)

if(C10D_EXAMPLES)
  add_subdirectory(examples)
endif()

if(is_top_level)
  option(BUILD_TESTING "Build the tests, which need Check" ON)
  add_subdirectory(tests/ranks)
  add_subdirectory(tests/fuzz)
  if(BUILD_TESTING)
    enable_testing()
    find_package(MPI COMPONENTS C)
    add_subdirectory(tests)
    if(MPI_C_FOUND)
      add_subdirectory(bench)
    endif()
  endif()
  include(tests/Gpu.cmake)
endif()
