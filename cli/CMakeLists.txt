pkg_check_modules(PICTURES REQUIRED IMPORTED_TARGET libjpeg libpng libwebpdemux libwebp libexif stb)
pkg_check_modules(SOUNDS REQUIRED IMPORTED_TARGET sndfile soxr)
file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS *.c)

add_executable(satu_cli ${cli_sources})
set_target_properties(satu_cli PROPERTIES OUTPUT_NAME satu RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_include_directories(satu_cli PRIVATE .)
target_link_libraries(satu_cli PRIVATE satu_static PkgConfig::PACKAGES PkgConfig::PICTURES PkgConfig::SOUNDS m)
if(WIN32)
  enable_language(RC)
  target_sources(satu_cli PRIVATE satu.rc)
else()
  set_target_properties(satu_cli PROPERTIES ENABLE_EXPORTS ON) # A package's custom operators call satu.h.
  pkg_check_modules(EDITING REQUIRED IMPORTED_TARGET libedit)
  target_link_libraries(satu_cli PRIVATE PkgConfig::EDITING Threads::Threads)
endif()

if(SKBUILD)
  install(TARGETS satu_cli DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT python)
elseif(WIN32)
  install(TARGETS satu_cli RUNTIME DESTINATION . COMPONENT windows)
else()
  install(TARGETS satu_cli)
endif()

# The manual page comes from running the command, which a cross build cannot do.
if(NOT SKBUILD AND NOT CMAKE_CROSSCOMPILING)
  add_custom_command(OUTPUT satu.1 DEPENDS satu_cli ../cmake/manual.cmake VERBATIM
                     COMMAND ${CMAKE_COMMAND} -DSATU=$<TARGET_FILE:satu_cli> -DVERSION=${PROJECT_VERSION} -DOUTPUT=satu.1
                             -P ${PROJECT_SOURCE_DIR}/cmake/manual.cmake)
  add_custom_target(satu_manual ALL DEPENDS satu.1)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/satu.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()
