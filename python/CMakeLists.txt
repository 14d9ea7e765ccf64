# The extension module, with the library inside it. One build serves every Python from 3.11 on.
if(SKBUILD)
  set(is_needed REQUIRED)
endif()
find_package(Python 3.11 QUIET ${is_needed} COMPONENTS Interpreter Development.Module)
if(NOT Python_FOUND)
  return()
endif()

add_library(_native MODULE native/calls.c native/group.c native/module.c native/reductions.c native/values.c
  native/works.c)
target_include_directories(_native SYSTEM PRIVATE ${Python_INCLUDE_DIRS})
target_include_directories(_native PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(_native PRIVATE -fvisibility=hidden)
# It exports the whole C API, to which the PyTorch layer links by this name. Its own calls stay in
# its own copy of the library, beside any other in the process.
target_link_libraries(_native PRIVATE c10d_static)
target_link_options(_native PRIVATE
  LINKER:-soname=c10d_native.so LINKER:-Bsymbolic LINKER:--exclude-libs=libsodium.a)
set_target_properties(_native PROPERTIES PREFIX "" SUFFIX .abi3.so
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/c10d)

if(SKBUILD)
  install(TARGETS _native DESTINATION c10d)
  install(DIRECTORY ${PROJECT_SOURCE_DIR}/include DESTINATION c10d)
  install(TARGETS c10d_program DESTINATION ${SKBUILD_SCRIPTS_DIR})
endif()

# Without pip: this target leaves the package in this build folder, for PYTHONPATH.
add_custom_target(python_package
  COMMAND ${CMAKE_COMMAND} -E copy_directory ${CMAKE_CURRENT_SOURCE_DIR}/c10d c10d
  COMMAND ${CMAKE_COMMAND} -E copy_directory ${PROJECT_SOURCE_DIR}/include c10d/include)
add_dependencies(python_package _native)
