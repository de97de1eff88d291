# Backends that are loaded at run time. satu finds them by name in satu-plugins/, beside itself or under lib/.
set(satu_plugin_folder ${CMAKE_INSTALL_LIBDIR}/satu-plugins)
set_property(SOURCE ${PROJECT_SOURCE_DIR}/src/backends/plugin/load.c APPEND PROPERTY COMPILE_DEFINITIONS
             SATU_PLUGIN_FOLDER="${CMAKE_INSTALL_FULL_LIBDIR}/satu-plugins")
set(satu_plugin_suffix .so) # On macOS too.
if(WIN32)
  set(satu_plugin_suffix .dll)
endif()

# Makes the target satu_plugin_NAME, which sees only the public headers.
function(satu_add_plugin name)
  add_library(satu_plugin_${name} MODULE ${ARGN})
  target_include_directories(satu_plugin_${name} PRIVATE ${PROJECT_SOURCE_DIR}/include)
  set_target_properties(satu_plugin_${name} PROPERTIES PREFIX "" OUTPUT_NAME ${name} SUFFIX ${satu_plugin_suffix}
                                                       LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/satu-plugins)
  if(NOT SKBUILD)
    install(TARGETS satu_plugin_${name} LIBRARY DESTINATION ${satu_plugin_folder})
  endif()
endfunction()

# The Python package in the build folder looks beside its extension.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/satu-plugins ${PROJECT_BINARY_DIR}/python/satu)
file(CREATE_LINK ../../satu-plugins ${PROJECT_BINARY_DIR}/python/satu/satu-plugins SYMBOLIC)
