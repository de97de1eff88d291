# What `cmake --install` and the Debian package hold, besides the parts that install themselves.
include(CMakePackageConfigHelpers)

set_target_properties(satu_shared PROPERTIES EXPORT_NAME satu)
set_target_properties(satu_static PROPERTIES EXPORT_NAME static)
install(TARGETS satu_static satu_shared EXPORT satu-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/satu TYPE INCLUDE)
install(FILES LICENSE TYPE DOC RENAME copyright)
install(FILES README.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)

set(config_folder ${CMAKE_INSTALL_LIBDIR}/cmake/satu)
install(EXPORT satu-targets NAMESPACE satu:: DESTINATION ${config_folder})
write_basic_package_version_file(satu-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/satu-config.cmake ${PROJECT_BINARY_DIR}/satu-config-version.cmake DESTINATION ${config_folder})

# Paths are relative to the file, so that they hold for any prefix chosen at install time.
file(RELATIVE_PATH libdir_to_includedir ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
if(NOT SATU_CORE_ONLY)
  list(JOIN PACKAGES_LIBRARIES " -l" package_link_flags)
  string(PREPEND package_link_flags -l)
endif()
configure_file(cmake/satu.pc.in satu.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/satu.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The satu maintainers")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "This package has the command, the C library and its headers.")
include(CPack)
