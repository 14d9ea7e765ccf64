# Gives the targets c10d::c10d and c10d::c10d_static.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/c10d-targets.cmake)
