# Headers, both libraries, the c10d program, and the files with which pkg-config and CMake find them.
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/c10d)

install(DIRECTORY include/c10d DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS c10d_shared c10d_static EXPORT c10d-targets)
install(TARGETS c10d_program)
install(EXPORT c10d-targets NAMESPACE c10d:: DESTINATION ${package_dir})

write_basic_package_version_file(c10d-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/c10d-config.cmake ${PROJECT_BINARY_DIR}/c10d-config-version.cmake
        DESTINATION ${package_dir})

# Paths are relative to the file itself, so they hold for `cmake --install --prefix` too.
file(RELATIVE_PATH pc_to_include
     ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/c10d.pc.in c10d.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/c10d.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
