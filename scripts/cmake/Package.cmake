# Installs libdlrm with its header, a CMake package and a pkg-config file. All find the tree from
# their own place, as the library does ../share/dlrm, so it can be moved.
include(CMakePackageConfigHelpers)

set_target_properties(libdlrm PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS libdlrm EXPORT dlrm LIBRARY DESTINATION lib)
install(FILES app/library/dlrm.h DESTINATION include)
install(EXPORT dlrm NAMESPACE dlrm:: FILE dlrmConfig.cmake DESTINATION lib/cmake/dlrm)
write_basic_package_version_file(dlrmConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/dlrmConfigVersion.cmake DESTINATION lib/cmake/dlrm)

file(CONFIGURE OUTPUT dlrm.pc @ONLY CONTENT [[
prefix=${pcfiledir}/../..
libdir=${prefix}/lib
includedir=${prefix}/include

Name: dlrm
Description: Trains and scores recommendation models
Version: @PROJECT_VERSION@
Cflags: -I${includedir}
Libs: -L${libdir} -ldlrm
]])
install(FILES ${PROJECT_BINARY_DIR}/dlrm.pc DESTINATION lib/pkgconfig)
