# The component `library`: all that find_package(embcache) needs.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/embcache")
install(TARGETS embcache EXPORT embcache COMPONENT library
  INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
# detail/ is for this project's benches, and promises nothing.
install(DIRECTORY kernels/include/ TYPE INCLUDE COMPONENT library PATTERN detail EXCLUDE)
install(EXPORT embcache NAMESPACE embcache:: FILE embcache-targets.cmake
  DESTINATION "${package_dir}" COMPONENT library)

set(config "${PROJECT_BINARY_DIR}/package/embcache-config")
configure_file(cmake/embcache-config.cmake.in "${config}.cmake" @ONLY)
write_basic_package_version_file("${config}-version.cmake" COMPATIBILITY SameMinorVersion)
install(FILES "${config}.cmake" "${config}-version.cmake"
  DESTINATION "${package_dir}" COMPONENT library)
